import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/{interop,deploy}/*.test.ts"],
    globalSetup: "test/support/fetch-servers.ts",
    maxWorkers: 1,
    testTimeout: 180_000,
    hookTimeout: 180_000,
  },
});
