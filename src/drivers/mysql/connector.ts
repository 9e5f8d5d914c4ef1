import { type BinlogStart, BinlogStream } from "./binlog-stream.ts";
import type { MysqlLogin } from "./connect-options.ts";
import { type OnStatement, Session } from "./session.ts";

/** Opens connections to one MySQL address. After a failover they lead to another server. */
export interface Connector {
  /** `timeoutMs` limits each statement. */
  openSession(timeoutMs: number): Promise<Session>;
  /** `onNews` is called when the stream has something new to give or to throw. */
  openBinlog(from: BinlogStart, onNews: () => void): BinlogStream;
}

export function connectorFor(login: MysqlLogin, onStatement?: OnStatement): Connector {
  return {
    openSession: (timeoutMs) => Session.open(login, timeoutMs, onStatement),
    openBinlog: (from, onNews) => new BinlogStream(login, from, onNews),
  };
}

/** Runs `work` on a connection of its own. */
export async function withSession<T>(
  mysql: Connector,
  timeoutMs: number,
  work: (session: Session) => Promise<T>,
): Promise<T> {
  const session = await mysql.openSession(timeoutMs);
  try {
    return await work(session);
  } finally {
    session.close();
  }
}
