// MariaDB's Connector/Node.js. peer.ts describes the commands.
// The arguments are the folder in which it is installed, the method that sends statements, the driver's options, and
// perhaps a read's timeout in ms.

import { createRequire } from "node:module";
import { createInterface } from "node:readline";
import { inspect } from "node:util";

const [folder, method, options, timeoutMs] = process.argv.slice(2);
const { DB_HOST, DB_PORT, DB_NAME, DB_USER, DB_PASSWORD } = process.env;
const { createPool } = createRequire(`${folder}/`)("mariadb");
const pool = createPool(
  `mariadb://${DB_USER}:${DB_PASSWORD}@${DB_HOST}:${DB_PORT}/${DB_NAME}?connectionLimit=1&${options}`,
);

async function obey(connection, verb, id, text) {
  const select = { sql: "SELECT * FROM item WHERE id = ?", ...(timeoutMs && { timeout: Number(timeoutMs) }) };
  const read = () => connection[method](select, [id]);
  const rename = () => connection[method]("UPDATE item SET name = ? WHERE id = ?", [text, id]);
  if (verb === "read") return read();
  if (verb === "rename") return rename().then(() => "done");
  if (verb === "run") return connection.query(text).then(() => "done");
  if (verb === "begin") return connection.beginTransaction().then(() => "done");
  if (verb === "rollback") return connection.rollback().then(() => "done");

  if (verb !== "repeatable") await connection.query("SET TRANSACTION ISOLATION LEVEL READ COMMITTED");
  await connection.beginTransaction();
  if (verb === "undone") await rename();
  const rows = await read();
  await (verb === "undone" ? connection.rollback() : connection.commit());
  return rows;
}

/** The connection between `begin` and `rollback`. */
let begun;
for await (const line of createInterface({ input: process.stdin })) {
  const [serial, verb, id, ...text] = line.split(" ");
  const connection = begun ?? (await pool.getConnection());
  const reply = await obey(connection, verb, Number(id), text.join(" "));
  if (verb === "begin") begun = connection;
  if (verb === "rollback") begun = undefined;
  if (!begun) await connection.release();
  console.log(`${serial}=${inspect(reply, { compact: true, breakLength: Number.POSITIVE_INFINITY })}`);
}
