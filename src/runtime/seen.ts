import { crc32 } from "node:zlib";

/** Each slot takes four bytes. */
const SLOTS = 1 << 18;

/**
 * Tells whether a text has come before, in fixed memory. A text is forgotten when another takes its slot, and is very
 * seldom taken for another. So it may only decide what is worth keeping.
 */
export class Seen {
  readonly #checksums = new Uint32Array(SLOTS);

  /** Remembers the text. Texts that come with different numbers are different. */
  isRepeat(text: string, number = 0): boolean {
    const checksum = crc32(text, number);
    const slot = checksum % SLOTS;
    const isRepeat = this.#checksums[slot] === checksum;
    this.#checksums[slot] = checksum;
    return isRepeat;
  }
}
