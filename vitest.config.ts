import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/{unit,integration,scenarios,long}/**/*.test.ts"],
    globalSetup: "test/support/fetch-servers.ts",
    // Each integration file runs a MySQL, a Redis and cachetail itself, so three at a time keep a small machine busy.
    maxWorkers: 3,
    // Loading the drivers again for each file would take longer than most files do.
    isolate: false,
    testTimeout: 60_000,
    hookTimeout: 60_000,
  },
});
