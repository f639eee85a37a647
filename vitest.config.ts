import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["src/**/*.test.ts", "scripts/**/*.test.ts"],
    setupFiles: ["src/testing/setup.ts"],
    // Many tests start the executable dozens of times. No test asserts on time.
    testTimeout: 600_000,
    hookTimeout: 600_000,
    maxWorkers: "100%",
  },
});
