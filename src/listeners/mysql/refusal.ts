import { FirstByte } from "./protocol.ts";

/** MySQL's nearest error number and SQL state, for each reason that the listener has to refuse something itself. */
const ERRORS = {
  "too-many": [1040, "08004"],
  malformed: [1043, "08S01"],
  user: [1045, "28000"],
  "tls-required": [1045, "28000"],
  "unknown-command": [1047, "08S01"],
  internal: [1105, "HY000"],
  "too-large": [1153, "08S01"],
  "out-of-order": [1156, "08S01"],
  timeout: [1159, "08S01"],
  replication: [1235, "42000"],
  method: [1251, "08004"],
  unreachable: [1429, "HY000"],
  "short-command": [1835, "HY000"],
  "insecure-transport": [3159, "HY000"],
} as const;

export type RefusalReason = keyof typeof ERRORS;

/** An error that the client is sent, in MySQL's form. Its `cause` is only for the log. */
export class Refusal extends Error {
  readonly reason: RefusalReason;

  constructor(reason: RefusalReason, message: string, cause?: unknown) {
    super(message, { cause });
    this.reason = reason;
  }

  /** An error that takes the place of the greeting has no SQL state. */
  payload({ isGreeted } = { isGreeted: true }): Buffer {
    const [code, state] = ERRORS[this.reason];
    const text = `${isGreeted ? `#${state}` : ""}cachetail: ${this.message}`;
    return Buffer.concat([Buffer.of(FirstByte.error, code & 0xff, code >> 8), Buffer.from(text)]);
  }
}
