import type { Rule } from "../plan/definition.ts";
import type { Operation } from "../schema/change.ts";

/**
 * Says what a logged operation counts as for a rule. In a table with system versioning, MariaDB logs a DELETE as an
 * update that only sets the end of the row's period. Any update there therefore counts as a delete, unless the rule is
 * not for deletes.
 */
export function operationFor({ table, operations }: Rule, logged: Operation): Operation {
  const mayBeDelete = logged === "update" && table.logging?.versioned;
  return mayBeDelete && (!operations || operations.includes("delete")) ? "delete" : logged;
}
