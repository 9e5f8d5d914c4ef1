import type { FastifyInstance } from "fastify";
import type { ResultSetHeader, RowDataPacket } from "mysql2";
import { z } from "zod";
import { userOf } from "./login.ts";
import { type Category, Refusal, type Stores } from "./stores.ts";

type ById = { Params: { id: string } };

const edit = z.object({ name: z.string().min(1).max(64) });

/** Reads go through cachetail and writes to MySQL. Nothing here invalidates anything. */
export function shopRoutes(app: FastifyInstance, stores: Stores): void {
  const { cache, mysql } = stores;

  app.get<ById>("/shops/:id", async ({ params }) => {
    const shop = await cache.get("shop", params.id);
    if (!shop) throw new Refusal(404, "There is no such shop.");
    return shop;
  });
  app.get<ById>("/shops/:id/vouchers", ({ params }) => cache.get("vouchers", params.id));
  app.get<ById>("/categories/:id/shops", ({ params }) => cache.get("shops-by-type", params.id));
  app.get("/categories", () => cache.get("categories"));

  app.patch<ById>("/shops/:id", async (request) => {
    const id = z.coerce.number().int().parse(request.params.id);
    const values = [edit.parse(request.body).name, id, await userOf(request, stores)];
    const [result] = await mysql.execute<ResultSetHeader>(
      "UPDATE shop SET name = ? WHERE id = ? AND owner_id = ?",
      values,
    );
    if (result.affectedRows === 0) throw new Refusal(403, "This is not your shop.");
    // Others may see the old name for a moment, but the owner must not.
    return cache.get("shop", id, { strong: true });
  });

  // The origin of the `categories` cache.
  app.get("/internal/categories", async () => {
    const [rows] = await mysql.query<RowDataPacket[]>("SELECT id, parent_id, name FROM category ORDER BY id");
    const below = (parent: number | null): Category[] =>
      rows.filter((row) => row.parent_id === parent).map(({ id, name }) => ({ id, name, children: below(id) }));
    return below(null);
  });
}
