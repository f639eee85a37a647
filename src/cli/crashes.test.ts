import { expect, test } from "vitest";
import { wholeKeys } from "../testing/whole-keys.js";
import { Workspace } from "../testing/workspace.js";

test("a rotation removes a temporary key file from a host whose clock is ahead", async () => {
  const space = new Workspace();
  await space.ok(
    "star keygen; cp star.key copy; touch -t 209901010000 copy; mv copy .star.key.tmp-00000000-1-1-00000000; star rotate",
  );
  wholeKeys(space);
});

test("racing rotations each take effect, and of racing keygens one wins", async () => {
  const space = new Workspace();
  const race = (script) => Promise.all(Array.from({ length: 6 }, () => space.run(script)));
  expect((await race("star keygen")).map(({ status }) => status).sort()).toEqual([0, 1, 1, 1, 1, 1]);
  const epochs = (await race("star rotate")).map(({ stdout }) => JSON.parse(stdout).epoch);
  expect(epochs.sort()).toEqual([1, 2, 3, 4, 5, 6]);
  expect(wholeKeys(space).epoch).toBe(6);
});
