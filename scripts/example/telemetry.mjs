// @ts-nocheck: plain JavaScript, which the manual's readers run as it is.

import { existsSync } from "node:fs";
import { createClient } from "star/client";
import { folderStore } from "star/client/node";
import config from "./star-client.json" with { type: "json" };

const folder = `${process.env.HOME}/.tool-telemetry`;
const client = createClient({ config, store: folderStore(folder) });

export async function answer(client, { command, seconds, error }) {
  await client.record("platform", `${process.platform} ${process.version.split(".")[0]}`);
  await client.record("command", command);
  if (command === "build") await client.record("build-seconds", seconds);
  if (error) await client.record("crash", `${error.name} in ${command}`);
}

// Even consent calls optOut first. That makes the folder, so the user is not asked again.
export async function telemetry(allowed) {
  if (allowed !== undefined) await client.optOut().then(() => allowed && client.optIn());
  return client.status();
}

export async function report(run, confirm) {
  if (!existsSync(folder) && !process.env.DO_NOT_TRACK) await telemetry(await confirm("Share usage data?"));
  if (existsSync(folder)) await answer(client, run).then(() => client.flush({ timeoutMs: 2000 }));
}
