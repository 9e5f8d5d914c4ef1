export { type Hold, LockError } from "./hold.ts";
export { type Lock, type LockOptions, multiLock } from "./lock.ts";
export { Locks, type ReadWriteLock } from "./locks.ts";
