import { setImmediate } from "node:timers/promises";
import { expect, test } from "vitest";
import { Turns } from "./turns.js";

/** One thread, which is held by a first batch until `finish`. */
function busy() {
  const turns = new Turns(1);
  const [served, dropped, all] = [[], [], []];
  let release = () => {};
  const held = new Promise((resolve) => {
    release = resolve;
  });
  function ask(name, elements, abandoned = false) {
    const claim = { identity: name[0], elements, abandoned: () => abandoned };
    all.push(
      turns
        .take(claim, () => Promise.all([served.push(name), held]))
        .then((done) => done || dropped.push(name)),
    );
  }
  ask("first", 1024);
  return { ask, served, dropped, finish: () => Promise.all([release(), ...all]) };
}

test("identities take turns, small requests go first, and each identity's stay in order", async () => {
  const { ask, served, finish } = busy();
  for (const name of ["a1", "a2", "a3", "b1", "b2"]) ask(name, 1024);
  ask("a4", 1);
  ask("c1", 1);
  await finish();
  expect(served).toEqual(["first", "c1", "a1", "b1", "a2", "b2", "a3", "a4"]);
});

test("abandoned work is never done, and is the first to make room", async () => {
  const { ask, served, dropped, finish } = busy();
  for (const name of ["x1", "x2"]) ask(name, 1024, true);
  for (let each = 0; each < 30; each++) ask(`a${each}`, 1024);
  ask("b", 1);
  await setImmediate();
  expect(dropped).toEqual(["x1"]);
  await finish();
  expect([dropped, served.length]).toEqual([["x1", "x2"], 32]);
});

test("a full queue drops the last request of the greediest identity, not the newcomer's", async () => {
  const { ask, served, dropped, finish } = busy();
  for (let each = 0; each < 32; each++) ask(`a${each}`, 1024);
  ask("b", 1);
  await finish();
  expect([dropped, served[1]]).toEqual([["a31"], "b"]);
});

test("work that fails gives its thread back", async () => {
  const turns = new Turns(1);
  const claim = { identity: "a", elements: 1024, abandoned: () => false };
  await expect(turns.take(claim, () => Promise.reject(new Error("no")))).rejects.toThrow("no");
  expect(await turns.take(claim, async () => "done")).toBe("done");
});

test("one identity's small requests cannot take every place", async () => {
  const { ask, dropped, finish } = busy();
  for (let each = 0; each <= 256; each++) ask(`a${each}`, 1);
  ask("b", 1);
  await finish();
  expect(dropped).toEqual(["a256"]);
});
