import { Redis } from "ioredis";

export const SECOND_DELETE_MS = 500;

export interface RedisSettings {
  readonly url: string;
  readonly sentinel?: { readonly name: string };
  readonly cluster?: boolean;
}

export const recipeKey = (id: number): string => `item:${id}`;

/** With ioredis's retries and offline queue, as an application would have it. */
export function recipeClient({ url, sentinel }: RedisSettings): Redis {
  const { hostname: host, port } = new URL(url);
  const options = {
    sentinels: [{ host, port: Number(port) }],
    name: sentinel?.name,
    failoverDetector: true,
    commandTimeout: 2000,
  };
  return new Redis(options).on("error", () => {});
}
