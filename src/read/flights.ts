import { MultiMap } from "../runtime/multi-map.ts";
import type { EntryKey } from "../store/entries.ts";

type FlightKey = Pick<EntryKey, "entry" | "variant" | "guards">;

interface EntryFlights<T> {
  readonly guards: readonly string[];
  readonly byVariant: Map<string, Promise<T>>;
}

/**
 * Reads of one key share one trip to Redis and MySQL, a flight. An invalidation unregisters the flight: the reads that
 * have joined it still get its result, but a later read must not, and nor must the near cache.
 */
export class Flights<T> {
  readonly #byEntry = new Map<string, EntryFlights<T>>();
  /** The entries among those that depend on each guard. */
  readonly #byGuard = new MultiMap();

  /** `stamp` has the generations under which a read was admitted. So a read after a flush finds no earlier flight. */
  find({ entry, variant }: FlightKey, stamp: string): Promise<T> | undefined {
    return this.#byEntry.get(entry)?.byVariant.get(stamp + variant);
  }

  /** Starts a flight with `fly`. `keep` gets its result, if the flight is still registered when it ends. */
  start(key: FlightKey, stamp: string, fly: () => Promise<T>, keep: (result: T) => void): Promise<T> {
    const { entry, guards } = key;
    const variant = stamp + key.variant;
    const group: EntryFlights<T> = this.#byEntry.get(entry) ?? { guards, byVariant: new Map() };
    this.#byEntry.set(entry, group);
    for (const guard of guards) this.#byGuard.add(guard, entry);
    const flight = fly();
    group.byVariant.set(variant, flight);
    const isRegistered = (): boolean => this.#byEntry.get(entry) === group;
    const end = (): void => {
      group.byVariant.delete(variant);
      if (group.byVariant.size === 0 && isRegistered()) this.#dropEntry(entry);
    };
    flight.then((result) => {
      if (isRegistered()) keep(result);
      end();
    }, end);
    return flight;
  }

  /** Takes the name of an entry or of a guard. */
  drop(name: string): void {
    this.#dropEntry(name);
    for (const entry of this.#byGuard.get(name)) this.#dropEntry(entry);
  }

  clear(): void {
    this.#byEntry.clear();
    this.#byGuard.clear();
  }

  #dropEntry(entry: string): void {
    const group = this.#byEntry.get(entry);
    if (!group) return;
    for (const guard of group.guards) this.#byGuard.delete(guard, entry);
    this.#byEntry.delete(entry);
  }
}
