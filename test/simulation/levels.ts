import type { Fill, Read } from "../../src/read/read.ts";
import type { Proxy } from "../../src/wiring/proxy.ts";

/** The name under which the MySQL listener's fills are counted. */
const LISTENER = "sql";

/** Where the results of the MySQL listener's reads were kept, and where they were found again. */
export interface LevelCounts {
  /** The results that were kept in memory with no lease, and the hits on those. */
  memoryFills: number;
  memoryHits: number;
  /** Those of the results in memory that came from a snapshot which an earlier read had opened. */
  snapshotFills: number;
  /** The results that were read under a lease, and so were offered to Redis. */
  redisFills: number;
  /** The hits that came from Redis to a process with a near cache, which asks Redis only for slow shapes. */
  slowShapeHits: number;
  /** The hits that came from Redis to a process with none. */
  noNearCacheHits: number;
}

export function noLevelCounts(): LevelCounts {
  return { memoryFills: 0, memoryHits: 0, snapshotFills: 0, redisFills: 0, slowShapeHits: 0, noNearCacheHits: 0 };
}

/** A client cannot tell which level answered it, so this watches the process's reader. It changes no answer. */
export function countLevels({ reader, near }: Proxy, counts: LevelCounts): void {
  const [fetch, fromMemory] = [reader.fetch.bind(reader), reader.fromMemory.bind(reader)];
  /** The ids of the reads whose last result did not go through Redis. */
  const onlyInMemory = new Set<string>();

  const watched = ({ id, asOf, fill }: Read): Fill => ({
    ...fill,
    run: (filling) =>
      fill.run({
        ...filling,
        keep(result) {
          if (filling.lease) {
            counts.redisFills++;
            onlyInMemory.delete(id);
          } else if (near) {
            counts.memoryFills++;
            counts.snapshotFills += Number(asOf !== undefined);
            onlyInMemory.add(id);
          }
          return filling.keep(result);
        },
      }),
  });

  reader.fromMemory = (wanted, now) => {
    const hit = fromMemory(wanted, now);
    if (hit && onlyInMemory.has(wanted.id)) counts.memoryHits++;
    return hit;
  };
  reader.fetch = async (read) => {
    if (read.fill.cache !== LISTENER) return fetch(read);
    const answer = await fetch({ ...read, fill: watched(read) });
    // Of the hits, only one from Redis says how long memory may keep it.
    if (typeof answer === "object" && answer.outcome === "hit" && answer.until !== undefined) {
      counts[near ? "slowShapeHits" : "noNearCacheHits"]++;
      onlyInMemory.delete(read.id);
    }
    return answer;
  };
}
