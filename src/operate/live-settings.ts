import { isDeepStrictEqual } from "node:util";
import type { Config, Listener, SqlConfig } from "../config/config.ts";
import type { TlsConfig } from "../drivers/address.ts";

/**
 * Gives the running config with those settings of a newer one that need no restart and no check against MySQL. A listener
 * takes its tokens, users and certificate only if its address is the same, since that is what the file was checked against.
 * Turning TLS on or off needs a restart.
 */
export function withLiveSettings(running: Config, read: Config): Config {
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
  return {
    ...running,
    http: isAlike(running.http, read.http) ? read.http : running.http,
    resp: running.resp && isAlike(running.resp, read.resp) ? read.resp : running.resp,
    sql: running.sql && read.sql ? renewedSql(running.sql, read.sql) : running.sql,
    audit: read.audit,
  };
}

function renewedSql(running: SqlConfig, read: SqlConfig): SqlConfig {
  const { listen, lendCertificateTo, maxConnections } = running;
  const { tls, users } = isAlike(running, read) ? read : running;
  return { ...read, listen, lendCertificateTo, maxConnections, tls, users };
}

function isAlike(running: Listener, read: Listener | undefined): boolean {
  return isDeepStrictEqual(running.listen, read?.listen) && Boolean(running.tls) === Boolean(read?.tls);
}
