import { expect, test } from "vitest";
import { calibrate } from "../kernels/privacy/accountant.js";
import { fileSource } from "../platform/text/source.js";
import { liteRandomness, makeReport } from "../protocol/client.js";
import { afterClosing } from "../protocol/closed-epochs.js";
import { DEFAULTS } from "../protocol/parameters.js";
import { roundOf } from "../protocol/round.js";
import { Workspace } from "../testing/workspace.js";
import { writeResult } from "./rows.js";

const PLAIN = { ...DEFAULTS, collection: "web", threshold: 20, auxBytes: 0 };
const PRIVATE = { ...PLAIN, privacy: calibrate(1, 1e-8, 20) };
const EDITED = { ...PLAIN, privacy: { ...PRIVATE.privacy, rate: 0.99 } };
const LATER = { ...PLAIN, epoch: 1, privacy: calibrate(2, 1e-6, 20) };

function lineOf(parameters) {
  const setup = { parameters, round: roundOf(parameters, "star") };
  const measurement = { parts: ['"a"'] };
  return `${makeReport(setup, measurement, liteRandomness(setup, measurement))}\n`;
}

test.each([
  ["that the store kept", [PRIVATE], PRIVATE, undefined, [1, 1e-8]],
  ["that star.json lists as closed", [PRIVATE], undefined, afterClosing(PRIVATE), [1, 1e-8]],
  ["of no unknown epoch", [PRIVATE], undefined, undefined, []],
  ["of no plain epoch", [PLAIN], PLAIN, undefined, []],
  ["of no epoch with a plain round too", [PRIVATE, PLAIN], undefined, afterClosing(PRIVATE), []],
  ["of no parameters that fall short", [EDITED], EDITED, undefined, []],
])("a summary has the ε and δ %s", async (_, rounds, parameters, closed, [epsilon, delta]) => {
  const space = new Workspace();
  space.write("reports", rounds.map(lineOf).join(""));
  const summary = await writeResult(space.path("results"), 0, [fileSource(space.path("reports"))], {
    parameters,
    published: { ...LATER, closed },
    lease: { requireHeld() {} },
    jobs: 1,
  });
  expect([summary.hidden, summary.epsilon, summary.delta]).toEqual([rounds.length, epsilon, delta]);
});
