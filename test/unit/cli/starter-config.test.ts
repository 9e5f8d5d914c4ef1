import { expect, test } from "vitest";
import { looksSecret } from "../../../src/cli/starter-config.ts";
import type { Column } from "../../../src/schema/table.ts";

const isSecret = (name: string) => looksSecret({ name } as Column);

test("a column looks secret by the words of its name", () => {
  const secret =
    "password PASSWD user_pass userpwd passwordHash salt api_key apiKey client_secret remember_token user_activation_key cvv2";
  const plain = "id name passenger passed compass shipping pinned asphalt tokens_used sort_key keyword author hotpot";
  expect(secret.split(" ").filter((name) => !isSecret(name))).toEqual([]);
  expect(plain.split(" ").filter(isSecret)).toEqual([]);
});
