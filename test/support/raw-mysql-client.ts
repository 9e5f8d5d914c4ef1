import { once } from "node:events";
import { connect, type Socket } from "node:net";
import { connect as connectTls } from "node:tls";
import { onTestFinished } from "vitest";
import { frame } from "../../src/listeners/mysql/packets.ts";
import { Capability, Com, FirstByte } from "../../src/listeners/mysql/protocol.ts";
import { LOOPBACK } from "./servers/free-port.ts";

export const BASIC_CAPABILITIES =
  Capability.longPassword |
  Capability.protocol41 |
  Capability.secureConnection |
  Capability.pluginAuth |
  Capability.transactions |
  Capability.localFiles |
  Capability.multiStatements |
  Capability.multiResults |
  Capability.psMultiResults;
const NO_DATABASE = "no_such_database";

export interface Packet {
  readonly sequence: number;
  readonly payload: Buffer;
}

export interface RawLogin {
  readonly user?: string | Buffer;
  readonly capabilities?: number;
  readonly collation?: number;
  readonly method?: string;
}

/** A client that sends any bytes, and knows nothing of what replies look like. */
export interface RawClient {
  readonly socket: Socket;
  /** The TCP connection: `socket` itself, or what its TLS lies on. */
  readonly transport: Socket;
  readonly send: (payload: Buffer, sequence?: number) => void;
  /** The next packet, or undefined once the connection is closed. */
  readonly next: () => Promise<Packet | undefined>;
  /** All packets until the connection is closed. */
  readonly rest: () => Promise<Packet[]>;
  /** Sends the commands in one write, and gives all packets that answer them. */
  readonly pipeline: (...commands: Buffer[]) => Promise<Packet[]>;
  /** Sends a request for TLS, and goes on over TLS. Without `ca`, any certificate is taken. */
  readonly secure: (request: Buffer, ca?: string) => Promise<RawClient>;
}

export function command(code: number, ...parts: (string | Buffer | readonly number[])[]): Buffer {
  return Buffer.concat([Buffer.of(code), ...parts.map((part) => Buffer.from(part as string))]);
}

export function errorCode(packet: Packet | undefined): number | undefined {
  return packet?.payload[0] === FirstByte.error ? packet.payload.readUInt16LE(1) : undefined;
}

/** A response to the greeting, with an empty password. */
export function loginPayload(login: RawLogin = {}): Buffer {
  const { user = "root", capabilities = BASIC_CAPABILITIES, collation = 45, method = "mysql_native_password" } = login;
  const head = Buffer.alloc(32);
  head.writeUInt32LE(capabilities);
  head.writeUInt32LE(1 << 30, 4);
  head.writeUInt8(collation, 8);
  return Buffer.concat([head, Buffer.from(user), Buffer.from(`\0\0${method}\0`)]);
}

/** Connects, and reads nothing yet. The connection is closed when the test ends. */
export async function connectRaw(port: number): Promise<RawClient> {
  const socket = connect({ host: LOOPBACK, port, noDelay: true }).on("error", () => {});
  onTestFinished(() => void socket.destroy());
  await once(socket, "connect");
  return rawClient(socket);
}

function rawClient(socket: Socket, transport = socket): RawClient {
  const chunks: AsyncIterator<Buffer> = socket[Symbol.asyncIterator]();
  let buffered: Buffer = Buffer.alloc(0);

  const read = async (count: number): Promise<Buffer | undefined> => {
    const parts = [buffered];
    for (let length = buffered.length; length < count; ) {
      const chunk = await chunks.next().catch(() => undefined);
      if (!chunk || chunk.done) return undefined;
      length += chunk.value.length;
      parts.push(chunk.value);
    }
    const all = parts.length === 1 ? buffered : Buffer.concat(parts);
    buffered = all.subarray(count);
    return all.subarray(0, count);
  };
  const next = async (): Promise<Packet | undefined> => {
    const header = await read(4);
    const payload = header && (await read(header.readUIntLE(0, 3)));
    return payload && { sequence: header.readUInt8(3), payload };
  };
  const until = async (isEnd: (packet: Packet) => boolean): Promise<Packet[]> => {
    const packets: Packet[] = [];
    for (let packet = await next(); packet && !isEnd(packet); packet = await next()) packets.push(packet);
    return packets;
  };
  return {
    socket,
    transport,
    next,
    send: (payload, sequence = 0) => void socket.write(frame(payload, sequence)),
    rest: () => until(() => false),
    async secure(request, ca) {
      socket.write(frame(request, 1));
      const secured = connectTls({ socket, ca, host: LOOPBACK, rejectUnauthorized: ca !== undefined }).on(
        "error",
        () => {},
      );
      await once(secured, "secureConnect");
      return rawClient(secured, socket);
    },
    pipeline(...commands) {
      // The error for one more command marks the end of the replies.
      socket.write(Buffer.concat([...commands, command(Com.initDb, NO_DATABASE)].map((payload) => frame(payload, 0))));
      return until((packet) => errorCode(packet) !== undefined && packet.payload.includes(NO_DATABASE));
    },
  };
}

/** Logs in to an account that has no password. With `Capability.ssl` it uses TLS. */
export async function logInRaw(port: number, login?: RawLogin): Promise<RawClient> {
  const plain = await connectRaw(port);
  await plain.next();
  const response = loginPayload(login);
  const usesTls = (response.readUInt32LE() & Capability.ssl) !== 0;
  const client = usesTls ? await plain.secure(response.subarray(0, 32)) : plain;
  client.send(response, usesTls ? 2 : 1);
  let packet = await client.next();
  if (packet?.payload[0] === FirstByte.authSwitch) {
    client.send(Buffer.alloc(0), packet.sequence + 1);
    packet = await client.next();
  }
  if (packet?.payload[0] !== FirstByte.ok) throw new Error(`The login failed: ${packet?.payload.toString()}`);
  return client;
}
