import { expect, onTestFailed, onTestFinished } from "vitest";
import type { Checkpoint } from "../../src/source/checkpoint.ts";
import type { Running } from "../support/cachetail.ts";
import { type MysqlOptions, type MysqlServer, startMysql } from "../support/servers/mysql.ts";
import { SHOP } from "../support/shop.ts";
import { type Stack, startStack, type Waits } from "../support/stack.ts";

const STATE = "cachetail:{0}:state";

/** MariaDB is durable only when it is told to be. */
export const DURABLE = ["--sync-binlog=1"];

export interface OwnServer {
  readonly mysql: MysqlServer;
  readonly stack: Stack;
  /** The statement that renames a shop. Unlike `stack.sql`, `mysql.sql` can run it after a restart. */
  readonly rename: (id: number, name: string) => string;
}

/** The shop on a MySQL that the test may restart and reconfigure. */
export async function ownServer(options: MysqlOptions): Promise<OwnServer> {
  const mysql = await startMysql(options);
  onTestFinished(mysql.stop);
  const stack = await startStack(mysql, SHOP);
  onTestFinished(stack.stop);
  onTestFailed(() => console.error(stack.diagnostics()));
  return { mysql, stack, rename: (id, name) => `UPDATE ${stack.name}.tb_shop SET name = '${name}' WHERE id = ${id};` };
}

/** Waits until shops 1, 2 and so on are hits, which must have these names. */
export async function expectCached(proxy: Running & Waits, ...names: string[]): Promise<void> {
  await proxy.caughtUp();
  for (const [index, name] of names.entries())
    expect((await proxy.warm("shop", index + 1)).body).toEqual({ id: index + 1, name });
}

/** Version 0.1 stored no trail, and with GTIDs its offset went back to the top of the file at each start. */
export async function downgradeCheckpoint(stack: Stack): Promise<void> {
  const { server, gtids, file, offset, fileStamp, durable } = await storedCheckpoint(stack);
  const old = { server, gtids, file, offset: gtids ? 4 : offset, fileStamp, durable };
  await stack.redis.client.hset(STATE, "checkpoint", JSON.stringify(old));
}

async function storedCheckpoint({ redis }: Stack): Promise<Checkpoint> {
  return JSON.parse((await redis.client.hget(STATE, "checkpoint")) ?? "");
}
