import { isIP } from "node:net";
import type { Network, SqlUser } from "./config.ts";

/**
 * Reads a user's name, or a name with its networks, as in `app from 10.0.0.0/8 fd00::/8`. Returns what is wrong as a
 * string. The item is text and not a map so that an environment variable can hold it. MySQL's `app@host` would be
 * ambiguous, since a user's name may contain "@".
 */
export function parseSqlUser(text: string): SqlUser | string {
  const [, name = text, networkList] = /^(.*?)\s+from(?:\s+|$)(.*)$/is.exec(text) ?? [];
  if (name.trim() === "") return "It names no user. Write app, or app from 10.0.0.0/8.";
  if (name.includes("/") && parseNetwork(name)) {
    return "It is a network with no user. Separate a user's networks by spaces, not by commas.";
  }
  if (networkList === undefined) return { name, networks: undefined };
  const networks = networkList.trim().split(/\s+/).map(parseNetwork);
  if (networks.every((network) => network !== undefined)) return { name, networks };
  return 'After "from" it must have IP addresses or networks, separated by spaces, as in app from 10.0.0.0/8 192.168.1.5 fd00::/8. Host names and "%" are not supported.';
}

function parseNetwork(text: string): Network | undefined {
  const [, address = "", digits] = /^([^/%]+)(?:\/(\d{1,3}))?$/.exec(text) ?? [];
  const version = isIP(address);
  const addressBits = version === 4 ? 32 : 128;
  const prefixBits = digits === undefined ? addressBits : Number(digits);
  if (version === 0 || prefixBits > addressBits) return undefined;
  return { address, prefixBits, family: version === 4 ? "ipv4" : "ipv6" };
}
