import type { Redis } from "../redis/client.ts";
import type { Names } from "./names.ts";
import type { Broadcast } from "./state.ts";

export interface BroadcastListener {
  onBroadcast(broadcast: Broadcast): void;
  /** Broadcasts may be missed from now until the next one arrives. */
  onInterruption(): void;
}

/** `subscriber` is a connection for this alone. */
export function listenToBroadcasts(subscriber: Redis, names: Names, listener: BroadcastListener): void {
  subscriber.on("ready", () => {
    const { stream } = subscriber;
    subscriber.subscribe(names.broadcasts).catch(() => stream.destroy());
  });
  subscriber.on("close", () => listener.onInterruption());
  subscriber.on("message", (_, message: string) => {
    try {
      listener.onBroadcast(JSON.parse(message) as Broadcast);
    } catch {
      // Somebody else wrote to the channel.
      listener.onInterruption();
    }
  });
}
