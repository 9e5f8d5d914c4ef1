import type { Pacer } from "../pacer.ts";
import type { ReplyBudget } from "../reply-budget.ts";

/** A connection may always hold this much of a reply, and move this much without waiting for its turn. */
const FREE_BYTES = 16 << 10;
/** Moving this many bytes counts as the work of one read. */
const BYTES_PER_READ = 4 << 10;
const LINE = "large replies of the MySQL listener";

export interface AllowanceParts {
  readonly budget: Pick<ReplyBudget, "borrow" | "giveBack">;
  readonly pacer: Pacer;
}

/** What the large replies of one connection may take of the process's memory and time. All listeners share both. */
export class Allowance {
  readonly #parts: AllowanceParts;
  readonly #onTurn: () => void;
  #borrowedBytes = 0;
  #isWaiting = false;

  /** `onTurn` is called when a connection that had to wait may go on. */
  constructor(parts: AllowanceParts, onTurn: () => void) {
    this.#parts = parts;
    this.#onTurn = onTurn;
  }

  /** Says whether the connection may hold a reply of this size in memory, until `release`. */
  hold(bytes: number): boolean {
    const more = bytes - this.#borrowedBytes;
    if (bytes <= FREE_BYTES || more <= 0) return true;
    if (!this.#parts.budget.borrow(more)) return false;
    this.#borrowedBytes = bytes;
    return true;
  }

  release(): void {
    if (this.#borrowedBytes > 0) this.#parts.budget.giveBack(this.#borrowedBytes);
    this.#borrowedBytes = 0;
  }

  /** Says whether this many bytes may be moved now, and counts them if so. Otherwise `onTurn` is called later. */
  mayMove(bytes: number): boolean {
    if (bytes <= FREE_BYTES) return true;
    if (this.#isWaiting) return false;
    const { pacer } = this.#parts;
    if (pacer.isOpen(LINE)) {
      pacer.spend(LINE, bytes / BYTES_PER_READ, undefined);
      return true;
    }
    this.#isWaiting = true;
    pacer.later(LINE, () => {
      this.#isWaiting = false;
      this.#onTurn();
    });
    return false;
  }
}
