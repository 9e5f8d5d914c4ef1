// Looks at the keys that Redis holds already, for those that the config misjudges.

import { redisTypeOf } from "../../config/collections.ts";
import type { Config } from "../../config/config.ts";
import type { Template } from "../../config/template.ts";
import type { Redis } from "../../drivers/redis/client.ts";
import { scan } from "../../drivers/redis/keyspace.ts";
import { patternOf } from "../../mapping/keys.ts";
import { type Definition, isServed } from "../../plan/definition.ts";
import { type Problem, warning } from "../../runtime/problem.ts";
import { StartIndex } from "../../runtime/start-index.ts";
import { describeWrongType } from "../../store/wrong-types.ts";

/** Of a larger Redis, about the first 100,000 keys are looked at. */
const MAX_SCAN_STEPS = 100;
const KEYS_PER_PATTERN = 100;

/** Some keys, and what is wrong if one of them is there with a certain type. */
interface Suspicion {
  readonly template: Template;
  readonly fits: (key: string) => boolean;
  readonly judge: (key: string, type: string) => Problem | undefined;
  readonly keys: string[];
}

export async function checkExistingKeys(
  redis: Redis,
  config: Config,
  definitions: readonly Definition[],
): Promise<Problem[]> {
  const owned = new StartIndex<RegExp>();
  for (const definition of definitions) {
    if (isServed(definition)) continue;
    const { key, prefix } = definition.cache;
    owned.add(key.literals[0] ?? "", patternOf(definition, key, prefix).exact);
  }
  const isOwned = (key: string): boolean => owned.find(key).some((pattern) => pattern.test(key));
  const suspicions = definitions.flatMap((definition) => suspicionsOf(definition, isOwned));
  await findKeys(redis, config, suspicions);
  const problems = suspicions.map(async ({ keys, judge }) => {
    const verdicts = await Promise.all(keys.map(async (key) => ({ key, type: await redis.type(key) })));
    return verdicts.flatMap(({ key, type }) => (type === "none" ? [] : (judge(key, type) ?? []))).slice(0, 1);
  });
  return (await Promise.all(problems)).flat();
}

async function findKeys(redis: Redis, { prefix, protects }: Config, suspicions: readonly Suspicion[]): Promise<void> {
  const index = new StartIndex<Suspicion>();
  for (const suspicion of suspicions) index.add(suspicion.template.literals[0] ?? "", suspicion);
  const offer = (key: string): void => {
    if (key.startsWith(`${prefix}:`) || protects(key)) return;
    for (const { fits, keys } of index.find(key)) if (keys.length < KEYS_PER_PATTERN && fits(key)) keys.push(key);
  };
  // A key without parameters is found however large Redis is.
  for (const { template } of suspicions) if (template.slots.length === 0) offer(template.literals[0] ?? "");
  if (suspicions.length === 0) return;
  let steps = 0;
  for await (const keys of scan(redis, "*", "some")) {
    for (const key of keys) offer(key.toString());
    if (++steps === MAX_SCAN_STEPS) return;
  }
}

function suspicionsOf(definition: Definition, isOwned: (key: string) => boolean): Suspicion[] {
  const { cache } = definition;
  const { name, where } = cache;
  const about = (template: Template, judge: Suspicion["judge"]): Suspicion => {
    const { exact } = patternOf(definition, template, cache.owner === "app" && cache.prefix);
    return { template, fits: (key) => exact.test(key), judge, keys: [] };
  };
  if (cache.owner === "app") {
    const wanted = redisTypeOf(cache);
    if (!wanted) return [];
    const fix = 'Give the cache that "type", with "action: rebuild". Or correct its key, or remove the key from Redis.';
    const judge: Suspicion["judge"] = (key, found) =>
      found === wanted
        ? undefined
        : warning("key-type", where, describeWrongType({ cache: name, key, found, wanted }), fix);
    return [about(cache.key, judge)];
  }
  const untouched = about(cache.key, (key) => {
    const message = `Redis holds ${key}, but a served cache never touches that key. An application that reads it from Redis stays stale.`;
    const fix = 'To keep that key right, write "owner: app". Otherwise have the application read through cachetail.';
    return isOwned(key) ? undefined : warning("key-not-served", where, message, fix);
  });
  const judgeLock: Suspicion["judge"] = (key, type) => {
    const message = `The lock ${key} is a ${type} in Redis, such as a mutex made with SET NX. A Redisson read-write lock is a hash, so neither keeps the other out.`;
    return type === "hash" ? undefined : warning("lock-type", where, message, 'Give "lock" another name.');
  };
  return cache.lock ? [untouched, about(cache.lock, judgeLock)] : [untouched];
}
