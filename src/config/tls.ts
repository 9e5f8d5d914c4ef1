import { createPrivateKey, X509Certificate } from "node:crypto";
import { resolve } from "node:path";
import type { TlsConfig } from "../drivers/address.ts";
import type { ListenerTls } from "./config.ts";
import type { Settings } from "./read-settings.ts";
import { tlsFields } from "./settings.ts";

const PEM_KEYS = ["ca", "cert", "key"] as const;

/** Reads the PEM files of a section's `tls`. Returns undefined when TLS is off. */
export function readTls(settings: Settings, section: string): TlsConfig | undefined {
  const { byName, given, fromEnvironment, at } = settings;
  const tls = `${section}.tls`;
  if (byName.get(tls) === false) {
    for (const name of Object.keys(tlsFields).filter((key) => fromEnvironment.has(`${tls}.${key}`))) {
      at(`${tls}.${name}`).conflict(`${tls} is false, so this would not be used.`, "Remove one of the two.");
    }
    return undefined;
  }
  if (!given.has(tls)) return undefined;
  if (given.has(`${tls}.cert`) !== given.has(`${tls}.key`)) {
    at(tls).missing('A client certificate needs both "cert" and "key".', "Give both or neither.");
  }
  if (byName.get(`${tls}.verify`) !== "authority") return readPems(settings, tls);
  if (!given.has(`${tls}.ca`)) {
    const message = '"verify: authority" needs "ca", or any certificate from a public authority would do.';
    at(tls).missing(message, "Name the file of the server's own authority.");
  }
  return { ...readPems(settings, tls), anyName: true };
}

/** Reads the PEM files of a listener's `tls`. Returns undefined when TLS is off. */
export function readListenerTls(settings: Settings, section: string): ListenerTls | undefined {
  const { given, at } = settings;
  const tls = `${section}.tls`;
  if (given.has(`${tls}.cert`) !== given.has(`${tls}.key`)) {
    at(tls).missing('A listener with TLS needs both "cert" and "key".', "Give both or neither.");
  }
  const { cert, key } = readPems(settings, tls);
  return cert && key ? { cert, key } : undefined;
}

function readPems({ byName, folder, at }: Settings, tls: string): TlsConfig {
  const pems: { ca?: string; cert?: string; key?: string } = {};
  for (const name of PEM_KEYS) {
    const file = byName.get(`${tls}.${name}`);
    if (typeof file !== "string") continue;
    const place = at(`${tls}.${name}`);
    const read = place.findings.read(resolve(folder, file));
    if ("fault" in read) {
      place.error("config-tls-file", read.fault, `Name a PEM file. A relative path starts at ${folder}.`);
    } else if (isPem(name, read.text)) {
      pems[name] = read.text;
    } else {
      const wanted = name === "key" ? "unencrypted private key" : "certificate";
      place.error("config-tls-file", `The file holds no ${wanted} in PEM form.`, "Check the path.");
    }
  }
  if (pems.cert && pems.key && !new X509Certificate(pems.cert).checkPrivateKey(createPrivateKey(pems.key))) {
    at(`${tls}.key`).error("config-tls-file", 'This is not the key of "cert".', "Check both paths.");
  }
  return pems;
}

/** Node ignores a `ca` that holds no certificate, and the mistake would surface as an untrusted server. */
function isPem(name: (typeof PEM_KEYS)[number], pem: string): boolean {
  try {
    // Without a passphrase, OpenSSL may stop to ask the terminal for one.
    return Boolean(name === "key" ? createPrivateKey({ key: pem, passphrase: "" }) : new X509Certificate(pem));
  } catch {
    return false;
  }
}
