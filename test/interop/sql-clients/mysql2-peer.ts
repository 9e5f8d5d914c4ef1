// mysql2 with a pool. The argument is the method that sends statements: query or execute. peer.ts describes the commands.

import { createInterface } from "node:readline";
import { createPool, type PoolConnection } from "mysql2/promise";

const { DB_HOST, DB_PORT, DB_NAME, DB_USER, DB_PASSWORD } = process.env;
const pool = createPool({
  uri: `mysql://${DB_USER}:${DB_PASSWORD}@${DB_HOST}:${DB_PORT}/${DB_NAME}`,
  // Unlike the other clients, mysql2 by default neither uses TLS nor asks for the RSA key, even straight to MySQL.
  ssl: { rejectUnauthorized: false },
  supportBigNumbers: true,
  connectionLimit: 1,
});

async function obey(connection: PoolConnection, verb: string, id: number, text: string): Promise<unknown> {
  const send = (sql: string, values: (string | number)[]) =>
    process.argv[2] === "execute" ? connection.execute(sql, values) : connection.query(sql, values);
  const read = async () => (await send("SELECT * FROM item WHERE id = ?", [id]))[0];
  const rename = () => send("UPDATE item SET name = ? WHERE id = ?", [text, id]);
  if (verb === "read") return read();
  if (verb === "rename") return rename().then(() => "done");
  if (verb === "run") return connection.query(text).then(() => "done");

  const level = verb === "repeatable" ? "REPEATABLE READ" : "READ COMMITTED";
  await connection.query(`SET SESSION TRANSACTION ISOLATION LEVEL ${level}`);
  await connection.beginTransaction();
  if (verb === "undone") await rename();
  const rows = await read();
  await (verb === "undone" ? connection.rollback() : connection.commit());
  return rows;
}

for await (const line of createInterface({ input: process.stdin })) {
  const [serial, verb = "", id, ...text] = line.split(" ");
  const connection = await pool.getConnection();
  console.log(`${serial}=${JSON.stringify(await obey(connection, verb, Number(id), text.join(" ")))}`);
  connection.release();
}
