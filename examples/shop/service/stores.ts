import type { Client } from "cachetail/client";
import type { Locks } from "cachetail/lock";
import type { Redis } from "ioredis";
import type { Pool } from "mysql2/promise";

export interface Category {
  readonly id: number;
  readonly name: string;
  readonly children: readonly Category[];
}

/** The value of each cache in cachetail.yaml. */
export interface Caches {
  shop: { id: number; typeId: number; name: string; score: number };
  "shops-by-type": { id: number; name: string; score: number }[];
  vouchers: { id: number; title: string; stock: number | null }[];
  categories: Category[];
}

export interface Stores {
  readonly mysql: Pool;
  readonly redis: Redis;
  readonly cache: Client<Caches>;
  readonly locks: Locks;
}

export class Refusal extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}
