import { defineConfig } from "vitest/config";

const IN_BROWSERS = "scripts/browser/**/*.test.ts";
const SOAKS = "{src,scripts}/**/*.soak.test.ts";

const QUICK = {
  include: ["{src,scripts}/**/*.test.ts"],
  exclude: [IN_BROWSERS, SOAKS],
  // With this variable Node parses every root certificate as it starts, and only a soak uses a registry.
  env: { NODE_EXTRA_CA_CERTS: "" },
};

const BY_MODE = {
  // Firefox's tests are among these.
  chromium: { include: [IN_BROWSERS] },
  soak: { include: [SOAKS] },
};

export default defineConfig(({ mode }) => ({
  test: {
    ...(BY_MODE[mode] ?? QUICK),
    setupFiles: ["src/testing/setup.ts"],
    // Many tests start the executable dozens of times. No test asserts on time.
    testTimeout: 600_000,
    hookTimeout: 600_000,
    maxWorkers: "100%",
  },
}));
