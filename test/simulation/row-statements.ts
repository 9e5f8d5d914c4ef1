// The writes that name a shop by its primary key: how clients word them, and what the model of MySQL makes of them.
// `score` stands in for a second unique key, since each new score is one that no shop has had.
import type { Chance } from "./chance.ts";
import { type Data, KINDS, type Row, type RowChange, SHOPS } from "./shop.ts";

/** Above the scores that the other writers give. */
const LEAST_SCORE = 1e8;
const INTO_SHOP = "INTO shop (id, kind_id, score) VALUES";

interface Drawn {
  readonly id: number;
  readonly kind: number;
  readonly newScore: number;
  /** The score that the shop has now, and the score of any shop. */
  readonly ownScore: number;
  readonly takenScore: number;
}

const WORDINGS = {
  update: ({ id, newScore }) => `UPDATE shop SET score = ${newScore} WHERE id = ${id}`,
  "update by a padded key": ({ id, newScore }) => `UPDATE shop SET score = ${newScore} WHERE id = '0${id}'`,
  "update to the same value": ({ id, ownScore }) => `UPDATE shop SET score = ${ownScore} WHERE id = ${id}`,
  delete: ({ id }) => `DELETE FROM shop WHERE id = ${id}`,
  insert: ({ id, kind, newScore }) => `INSERT IGNORE ${INTO_SHOP} (${id}, ${kind}, ${newScore})`,
  replace: ({ id, kind, takenScore }) => `REPLACE ${INTO_SHOP} (${id}, ${kind}, ${takenScore})`,
  upsert: ({ id, kind, takenScore, newScore }) =>
    `INSERT ${INTO_SHOP} (${id}, ${kind}, ${takenScore}) ON DUPLICATE KEY UPDATE score = ${newScore}`,
} satisfies Record<string, (drawn: Drawn) => string>;

export type RowStatementKind = keyof typeof WORDINGS;
export const ROW_STATEMENT_KINDS = Object.keys(WORDINGS) as RowStatementKind[];

export function randomRowStatement(kind: RowStatementKind, { shop: { rows } }: Data, chance: Chance): string {
  const [id, newScore] = [chance.pick(SHOPS), LEAST_SCORE + chance.below(LEAST_SCORE)];
  const ownScore = rows.find((row) => row.id === id)?.score ?? newScore;
  const takenScore = chance.pick<Row | undefined>(rows)?.score ?? newScore;
  return WORDINGS[kind]({ id, kind: chance.pick(KINDS), newScore, ownScore, takenScore });
}

export interface RowStatement {
  /** The key that it states. It may change other shops too, or none. */
  readonly id: number;
  changesTo(shops: readonly Row[]): RowChange[];
}

/** Undefined for any other statement. */
export function readRowStatement(sql: string): RowStatement | undefined {
  const numbers = (sql.match(/\d+/g) ?? []).map(Number);
  const change = (before: Row | undefined, after: Row | undefined): RowChange => ({ table: "shop", before, after });
  if (/^UPDATE shop .* WHERE id = /.test(sql)) {
    const [score = 0, id = 0] = numbers;
    const isChanged = (row: Row): boolean => row.id === id && row.score !== score;
    return { id, changesTo: (shops) => shops.filter(isChanged).map((row) => change(row, { ...row, score })) };
  }
  const [id = 0, kind_id = 0, score = 0, scoreOnDuplicate] = numbers;
  if (sql.startsWith("DELETE FROM shop"))
    return { id, changesTo: (shops) => shops.filter((row) => row.id === id).map((row) => change(row, undefined)) };
  if (!sql.includes(INTO_SHOP)) return undefined;
  return {
    id,
    changesTo(shops) {
      const insertion = change(undefined, { id, kind_id, score });
      const duplicates = shops.filter((row) => row.id === id || row.score === score);
      if (sql.startsWith("REPLACE")) return [...duplicates.map((row) => change(row, undefined)), insertion];
      const duplicate = duplicates.find((row) => row.id === id) ?? duplicates[0];
      if (!duplicate) return [insertion];
      return scoreOnDuplicate === undefined ? [] : [change(duplicate, { ...duplicate, score: scoreOnDuplicate })];
    },
  };
}
