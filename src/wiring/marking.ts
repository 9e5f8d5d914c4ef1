import type { Config } from "../config/config.ts";
import { type Marking, Marks, type OpenMark } from "../read/marks/marks.ts";
import type { Clock } from "../runtime/clock.ts";

/** Joins this process's marks with those of the other workers, and gives what sets a mark on them all. */
export type ShareMarks = (marks: Marks) => OpenMark;

export function buildMarking({ resp, sql }: Config, clock: Clock, shareMarks: ShareMarks | undefined): Marking {
  const marks = new Marks(clock);
  const isUsed = resp !== undefined || (sql !== undefined && sql.consistency !== "bounded");
  return { marks, openMark: isUsed && shareMarks ? shareMarks(marks) : (tables) => marks.open(tables) };
}
