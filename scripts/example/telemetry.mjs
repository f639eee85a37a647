// @ts-nocheck: plain JavaScript, which the manual's readers run as it is.

import { createClient } from "star/client";
import { appStore } from "star/client/node";
import config from "./star-client.json" with { type: "json" };

export const client = createClient({ config, store: appStore("tool") });

export async function telemetry(allowed) {
  if (allowed !== undefined) await (allowed ? client.optIn() : client.optOut());
  return client.status();
}

export async function report(run, confirm) {
  if ((await client.status()).shouldAsk) await telemetry(await confirm("Share usage data?"));
  for (const [question, answers] of Object.entries(run))
    for (const answer of [answers ?? []].flat()) await client.record(question, answer);
  await client.flush({ timeoutMs: 2000 });
}
