// Turns what Redis or the network said into a problem with its fix.

import type { Config } from "../../config/config.ts";
import { addressText } from "../../drivers/address.ts";
import { isReplyError, type RedisConfig } from "../../drivers/redis/client.ts";
import { escapeGlob } from "../../runtime/patterns.ts";
import { failure, messageOf, type Problem } from "../../runtime/problem.ts";

/** Redis words a refusal inside a script differently in each version. */
const DENIED = /^NOPERM|ACL failure|user executing the script can't/;

export function isDenied(error: unknown): boolean {
  return DENIED.test(messageOf(error));
}

/** The command that adds these rules to the user. */
export function aclCommand({ username = "default" }: RedisConfig, rules: readonly string[]): string {
  // A rule cannot hold a space, and ? matches one.
  const words = [username, ...new Set(rules.map((rule) => rule.replaceAll(" ", "?")))];
  return `ACL SETUSER ${words.map((word) => (/["'\\\s]/.test(word) ? JSON.stringify(word) : word)).join(" ")}`;
}

export function cannotUseRedis(whole: Config, setting: "redis" | "queue", error: unknown): Problem {
  const config = whole[setting];
  const where = addressText(config);
  const said = messageOf(error).replace(/ script: [\da-f]{40}.*/s, "");
  if (isDenied(error)) {
    const own = `${escapeGlob(whole.prefix)}:*`;
    const command = /to run the '([^']+)'/.exec(said)?.[1];
    const rule = command ? `+${command}` : /channel/.test(said) ? `&${own}` : `~${own}`;
    const fix = aclCommand(config, [rule]);
    return failure("redis-acl", where, `The Redis user lacks a permission: ${said}`, fix);
  }
  if (isReplyError(error) && !/AUTH|WRONGPASS|LOADING|CLUSTERDOWN|READONLY/.test(said)) {
    const fix = "Run cachetail check. It needs Redis 7 or Valkey, whose scripts may begin with #!lua and may publish.";
    return failure("redis-refused", where, `Redis refuses what cachetail needs: ${said}`, fix);
  }
  const tls = config.tls ? `, and that the certificate names this host and comes from ${setting}.tls.ca` : "";
  const address = config.socket ? `${setting}.socket` : `${setting}.url`;
  const fix = `Check ${address} and that the server is running${config.cluster ? " as part of a cluster" : ""}${tls}.`;
  return failure("redis-connect", where, `Cannot use Redis: ${said}`, fix);
}
