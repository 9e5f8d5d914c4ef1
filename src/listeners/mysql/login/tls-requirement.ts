// With mysql.tls, the connection to MySQL has TLS even if the client's has none, and MySQL cannot tell the difference.
// So the listener asks MySQL what it would have required of such a client, before the client hears that it is logged in.

import { PayloadReader } from "../payload.ts";
import { Capability, Com, FirstByte } from "../protocol.ts";
import { Refusal } from "../refusal.ts";
import type { LoginLeg } from "./login-leg.ts";

const FIX = "Connect to cachetail with TLS.";
/** SHOW CREATE USER escapes with backslashes in a string, and doubles the quote in a name. */
const QUOTED = /'(?:[^'\\]|\\.)*'|`[^`]*`|"[^"]*"/gs;

/** Throws unless MySQL would let the session's account log in without TLS. If MySQL does not say, it throws too. */
export async function checkTlsNotRequired(mysql: LoginLeg, capabilities: number): Promise<void> {
  const ask = (sql: string): Promise<string | undefined> => askValue(mysql, capabilities, sql);
  // For a proxy user, CURRENT_USER() is not the account whose REQUIRE clause applied.
  const server = await ask(
    "SELECT CASE WHEN @@require_secure_transport THEN 'secure' WHEN @@proxy_user IS NULL THEN 'open' ELSE 'proxy' END LIMIT 1",
  );
  if (server === "secure") throw new Refusal("insecure-transport", `MySQL has require_secure_transport on. ${FIX}`);
  const definition = server === "open" ? await ask("SHOW CREATE USER CURRENT_USER()") : undefined;
  if (!definition?.startsWith("CREATE USER ")) {
    const reason = "MySQL does not say whether this account requires TLS, as for a proxy user or an expired password.";
    throw new Refusal("tls-required", `Access denied: ${reason} ${FIX}`);
  }
  // MySQL writes REQUIRE NONE where MariaDB has no clause. PASSWORD REQUIRE CURRENT is another clause.
  if (/ REQUIRE (?!NONE\b|CURRENT\b)/.test(definition.replace(QUOTED, ""))) {
    throw new Refusal("tls-required", `Access denied: this account requires TLS. ${FIX}`);
  }
}

/** Runs a statement that gives one row of one column. Gives undefined for an error. */
async function askValue(mysql: LoginLeg, capabilities: number, sql: string): Promise<string | undefined> {
  const noAttributes = capabilities & Capability.queryAttributes ? [0, 1] : [];
  mysql.sequence = 0;
  mysql.write(Buffer.concat([Buffer.of(Com.query, ...noAttributes), Buffer.from(sql)]));
  // The count of columns, the column, an EOF unless the client does without those, the row, and the end.
  const packetCount = capabilities & Capability.deprecateEof ? 4 : 5;
  const packets: Buffer[] = [];
  while (packets.length < packetCount) {
    const packet = await mysql.read();
    if (packet[0] === FirstByte.error) return undefined;
    packets.push(packet);
  }
  const row = new PayloadReader(packets.at(-2) as Buffer);
  return row.bytes(row.lengthEncoded()).toString("latin1");
}
