import { PayloadReader } from "../../../src/listeners/mysql/payload.ts";
import { Capability, Com, FirstByte, Status } from "../../../src/listeners/mysql/protocol.ts";
import { command, logInRaw, type RawLogin } from "../raw-mysql-client.ts";

/** These tell how the optimizer went about it, in which two servers with the same rows may differ. */
const PLAN_FLAGS = Status.noIndexUsed | Status.noGoodIndexUsed | Status.queryWasSlow;

export interface WireReply {
  /** Each packet's sequence number and payload, with one character for each byte. */
  readonly packets: string[];
  /** Undefined after an error. */
  status?: number;
  error?: number;
  /** Each server numbers prepared statements in its own way, so this is blanked in `packets`. */
  statementId?: number;
}

export interface WireSession {
  /** Sends a command, and reads the whole of its reply. */
  readonly ask: (payload: Buffer) => Promise<WireReply>;
  readonly quit: () => Promise<void>;
}

/** A client that finds where each reply ends with code of its own, so that a fault in the listener's cannot hide. */
export async function wireSession(port: number, login: RawLogin & { capabilities: number }): Promise<WireSession> {
  const client = await logInRaw(port, login);
  const hasEofPackets = !(login.capabilities & Capability.deprecateEof);

  async function ask(request: Buffer): Promise<WireReply> {
    const read: { sequence: number; payload: Buffer }[] = [];
    const reply: WireReply = { packets: [] };
    const next = async (): Promise<Buffer> => {
      const packet = await client.next();
      if (!packet) throw new Error("The connection was closed.");
      read.push(packet);
      return packet.payload;
    };
    const takeStatus = (payload: Buffer): void => {
      if (payload[0] === FirstByte.error) {
        [reply.error, reply.status] = [payload.readUInt16LE(1), undefined];
        return;
      }
      const at = payload[0] === FirstByte.eof && hasEofPackets ? 3 : afterNumber(payload, afterNumber(payload, 1));
      reply.status = payload.readUInt16LE(at) & ~PLAN_FLAGS;
      payload.writeUInt16LE(reply.status, at);
      if (payload[0] === FirstByte.ok && reply.status & Status.sessionStateChanged)
        sortTrackedState(payload.subarray(at + 4));
    };
    const readDefinitions = async (count: number): Promise<void> => {
      for (let done = 0; done < count; done++) await next();
      if (count > 0 && hasEofPackets) takeStatus(await next());
    };
    const readResult = async (): Promise<void> => {
      let payload = await next();
      if (payload[0] === FirstByte.ok && request[0] === Com.stmtPrepare) {
        reply.statementId = payload.readUInt32LE(1);
        payload.writeUInt32LE(0, 1);
        await readDefinitions(payload.readUInt16LE(7));
        return readDefinitions(payload.readUInt16LE(5));
      }
      if (payload[0] !== FirstByte.ok && payload[0] !== FirstByte.error) {
        await readDefinitions(payload.readUInt8());
        do payload = await next();
        while (payload[0] !== FirstByte.eof && payload[0] !== FirstByte.error);
      }
      takeStatus(payload);
    };

    client.send(request);
    if (request[0] === Com.stmtClose) return reply;
    do await readResult();
    while ((reply.status ?? 0) & Status.moreResults);
    reply.packets.push(...read.map(({ sequence, payload }) => `${sequence} ${payload.toString("latin1")}`));
    return reply;
  }

  return {
    ask,
    async quit() {
      client.send(command(Com.quit));
      await client.rest();
    },
  };
}

/** MariaDB lists the variables that a SET has changed in another order after each start. `tail` begins with the OK's info. */
function sortTrackedState(tail: Buffer): void {
  const reader = new PayloadReader(tail, 0);
  reader.bytes(reader.lengthEncoded());
  const length = reader.lengthEncoded();
  const start = reader.offset;
  const items: Buffer[] = [];
  while (reader.offset < start + length) {
    const itemAt = reader.offset;
    reader.bytes(1);
    reader.bytes(reader.lengthEncoded());
    items.push(tail.subarray(itemAt, reader.offset));
  }
  Buffer.concat(items.sort((one, other) => one.compare(other))).copy(tail, start);
}

/** The offset after a length-encoded number below 65,536. */
function afterNumber(payload: Buffer, at: number): number {
  return at + (payload[at] === 0xfc ? 3 : 1);
}
