import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { runChild } from "./servers/child.ts";

/** Paths of PEM files. */
export interface Certificate {
  readonly cert: string;
  readonly key: string;
}

export function makeAuthority(dir: string, name: string): Promise<Certificate> {
  return make(dir, name, "basicConstraints = critical, CA:TRUE", undefined);
}

/** `altNames` is in openssl's notation, such as `IP:127.0.0.1`. */
export function makeCertificate(dir: string, name: string, altNames: string, ca: Certificate): Promise<Certificate> {
  return make(dir, name, `subjectAltName = ${altNames}`, ca);
}

async function make(dir: string, name: string, extension: string, ca: Certificate | undefined): Promise<Certificate> {
  const file = (suffix: string): string => join(dir, `${name}.${suffix}`);
  const [cert, key, request, extensions] = [file("crt"), file("key"), file("csr"), file("ext")];
  const signer = ca ? ["-CA", ca.cert, "-CAkey", ca.key, "-CAcreateserial"] : ["-signkey", key];
  writeFileSync(extensions, extension);
  await runChild("openssl", ["genrsa", "-out", key, "2048"]);
  await runChild("openssl", ["req", "-new", "-key", key, "-subj", `/CN=${name}`, "-out", request]);
  await runChild("openssl", [
    "x509",
    "-req",
    "-sha256",
    "-in",
    request,
    "-extfile",
    extensions,
    "-out",
    cert,
    ...signer,
  ]);
  return { cert, key };
}
