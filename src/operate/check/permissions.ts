// Names each permission that the Redis user lacks, by asking Redis about the commands that cachetail would send.

import type { CacheConfig, Config } from "../../config/config.ts";
import { renderTemplate, type Template } from "../../config/template.ts";
import { addressText } from "../../drivers/address.ts";
import type { Redis } from "../../drivers/redis/client.ts";
import { escapeGlob } from "../../runtime/patterns.ts";
import { failure, type Problem } from "../../runtime/problem.ts";
import { deniedOf } from "../../store/abilities.ts";
import { Names } from "../../store/names.ts";
import { aclCommand } from "./redis-errors.ts";

/** A command that stands for a permission, and the ACL rule that gives it. */
interface Need {
  readonly words: readonly string[];
  readonly rule: string;
}

/** Each with arguments that it takes, in which K is a key. The queue's commands are tried by running it. */
const COMMANDS = {
  always: `DEL K, EXISTS K, GET K, SET K 1, MGET K, UNLINK K, TYPE K, PEXPIRE K 1, PTTL K, TIME, SCAN 0, PING, HGET K 1, HMGET K 1,
    HGETALL K, HKEYS K, HLEN K, HSTRLEN K 1, HEXISTS K 1, HSET K 1 1, HSETNX K 1 1, HDEL K 1, XADD K * 1 1, XRANGE K - +, XREVRANGE K + -`,
  app: "HSCAN K 0, PEXPIRETIME K",
  bloom: "BITFIELD K, GETRANGE K 0 0, SETRANGE K 0 1, SETBIT K 0 1, STRLEN K",
  lock: "HINCRBY K 1 1",
  publish: "HINCRBY K 1 1",
  sql: "ZADD K 1 1, ZCARD K, ZRANGE K 0 0, ZREM K 1, ZSCORE K 1, ZREMRANGEBYSCORE K 0 0",
  collection: "RENAME K K, PERSIST K",
  list: "RPUSH K 1, LLEN K, LRANGE K 0 0",
  set: "SADD K 1, SREM K 1, SCARD K, SSCAN K 0",
  zset: "ZADD K 1 1, ZREM K 1, ZCARD K, ZSCAN K 0",
  geo: "GEOADD K 0 0 1, GEOPOS K 1, ZREM K 1, ZCARD K, ZSCAN K 0",
  hash: "HSCAN K 0",
} as const;

export async function checkPermissions(redis: Redis, config: Config): Promise<Problem[]> {
  const names = new Names(config);
  const own = `${escapeGlob(config.prefix)}:*`;
  const kinds = new Set<keyof typeof COMMANDS>([
    "always",
    ...config.caches.flatMap(kindsOf),
    ...(config.sql ? ["sql" as const] : []),
  ]);
  const commands = [...kinds].flatMap((kind) => COMMANDS[kind].split(/,\s+/)).map((text) => text.split(" "));
  const commandNeeds = commands.map(
    (words): Need => ({
      words: words.map((word) => (word === "K" ? names.state(0) : word)),
      rule: `+${words[0]?.toLowerCase()}`,
    }),
  );
  const needs: Need[] = [
    ...commandNeeds,
    channelNeed(names.broadcasts, own),
    { words: ["SUBSCRIBE", names.broadcasts], rule: "+subscribe" },
    ...(config.sql || config.resp ? [channelNeed(names.marks, own)] : []),
    ...config.caches.flatMap(needsOf),
  ];
  const denied = await deniedOf(redis, needs);
  if (denied.length === 0) return [];
  // Redis does not say whether it is the command or the channel that it denies.
  const all = denied.flatMap(({ rule }) => (rule.startsWith("&") ? [rule, "+publish"] : rule));
  const message = `The Redis user may not run ${denied
    .slice(0, 5)
    .map(({ words }) => words.slice(0, 2).join(" "))
    .join(", ")}${denied.length > 5 ? " and more" : ""}.`;
  return [failure("redis-acl", addressText(config.redis), message, aclCommand(config.redis, all))];
}

function kindsOf(cache: CacheConfig): (keyof typeof COMMANDS)[] {
  if (cache.owner === "app") {
    const ofType = cache.type === "string" ? [] : (["collection", cache.type] as const);
    return ["app", ...ofType, ...(cache.publish === undefined ? [] : ["publish" as const])];
  }
  return [...(cache.bloom ? ["bloom" as const] : []), ...(cache.lock ? ["lock" as const] : [])];
}

/** The keys and channels beyond cachetail's own. */
function needsOf(cache: CacheConfig): Need[] {
  if (cache.owner === "app") {
    const { key, pattern } = sampleOf(cache.key);
    const channels = cache.publish === undefined ? [] : [channelNeed(cache.publish, escapeGlob(cache.publish))];
    return [keyNeed(key, cache.prefix ? `${pattern}*` : pattern), ...channels];
  }
  if (!cache.lock) return [];
  const { key, pattern } = sampleOf(cache.lock);
  const [tag, tagPattern] = key.includes("{") ? [key, pattern] : [`{${key}}`, `{${pattern}}`];
  return [
    keyNeed(key, pattern),
    keyNeed(`${tag}:owner:rwlock_timeout:1`, `${tagPattern}:*`),
    channelNeed(`redisson_rwlock:${tag}`, `redisson_rwlock:${tagPattern}`),
  ];
}

function sampleOf(template: Template): { key: string; pattern: string } {
  return {
    key: renderTemplate(
      template,
      template.params.map(() => "1"),
    ),
    pattern: template.literals.map(escapeGlob).join("*"),
  };
}

/** SET with GET needs the right to read and the right to write. */
function keyNeed(key: string, pattern: string): Need {
  return { words: ["SET", key, "1", "GET"], rule: `~${pattern}` };
}

function channelNeed(channel: string, pattern: string): Need {
  return { words: ["PUBLISH", channel, "1"], rule: `&${pattern}` };
}
