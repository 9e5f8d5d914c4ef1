import type { Actor } from "./scheduler.ts";
import type { Select, TableName } from "./shop.ts";

/** What a client's commit did on MySQL. */
export interface Commit {
  /** Its index in the timeline. For a commit that changed nothing, the index of the state that it found. */
  readonly step: number;
  /** False if it changed nothing, and so has no GTID. */
  readonly isLogged: boolean;
  readonly tables: readonly TableName[];
  /** The shops that it stated or changed. Undefined if a statement of it was about all shops. */
  readonly shops: readonly number[] | undefined;
  /** The accounts that it changed. */
  readonly accounts: readonly number[];
}

export interface OwnWrite extends Commit {
  /** When its client got the OK. */
  acknowledgedAt: number | undefined;
  /** Whether its process counted it in `unsharedWrites`. To the other processes it is then a foreign write. */
  isUnshared: boolean;
  readonly connection: { readonly isOpen: boolean; readonly process: Actor };
}

/** Whose writes are asked for. */
export type Through = "this process" | "another process";

/** The writes that went through the MySQL listener of any process. */
export class OwnWrites {
  /** In the order of their steps. */
  readonly #writes: OwnWrite[] = [];

  add(write: OwnWrite): void {
    this.#writes.push(write);
  }

  /** The step of the last write that concerns the SELECT, and had its OK before this time. */
  acknowledgedBefore(time: number, select: Select, reader: Actor, through: Through): number {
    return this.#last(select, reader, through, ({ acknowledgedAt = time }) => acknowledgedAt < time);
  }

  /**
   * The step of the last write that concerns the SELECT, and that another connection could have observed when `step` was
   * visible. One whose connection broke before its OK is left out, since its mark ends with the connection.
   */
  observableAt(step: number, select: Select, reader: Actor, through: Through): number {
    const isObservable = (write: OwnWrite): boolean =>
      write.isLogged && write.step <= step && (write.acknowledgedAt !== undefined || write.connection.isOpen);
    return this.#last(select, reader, through, isObservable);
  }

  #last(select: Select, reader: Actor, through: Through, counts: (write: OwnWrite) => boolean): number {
    const wentThrough = ({ connection, isUnshared }: OwnWrite): boolean =>
      through === "this process" ? connection.process === reader : connection.process !== reader && !isUnshared;
    return this.#writes.findLast((write) => wentThrough(write) && counts(write) && concerns(write, select))?.step ?? 0;
  }
}

/** A SELECT of certain shops owes nothing to a write to other shops, and the same goes for accounts. */
function concerns({ tables, shops, accounts }: Commit, select: Select): boolean {
  if (select.tables.includes("account")) return select.values.some((id) => accounts.includes(id));
  const sharesShop = !shops || !select.shops || shops.some((id) => select.shops?.includes(id));
  return tables.some((table) => select.tables.includes(table) && (table !== "shop" || sharesShop));
}
