// Turns recorded values into reports, with one request to the randomness server for each.

import { retryAfterMs } from "../delivery/retry.js";
import { StarError } from "../errors.js";
import { blind, finalize, isSent, makeReport } from "../protocol/client.js";
import { isObject, parseJson } from "../protocol/json.js";
import { requestOf } from "../protocol/randomness.js";
import type { StarSetup } from "../protocol/setup.js";
import type { Config } from "./config.js";
import { CLAIM_MS, causeOf, type FlushRun, random } from "./flush-run.js";
import { mayHaveReported, noteReported } from "./history.js";
import { MAX_REPORTS, msLeft, type Outbox, remove, type Value, waitOf } from "./outbox.js";
import { costOf, misfit, reportsLeft } from "./policy.js";
import { under } from "./request.js";

const mayEncode = ({ reports, history }: Outbox, name: string, epoch: number): boolean =>
  reports.length < MAX_REPORTS && !mayHaveReported(history, name, epoch);

/** A report exists only if this step stores it, so no crash or rival can make a second, or draw its coin again. */
function keepReport(outbox: Outbox, config: Config, setup: StarSetup, source: Value, text: string): boolean {
  const { parameters } = setup;
  const { epoch, privacy } = parameters;
  const held = outbox.values.find(({ name }) => name === source.name);
  if (!held || !mayEncode(outbox, held.name, epoch)) return false;
  if (reportsLeft(config, parameters, outbox.history) === 0) return false;
  const unchanged = JSON.stringify(held.measurement) === JSON.stringify(source.measurement);
  // Slow hardening can outlast a claim, so that alone does not decide. But with neither, the value was forgotten.
  if (!unchanged && held.claim?.id !== source.claim?.id) return false;
  outbox.reports.push({ epoch, text, ...(privacy && { sampled: isSent(setup) }) });
  noteReported(outbox.history, held.name, epoch, costOf(config, parameters));
  // A value that was recorded in the meantime waits for the next epoch.
  if (unchanged) remove(outbox.values, (value) => value === held);
  return true;
}

export async function encodeAll(run: FlushRun, setup: StarSetup): Promise<void> {
  await run.drop("does-not-fit", ({ values }) =>
    remove(values, ({ measurement }) => misfit(measurement, setup.parameters) !== undefined),
  );
  while (await encodeNext(run, setup));
  await run.transact((outbox) => run.recover(outbox, "server"));
}

/** Says whether to go on. Each value has its own request, so a quota refuses only the last. */
async function encodeNext(run: FlushRun, setup: StarSetup): Promise<boolean> {
  const id = String(random());
  const value = await run.transact((outbox) => claimValue(run, outbox, setup, id));
  if (value === undefined) return false;

  let text: string | undefined;
  try {
    const query = blind(setup, value.measurement);
    const response = await evaluate(run, setup, JSON.stringify(requestOf(setup.round, query)));
    if (response) text = makeReport(setup, value.measurement, finalize(setup, query, response));
  } finally {
    const kept = await run.transact((outbox) => {
      const isNew = text !== undefined && keepReport(outbox, run.config, setup, value, text);
      for (const each of outbox.values) if (each.claim?.id === id) each.claim = undefined;
      return isNew;
    });
    if (kept) run.encoded++;
  }
  return text !== undefined;
}

function claimValue(
  run: FlushRun,
  outbox: Outbox,
  { round, parameters }: StarSetup,
  id: string,
): Value | undefined {
  // A value that another flush has claimed keeps its share of the budget, so the oldest still come first.
  const value = outbox.values
    .filter(
      ({ name, measurement }) => mayEncode(outbox, name, round.epoch) && !misfit(measurement, parameters),
    )
    .slice(0, reportsLeft(run.config, parameters, outbox.history))
    .find(({ claim }) => msLeft(claim) === 0);
  if (value && outbox.spent === round.epoch) run.delayed ??= "rate-limited";
  else if (value) return Object.assign(value, { claim: { ...waitOf(CLAIM_MS), id } });
  return undefined;
}

/** The server's response, or `undefined` if there is none to be had for now. */
async function evaluate(run: FlushRun, { round }: StarSetup, body: string): Promise<object | undefined> {
  const url = under(run.config.server, "eval");
  const answer = await run.request(url, { type: "application/json", body, withToken: true });
  const response = answer && parseJson(new TextDecoder().decode(answer.body));
  if (answer?.status === 200 && isObject(response)) return response;
  if (answer?.status === 401) {
    const message = `the randomness server at ${url.origin} wants a token that it knows`;
    throw new StarError("REFUSED", message, "ask its operator for one, and give it as token or --token-file");
  }
  const error = isObject(response) ? response.error : undefined;
  const askedMs = retryAfterMs(answer?.retryAfter);
  // A quota lasts for the epoch, unless the server names a time.
  if (error === "rate-limited" && askedMs === 0) {
    run.delayed ??= error;
    await run.transact((outbox) => Object.assign(outbox, { spent: round.epoch }));
  } else {
    // A rotation came between the two requests, or the static host has yet to get the new star.json.
    const stale = error === "epoch-closed" || error === "epoch-not-open" || error === "wrong-round";
    await run.backOff("server", stale ? "stale-keys" : causeOf(answer), askedMs);
  }
  return undefined;
}
