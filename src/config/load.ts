import { dirname, resolve } from "node:path";
import { failure, hasErrors, type Problem } from "../report/problem.ts";
import { isLoopback } from "./address.ts";
import { readCaches } from "./caches.ts";
import type { Config, RedisConfig } from "./config.ts";
import { readDocument } from "./document.ts";
import { checkKeys, isMap } from "./fields.ts";
import { readText } from "./file.ts";
import { Findings } from "./findings.ts";
import { matcherOf } from "./protect.ts";
import { readSettings, type Settings } from "./read-settings.ts";
import { settings } from "./settings.ts";
import { readTls } from "./tls.ts";

/** Reads a config file and finds all its problems. `config` is undefined exactly when one of them is an error. */
export function loadConfig(file: string, env: NodeJS.ProcessEnv): { config: Config | undefined; problems: Problem[] } {
  const read = readText(file);
  if ("fault" in read)
    return { config: undefined, problems: [failure("config-unreadable", file, read.fault, read.fix)] };

  const findings = new Findings(file);
  const folder = dirname(resolve(file));
  const data = readDocument(read.text, { env, folder }, findings);
  let config: Config | undefined;
  if (isMap(data)) {
    config = assemble(data, folder, findings);
  } else if (data === null) {
    findings.add(
      "config-empty",
      [],
      "The file is empty, or holds only comments.",
      "Give it mysql.url, redis.url and caches.",
    );
  } else if (data !== undefined) {
    checkKeys([...Object.keys(settings), "caches"], "a setting", data, [], findings);
  }
  const { problems } = findings;
  return { config: hasErrors(problems) ? undefined : config, problems };
}

/** Carries on past bad values to find the other problems, so the result is complete only if nothing was reported. */
function assemble(data: Readonly<Record<string, unknown>>, folder: string, findings: Findings): Config {
  const { values, given } = readSettings(data, findings);
  const { url, tls, queryTimeout, ...mysql } = values.mysql;
  const { auth: _, ...http } = values.http;
  const { prefix } = values.redis;

  const resp = { listen: values.resp.listen, token: values.resp.token ?? (values.resp.auth ? undefined : http.token) };
  checkListener("http", values.http, given.has("http.token"), given, findings);
  checkListener("resp", values.resp, given.has("resp.token") || given.has("http.token"), given, findings);
  if (http.adminToken !== undefined && [http.token, resp.token].includes(http.adminToken)) {
    findings.add(
      "config-conflict",
      ["http", "adminToken"],
      "It is the token for reads, so every reader could purge.",
      "Use another.",
    );
  }
  if (given.has("queue.tls") && !given.has("queue.url")) {
    findings.add(
      "config-missing-key",
      ["queue", "url"],
      "queue.tls needs queue.url.",
      'Add the URL, or remove "queue" to share the first Redis.',
    );
  }
  const { protect = [] } = values;
  const { name, nodes = [], password } = values.redis.sentinel;
  if ((nodes.length > 0 || password) && !given.has("redis.sentinel.name")) {
    findings.add(
      "config-missing-key",
      ["redis", "sentinel", "name"],
      '"name" is required.',
      "Give the primary's name, as in sentinel.conf.",
    );
  }
  if (prefix !== undefined && matcherOf(protect)(`${prefix}:\0`)) {
    findings.add(
      "config-protected",
      ["protect"],
      "A pattern covers cachetail's own keys.",
      "Narrow it, or change redis.prefix.",
    );
  }
  const redis = { ...redisOf("redis", values.redis, folder, findings), sentinel: name && { name, nodes, password } };
  const cachesMisspelt = data.caches === undefined && given.has("caches");
  return {
    mysql: { ...url, ...mysql, tls: readTls(tls, folder, ["mysql", "tls"], findings), queryTimeoutMs: queryTimeout },
    redis,
    prefix,
    queue: redisOf("queue", values.queue, folder, findings) ?? redis,
    http,
    resp: resp.listen && resp,
    audit: values.audit.rate && values.audit,
    workers: values.workers,
    log: values.log,
    maxStalenessMs: values.maxStaleness,
    nearCacheBytes: values.nearCache,
    protects: matcherOf(protect),
    sweepRate: values.sweepRate,
    caches: cachesMisspelt ? [] : readCaches(data.caches, { database: url?.database ?? "", prefix, protect }, findings),
  } as Config;
}

function redisOf(
  section: string,
  values: Settings["values"]["queue"],
  folder: string,
  findings: Findings,
): RedisConfig | undefined {
  const tls = readTls(values.tls, folder, [section, "tls"], findings);
  if (!values.url) return undefined;
  const { secure, ...server } = values.url;
  if (secure && values.tls === false) {
    findings.add(
      "config-conflict",
      [section, "tls"],
      "TLS is turned off here, but rediss:// asks for it.",
      'Remove "tls", or write redis://.',
    );
  }
  return { ...server, tls: tls ?? (secure ? {} : undefined) };
}

function checkListener(
  section: "http" | "resp",
  { listen, auth }: Settings["values"]["resp"],
  hasToken: boolean,
  given: Settings["given"],
  findings: Findings,
): void {
  if (auth === "none" && given.has(`${section}.token`)) {
    findings.add("config-conflict", [section, "auth"], '"auth: none" contradicts "token".', "Remove one of the two.");
  }
  if (listen && !isLoopback(listen.host) && !hasToken && !given.has(`${section}.auth`)) {
    findings.add(
      "config-open-listener",
      [section, "listen"],
      "The address is not loopback and there is no token, so whoever reaches it could read every cache.",
      `Set ${section}.token, or write auth: none if the network is trusted.`,
    );
  }
}
