import type { CollectionKind } from "../../config/config.ts";
import { type Element, type Elements, memberOf, selectElements } from "../../database/elements.ts";
import { tenantOf } from "../../database/tenant.ts";
import { isUnanswerable } from "../../database/value.ts";
import { type KeyRef, keyRefsOf } from "../../mapping/keys.ts";
import type { KeyValues } from "../../mapping/strategy.ts";
import type { AppDefinition } from "../../plan/definition.ts";
import { messageWithoutValues } from "../../runtime/problem.ts";
import { canonical } from "../../schema/canonical.ts";
import { usePrimary } from "../../source/head.ts";
import { type CollectionStore, ELEMENTS_AT_ONCE, type Turn, type Written } from "../../store/collections.ts";
import { elementsMayStay } from "../../store/compare/app-values.ts";
import type { RebuildParts } from "./rebuild.ts";

const TRIES = 5;
const NO_ELEMENTS: Elements = { elements: [], byMember: new Map(), leftOut: undefined };

export interface CollectionParts extends RebuildParts {
  readonly collections: CollectionStore;
}

/** What must be read again of one key. */
export interface CollectionWork {
  readonly values: KeyValues;
  /** Undefined for the whole collection. */
  members: Set<string> | undefined;
  /** Set to rebuild only this key, which somebody else may have changed, and only if it is wrong. */
  readonly suspect?: string;
  /** The other values that the suspect can stand for. They count if `values` has no rows. */
  readonly otherWays?: readonly KeyValues[];
}

/** Gathers tuples by key. Each has a key's values, and then a member if only that has changed. */
export function workByKey({ params, members }: AppDefinition, tuples: readonly KeyValues[]): CollectionWork[] {
  const byKey = new Map<string, CollectionWork>();
  for (const tuple of tuples.filter(({ length }) => length >= params.length)) {
    const [values, member] = [tuple.slice(0, params.length), tuple[params.length]];
    const id = JSON.stringify(values);
    const work = byKey.get(id) ?? { values, members: new Set() };
    byKey.set(id, work);
    if (!members || member === undefined || work.members?.size === ELEMENTS_AT_ONCE) work.members = undefined;
    else work.members?.add(member);
  }
  return [...byKey.values()];
}

/** `dueAt` is set for a second delete, which any whole rebuild since then has made needless. */
export async function rebuildCollection(
  parts: CollectionParts,
  definition: AppDefinition,
  work: CollectionWork,
  dueAt?: number,
): Promise<void> {
  const { store, collections } = parts;
  const { name, type } = definition.cache;
  const refs: KeyRef[] = work.suspect === undefined ? keyRefsOf(definition, work.values) : [[work.suspect]];
  for (const ref of store.allowed(refs)) {
    const [key] = ref;
    // Only the usual spelling of a key is created. The others are rebuilt where the application has made them.
    if (ref !== refs[0] && !(await store.has(ref))) continue;
    const isNeedless = async (): Promise<boolean> => dueAt !== undefined && collections.wasBuiltAfter(key, dueAt);
    let written: Written = "lost";
    for (let tries = 0; written === "lost"; tries++) {
      if (tries === TRIES) throw new Error(`A rebuild of ${name} lost its lock or its draft ${TRIES} times`);
      written = await collections.locked(key, type as CollectionKind, async (turn) =>
        (await isNeedless()) ? "done" : write(parts, definition, work, turn),
      );
    }
    if (written === "wrong-type") await store.noteWrongType(name, key);
  }
}

async function write(
  parts: CollectionParts,
  definition: AppDefinition,
  work: CollectionWork,
  turn: Turn,
): Promise<Written> {
  const { collections, pool, log } = parts;
  const { name: cache, ttlMs } = definition.cache;
  /** Undefined if MySQL refuses. A query that only times out is tried again, since nothing else would bring the key back. */
  const select = async (values: KeyValues, members?: readonly string[]): Promise<Elements | undefined> => {
    try {
      const selected = await usePrimary(
        pool,
        (session) => selectElements(session, definition, values, members),
        tenantOf(definition),
      );
      if (selected.leftOut) log.warn("rows that Redis would refuse were left out", { cache, ...selected.leftOut });
      return selected;
    } catch (error) {
      if (!isUnanswerable(error)) throw error;
      if (!members)
        log.error("a rebuild failed, so the value was invalidated instead", {
          cache,
          error: messageWithoutValues(error),
        });
      return undefined;
    }
  };
  if (work.members && definition.members) {
    const { type } = definition.members;
    const changed = [...work.members];
    const possible = changed.filter((member) => canonical(type, member) !== undefined);
    const added = possible.length > 0 ? (await select(work.values, possible))?.elements : [];
    if (added && added.length <= ELEMENTS_AT_ONCE) {
      const present = new Set(added.map(memberOf));
      const patched = await collections.patch(
        turn,
        added,
        changed.filter((member) => !present.has(member)),
      );
      if (patched !== "missing") return patched;
    }
  }
  let truth = (await select(work.values)) ?? NO_ELEMENTS;
  for (const values of work.otherWays ?? [])
    if (truth.elements.length === 0) truth = (await select(values)) ?? NO_ELEMENTS;
  const mayStay = (held: readonly Element[], wanted: readonly Element[]): boolean =>
    elementsMayStay(definition, held, wanted);
  if (work.suspect !== undefined && (await collections.keepIf(turn, truth, mayStay, ttlMs))) return "done";
  return collections.replace(turn, truth.elements, ttlMs);
}
