import { createHash, randomBytes } from "node:crypto";
import { Readable } from "node:stream";
import type { RowDataPacket } from "mysql2";
import { describe, expect } from "vitest";
import type { BeginLogin, Channel, Conversation, Login, Reply } from "../../src/listeners/mysql/conversation.ts";
import { frame } from "../../src/listeners/mysql/packets.ts";
import { Capability, Com, FirstByte, FULL_PAYLOAD_BYTES, Status } from "../../src/listeners/mysql/protocol.ts";
import { deferred } from "../../src/runtime/async.ts";
import { startBareListener } from "../support/bare-listener.ts";
import { eventually } from "../support/eventually.ts";
import { ManualClock } from "../support/manual-clock.ts";
import { seeded } from "../support/random.ts";
import {
  BASIC_CAPABILITIES,
  command,
  connectRaw,
  errorCode,
  logInRaw,
  loginPayload,
  type Packet,
  type RawLogin,
} from "../support/raw-mysql-client.ts";
import type { MysqlServer } from "../support/servers/mysql.ts";
import { flavorSpec } from "../support/servers/mysql-flavors.ts";
import { connectThrough, createAccount, SQL_LISTENER } from "../support/sql-listener.ts";
import { stackTest } from "../support/stack-test.ts";

const test = stackTest(
  { schema: "CREATE TABLE item (id INT PRIMARY KEY, name TEXT);", caches: [] },
  { args: ["--local-infile=1", "--max-allowed-packet=64M"] },
);

const SEEDS = (process.env.CACHETAIL_TEST_SEEDS ?? "1").split(",");
const ROOT = { user: "root" };
// As the tests start them, MySQL 5.7 and MariaDB have no TLS.
const TRANSPORTS: [string, RawLogin][] = [["TCP", {}]];
if (!["5.7", "mariadb"].includes(flavorSpec().flavor)) {
  TRANSPORTS.push(["TLS", { capabilities: BASIC_CAPABILITIES | Capability.ssl }]);
}
const query = (sql: string): Buffer => command(Com.query, sql);

/** Makes the database `relayed` anew. */
function createTables(mysql: MysqlServer): Promise<unknown> {
  return mysql.sql(`DROP DATABASE IF EXISTS relayed; CREATE DATABASE relayed; USE relayed;
    CREATE TABLE item (id INT PRIMARY KEY, name VARCHAR(20));
    INSERT INTO item VALUES (1, 'one'), (2, ''), (3, NULL);
    CREATE PROCEDURE two_results() BEGIN SELECT 1; SELECT * FROM item; END;
    CREATE PROCEDURE with_cursor() BEGIN
      DECLARE rows_of_item CURSOR FOR SELECT id FROM item; OPEN rows_of_item; SELECT * FROM item; CLOSE rows_of_item;
    END`);
}

/** Resolves once MySQL shows a statement that holds this text. */
function running(mysql: MysqlServer, text: string): Promise<void> {
  const sql = "SELECT 1 FROM information_schema.processlist WHERE id <> CONNECTION_ID() AND info LIKE ?";
  return eventually(async () => expect(await mysql.sql(sql, [`%${text}%`])).toHaveLength(1));
}

/** Holds a named lock, so that a statement which asks for it waits. Gives the function that releases it. */
async function holdLock(mysql: MysqlServer, name: string): Promise<() => Promise<unknown>> {
  const holder = await mysql.connect();
  await holder.query("SELECT GET_LOCK(?, 0)", [name]);
  return () => holder.end();
}

/** MySQL answers a half-close with error 1158 or 4031, depending on the timing of its last read. */
function withoutFarewellText(packets: Packet[]): string[] {
  return packets.map((packet) =>
    [1158, 4031].includes(errorCode(packet) ?? 0) ? "farewell" : packet.payload.toString("latin1"),
  );
}

function conversing(make: (channel: Channel, login: Login) => Partial<Conversation>): { beginLogin: BeginLogin } {
  return {
    beginLogin: () => (login, channel) => ({
      handle: () => void channel.relay(),
      end: () => {},
      ...make(channel, login),
    }),
  };
}

/** Every kind of reply. Commands are pipelined, so a reply whose end is misjudged stalls or closes the connection. */
async function transcript(mysql: MysqlServer, port: number, capabilities: number): Promise<string[]> {
  await createTables(mysql);
  const client = await logInRaw(port, { capabilities });
  const packets: Packet[] = [];
  const run = async (...commands: Buffer[]): Promise<void> =>
    void packets.push(...(await client.pipeline(...commands)));
  const prepare = async (sql: string): Promise<Buffer> => {
    const [ok, ...definitions] = await client.pipeline(command(Com.stmtPrepare, sql));
    expect(ok?.payload[0]).toBe(FirstByte.ok);
    packets.push(...definitions);
    return (ok as Packet).payload.subarray(1, 5);
  };
  const execute = (id: Buffer, cursor: 0 | 1, ...params: number[]): Buffer =>
    command(Com.stmtExecute, id, [cursor, 1, 0, 0, 0], params);

  await run(
    command(Com.initDb, "relayed"),
    command(Com.ping),
    query("SELECT * FROM item"),
    query("SELECT * FROM item WHERE id = 0"),
    query(`SELECT ${Array.from({ length: 300 }, (_, index) => index).join(", ")}`),
    query("SELECT CAST('x' AS SIGNED)"),
    query("SELECT (SELECT id FROM item b WHERE b.id <= a.id) FROM item a"),
    query("BEGIN; UPDATE item SET name = 'uno' WHERE id = 1; SELECT name FROM item; ROLLBACK"),
    query("SELECT 1; SELECT nothing; SELECT 2"),
    query("CALL two_results()"),
    query("SET NAMES latin1"),
    query(""),
    command(Com.fieldList, "item\0"),
    command(Com.fieldList, "nothing\0"),
    command(Com.setOption, [1, 0]),
    query("SELECT 1; SELECT 2"),
    command(Com.setOption, [0, 0]),
    command(Com.stmtPrepare, "SELECT nothing"),
  );
  const all = await prepare("SELECT * FROM item");
  const fetch = command(Com.stmtFetch, all, [2, 0, 0, 0]);
  await run(execute(all, 0), execute(all, 1), fetch, fetch, command(Com.stmtReset, all), command(Com.stmtClose, all));
  const joined = await prepare("SELECT CONCAT(?, '!')");
  const longData = (text: string): Buffer => command(Com.stmtSendLongData, joined, [0, 0], text);
  await run(longData("long "), longData("data"), execute(joined, 0, 0, 1, 0xfc, 0));
  for (const sql of ["CALL two_results()", "CALL with_cursor()", "DO 1", "SHOW TABLES"]) {
    await run(execute(await prepare(sql), 0));
  }
  await run(execute(await prepare("DO 1"), 1), command(Com.resetConnection), query("SELECT 'the end'"));
  expect((await client.pipeline(command(Com.statistics)))[0]?.payload.toString()).toMatch(/^Uptime/);
  return packets.map(({ sequence, payload }) => `${sequence} ${payload.toString("latin1")}`);
}

describe("commands", () => {
  test.for([
    ["EOF packets", BASIC_CAPABILITIES],
    ["OKs in place of EOFs", BASIC_CAPABILITIES | Capability.deprecateEof | Capability.sessionTrack],
  ] as const)("each reply is MySQL's own, byte for byte, with %s", async ([, capabilities], { mysql }) => {
    const { port } = await startBareListener(mysql.port);
    const direct = await transcript(mysql, mysql.port, capabilities);
    expect(direct.join()).toMatch(/long data!.*the end/s);
    expect(await transcript(mysql, port, capabilities)).toEqual(direct);
  });

  test("packets of 16 MB and more pass in both directions", async ({ mysql }) => {
    const client = await connectThrough((await startBareListener(mysql.port)).port, ROOT);
    const value = randomBytes(2 * FULL_PAYLOAD_BYTES + 10);
    const [[sent]] = await client.execute<RowDataPacket[]>("SELECT SHA2(?, 256) AS hash", [value]);
    expect(sent?.hash).toBe(createHash("sha256").update(value).digest("hex"));
    // The first row fills its packet exactly. The second begins with the first byte of an EOF, and goes on with an error's.
    for (const length of [FULL_PAYLOAD_BYTES - 4, FULL_PAYLOAD_BYTES + 1]) {
      const [[row]] = await client.query<RowDataPacket[]>("SELECT REPEAT(X'FF', ?) AS bytes", [length]);
      expect(Buffer.alloc(length, 0xff).equals(row?.bytes)).toBe(true);
    }
  });

  test("LOAD DATA LOCAL carries a file, and one that breaks off loads nothing", async ({ mysql }) => {
    await createTables(mysql);
    const listener = await startBareListener(mysql.port);
    const sql = "LOAD DATA LOCAL INFILE 'items' INTO TABLE relayed.item";
    const broken = await logInRaw(listener.port);
    broken.send(query(sql));
    expect((await broken.next())?.payload[0]).toBe(FirstByte.localFile);
    broken.send(Buffer.from("5\thalf\n"), 2);
    broken.socket.destroy();
    await eventually(async () => expect(await listener.connections()).toBe(0));

    const client = await connectThrough(listener.port, { ...ROOT, multipleStatements: true });
    const lines = Array.from({ length: 1000 }, (_, index) => Buffer.from(`${index + 10}\tloaded\n`));
    const [results] = await client.query<RowDataPacket[][]>({
      sql: `${sql}; SELECT COUNT(*) AS count FROM relayed.item`,
      infileStreamFactory: () => Readable.from(lines),
    });
    expect(results[1]).toEqual([{ count: 1003 }]);
  });

  test("KILL reaches the connection that the greeting named", async ({ mysql }) => {
    const { port } = await startBareListener(mysql.port);
    const [victim, killer] = [await connectThrough(port, ROOT), await connectThrough(port, ROOT)];
    const sleeping = victim.query("SELECT SLEEP(50) AS to_be_killed").catch((error: unknown) => error);
    await running(mysql, "to_be_killed");
    await killer.query(`KILL QUERY ${victim.threadId}`);
    await sleeping;
    expect((await victim.query("SELECT 1 AS alive"))[0]).toEqual([{ alive: 1 }]);
    await killer.query(`KILL ${victim.threadId}`);
    await expect(victim.query("SELECT 1")).rejects.toThrow();
  });

  test("an idle client hears what MySQL says when it closes the connection", async ({ mysql }) => {
    const { port } = await startBareListener(mysql.port);
    const [direct, relayed] = await Promise.all(
      [mysql.port, port].map(async (to) => {
        const client = await logInRaw(to);
        await client.pipeline(query("SET wait_timeout = 1"));
        return client.rest();
      }),
    );
    expect(relayed).toEqual(direct);
  });

  test("replication and unknown commands are refused, and the connection goes on", async ({ mysql }) => {
    const client = await logInRaw((await startBareListener(mysql.port)).port);
    const replies = await client.pipeline(command(Com.binlogDump), command(0x7f), Buffer.alloc(0), command(Com.ping));
    expect(replies.map(errorCode)).toEqual([1235, 1047, 1047, undefined]);
  });

  test("a command that would put the replies out of step ends the connection", async ({ mysql }) => {
    const { port } = await startBareListener(mysql.port);
    const [short, misnumbered] = [await logInRaw(port), await logInRaw(port)];
    expect((await short.pipeline(command(Com.stmtClose, [1]), query("SELECT 1"))).map(errorCode)).toEqual([1835]);
    misnumbered.send(command(Com.ping), 3);
    expect((await misnumbered.rest()).map(errorCode)).toEqual([1156]);
  });

  test("a client that closes its side after its commands still gets the replies", async ({ mysql }) => {
    const repliesFrom = async (port: number): Promise<string[]> => {
      const client = await logInRaw(port);
      client.socket.end(Buffer.concat([frame(query("DO 1"), 0), frame(query("DO nothing"), 0)]));
      return withoutFarewellText(await client.rest());
    };
    const relayed = await repliesFrom((await startBareListener(mysql.port)).port);
    expect(relayed[1]).toContain("Unknown column");
    expect(relayed).toEqual(await repliesFrom(mysql.port));
  });
});

describe("a client that leaves", () => {
  const lockAllRows = "SET innodb_lock_wait_timeout = 10; SELECT id FROM relayed.item FOR UPDATE";

  // MySQL looks for its client each second during GET_LOCK, and only every 5 s during SLEEP.
  test("in a wait has its row locks freed, whether it closes or is reset", async ({ mysql }) => {
    await createTables(mysql);
    await holdLock(mysql, "leave");
    const { port } = await startBareListener(mysql.port);
    let id = 10;
    for (const [, login] of TRANSPORTS) {
      for (const leave of ["destroy", "resetAndDestroy"] as const) {
        const client = await logInRaw(port, login);
        await client.pipeline(query(`BEGIN; INSERT INTO relayed.item VALUES (${++id}, '')`));
        client.send(query(`SELECT GET_LOCK('leave', 50) AS waiter${id}`));
        await running(mysql, `waiter${id}`);
        client.transport[leave]();
      }
    }
    expect((await mysql.sql(lockAllRows))[1]).toEqual([{ id: 1 }, { id: 2 }, { id: 3 }]);
  });

  test("in an endless result has its row locks freed, if nobody awaits the statement's end", async ({ mysql }) => {
    await createTables(mysql);
    const abandoning = conversing((channel) => ({
      handle: () => void channel.relay({ canAbandon: true }),
    }));
    const client = await logInRaw((await startBareListener(mysql.port, abandoning)).port);
    await client.pipeline(query("BEGIN; DELETE FROM relayed.item"));
    const digits = Array.from({ length: 10 }, (_, digit) => `SELECT ${digit}`).join(" UNION ");
    client.send(
      query(
        `SELECT REPEAT('x', 1000000) FROM ${Array.from({ length: 5 }, (_, at) => `(${digits}) t${at}`).join(", ")}`,
      ),
    );
    await client.next();
    client.socket.destroy();
    expect((await mysql.sql(lockAllRows))[1]).toHaveLength(3);
  });

  test("only by half gets what MySQL gives a direct client", async ({ mysql }) => {
    await holdLock(mysql, "half");
    const { port } = await startBareListener(mysql.port);
    const repliesTo = async (to: number, login: RawLogin, statements: string[]): Promise<string[]> => {
      const client = await logInRaw(to, login);
      const bytes = Buffer.concat(statements.map((sql) => frame(query(sql), 0)));
      client.socket.write(bytes, () => client.transport.end());
      return withoutFarewellText(await client.rest());
    };
    // MySQL cuts the first wait short. It sits out the second, since a command of the client is still unread.
    const waits = [["SELECT GET_LOCK('half', 50)"], ["SELECT GET_LOCK('half', 2)", "SELECT 'behind'"]];
    const compare = async (login: RawLogin, statements: string[]): Promise<void> => {
      const [direct, relayed] = await Promise.all([mysql.port, port].map((to) => repliesTo(to, login, statements)));
      expect(relayed).toEqual(direct);
    };
    await Promise.all(TRANSPORTS.flatMap(([, login]) => waits.map((statements) => compare(login, statements))));
  });
});

describe("back-pressure", () => {
  test("a client that does not read holds MySQL back", async ({ mysql }) => {
    await createTables(mysql);
    const client = await logInRaw((await startBareListener(mysql.port)).port);
    await client.pipeline(query("SET net_write_timeout = 1"));
    client.send(
      query(
        "SELECT REPEAT('x', 1000000) AS unread FROM relayed.item a, relayed.item b, relayed.item c, relayed.item d",
      ),
    );
    const aborted = "SELECT 1 FROM information_schema.processlist WHERE id <> CONNECTION_ID() AND info LIKE '%unread%'";
    await running(mysql, "unread");
    // MySQL gives up only if its writes block. A relay that read on would have all 81 rows.
    await eventually(async () => expect(await mysql.sql(aborted)).toEqual([]));
    const rows = (await client.pipeline()).filter(({ payload }) => payload.length > 1_000_000);
    expect(rows.length).toBeGreaterThan(0);
    expect(rows.length).toBeLessThan(40);
  });

  test("commands behind one that waits are left unread", async ({ mysql }) => {
    const release = await holdLock(mysql, "pressure");
    const listener = await startBareListener(mysql.port);
    const [client, other] = [await logInRaw(listener.port), await logInRaw(listener.port)];
    const long = query(`DO '${"x".repeat(1 << 20)}'`);
    const replies = client.pipeline(query("DO GET_LOCK('pressure', 50)"), ...Array.from({ length: 40 }, () => long));
    // Each of these takes turns of the event loop, in which a relay without a limit would read megabytes.
    for (let trip = 0; trip < 100; trip++) await other.pipeline();
    expect(client.socket.writableLength).toBeGreaterThan(0);
    await release();
    expect((await replies).map(({ payload }) => payload[0])).toEqual(Array(41).fill(FirstByte.ok));
  });
});

describe("a conversation", () => {
  test("is told the login and what each reply held", async ({ mysql }) => {
    await createTables(mysql);
    const [logins, replies]: [Login[], Reply[]] = [[], []];
    const { port } = await startBareListener(
      mysql.port,
      conversing((channel, login) => {
        logins.push(login);
        return { handle: async () => void replies.push(await channel.relay({ keepBytes: 50 })) };
      }),
    );
    const client = await connectThrough(port, { ...ROOT, database: "relayed", multipleStatements: true });
    await client.query("BEGIN");
    await client.query("SELECT CAST('x' AS SIGNED); SELECT * FROM item");
    await client.prepare("SELECT ?, ?");
    await client.query("SELECT nothing").catch(() => {});
    const [{ version } = {}] = await mysql.sql("SELECT VERSION() AS version");
    expect(logins).toMatchObject([{ database: "relayed", serverVersion: version, status: expect.any(Number) }]);
    expect(replies).toMatchObject([
      { failed: false, results: 1, packets: expect.any(Buffer) },
      { failed: false, warnings: 1, results: 2, rows: 3, packets: undefined },
      { failed: false, prepared: { params: 2 } },
      { failed: true, status: undefined, results: 0, rows: undefined },
    ]);
    expect(replies.map(({ status = 0 }) => status & Status.inTransaction).slice(0, 2)).toEqual([1, 1]);
  });

  test("can answer with kept packets, and ask MySQL unseen", async ({ mysql }) => {
    const { port } = await startBareListener(
      mysql.port,
      conversing((channel, { capabilities }) => {
        let kept: string | undefined;
        const noAttributes = capabilities & Capability.queryAttributes ? [0, 1] : [];
        const ask = (sql: string): Promise<Reply> => channel.ask(command(Com.query, noAttributes, sql));
        channel.ifIdle(() => ask("SET @count = 10"));
        return {
          async handle({ payload }) {
            if (!payload.includes("kept")) return channel.relay().then(() => {});
            if (kept) return channel.answer(kept);
            kept = (await channel.relay({ keepBytes: 1000 })).packets?.toString("latin1");
            await ask("SET @count = @count + 1");
          },
        };
      }),
    );
    const client = await connectThrough(port, ROOT);
    const read = async (name: string): Promise<unknown> =>
      (await client.query(`SELECT @count AS ${name}, 'é' AS e`))[0];
    expect([await read("kept"), await read("kept"), await read("fresh")]).toEqual([
      [{ kept: 10, e: "é" }],
      [{ kept: 10, e: "é" }],
      [{ fresh: 11, e: "é" }],
    ]);
  });

  test("can replace a command, even with one of more packets", async ({ mysql }) => {
    const payload = query(`DO '${"x".repeat(FULL_PAYLOAD_BYTES)}'`);
    const replacing = conversing((channel) => ({ handle: () => void channel.relay({ payload }) }));
    const client = await logInRaw((await startBareListener(mysql.port, replacing)).port);
    client.send(query("DO nothing"));
    const reply = await client.next();
    expect([reply?.sequence, reply?.payload[0]]).toEqual([1, FirstByte.ok]);
  });

  test.for(TRANSPORTS)("hears the reply to a write whose client has left, over %s", async ([, login], { mysql }) => {
    await createTables(mysql);
    // MySQL goes on waiting for a row's lock after its client has left.
    const holder = await mysql.connect();
    await holder.query("BEGIN; SELECT * FROM relayed.item FOR UPDATE");
    const [events, ended] = [[] as string[], deferred<void>()];
    const listener = await startBareListener(
      mysql.port,
      conversing((channel) => ({
        handle: async () => void events.push((await channel.relay()).failed ? "failed" : "done"),
        end: ended.resolve,
      })),
    );
    const client = await logInRaw(listener.port, login);
    client.send(query("UPDATE relayed.item SET name = 'left'"));
    await running(mysql, "name = 'left'");
    client.transport.resetAndDestroy();
    await running(mysql, "name = 'left'");
    expect([events, await listener.connections()]).toEqual([[], 1]);
    await holder.end();
    await ended.promise;
    await eventually(() => expect(events).toEqual(["done"]));
    expect(await mysql.sql("SELECT DISTINCT name FROM relayed.item")).toEqual([{ name: "left" }]);
  });

  test("that throws costs only its own connection", async ({ mysql }) => {
    const faulty = conversing((channel) => ({
      handle({ payload }) {
        if (payload.includes("fault")) throw new Error("A fault.");
        void channel.relay();
      },
    }));
    const listener = await startBareListener(mysql.port, faulty);
    const [client, other] = [await logInRaw(listener.port), await logInRaw(listener.port)];
    expect((await client.pipeline(query("DO 'fault'"))).map(errorCode)).toEqual([1105]);
    expect(await other.pipeline(command(Com.ping))).toHaveLength(1);
    expect(listener.log).toMatchObject([{ level: "error", error: "A fault." }]);
  });
});

describe("a stop", () => {
  test("lets a statement and a transaction finish, and closes idle connections", async ({ mysql, stack }) => {
    const cachetail = await stack.start({ sql: SQL_LISTENER });
    const account = await createAccount(stack);
    const connect = (): ReturnType<typeof connectThrough> => connectThrough(cachetail, account);
    const [idle, waiting, writing] = [await connect(), await connect(), await connect()];
    expect(await cachetail.metric("cachetail_sql_connections")).toBe(3);
    const release = await holdLock(mysql, "stop");
    const locked = waiting.query("SELECT GET_LOCK('stop', 50) AS locked");
    await writing.query("BEGIN");
    await running(mysql, "GET_LOCK('stop'");

    const closed = new Promise((resolve) => idle.once("error", resolve));
    cachetail.signal("SIGTERM");
    await closed;
    await writing.execute("INSERT INTO item VALUES (?, ?)", [1, "one"]);
    await writing.query("COMMIT");
    await release();
    expect((await locked)[0]).toEqual([{ locked: 1 }]);
    expect((await cachetail.exited).code).toBe(0);
    expect(await stack.sql("SELECT * FROM item")).toEqual([{ id: 1, name: "one" }]);
  });

  test("does not wait for a transaction for ever", async ({ mysql }) => {
    const clock = new ManualClock();
    const listener = await startBareListener(mysql.port, { clock });
    const client = await logInRaw(listener.port);
    await client.pipeline(query("BEGIN"));
    const closing = listener.close();
    await clock.advance(14_999);
    expect(await client.pipeline(command(Com.ping))).toHaveLength(1);
    await clock.advance(1);
    await closing;
    expect(await client.rest()).toEqual([]);
  });
});

test.for(SEEDS)(
  "random bytes, before a login and after one, harm no other client: seed %s",
  async (seed, { mysql }) => {
    await mysql.sql("DROP USER IF EXISTS fuzz; CREATE USER fuzz");
    const listener = await startBareListener(mysql.port, { users: [{ name: "fuzz", networks: undefined }] });
    const bystander = await logInRaw(listener.port, { user: "fuzz" });
    const random = seeded(seed);
    const noise = (most: number): Buffer => Buffer.from(Array.from({ length: random(most) }, () => random(256)));
    const spoil = (bytes: Buffer): Buffer => {
      for (let left = random(3); left > 0; left--) bytes[random(bytes.length)] = random(256);
      return random(4) === 0 ? bytes.subarray(0, random(bytes.length)) : bytes;
    };
    // KILL is left out, since the bystander has the same account.
    const codes = Object.values(Com).filter((code) => code !== Com.processKill);
    const anyCommand = (): Buffer => frame(command(codes[random(codes.length)] ?? 0, noise(12)), 0);
    for (let round = 0; round < 200; round++) {
      // conda-forge's MySQL 5.7 crashes on a malformed command, with or without the listener.
      const isLoggedIn = round % 2 === 0 && mysql.flavor !== "5.7";
      const client = await (isLoggedIn ? logInRaw(listener.port, { user: "fuzz" }) : connectRaw(listener.port));
      const first = isLoggedIn ? anyCommand() : frame(spoil(loginPayload({ user: "fuzz" })), 1);
      client.socket.end(Buffer.concat([first, anyCommand(), spoil(anyCommand()), noise(20)]));
      await client.rest();
    }
    await eventually(async () => expect(await listener.connections()).toBe(1));
    expect(await bystander.pipeline(command(Com.ping))).toHaveLength(1);
    expect(listener.log.filter(({ level, reason }) => level === "error" || reason === "internal")).toEqual([]);
  },
);
