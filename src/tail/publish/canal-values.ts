import { shortestFloat } from "../../database/json-result.ts";
import { withScale } from "../../schema/canonical.ts";
import type { Cell } from "../../schema/change.ts";
import type { Column } from "../../schema/table.ts";
import { decodeText } from "../../source/binlog/charsets.ts";
import { jsonText, withPoint } from "../../source/binlog/json-value.ts";
import type { Decode } from "../../source/binlog/rows-event.ts";
import { Wire } from "../../source/binlog/table-map.ts";
import { decodeValue } from "../../source/binlog/values.ts";

/** The codes of `java.sql.Types`. */
const JDBC_TYPES: Readonly<Record<string, number>> = {
  bit: -7,
  tinyint: -6,
  smallint: 5,
  mediumint: 4,
  int: 4,
  bigint: -5,
  float: 7,
  double: 8,
  decimal: 3,
  date: 91,
  time: 92,
  datetime: 93,
  timestamp: 93,
  year: 12,
  char: 1,
  varchar: 12,
  json: 12,
  enum: 4,
  set: -7,
};

const JDBC_BINARY = -2;
const JDBC_BLOB = 2004;
const JDBC_CLOB = 2005;

const SPATIAL_TYPES = /^geom|(point|linestring|polygon)$/;

/** For each integer, the type that holds all of its unsigned values. */
const WIDER_TYPES: Readonly<Record<string, string>> = {
  tinyint: "smallint",
  smallint: "int",
  mediumint: "int",
  int: "bigint",
  bigint: "decimal",
};

/**
 * Returns the JDBC type that Canal gives a value. Java has no unsigned integers, so a value that the signed type cannot
 * hold gets the next wider type.
 */
export function jdbcType({ dataType, type }: Column, value: Cell): number {
  const overflows = type.kind === "integer" && type.unsigned && value && BigInt(value) >= 1n << BigInt(type.bits - 1);
  const name = (overflows && WIDER_TYPES[dataType]) || dataType;
  const listed = JDBC_TYPES[name];
  if (listed !== undefined) return listed;
  if (type.kind === "text") return JDBC_CLOB;
  return type.kind === "binary" || SPATIAL_TYPES.test(name) ? JDBC_BLOB : JDBC_BINARY;
}

/** A value as Canal spells it: bytes as Latin-1, an ENUM as its number and a SET as its mask. */
export const canalText: Decode = (bytes, wire, { type }) => {
  switch (wire.code) {
    case Wire.float:
      return withPoint(Number(shortestFloat(bytes.readFloatLE())));
    case Wire.double:
      return withPoint(bytes.readDoubleLE());
    case Wire.enum:
    case Wire.set:
      return String(BigInt(`0x${Buffer.from(bytes).reverse().toString("hex")}`));
    case Wire.json:
      return jsonText(bytes);
    case Wire.timestamp:
      // If the queries' time zone has no fixed offset, the column's type is opaque, and the time is written in UTC.
      return scaled(
        decodeValue(bytes, wire, type.kind === "datetime" ? type : { kind: "datetime", fraction: wire.meta }),
        wire.meta,
      );
  }
  if (type.kind === "text") return decodeText(bytes, type.charset);
  if (type.kind === "opaque") return bytes.toString("latin1");
  if (type.kind === "binary") return bytes.toString("latin1").padEnd(type.fixedLength ?? 0, "\0");
  const text = decodeValue(bytes, wire, type);
  if (type.kind === "year") return text?.padStart(4, "0");
  if (type.kind === "decimal") return scaled(text, type.scale);
  return scaled(text, "fraction" in type ? type.fraction : 0);
};

function scaled(text: string | undefined, scale: number): string | undefined {
  return text && withScale(text, scale);
}
