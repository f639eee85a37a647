// @ts-nocheck: plain JavaScript, which the manual's readers run as it is.

import assert from "node:assert/strict";
import { createClient, memoryStore } from "star/client";
import config from "./star-client.json" with { type: "json" };
import { answer } from "./telemetry.mjs";

const client = createClient({ config, store: memoryStore() });
await answer(client, { command: "build", seconds: 7 });
await answer(client, { command: "lint", error: new TypeError("secret") });

const { questions } = await client.status();
assert.deepEqual(questions.command.waiting, ["build", "other"]);
assert.deepEqual(questions["build-seconds"].waiting, ["5..30"]);
assert.deepEqual(questions.crash.waiting, ["TypeError in lint"]);
