// Sets up kafkajs: adds the compression codecs that it lacks, and opens up the private parts that cachetail needs.
import { createRequire } from "node:module";
import { promisify } from "node:util";
import zlib from "node:zlib";
import { decompress as unzstd } from "fzstd";
import kafkajs from "kafkajs";
import lz4 from "lz4js";
import snappy from "snappyjs";
import { type Address, addressText, clientTls, type TlsConfig } from "../address.ts";

const { Kafka, CompressionCodecs, CompressionTypes, logLevel } = kafkajs;

const TIMEOUT_MS = 5000;
const JAVA_SNAPPY = Buffer.from("\x82SNAPPY\0", "latin1");
const JAVA_SNAPPY_HEADER_BYTES = 16;
const BLOCK_LENGTH_BYTES = 4;
const READ_UNCOMMITTED = 0;

export interface KafkaLogin {
  readonly brokers: readonly Address[];
  readonly tls: TlsConfig | undefined;
  readonly sasl:
    | {
        readonly mechanism: "plain" | "scram-sha-256" | "scram-sha-512";
        readonly username: string;
        readonly password: string;
      }
    | undefined;
}

export interface FetchedRecord {
  readonly offset: string;
  readonly timestamp: string;
  readonly value: Buffer | null;
  readonly isControlRecord?: boolean;
}

type Replies<Fields> = { partitions: ({ partition: number } & Fields)[] }[];

/** The private part of kafkajs that is used here, which is why its version is pinned. */
export interface Brokers {
  connect(): Promise<void>;
  disconnect(): Promise<void>;
  addMultipleTargetTopics(topics: readonly string[]): Promise<void>;
  refreshMetadata(): Promise<void>;
  findTopicPartitionMetadata(topic: string): { partitionId: number; leader: number }[];
  fetchTopicsOffset(topics: object[]): Promise<({ topic: string } & Replies<{ offset: string }>[0])[]>;
  findBroker(leader: { nodeId: number }): Promise<Broker>;
}

export interface Broker {
  /** The versions that the broker supports, by the API key of each kind of request. */
  readonly versions: Readonly<Record<number, { readonly maxVersion: number }>>;
  readonly connectionPool: { send(exchange: { request: object; response: object }): Promise<unknown> };
  fetch(request: object): Promise<{ responses: ({ topicName: string } & Replies<{ messages: FetchedRecord[] }>[0])[] }>;
}

/** Java's library writes a header and then blocks, each after its length. Other producers write one bare block. */
function unsnappy(bytes: Buffer): Uint8Array {
  if (!bytes.subarray(0, JAVA_SNAPPY.length).equals(JAVA_SNAPPY)) return snappy.uncompress(bytes);
  const blocks: Uint8Array[] = [];
  let at = JAVA_SNAPPY_HEADER_BYTES;
  while (at < bytes.length) {
    const start = at + BLOCK_LENGTH_BYTES;
    const end = start + bytes.readUInt32BE(at);
    blocks.push(snappy.uncompress(bytes.subarray(start, end)));
    at = end;
  }
  return Buffer.concat(blocks);
}

// The default level takes several times as long, and the tailer waits for it.
const [quickGzip, gunzip] = [promisify(zlib.gzip), promisify(zlib.unzip)];
CompressionCodecs[CompressionTypes.GZIP] = () => ({
  compress: ({ buffer }: { buffer: Buffer }) => quickGzip(buffer, { level: zlib.constants.Z_BEST_SPEED }),
  decompress: (bytes: Buffer) => gunzip(bytes),
});

for (const [type, unpack] of [
  [CompressionTypes.Snappy, unsnappy],
  [CompressionTypes.LZ4, lz4.decompress],
  [CompressionTypes.ZSTD, unzstd],
] as const) {
  CompressionCodecs[type] = (): object => ({ decompress: async (bytes: Buffer) => Buffer.from(unpack(bytes)) });
}

// With no request pending, kafkajs sets a timer of 1 ms again and again, which costs 7% of a core. This patch sets the
// timer only when a request is waiting.
const queue = (
  createRequire(import.meta.url)("kafkajs/src/network/requestQueue") as {
    prototype: { pending: unknown[]; scheduleCheckPendingRequests: () => void };
  }
).prototype;
const schedule = queue.scheduleCheckPendingRequests;
queue.scheduleCheckPendingRequests = function (): void {
  if (this.pending.length > 0) schedule.call(this);
};

/** Wraps the body of a request so that kafkajs takes it for one of its own encoders. */
export function asEncoder(bytes: Buffer): object {
  return { buf: bytes, buffer: bytes };
}

export function clientOf({ brokers, tls, sasl }: KafkaLogin): kafkajs.Kafka {
  return new Kafka({
    clientId: "cachetail",
    brokers: brokers.map(addressText),
    ssl: tls && clientTls(tls, undefined),
    sasl: sasl as kafkajs.SASLOptions | undefined,
    connectionTimeout: TIMEOUT_MS,
    requestTimeout: TIMEOUT_MS,
    // Each try goes to the next broker of the list.
    retry: { retries: brokers.length - 1, initialRetryTime: 10 },
    logLevel: logLevel.NOTHING,
  });
}

/**
 * Returns kafkajs's private connection to the cluster, to fetch from directly. The public consumer does not suit: it
 * needs a consumer group, and silently resets an offset that is out of range, which would hide lost changes.
 */
export function brokersOf(config: KafkaLogin): Brokers {
  const client = clientOf(config);
  const create = Object.getOwnPropertySymbols(client).find(
    ({ description }) => description === "private:Kafka:createCluster",
  );
  return (Reflect.get(client, create as symbol) as (options: object) => Brokers)({
    allowAutoTopicCreation: false,
    isolationLevel: READ_UNCOMMITTED,
  });
}
