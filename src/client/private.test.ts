import { expect, onTestFinished, test, vi } from "vitest";
import { HOUR, pass, World } from "../testing/world.js";
import { requireNoWeaker } from "./policy.js";
import { memoryStore } from "./store.js";

const PRIVACY = { epsilon: 0.1, delta: 1e-8, rate: 0.25, dummySizes: 2, dummyWeight: 1.5 };
const PRIVATE = { threshold: 3, auxBytes: 0, privacy: PRIVACY };

/** Makes each coin fall as `sampled` says, and fixes every random wait. Counts the draws. */
function loadCoins(sampled) {
  const real = crypto.getRandomValues.bind(crypto);
  const coins = { drawn: 0 };
  vi.restoreAllMocks();
  vi.spyOn(Math, "random").mockReturnValue(0.5);
  vi.spyOn(crypto, "getRandomValues").mockImplementation((array) => {
    if (array instanceof Uint32Array) return array.fill(2 ** 31);
    return array.length === 6 ? array.fill(sampled(coins.drawn++) ? 0 : 255) : real(array);
  });
  onTestFinished(() => vi.restoreAllMocks());
  return coins;
}

test("a sampled-out value asks for its randomness, sends nothing, and leaves the same log", async () => {
  async function life(sampled) {
    loadCoins(() => sampled);
    const world = new World(PRIVATE);
    const client = world.client();
    await client.record("a", 1);
    return { logged: [await client.flush(), await client.status()], asked: world.asked() };
  }
  const [sent, out] = [await life(true), await life(false)];
  expect([sent.asked, out.asked]).toEqual([
    ["parameters", "eval", "mail"],
    ["parameters", "eval"],
  ]);
  expect(out.logged).toEqual(sent.logged);
});

test("once a coin is stored, no crash and no rival draws another", async () => {
  const world = new World(PRIVATE);
  for (let step = 0, died = true; died; step++) {
    let isStored = false;
    const coins = loadCoins(() => isStored);
    const store = memoryStore();
    const client = world.client({ store });
    await client.record("a", 1);
    const mortal = world.mortal(store, step);
    await mortal.client.flush().catch(() => {});
    died = mortal.died();
    isStored = (await client.status()).sent === 1;
    pass(HOUR);
    await Promise.all([client.flush(), world.client({ store }).flush()]);
    const { drawn } = coins;
    await client.record("a", 1);
    expect([(await client.flush()).encoded, (await client.status()).sent, coins.drawn]).toEqual([
      0,
      1,
      drawn,
    ]);
    expect(world.received).toEqual([]);
  }
});

test.each([
  [{ ...PRIVATE, budget: 0.09 }, "less than the epsilon of one report"],
  [{ ...PRIVATE, budget: "1" }, "must be a number"],
  [{ ...PRIVATE, budget: 0.29, questions: { q: { about: "Q", most: 3 } } }, "the form's 3 places, 0.3"],
  [{ budget: 1 }, "needs a private round"],
])("refuses a budget that cannot be kept (%#)", (options, why) => {
  expect(() => new World(options).client()).toThrow(why);
});

test("the policy holds privacy to what was shipped", () => {
  const shipped = { ...new World(PRIVATE).keys, publicKeys: {} };
  const check = (change) => () =>
    requireNoWeaker({ ...shipped, privacy: change && { ...PRIVACY, ...change } }, { parameters: shipped });
  expect(check(undefined)).toThrow("is not private");
  for (const name of ["epsilon", "delta", "rate"])
    expect(check({ [name]: PRIVACY[name] * 2 })).toThrow(`higher ${name}`);
  for (const name of ["dummySizes", "dummyWeight"]) {
    expect(check({ [name]: 1 })).toThrow("fewer dummies");
    expect(check({ [name]: 1, rate: 0.2 })).not.toThrow();
  }
});

test("a private round takes no aux", async () => {
  await expect(new World(PRIVATE).client().record("a", 1, 0)).rejects.toThrow("takes no aux");
});
