import type { Application } from "./stack.ts";

export const SHOP_CACHE = {
  name: "shop",
  key: "cache:shop:{id}",
  query: "SELECT id, name FROM tb_shop WHERE id = :id",
  ttl: "30m",
  emptyTtl: "2m",
};

/** Matches the statement that fills the `shop` cache. */
export const SHOP_FILL = /FROM tb_shop WHERE id =/;

export const SHOPS_BY_TYPE_CACHE = {
  name: "shops-by-type",
  key: "cache:shops:{type}",
  query: "SELECT id FROM tb_shop WHERE type_id = :type ORDER BY id",
  result: "rows",
};

/** App-owned. A first start sweeps its keys twice, so a test waits for "swept" before it sets any. */
export const PROFILE_CACHE = {
  name: "profile",
  key: "user:{id}:profile",
  secondDelete: "1s",
  watch: [{ table: "tb_user" }, { table: "tb_user_info", params: { id: "user_id" } }],
};

export const SHOP: Application = {
  schema: `
    CREATE TABLE tb_shop (id INT PRIMARY KEY, type_id INT NOT NULL, name VARCHAR(64) NOT NULL, KEY (type_id));
    INSERT INTO tb_shop VALUES (1, 10, 'Noodles'), (2, 10, 'Dumplings'), (3, 20, 'Karaoke'), (4, 30, 'Barber');
    CREATE TABLE tb_user (id INT PRIMARY KEY, name VARCHAR(64) NOT NULL);
    INSERT INTO tb_user VALUES (1, 'Ada'), (2, 'Bo');
    CREATE TABLE tb_user_info (user_id INT PRIMARY KEY, city VARCHAR(64) NOT NULL)`,
  caches: [SHOP_CACHE, SHOPS_BY_TYPE_CACHE],
};
