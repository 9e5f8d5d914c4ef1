import { MalformedPacket, PayloadReader } from "../payload.ts";
import { Capability, ExtendedCapability } from "../protocol.ts";

const PROTOCOL_VERSION = 10;
export const NONCE_BYTES = 20;

/** Only what is listed is offered, so a capability of a later server is hidden until the relay can follow it. */
const FOLLOWED =
  Object.values(Capability).reduce((all, flag) => all | flag, 0) &
  ~(Capability.compress | Capability.zstd | Capability.optionalMetadata | Capability.multiFactor | Capability.ssl);
const FOLLOWED_EXTENDED = ExtendedCapability.extendedMetadata;

/** MySQL's first packet. */
export interface Greeting {
  /** The same, with only the capabilities that the listener has. */
  readonly forClient: Buffer;
  /** Those that the client is offered, apart from TLS. */
  readonly capabilities: number;
  readonly extendedCapabilities: number;
  readonly mysqlHasTls: boolean;
  readonly offersTls: boolean;
  readonly serverVersion: string;
  readonly nonce: Buffer;
}

/** The client is offered TLS if MySQL offers it, or if `alwaysOffersTls`. */
export function readGreeting(payload: Buffer, alwaysOffersTls: boolean): Greeting {
  const reader = new PayloadReader(payload);
  if (reader.u8() !== PROTOCOL_VERSION) throw new MalformedPacket("The greeting is not that of a MySQL server.");
  const version = reader.terminated().toString("latin1");
  // The connection's id is passed on as it is, so that a client can name it in KILL.
  reader.u32();
  const nonceStart = reader.bytes(9).subarray(0, -1);
  const lowAt = reader.offset;
  const low = reader.u16();
  // The collation and the status.
  reader.bytes(3);
  const highAt = reader.offset;
  const all = low | (reader.u16() << 16);
  // The nonce's length, and filler.
  reader.bytes(7);
  const extendedAt = reader.offset;
  const extended = reader.u32();
  const nonce = Buffer.concat([nonceStart, reader.bytes(NONCE_BYTES - nonceStart.length)]);

  const capabilities = all & FOLLOWED;
  const extendedCapabilities = all & Capability.longPassword ? 0 : extended & FOLLOWED_EXTENDED;
  const mysqlHasTls = (all & Capability.ssl) !== 0;
  const offersTls = alwaysOffersTls || mysqlHasTls;
  const forClient = Buffer.from(payload);
  forClient.writeUInt16LE((capabilities & 0xffff) | (offersTls ? Capability.ssl : 0), lowAt);
  forClient.writeUInt16LE(capabilities >>> 16, highAt);
  forClient.writeUInt32LE(extendedCapabilities, extendedAt);
  return {
    forClient,
    capabilities,
    extendedCapabilities,
    mysqlHasTls,
    offersTls,
    serverVersion: version.replace(/^5\.5\.5-/, ""),
    nonce,
  };
}
