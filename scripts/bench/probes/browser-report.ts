// Runs in the browser: one report as a flush makes it, without the store and the network.

import { blind, finalize, makeReport } from "../../../dist/protocol/client.js";
import { portableHpke } from "../../../dist/protocol/ohttp/portable-hpke.js";
import { createSealer } from "../../../dist/protocol/ohttp/sealed-report.js";
import type { Query } from "../../../dist/protocol/randomness.js";
import type { StarSetup } from "../../../dist/protocol/setup.js";
import { toUtf8 } from "../../../dist/protocol/utf8.js";

declare function askTheServer(query: Query): Promise<unknown>;

export interface Job {
  readonly setup: StarSetup;
  /** The bytes of `gateway.pub`. */
  readonly gateway: readonly number[];
}

/** Milliseconds by step. A wrong proof throws. */
export async function timeReport({ setup, gateway }: Job): Promise<Record<string, number>> {
  const times: Record<string, number> = {};
  async function step<T>(name: string, work: () => T): Promise<Awaited<T>> {
    const start = performance.now();
    const result = await work();
    times[name] = performance.now() - start;
    return result;
  }

  const measurement = { parts: [JSON.stringify(String(Math.random()))] };
  const query = await step("hash and blind", () => blind(setup, measurement));
  const response = await askTheServer(query);
  const randomness = await step("verify the proof and unblind", () => finalize(setup, query, response));
  const report = await step("make the report", () => makeReport(setup, measurement, randomness));
  await step("seal it to the gateway", async () => {
    const seal = await createSealer(Uint8Array.from(gateway), portableHpke);
    return seal(toUtf8(report));
  });
  return { ...times, total: Object.values(times).reduce((sum, time) => sum + time) };
}
