import { dirname, resolve } from "node:path";
import { failure, hasErrors, type Problem, warning } from "../runtime/problem.ts";
import { readCaches } from "./caches.ts";
import { type Config, cdcFormatOf } from "./config.ts";
import { readDocument } from "./document.ts";
import { settingVariables, variableOf } from "./environment.ts";
import { checkKeys, isMap } from "./fields.ts";
import { Findings } from "./findings.ts";
import { readKafka } from "./kafka.ts";
import { readListeners } from "./listeners.ts";
import { matcherOf } from "./protect.ts";
import { readSettings, type Settings } from "./read-settings.ts";
import { readMysql, readRedis } from "./servers.ts";
import { allSettings, settings } from "./settings.ts";
import { DEFAULT_FILE, NO_FILE } from "./source.ts";
import { readSql } from "./sql.ts";
import type { Stamps } from "./stamp.ts";
import { Expansion } from "./variables.ts";

const OTHER_SOURCES =
  "Name another file with -c, write one with cachetail init, or set CACHETAIL_MYSQL_URL and CACHETAIL_REDIS_URL to run without caches.";

/**
 * Reads the config from a file, or from none if that is `NO_FILE`, and from the environment, and finds all its
 * problems. `config` is undefined exactly when one of them is an error. `files` are all the files that were read.
 */
export function loadConfig(
  file: string,
  env: NodeJS.ProcessEnv,
): { config: Config | undefined; problems: Problem[]; files: Stamps } {
  const findings = new Findings(file);
  const config = file === NO_FILE ? fromEnvironment(env, findings) : fromFile(file, env, findings);
  const { problems } = findings;
  return { config: hasErrors(problems) ? undefined : config, problems, files: findings.files };
}

function fromEnvironment(env: NodeJS.ProcessEnv, findings: Findings): Config {
  // With no file, a missing setting is reported under its variable too.
  for (const name of allSettings.keys()) findings.variables.set(name, variableOf(name));
  const config = assemble(readSettings({}, settingVariables(env, new Set(), findings), resolve(), findings.root));
  if (!config.kafka?.publish && !config.sql) {
    const message = `There is no ${DEFAULT_FILE} and so no cache, and nothing is published to Kafka.`;
    findings.add(warning("config-no-caches", NO_FILE, message, "To run caches, name their file with -c."));
  }
  return config;
}

function fromFile(file: string, env: NodeJS.ProcessEnv, findings: Findings): Config | undefined {
  const read = findings.read(file);
  if ("fault" in read) {
    const fix = file === DEFAULT_FILE ? `${read.fix} ${OTHER_SOURCES}` : read.fix;
    findings.add(failure("config-unreadable", file, read.fault, fix));
    return undefined;
  }
  return configFromText(read.text, dirname(resolve(file)), env, findings);
}

/** Undefined if the text is no YAML map. Otherwise the config is complete only if no error was reported. */
export function configFromText(
  text: string,
  folder: string,
  env: NodeJS.ProcessEnv,
  findings: Findings,
): Config | undefined {
  const { root } = findings;
  const expansion = new Expansion(env, folder);
  const data = expansion.expand(readDocument(text, findings), root);
  if (data === null) {
    root.error(
      "config-empty",
      "The file is empty, or holds only comments.",
      "Give it mysql.url, redis.url and caches.",
    );
  } else if (data !== undefined && !isMap(data)) {
    checkKeys([...Object.keys(settings), "caches"], "a setting", data, root);
  }
  if (!isMap(data)) return undefined;

  const layered = readSettings(data, settingVariables(env, expansion.usedVariables, findings), folder, root);
  const config = assemble(layered);
  const needsNoCaches = config.kafka?.publish || layered.given.has("sql.listen");
  // A misspelt "caches" has been reported already.
  if (data.caches === undefined && (needsNoCaches || layered.given.has("caches"))) return config;
  const { mysql, redis, protect = [] } = layered.values;
  const context = {
    database: mysql.url?.database ?? "",
    prefix: redis.prefix,
    protect,
    cdcFormat: cdcFormatOf(config),
    hasSqlListener: config.sql !== undefined,
  };
  return { ...config, caches: readCaches(data.caches, context, root.at("caches")) };
}

/** Builds a config with no caches. It carries on past bad values, so it is complete only if nothing was reported. */
function assemble(read: Settings): Config {
  const { values } = read;
  const { prefix } = values.redis;
  const listeners = readListeners(read);
  const protects = matcherOf(values.protect ?? []);
  if (prefix !== undefined && protects(`${prefix}:\0`)) {
    const message = "A pattern covers cachetail's own keys.";
    read.at("protect").error("config-protected", message, "Narrow it, or change redis.prefix.");
  }
  const kafka = readKafka(read);
  return {
    mysql: readMysql(read),
    ...readRedis(read),
    prefix,
    kafka,
    ...listeners,
    sql: readSql(read),
    audit: values.audit.rate && values.audit,
    workers: values.workers,
    log: values.log,
    maxStalenessMs: values.maxStaleness,
    nearCacheBytes: values.nearCache,
    protects,
    sweepRate: values.sweepRate,
    caches: [] as Config["caches"],
  } as Config;
}
