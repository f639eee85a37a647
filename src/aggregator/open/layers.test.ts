import { expect, test } from "vitest";
import { outerPlaintext } from "../../protocol/plaintext.js";
import { forger, liteRound, reportLines } from "../../testing/forge.js";
import { aggregated, range } from "../../testing/rounds.js";

const round = liteRound({ threshold: 3, layers: 2 });
const inner = (x, forgery = {}, prefix = '["US","x"]') =>
  forger(round, prefix)({ x, plaintext: '"x"\0', ...forgery });
const outer = (x, plaintext, country = '"US"') => forger(round, `[${country}]`)({ x, plaintext });
const around = (x, body, country = '"US"') =>
  outer(x, outerPlaintext(country, body, { padBytes: 8 }), country);
const honest = (count) => range(count).map((x) => around(x, inner(x)));
const run = (bodies) => aggregated(reportLines(round, bodies));
const rows = (count, deeper) =>
  [
    `{"measurement":["US"],"count":${count},"rest":${count - deeper},"aux":[]}\n`,
    `{"measurement":["US","x"],"count":${deeper},"rest":${deeper},"aux":[]}\n`,
  ]
    .slice(0, deeper ? 2 : 1)
    .join("");

test.each([
  ["is missing", outer(9, '"US"\0\0\0')],
  ["has the wrong mark", outer(9, `"US"\0\x02${"a".repeat(100)}`)],
  ["is cut short", outer(9, '"US"\0\x01short')],
  ["has x = 0", around(9, { ...inner(9), share: Buffer.alloc(29) })],
  ["has a bad share", around(9, inner(9, { wrongY: 1 }))],
  ["clashes with a good share", around(9, inner(1, { wrongY: 1 }))],
  ["does not decrypt", around(9, { ...inner(9), ciphertext: Buffer.alloc(20) })],
  ["holds no JSON", around(9, inner(9, { plaintext: "x\0" }))],
  ["holds two attributes", around(9, inner(9, { plaintext: '"x","y"\0' }))],
  ["makes the measurement too long", around(9, inner(9, { plaintext: `"${"x".repeat(16_375)}"\0` }))],
])("a report whose inner layer %s counts for the prefix above, and spoils nobody", async (_name, broken) => {
  const { rows: printed, summary, rejects } = await run([broken, ...honest(3)]);
  expect(printed).toBe(rows(4, 3));
  expect(summary).toMatchObject({
    lines: 4,
    revealed: 4,
    innerLayers: [{ depth: 2, revealed: 3, rejected: 1 }],
  });
  expect(rejects).toEqual([]);
});

test("one inner layer in many outer ones counts once", async () => {
  const { rows: printed, summary } = await run(range(5).map((x) => around(x, inner(0))));
  expect(printed).toBe(rows(5, 0));
  expect(summary.innerLayers).toMatchObject([{ hidden: 1, duplicates: 4 }]);
});

test("one outer x lets one inner layer through", async () => {
  expect((await run([...honest(2), ...range(3, 10).map((x) => around(2, inner(x)))])).rows).toBe(
    rows(3, 3)
      .split(/(?<=\n)/)
      .toReversed()
      .join(""),
  );
});

test("inner layers with one tag do not pool across parents", async () => {
  const french = range(3).map((x) =>
    around(x, inner(x + 2, {}, x === 0 ? '["US","x"]' : `["FR",${x}]`), '"FR"'),
  );
  const { rows: printed } = await run([...honest(2), around(2, inner(7, {}, '["US","y"]')), ...french]);
  expect(printed).toBe(rows(3, 0).replace("US", "FR") + rows(3, 0));
});

test("inner layers under another attribute do not count for the group's own", async () => {
  const stray = outer(9, outerPlaintext('"XX"', inner(9), { padBytes: 8 }));
  expect((await run([...honest(2), around(2, inner(7, {}, '["US","y"]')), stray])).rows).toBe(rows(3, 0));
});

test("an inner group that stays shut is named with its depth", async () => {
  const { rows: printed, summary } = await run(range(4).map((x) => around(x, inner(x, { wrongY: x }))));
  expect(printed).toBe(rows(4, 0));
  expect(summary).toMatchObject({ unrecoverable: 0, unrecoverableGroups: [{ depth: 2, reports: 4 }] });
});

test("rivals for one x are settled alike across the batches in which a group is decrypted", async () => {
  const padded = (x, body) => outer(x, outerPlaintext('"US"', body, { padBytes: 9000 }));
  const rivals = range(60).flatMap((x) => [x, x + 100, x + 200].map((own) => padded(x, inner(own))));
  const { rows: printed, summary } = await run(rivals);
  expect(printed).toBe(
    rows(60, 60)
      .split(/(?<=\n)/)
      .toReversed()
      .join(""),
  );
  expect(summary).toMatchObject({
    duplicates: 120,
    innerLayers: [{ revealed: 60, duplicates: 0, rejected: 0 }],
  });
});

test("the layers of a group that opens but reveals nothing do not count for the next group", async () => {
  // No part of these groups reaches the threshold, and one of them is "US".
  const mixed = range(40).flatMap((group) =>
    range(3).map((x) =>
      outer(x, outerPlaintext(x === 0 ? '"US"' : `"${x}"`, inner(100 + group), { padBytes: 8 }), group),
    ),
  );
  expect((await run([...mixed, ...honest(2), around(2, inner(7, {}, '["US","y"]'))])).rows).toBe(rows(3, 0));
});
