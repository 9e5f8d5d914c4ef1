import { ReadError } from "../read-error.ts";
import type { ReadRequest } from "./request.ts";

/** Whoever a read is for. It is asked before the costly steps, so that it can hold them back or call them off. */
export interface Caller {
  /** Hears the size of a large value before it is fetched from Redis. It throws if there is no room for it. */
  expect(request: ReadRequest, bytes: number): void;
  /** Runs the part of a read that asks MySQL or an origin. */
  inTurn<T>(request: ReadRequest, work: () => Promise<T>): Promise<T>;
}

/** Thrown by a caller that wants no more answers. Other callers that share its flight still want theirs. */
export class CallerLeft extends ReadError {
  constructor() {
    super("result-too-large", "The request that this read belongs to was refused.");
  }
}

/** For the reads that cachetail makes for itself. */
export const UNLIMITED_CALLER: Caller = {
  expect: (): void => {},
  inTurn: (_, work) => work(),
};
