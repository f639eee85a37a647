import { defineConfig } from "vitest/config";

const IN_BROWSERS = "scripts/browser/**/*.test.ts";

// `npm test` needs only Node. `--mode chromium` runs the other tests, those in Firefox too.
export default defineConfig(({ mode }) => ({
  test: {
    ...(mode === "chromium"
      ? { include: [IN_BROWSERS] }
      : { include: ["src/**/*.test.ts", "scripts/**/*.test.ts"], exclude: [IN_BROWSERS] }),
    setupFiles: ["src/testing/setup.ts"],
    // Many tests start the executable dozens of times. No test asserts on time.
    testTimeout: 600_000,
    hookTimeout: 600_000,
    maxWorkers: "100%",
  },
}));
