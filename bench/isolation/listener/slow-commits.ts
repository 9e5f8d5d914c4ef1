import type { ListenerScene } from "./scene.ts";

export const COMMIT_MS = 50;

/** Runs `work` while every commit takes COMMIT_MS, as with a slow disk or a distant replica. */
export async function withSlowCommits<T>({ stack }: ListenerScene, work: () => Promise<T>): Promise<T> {
  await stack.sql(`SET GLOBAL binlog_group_commit_sync_delay = ${COMMIT_MS * 1000}`);
  try {
    return await work();
  } finally {
    await stack.sql("SET GLOBAL binlog_group_commit_sync_delay = 0");
  }
}
