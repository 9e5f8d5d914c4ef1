import type { Literal } from "../../../sql/literals.ts";
import type { Reply } from "../conversation.ts";
import { PayloadReader } from "../payload.ts";
import type { ClientStatement } from "../statements/kinds.ts";
import { readTypes, readValues } from "./bound-values.ts";
import type { ParameterTypes } from "./parameter-types.ts";
import type { Period } from "./session-state.ts";

/** The command, the statement's id, the flags and a count that is always 1. */
const FIXED_BYTES = 10;
const ID_AT = 1;
const FLAGS_AT = 5;
const HAS_COUNT = 0x08;

const NO_PARAMETERS = { types: [], values: () => [], earlier: undefined };

/** One execution of a prepared SELECT. */
export interface Execution {
  /** Its parameters with their types, with one character for each byte. Undefined if it must go to MySQL. */
  readonly bound: string | undefined;
  /** The type of each parameter, as the client sent it. */
  readonly types: readonly number[];
  values(): Literal[];
  /** If it is passed on, this earlier execution must go first: it was a hit, and would have changed the statement's types. */
  readonly earlier: Buffer | undefined;
  /** Call this if it is passed on. Gives a new payload if a hit has kept the types from MySQL. */
  toPass(): Buffer | undefined;
}

export interface Preparation {
  readonly statement: ClientStatement;
  /** Kept only for a SELECT. */
  readonly sql: string;
  readonly params: number;
  /** A statement keeps the database and the settings under which it was prepared. */
  readonly period: Period;
  /** Undefined on a server that takes the types anew from each execution. */
  readonly parameterTypes: ParameterTypes | undefined;
}

export class PreparedStatement {
  readonly preparation: Preparation;
  /** What its text means under its period's settings, once those are known. */
  meaning: ClientStatement | undefined;
  hasLongData = false;
  /** MySQL's id for it. Undefined for as long as only the listener has prepared it. */
  serverId: number | undefined;
  /** MySQL's error, if it would not prepare the statement after all. */
  failure: Reply | undefined;
  readonly #hasAttributes: boolean;
  /** A client sends its parameters' types only when they change. */
  #types: Buffer | undefined;
  #parsedTypes: readonly number[] = [];
  #mysqlHasTypes = true;
  /** The execution that changed the parameters' types, until MySQL has run it or one like it. */
  #unsentRetyping: Buffer | undefined;

  constructor(preparation: Preparation, hasAttributes: boolean) {
    this.preparation = preparation;
    this.#hasAttributes = hasAttributes;
  }

  /** Puts MySQL's id into a command about this statement, in place. */
  address(payload: Buffer): Buffer {
    if (this.serverId !== undefined) payload.writeUInt32LE(this.serverId, ID_AT);
    return payload;
  }

  /** Throws `MalformedPacket`. */
  execute(payload: Buffer): Execution {
    const { params, parameterTypes } = this.preparation;
    const reader = new PayloadReader(payload);
    const flags = reader.bytes(FIXED_BYTES)[FLAGS_AT] ?? 0;
    const count = this.#hasAttributes && (params > 0 || flags & HAS_COUNT) ? reader.lengthEncoded() : params;
    const hasLongData = this.hasLongData;
    const isPlain = (flags & ~HAS_COUNT) === 0 && count === params && !hasLongData;
    this.hasLongData = false;
    const asItIs = (): undefined => void this.address(payload);
    if (count === 0) return { ...NO_PARAMETERS, toPass: asItIs, bound: isPlain ? "" : undefined };

    const nulls = reader.bytes(Math.ceil(count / 8));
    const flagAt = reader.offset;
    const bringsTypes = reader.u8() !== 0;
    if (bringsTypes) {
      this.#parsedTypes = readTypes(reader, count, this.#hasAttributes);
      this.#types = Buffer.from(payload.subarray(flagAt + 1, reader.offset));
      this.#mysqlHasTypes = false;
    }
    const [types, parsedTypes, data] = [this.#types, this.#parsedTypes, reader.rest()];
    if (!types) return { ...NO_PARAMETERS, toPass: asItIs, bound: undefined };
    const values = (): Literal[] => readValues(new PayloadReader(data), parsedTypes, nulls);
    const withTypes = (): Buffer => Buffer.concat([payload.subarray(0, flagAt), Buffer.of(1), types, data]);

    const fit = parameterTypes?.note(parsedTypes, nulls, values) ?? "as-if-new";
    if (fit === "retypes") this.#unsentRetyping = withTypes();
    const isShareable = isPlain && fit !== "depends-on-earlier";
    return {
      bound: isShareable ? types.toString("latin1") + nulls.toString("latin1") + data.toString("latin1") : undefined,
      types: parsedTypes,
      values,
      earlier: fit === "depends-on-earlier" ? this.#unsentRetyping : undefined,
      toPass: () => {
        const wasReplayed = fit === "depends-on-earlier" && this.#unsentRetyping !== undefined;
        const lacksTypes = !bringsTypes && (!this.#mysqlHasTypes || wasReplayed);
        this.#mysqlHasTypes = true;
        this.#unsentRetyping = undefined;
        return lacksTypes ? this.address(withTypes()) : asItIs();
      },
    };
  }

  /** For an execution that is passed on as it is. Throws `MalformedPacket`. */
  executeUncached(payload: Buffer): Execution {
    const execution = this.execute(payload);
    this.#mysqlHasTypes = true;
    return execution;
  }

  /**
   * Call this before long data or an execution of several packets is passed on, whose values cannot be followed. Gives
   * the executions that MySQL must run first, since hits have kept them from it.
   */
  stopFollowing(): Buffer[] {
    const owed = this.#unsentRetyping;
    this.preparation.parameterTypes?.stopFollowing();
    this.#unsentRetyping = undefined;
    if (!owed) return [];
    this.#mysqlHasTypes = false;
    return [this.address(owed)];
  }

  /**
   * For an execution that is too long to be rewritten: one with every parameter NULL that tells MySQL the types. Undefined
   * if MySQL has them.
   */
  takeBinding(payload: Buffer): Buffer | undefined {
    const [types, owed] = [this.#types, !this.#mysqlHasTypes];
    [this.#types, this.#mysqlHasTypes, this.hasLongData] = [undefined, true, false];
    if (!types || !owed) return undefined;
    const reader = new PayloadReader(payload, FIXED_BYTES);
    const count = this.#hasAttributes ? reader.lengthEncoded() : this.preparation.params;
    return Buffer.concat([
      payload.subarray(0, reader.offset),
      Buffer.alloc(Math.ceil(count / 8), 0xff),
      Buffer.of(1),
      types,
    ]);
  }
}
