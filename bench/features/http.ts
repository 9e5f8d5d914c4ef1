import { fileURLToPath } from "node:url";
import { makeAuthority, makeCertificate } from "../../test/support/certificates.ts";
import { eventually } from "../../test/support/eventually.ts";
import { LOOPBACK } from "../../test/support/servers/free-port.ts";
import { tempDir } from "../../test/support/servers/temp-dir.ts";
import { alternate, alternateWarm, record } from "../measure.ts";
import { type Rig, startPeer, withRig } from "../rig.ts";
import { startWebdis } from "../webdis.ts";
import { wrk, wrkOnceEach, wrkScript } from "../wrk.ts";
import { CACHES, LARGE_KEYS, SCHEMA, SMALL_KEYS, warmBoth } from "./values.ts";

const BATCH_SCRIPT = fileURLToPath(new URL("batch.lua", import.meta.url));
const TOKEN = "a-token-of-usual-length-0123456789abcdef";
const ORIGIN_KEYS_PER_ROUND = 30_000;

/** The HTTP listener's features beyond a plain read of a small value. */
export function http(): Promise<void> {
  return withRig(SCHEMA, async (rig) => {
    const proxy = await rig.stack.start({ ...rig.direct, caches: CACHES });
    const check = await warmBoth(rig, proxy);
    const webdis = await startWebdis(rig.stack.redis.port);
    for (const size of [10, 1000]) {
      const batches = (url: string, side: string) => (): Promise<number> =>
        wrkScript(url, BATCH_SCRIPT, [side, size, SMALL_KEYS]);
      record(
        `HTTP batches of ${size}`,
        "/s",
        await alternateWarm({ cachetail: batches(proxy.url, "cachetail"), "Webdis's MGET": batches(webdis, "webdis") }),
      );
    }
    record(
      "HTTP hits of 100 kB",
      "/s",
      await alternateWarm({
        cachetail: () => wrk(proxy.url, "/v1/caches/large/%d", LARGE_KEYS),
        Webdis: () => wrk(webdis, "/GET/large:%012d.txt", LARGE_KEYS),
      }),
    );
    await check();
    await withTokenAndTls(rig, webdis);
    await proxy.kill("SIGTERM");
    await origins(rig);
  });
}

async function withTokenAndTls({ stack, direct }: Rig, webdis: string): Promise<void> {
  const folder = tempDir("tls").path;
  const tls = await makeCertificate(folder, "server", `IP:${LOOPBACK}`, await makeAuthority(folder, "authority"));
  const guarded = await stack.start({ ...direct, caches: CACHES, http: { token: TOKEN } });
  const secure = stack.spawn(["run"], { ...direct, caches: CACHES, http: { token: TOKEN, tls } });
  const fastify = startPeer("fastify", stack.redis.url, tls.cert, tls.key);
  await Promise.all([secure.printed(/https:\/\/[\d.:]+/), fastify.printed(/https:.*\n/)]);
  const secureUrl = /https:\/\/[\d.:]+/.exec(secure.stderr())?.[0] ?? "";
  const read = (url: string) => (): Promise<number> =>
    wrk(url, "/v1/caches/item/%d", SMALL_KEYS, "-H", `Authorization: Bearer ${TOKEN}`);
  await eventually(read(secureUrl));
  record(
    "HTTP hits with a token",
    "/s",
    await alternateWarm({
      cachetail: read(guarded.url),
      "Webdis, with none": () => wrk(webdis, "/GET/item:%012d.txt", SMALL_KEYS),
    }),
  );
  record(
    "HTTP hits with a token, over TLS",
    "/s",
    await alternateWarm({
      cachetail: read(secureUrl),
      "Fastify and ioredis, over TLS": () => wrk(fastify.stdout().trim(), "/item/%d", SMALL_KEYS),
    }),
  );
  await Promise.all([guarded.kill("SIGTERM"), secure.kill("SIGTERM"), fastify.kill()]);
}

/** Every request is for a key that was never read before. */
async function origins({ stack, direct }: Rig): Promise<void> {
  const origin = startPeer("origin");
  await origin.printed(/http:.*\n/);
  const url = origin.stdout().trim();
  const cache = { name: "made", key: "made:{id}", origin: `${url}/{id}`, watch: [{ table: "item" }] };
  const proxy = await stack.start({ ...direct, caches: [cache] });
  const peer = startPeer("cache-aside", stack.redis.url, url, "origin");
  await peer.printed(/http:.*\n/);
  const coldRounds = (server: string, path: string): (() => Promise<number>) => {
    let round = 0;
    return () => wrkOnceEach(server, path, ORIGIN_KEYS_PER_ROUND * round++, ORIGIN_KEYS_PER_ROUND);
  };
  const sides = {
    cachetail: coldRounds(proxy.url, "/v1/caches/made/%d"),
    "cache-aside in Fastify": coldRounds(peer.stdout().trim(), "/item/%d"),
  };
  await alternate(sides, 3);
  record("Misses of an origin", "/s", await alternate(sides));
  await Promise.all([origin.kill(), peer.kill()]);
}
