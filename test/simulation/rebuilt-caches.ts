// The caches whose keys the application owns, and cachetail rebuilds.
import { type Cache, type Data, expectedJson, KINDS, SHOPS } from "./shop.ts";

/** Starts each of their keys. */
export const APP_PREFIX = "app:";

export interface RebuiltCache extends Cache {
  readonly settings: Cache["settings"] & { readonly field?: string; readonly type?: "zset" | "list" };
}

/** One string, field or collection. */
export interface AppValue {
  readonly cache: RebuiltCache;
  readonly values: readonly number[];
  readonly key: string;
  readonly field: string | undefined;
  readonly form: "string" | "field" | "zset" | "list";
}

/** Second deletes need BullMQ, which is not simulated. They would also hide a write that nobody checked. */
const REBUILT = { owner: "app", action: "rebuild", secondDelete: false } as const;

const shopsOfKind = (data: Data, [kind]: readonly number[]): number[][] =>
  data.shop.rows.filter((row) => row.kind_id === kind).map((row) => [row.id, row.score ?? 0]);

// `kind_id < 1000` keeps the rows of a bulk write from costing a rebuild each, which would take most of a run's real time.
export const REBUILT_CACHES: readonly RebuiltCache[] = [
  {
    settings: {
      ...REBUILT,
      name: "card",
      key: `${APP_PREFIX}card:{id}`,
      query:
        "SELECT shop.score, kind.label FROM shop JOIN kind ON kind.id = shop.kind_id WHERE shop.id = :id AND shop.kind_id < 1000",
    },
    columns: ["score", "label"],
    keys: SHOPS.map((id) => [id]),
    select: ({ shop, kind }, [id]) =>
      shop.rows
        .filter((row) => row.id === id)
        .map((row) => [row.score ?? 0, kind.rows.find((each) => each.id === row.kind_id)?.label ?? 0]),
  },
  {
    settings: {
      ...REBUILT,
      name: "scores",
      key: `${APP_PREFIX}scores:{kind}`,
      field: "{id}",
      query: "SELECT id, score FROM shop WHERE kind_id = :kind AND id = :id AND kind_id < 1000",
    },
    columns: ["id", "score"],
    keys: KINDS.flatMap((kind) => SHOPS.map((id) => [kind, id])),
    select: (data, values) => shopsOfKind(data, values).filter(([id]) => id === values[1]),
  },
  {
    // A change to a shop is patched in by its member.
    settings: {
      ...REBUILT,
      name: "ranking",
      key: `${APP_PREFIX}ranking:{kind}`,
      type: "zset",
      query: "SELECT id AS member, score FROM shop WHERE kind_id = :kind",
    },
    columns: ["member", "score"],
    keys: KINDS.map((kind) => [kind]),
    select: shopsOfKind,
  },
  {
    settings: {
      ...REBUILT,
      name: "menu",
      key: `${APP_PREFIX}menu:{kind}`,
      type: "list",
      query: "SELECT id, score FROM shop WHERE kind_id = :kind ORDER BY id DESC",
    },
    columns: ["id", "score"],
    keys: KINDS.map((kind) => [kind]),
    select: (data, values) => shopsOfKind(data, values).reverse(),
  },
];

export const APP_VALUES: readonly AppValue[] = REBUILT_CACHES.flatMap((cache) =>
  cache.keys.map((values) => {
    const { key, field, type } = cache.settings;
    return {
      cache,
      values,
      key: key.replace(/\{\w+\}/, String(values[0])),
      field: field && String(values[1]),
      form: type ?? (field ? "field" : "string"),
    };
  }),
);

/** What Redis must hold, as the last arguments of the command that writes it. It is empty if there must be nothing. */
export function contentOf({ cache, values, form }: AppValue, data: Data): string[] {
  if (form === "string" || form === "field") return [expectedJson(cache, data, values) ?? []].flat();
  const rows = cache.select(data, values);
  if (form === "list") return rows.map(([id, score]) => JSON.stringify({ id, score }));
  return rows.flatMap(([member, score]) => [String(score), String(member)]);
}
