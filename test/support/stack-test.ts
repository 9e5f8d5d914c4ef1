import { test } from "vitest";
import { type MysqlOptions, type MysqlServer, startMysql } from "./servers/mysql.ts";
import { type Application, type Stack, startStack } from "./stack.ts";

/** A `test` whose cases share one MySQL per file, and each get a new stack. A failure shows cachetail's log. */
export function stackTest(application: Application, options: MysqlOptions = {}) {
  return test.extend<{ mysql: MysqlServer; stack: Stack }>({
    mysql: [
      // oxlint-disable-next-line no-empty-pattern -- vitest reads a fixture's dependencies from this pattern
      async ({}, use) => {
        const mysql = await startMysql(options);
        await use(mysql);
        await mysql.stop();
      },
      { scope: "file" },
    ],
    stack: async ({ mysql, onTestFailed }, use) => {
      const stack = await startStack(mysql, application);
      onTestFailed(() => console.error(stack.diagnostics()));
      await use(stack);
      await stack.stop();
    },
  });
}
