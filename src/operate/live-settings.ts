import { isDeepStrictEqual } from "node:util";
import type { Config, Listener } from "../config/config.ts";
import type { TlsConfig } from "../drivers/address.ts";

/**
 * Gives the running config with the tokens and certificates of one that was read since. A listener takes them only if its
 * address is the same, since that is what the file was checked against. Turning TLS on or off needs a restart.
 */
export function withCredentials(running: Config, read: Config): Config {
  const outgoing = (config: Config): (TlsConfig | undefined)[] => [
    config.mysql.tls,
    config.redis.tls,
    config.queue.tls,
    config.kafka?.tls,
  ];
  const renewed = outgoing(read);
  for (const [at, tls] of outgoing(running).entries()) {
    const fresh = renewed[at];
    // The clients hold on to this very object.
    if (!tls || !fresh || tls.anyName !== fresh.anyName) continue;
    for (const name of ["ca", "cert", "key"] as const) if (fresh[name] === undefined) delete tls[name];
    Object.assign(tls, fresh);
  }
  const sql = running.sql && isAlike(running.sql, read.sql) ? { ...running.sql, tls: read.sql?.tls } : running.sql;
  return {
    ...running,
    http: isAlike(running.http, read.http) ? read.http : running.http,
    resp: running.resp && isAlike(running.resp, read.resp) ? read.resp : running.resp,
    sql,
  };
}

function isAlike(running: Listener, read: Listener | undefined): boolean {
  return isDeepStrictEqual(running.listen, read?.listen) && Boolean(running.tls) === Boolean(read?.tls);
}
