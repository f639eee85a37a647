// @ts-nocheck: plain JavaScript, which the manual's readers run as it is.

import assert from "node:assert/strict";
import { createClient, memoryStore } from "star/client";
import config from "./star-client.json" with { type: "json" };

// Without countCi, a client records nothing in a CI run.
const client = createClient({ config: { ...config, countCi: true }, store: memoryStore() });
await client.optIn();
await client.record("command", "lint");
await client.record("seconds", 7);
await client.record("crash", new TypeError("secret"));

const { questions } = await client.status();
assert.deepEqual(questions.command.waiting, ["other"]);
assert.deepEqual(questions.seconds.waiting, ["5..30"]);
assert.deepEqual(questions.crash.waiting, ["TypeError < (telemetry.test.mjs)"]);
