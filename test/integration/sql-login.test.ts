import { createPrivateKey } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { connect as connectTcp } from "node:net";
import { authPlugins, type RowDataPacket } from "mysql2";
import type { Connection, ConnectionOptions } from "mysql2/promise";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import type { ListenerTls, SqlUser } from "../../src/config/config.ts";
import { parseSqlUser } from "../../src/config/sql-users.ts";
import { Capability, Com, FirstByte } from "../../src/listeners/mysql/protocol.ts";
import { type BareListener, type BareOptions, startBareListener } from "../support/bare-listener.ts";
import { makeAuthority, makeCertificate } from "../support/certificates.ts";
import { eventually } from "../support/eventually.ts";
import { ManualClock } from "../support/manual-clock.ts";
import {
  BASIC_CAPABILITIES,
  command,
  connectRaw,
  errorCode,
  logInRaw,
  loginPayload,
  type RawLogin,
} from "../support/raw-mysql-client.ts";
import { startRelay } from "../support/relay.ts";
import { type MysqlServer, startMysql } from "../support/servers/mysql.ts";
import { flavorSpec } from "../support/servers/mysql-flavors.ts";
import { tempDir } from "../support/servers/temp-dir.ts";
import { type Account, connectThrough } from "../support/sql-listener.ts";

const { flavor } = flavorSpec();
const NATIVE = "mysql_native_password";
const SHA2 = "caching_sha2_password";
const METHODS = {
  "8.4": [SHA2, NATIVE, "sha256_password"],
  "8.0": [SHA2, NATIVE, "sha256_password"],
  "9": [SHA2],
  "5.7": [NATIVE],
  mariadb: [NATIVE],
}[flavor];
// conda-forge's MySQL 5.7 speaks nothing newer than TLS 1.1, which mysql.tls refuses.
const MYSQL_TLS = flavor === "5.7" ? [false] : [false, true];
// MySQL 5.7 refuses a change of user that has mysql2's connection attributes, with or without the listener.
const flags = flavor === "5.7" ? ["-CONNECT_ATTRS"] : [];
/** Longer than the nonce, with which it is masked. */
const PASSWORD = "a password of more than twenty letters";

let mysql: MysqlServer;
let ca: string;
let tls: ListenerTls;
let accounts = 0;

beforeAll(async () => {
  const dir = tempDir("sql-login");
  const authority = await makeAuthority(dir.path, "ca");
  const { cert, key } = await makeCertificate(dir.path, "server", "IP:127.0.0.1, DNS:localhost", authority);
  ca = readFileSync(authority.cert, "utf8");
  tls = { cert: readFileSync(cert, "utf8"), key: readFileSync(key, "utf8") };
  const pems = [`--ssl-ca=${authority.cert}`, `--ssl-cert=${cert}`, `--ssl-key=${key}`];
  // MySQL 5.7's yaSSL reads a key only in the older format.
  writeFileSync(key, createPrivateKey(tls.key).export({ type: "pkcs1", format: "pem" }));
  mysql = await startMysql({ args: [...pems, "--loose-mysql-native-password=ON"] });
  return async () => {
    await mysql.stop();
    dir.remove();
  };
});

/** A new account is not in MySQL's cache of logins, so its first login sends the password itself. */
async function newAccount(method?: string, user = `user${++accounts}`): Promise<Account> {
  const withMethod = method && flavor !== "mariadb" ? `WITH ${method}` : "";
  await mysql.sql(`CREATE USER ? IDENTIFIED ${withMethod} BY ?`, [user, PASSWORD]);
  return { user, password: PASSWORD, database: "information_schema" };
}

function listen(options?: BareOptions): Promise<BareListener> {
  return startBareListener(mysql.port, options);
}

function usersOf(...items: string[]): SqlUser[] {
  return items.map((item) => parseSqlUser(item) as SqlUser);
}

async function accountThatRequires(requirement: string, user?: string): Promise<Account> {
  const account = await newAccount(undefined, user);
  await mysql.sql(`ALTER USER ? REQUIRE ${requirement}`, [account.user]);
  return account;
}

async function sessionOf(client: Connection): Promise<{ user: string; hasTls: boolean }> {
  const [[who]] = await client.query<RowDataPacket[]>("SELECT SUBSTRING_INDEX(CURRENT_USER(), '@', 1) AS user");
  const [[cipher]] = await client.query<RowDataPacket[]>("SHOW STATUS LIKE 'Ssl_cipher'");
  return { user: who?.user, hasTls: Boolean(cipher?.Value) };
}

async function abortedConnects(): Promise<unknown> {
  return (await mysql.sql("SHOW GLOBAL STATUS LIKE 'Aborted_connects'"))[0]?.Value;
}

/** Sends this response to the greeting, and gives the code of each packet until the connection closes. */
async function refusalOf(port: number, payload: Buffer, sequence = 1): Promise<(number | undefined)[]> {
  const client = await connectRaw(port);
  await client.next();
  client.send(payload, sequence);
  return (await client.rest()).map(errorCode);
}

const LEGS = [false, true].flatMap((clientTls) => MYSQL_TLS.map((mysqlTls) => ({ clientTls, mysqlTls })));

describe.each(LEGS)("client TLS $clientTls, MySQL TLS $mysqlTls", ({ clientTls, mysqlTls }) => {
  test.each(METHODS)("%s: a login, a change of user and a wrong password", async (method) => {
    const listener = await listen({ tls, mysql: { tls: mysqlTls ? { ca } : undefined } });
    const connect = (options: ConnectionOptions): Promise<Connection> =>
      connectThrough(listener.port, { ...options, flags, ...(clientTls && { ssl: { ca } }) });
    const [first, second] = [await newAccount(method), await newAccount(method)];
    await expect(connect({ ...first, password: "wrong" })).rejects.toMatchObject({ errno: 1045 });
    const client = await connect(first);
    expect(await sessionOf(client)).toEqual({ user: first.user, hasTls: mysqlTls || clientTls });
    expect((await sessionOf(await connect(first))).user).toBe(first.user);
    await client.changeUser(second);
    expect((await sessionOf(client)).user).toBe(second.user);
    await expect(client.changeUser({ ...first, password: "wrong" })).rejects.toMatchObject({ errno: 1045 });
    await eventually(async () => expect(await listener.refused()).toEqual({ mysql: 2 }));
  });
});

describe("sql.users", () => {
  test("keeps out other names, at a login and at a change of user", async () => {
    const account = await newAccount();
    const listener = await listen({ users: usersOf(account.user) });
    const refusal = { errno: 1045, message: expect.stringContaining("sql.users") };
    await expect(connectThrough(listener.port, { user: "root" })).rejects.toMatchObject(refusal);
    const client = await connectThrough(listener.port, { ...account, flags });
    await client.changeUser(account);
    await expect(client.changeUser({ user: "root", password: "" })).rejects.toMatchObject(refusal);
    await eventually(async () => expect(await listener.refused()).toEqual({ user: 2 }));
  });

  test.each<[RawLogin, number]>([
    [{ user: "'root'" }, 1045],
    [{ user: "APP" }, 1045],
    [{ user: "app " }, 1045],
    [{ user: "" }, 1045],
    [{ user: "app", collation: 10 }, 1045],
    [{ user: "zoë", collation: 8 }, 1045],
    [{ user: "app", capabilities: BASIC_CAPABILITIES & ~Capability.protocol41 }, 1043],
  ])("refuses %j without asking MySQL", async (login, code) => {
    const listener = await listen({ users: usersOf("app", "zoë") });
    expect(await refusalOf(listener.port, loginPayload(login))).toEqual([code]);
    await eventually(async () => expect(await listener.connections()).toBe(0));
    expect(Object.keys(await listener.refused())).toEqual([code === 1045 ? "user" : "malformed"]);
  });

  test.each(["127.0.0.1", "::ffff:127.0.0.1"])("keeps each user to its networks, on a listener at %s", async (host) => {
    const [near, far] = [await newAccount(), await newAccount()];
    const users = usersOf(
      `${near.user} from fd00::/8 127.0.1.0/24`,
      `${near.user} from 127.0.0.9`,
      `${far.user} from 127.0.2.0/24`,
    );
    const { port } = await listen({ listen: { host, port: 0 }, users });
    const from = (localAddress: string, account: Account): Promise<Connection> =>
      connectThrough(port, { ...account, flags, stream: connectTcp({ host: "127.0.0.1", port, localAddress }) });
    const refusal = { errno: 1045, message: expect.stringMatching(/sql\.users.*127\.0\./) };
    await expect(from("127.0.2.1", near)).rejects.toMatchObject(refusal);
    await expect(from("127.0.0.8", near)).rejects.toMatchObject(refusal);
    expect((await sessionOf(await from("127.0.0.9", near))).user).toBe(near.user);
    expect((await sessionOf(await from("127.0.2.1", far))).user).toBe(far.user);
    const client = await from("127.0.1.255", near);
    await client.changeUser(near);
    await expect(client.changeUser(far)).rejects.toMatchObject(refusal);
  });

  test("lets in a name beyond ASCII", async () => {
    const account = await newAccount(undefined, "zoë");
    const client = await connectThrough((await listen({ users: usersOf("zoë") })).port, account);
    expect((await sessionOf(client)).user).toBe("zoë");
  });
});

describe("a client with its defaults", () => {
  const stock = { ssl: { rejectUnauthorized: false }, allowPublicKeyRetrieval: false, flags };

  test.each(METHODS)("gets TLS on both connections with no setting, and logs in with %s", async (method) => {
    const [first, second] = [await newAccount(method), await newAccount(method)];
    const client = await connectThrough((await listen()).port, { ...first, ...stock });
    expect(await sessionOf(client)).toEqual({ user: first.user, hasTls: true });
    await client.changeUser(second);
    expect(await sessionOf(client)).toEqual({ user: second.user, hasTls: true });
  });

  test("meets REQUIRE SSL only with TLS of its own", async () => {
    const [{ port }, account] = [await listen(), await accountThatRequires("SSL")];
    await expect(connectThrough(port, account)).rejects.toMatchObject({ errno: 1045 });
    expect((await sessionOf(await connectThrough(port, { ...account, ...stock }))).user).toBe(account.user);
  });
});

describe.skipIf(flavor === "5.7")("with mysql.tls", () => {
  const beyondLoopback = (): BareOptions => ({ tls, mysql: { tls: { ca, ...tls } }, isLocal: () => false });
  const needsTls = { errno: 1045, message: expect.stringContaining("with TLS") };

  test("a client on loopback counts as having TLS", async () => {
    const account = await accountThatRequires("SSL");
    const client = await connectThrough((await listen({ mysql: { tls: { ca } } })).port, account);
    expect(await sessionOf(client)).toEqual({ user: account.user, hasTls: true });
  });

  test.each([
    ["SSL", undefined],
    ["SSL", "a' REQUIRE NONE `"],
    ["X509", undefined],
    ["SUBJECT '/CN=server'", undefined],
  ])("a client beyond loopback needs TLS of its own for REQUIRE %s, as %s", async (requirement, name) => {
    const [strict, lax] = [await accountThatRequires(requirement, name), await newAccount()];
    const listener = await listen({ ...beyondLoopback(), lendCertificateTo: usersOf(strict.user, lax.user) });
    await expect(connectThrough(listener.port, strict)).rejects.toMatchObject(needsTls);
    const plain = await connectThrough(listener.port, lax);
    expect(await sessionOf(plain)).toEqual({ user: lax.user, hasTls: true });
    await expect(plain.changeUser(strict)).rejects.toMatchObject(needsTls);
    expect((await sessionOf(await connectThrough(listener.port, { ...strict, ssl: { ca } }))).user).toBe(strict.user);
    expect(await listener.refused()).toEqual({ "tls-required": 2 });
  });

  test("an account that requires nothing is let in, whatever its name and the client's protocol", async () => {
    const user = "a REQUIRE SSL";
    await mysql.sql(`CREATE USER ? ${flavor === "mariadb" ? "" : "PASSWORD REQUIRE CURRENT"}`, [user]);
    const { port } = await listen(beyondLoopback());
    for (const capabilities of [BASIC_CAPABILITIES, BASIC_CAPABILITIES | Capability.deprecateEof]) {
      const client = await logInRaw(port, { user, capabilities });
      expect((await client.pipeline(command(Com.ping))).map(({ payload }) => payload[0])).toEqual([FirstByte.ok]);
    }
  });

  test("an account of which MySQL tells nothing needs TLS", async () => {
    await mysql.sql("CREATE USER expired REQUIRE SSL PASSWORD EXPIRE");
    const login = { user: "expired", capabilities: BASIC_CAPABILITIES | Capability.expiredPasswords };
    await expect(logInRaw((await listen(beyondLoopback())).port, login)).rejects.toThrow(/with TLS/);
  });

  test("a client beyond loopback needs TLS of its own under require_secure_transport", async () => {
    const [{ port }, account, root] = [await listen(beyondLoopback()), await newAccount(), await mysql.connect()];
    await root.query("SET GLOBAL require_secure_transport = ON");
    onTestFinished(async () => {
      await root.query("SET GLOBAL require_secure_transport = OFF");
    });
    await expect(connectThrough(port, account)).rejects.toMatchObject({ errno: 3159 });
    expect((await sessionOf(await connectThrough(port, { ...account, ssl: { ca } }))).user).toBe(account.user);
  });

  test.each(["X509", "SUBJECT '/CN=server'", "ISSUER '/CN=ca'"])(
    "cachetail's certificate meets REQUIRE %s only for those to whom it is lent",
    async (requirement) => {
      const [borrower, other] = [await accountThatRequires(requirement), await accountThatRequires(requirement)];
      const withCertificate = { mysql: { tls: { ca, ...tls } } };
      await expect(connectThrough((await listen(withCertificate)).port, borrower)).rejects.toMatchObject({
        errno: 1045,
      });
      const lendCertificateTo = usersOf(borrower.user, `${other.user} from 10.0.0.0/8`);
      const { port } = await listen({ ...withCertificate, lendCertificateTo });
      await expect(connectThrough(port, other)).rejects.toMatchObject({ errno: 1045 });
      const client = await connectThrough(port, borrower);
      await client.changeUser(borrower);
      await expect(client.changeUser(other)).rejects.toThrow(/sql\.lendCertificateTo/);
    },
  );
});

describe("a MySQL without TLS", () => {
  /** The test's MySQL, behind a relay that takes the offer of TLS out of its greeting. */
  async function portWithoutTls(): Promise<number> {
    const relay = await startRelay(mysql.port, () => {
      let isGreeted = false;
      return {
        reply(bytes) {
          // The capabilities follow the version, the connection's id and the start of the nonce.
          const at = bytes.indexOf(0, 5) + 14;
          if (!isGreeted) bytes.writeUInt16LE(bytes.readUInt16LE(at) & ~Capability.ssl, at);
          isGreeted = true;
        },
      };
    });
    onTestFinished(relay.stop);
    return relay.port;
  }

  test("means that clients are offered none", async () => {
    const { port } = await startBareListener(await portWithoutTls());
    await expect(connectThrough(port, { user: "root", ssl: { ca } })).rejects.toThrow(/secure connection/);
    const request = loginPayload({ capabilities: BASIC_CAPABILITIES | Capability.ssl }).subarray(0, 32);
    expect(await refusalOf(port, request)).toEqual([1251]);
  });

  test.each(METHODS)("takes a login with %s from a client that has the TLS of sql.tls", async (method) => {
    const [first, second] = [await newAccount(method), await newAccount(method)];
    const { port } = await startBareListener(await portWithoutTls(), { tls });
    const client = await connectThrough(port, { ...first, flags, ssl: { ca } });
    await client.changeUser(second);
    expect(await sessionOf(client)).toEqual({ user: second.user, hasTls: false });
  });

  test("is not sent a password that the client sends as it is over TLS", async () => {
    const { port } = await startBareListener(await portWithoutTls(), { tls });
    const client = await connectRaw(port);
    await client.next();
    const response = loginPayload({
      capabilities: BASIC_CAPABILITIES | Capability.ssl,
      method: "mysql_clear_password",
    });
    const secured = await client.secure(response.subarray(0, 32), ca);
    secured.send(response, 2);
    expect((await secured.rest()).map(errorCode)).toEqual([1251]);
  });
});

describe("a login that breaks off", () => {
  test.each(MYSQL_TLS)("leaves MySQL no broken handshake to count, with TLS to it %s", async (mysqlTls) => {
    const listener = await listen({ mysql: { tls: mysqlTls ? { ca } : undefined } });
    const before = await abortedConnects();
    (await connectRaw(listener.port)).socket.destroy();
    const greeted = await connectRaw(listener.port);
    await greeted.next();
    greeted.socket.resetAndDestroy();
    expect(await refusalOf(listener.port, Buffer.from("hello"))).toHaveLength(1);
    await eventually(async () =>
      expect(Object.values(await listener.refused())).toEqual(expect.arrayContaining([2, 1])),
    );
    expect(await abortedConnects()).toBe(before);
  });

  test("in the middle of the authentication is ended as a wrong password", async () => {
    const replies: Buffer[] = [];
    const tap = await startRelay(mysql.port, () => ({ reply: (bytes) => void replies.push(bytes) }));
    onTestFinished(tap.stop);
    const listener = await startBareListener(tap.port);
    const client = await connectRaw(listener.port);
    await client.next();
    client.send(loginPayload({ user: (await newAccount()).user, method: "another_method" }), 1);
    expect((await client.next())?.payload[0]).toBe(FirstByte.authSwitch);
    client.socket.destroy();
    await eventually(async () => expect(await listener.refused()).toEqual({ left: 1 }));
    expect(replies.at(-1)?.toString()).toContain("Access denied");
  });

  test("a silent client is closed after 8 s", async () => {
    const clock = new ManualClock();
    const client = await connectRaw((await listen({ clock })).port);
    await client.next();
    await clock.advance(8000);
    expect((await client.rest()).map(errorCode)).toEqual([1159]);
  });

  test("a packet that is too long, cut short or out of order gets MySQL's error for it", async () => {
    const { port } = await listen();
    expect(await refusalOf(port, Buffer.alloc(200_000))).toEqual([1153]);
    expect(await refusalOf(port, loginPayload().subarray(0, 34))).toEqual([1043]);
    expect(await refusalOf(port, loginPayload(), 0)).toEqual([1156]);
  });
});

describe("refusals", () => {
  test("a client beyond sql.maxConnections gets error 1040", async () => {
    const listener = await listen({ maxConnections: 1 });
    const first = await connectThrough(listener.port, { user: "root" });
    await expect(connectThrough(listener.port, { user: "root" })).rejects.toMatchObject({ errno: 1040 });
    await first.end();
    await eventually(async () => expect(await listener.connections()).toBe(0));
    await connectThrough(listener.port, { user: "root" });
  });

  test("a MySQL that cannot be reached is an error for the client, and a line in the log", async () => {
    const broken = await startRelay(mysql.port, (link) => ({ reply: link.cut }));
    const listener = await startBareListener(broken.port);
    await expect(connectThrough(listener.port, { user: "root" })).rejects.toMatchObject({ errno: 1429 });
    broken.stop();
    await eventually(() => expect(listener.log).toMatchObject([{ level: "warn", reason: "unreachable" }]));
  });

  test.skipIf(flavor === "5.7")("a MySQL whose certificate is not trusted gets no login", async () => {
    const listener = await listen({ mysql: { tls: {} } });
    await expect(connectThrough(listener.port, { user: "root" })).rejects.toMatchObject({ errno: 1429 });
    await eventually(() => expect(listener.log).toMatchObject([{ error: expect.stringMatching(/certificate/) }]));
  });

  test.runIf(METHODS.includes(SHA2))("a password under MySQL's own key cannot go on over TLS", async () => {
    const [key] = await mysql.sql("SHOW STATUS LIKE 'Caching_sha2_password_rsa_public_key'");
    const pinned = { [SHA2]: authPlugins.caching_sha2_password({ serverPublicKey: String(key?.Value) }) };
    const options = { ...(await newAccount(SHA2)), authPlugins: pinned };
    const translating = await listen({ mysql: { tls: { ca } } });
    await expect(connectThrough(translating.port, options)).rejects.toThrow(/listener's key/);
    expect((await sessionOf(await connectThrough((await listen()).port, options))).user).toBe(options.user);
  });
});

test("a capability that was not offered stays off, even if the client claims it", async () => {
  const hidden = Capability.compress | Capability.zstd | Capability.optionalMetadata;
  const { port } = await listen();
  const select = command(Com.query, "SELECT 1");
  const plain = await (await logInRaw(mysql.port)).pipeline(select);
  const claiming = await logInRaw(port, { capabilities: BASIC_CAPABILITIES | hidden });
  expect(await claiming.pipeline(select)).toEqual(plain);
  const compressing = await connectThrough(port, { user: "root", compress: true });
  expect((await compressing.query("SHOW STATUS LIKE 'Compression'"))[0]).toMatchObject([{ Value: "OFF" }]);
});
