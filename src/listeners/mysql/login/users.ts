import { BlockList, isIPv6 } from "node:net";
import type { Network, SqlUser } from "../../../config/config.ts";
import type { Credentials } from "./credentials.ts";

/** Those of `swe7` and `filename`, in which even ASCII bytes can stand for other letters. */
const NOT_ASCII_COLLATIONS: ReadonlySet<number | undefined> = new Set([10, 17, 82]);
/** The ids of the collations of utf8mb3 and utf8mb4, each as a first and a last. */
const UTF8_COLLATIONS = [
  [33, 33],
  [45, 46],
  [83, 83],
  [192, 215],
  [224, 247],
  [255, 323],
] as const;

/** A setting that lists users, each with the networks that the user may come from. */
export class UserList {
  readonly #setting: string;
  readonly #users: readonly { readonly name: Buffer; readonly networks: BlockList | undefined }[];

  constructor(setting: string, users: readonly SqlUser[]) {
    this.#setting = setting;
    this.#users = users.map(({ name, networks }) => ({
      name: Buffer.from(name),
      networks: networks && blockListOf(networks),
    }));
  }

  /**
   * Says why the list does not cover this login, or gives undefined if it does. The name must match byte for byte. MySQL
   * converts a name from the client's character set and strips quotes from it, so any looser match could let one name
   * stand for another account.
   */
  objectionTo({ user, collation }: Credentials, address: string): string | undefined {
    // BlockList matches an IPv4-mapped address, such as ::ffff:10.0.0.1, with IPv4 networks.
    const family = isIPv6(address) ? "ipv6" : "ipv4";
    const isListed = this.#users.some(
      ({ name, networks }) => user.equals(name) && (networks?.check(address, family) ?? true),
    );
    if (!isListed) return `this user is not listed in ${this.#setting}, or not for the address ${address}.`;
    const isUtf8 = UTF8_COLLATIONS.some(([first, last]) => Number(collation) >= first && Number(collation) <= last);
    const isAscii = user.every((byte) => byte < 0x80) && !NOT_ASCII_COLLATIONS.has(collation);
    return isUtf8 || isAscii ? undefined : "the name may read differently in this character set. Use utf8mb4.";
  }
}

function blockListOf(networks: readonly Network[]): BlockList {
  const list = new BlockList();
  for (const { address, prefixBits, family } of networks) list.addSubnet(address, prefixBits, family);
  return list;
}
