// The border between the relay, which follows the protocol, and whatever decides how each command is answered.

/** What a client's login settled. A change of user settles it anew. */
export interface Login {
  /** With one character for each byte. */
  readonly user: string;
  /** The default database, with one character for each byte. Undefined for none. */
  readonly database: string | undefined;
  /** The capabilities that both sides have, without those that concern only the login or the transport. */
  readonly capabilities: number;
  /** MariaDB's extended ones. */
  readonly extendedCapabilities: number;
  /** As the greeting has it, without the `5.5.5-` that MariaDB may put first. */
  readonly serverVersion: string;
  /** The status flags of the OK that ended the login. */
  readonly status: number;
}

export interface Command {
  /** Without the packet's header. Of a command that takes several packets, this is only the first. */
  readonly payload: Buffer;
  readonly isWhole: boolean;
}

/** What MySQL answered to one command. A command that has no reply gives one with no results. */
export interface Reply {
  /** Whether it ended in an error. */
  readonly failed: boolean;
  /** The status flags of its last OK or EOF. Undefined if it had none. */
  readonly status: number | undefined;
  /** The sum of the warnings of all its results. */
  readonly warnings: number;
  /** How many OKs and result sets it had. */
  readonly results: number;
  /** The rows of its last result set. Undefined if it had none. */
  readonly rows: number | undefined;
  readonly bytes: number;
  /** Set for a statement that was prepared. */
  readonly prepared: { readonly id: number; readonly params: number } | undefined;
  /** All its packets with their headers, if they were asked for and were no longer than the limit. */
  readonly packets: Buffer | undefined;
}

export interface RelayOptions {
  /** Replaces the payload of a whole command. */
  readonly payload?: Buffer;
  /** A reply up to this size is kept. It is then read at MySQL's pace, however slowly the client takes it. */
  readonly keepBytes?: number;
  /** Called as soon as the reply turns out too large to be kept, or there is no room for it. */
  readonly onUnkept?: () => void;
  /** Called just before each piece of the reply is passed on. If it gives a promise, the reply waits, and it is asked again. */
  readonly beforeReply?: () => Promise<void> | undefined;
  /** Changes a reply that has arrived in one piece, before it is passed on or kept. */
  readonly rewrite?: (reply: Buffer) => Buffer;
  /** Set if the command may be sent before the replies to those of `queue` have come. It must then change nothing. */
  readonly isPipelined?: boolean;
  /** Set if nobody needs to know when MySQL ends the command. The connection to MySQL then closes with the client's. */
  readonly canAbandon?: boolean;
}

/** One client and its connection to MySQL. A promise rejects once the connection to MySQL has ended. */
export interface Channel {
  /**
   * Passes the command in hand to MySQL and the reply to the client. It resolves in the turn of the event loop in which
   * the reply's end is written. If the client leaves meanwhile, MySQL is told so. Unless `canAbandon` is set, the promise
   * still waits for MySQL to end the reply or the connection, since the statement may yet commit.
   */
  relay(options?: RelayOptions): Promise<Reply>;
  /** Sets aside memory for an answer of this size, until the client has taken it. Says whether there is room. */
  hold(bytes: number): boolean;
  /**
   * Answers the command in hand with packets that `relay` once kept. A text has one character for each byte. `status` has
   * the flags that they give the client, if those are new.
   */
  answer(packets: string | Buffer, status?: number): void;
  /** Sends a command of cachetail's own. The client sees nothing of it. `packets` has up to 1 MiB of the reply. */
  ask(payload: Buffer, isPipelined?: boolean): Promise<Reply>;
  /**
   * The same for a command that nobody waits for, not even the client's next one. It leaves with the next call of `relay`,
   * `answer` or `ask`. If it fails, the connection is closed.
   */
  queue(payload: Buffer): void;
  /** Runs `work`, which may `ask`, unless a command is in hand. The client's next command waits for it. */
  ifIdle(work: () => Handled): void;
}

/** What a step that handles a command gives: a promise, unless the command has been answered already. */
export type Handled = void | Promise<unknown>;

/** What the status flags do not tell of a session's transactions. */
export interface TransactionHints {
  /** Whether the client's last statement was a COMMIT or a ROLLBACK. */
  readonly hasJustEndedTransaction: boolean;
  /** Whether the flags have ever said that autocommit is on while it was off. */
  readonly hasHadWrongFlag: boolean;
}

/** Hears all commands of one login, one at a time, apart from COM_QUIT and COM_CHANGE_USER. */
export interface Conversation {
  /** Must call `relay` or `answer`, once. The next command waits for the promise, if there is one. */
  handle(command: Command): Handled;
  readonly hints: TransactionHints;
  /** The connection has ended, or has changed its user. A command may still be in hand. */
  end(): void;
}

/** Called before a login or a change of user is passed to MySQL. What it gives is called if that succeeds. */
export type BeginLogin = () => (login: Login, channel: Channel) => Conversation;
