// Questions on real data, from `record` to `star trend`, with real servers. Each airport in each year is a client.
// By default only the last year or two take part. ALL_BIRDSTRIKES=1 takes all 640 clients.

import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { parse } from "csv-parse/sync";
import { describe, expect, test } from "vitest";
import { groupBy } from "../group-by.js";
import { createClient, memoryStore } from "../library/client.js";
import { seedChance } from "../testing/fuzz.js";
import { PostOffice } from "../testing/mailbox.js";
import { useQuickCurves } from "../testing/quick-curve.js";
import { parseLines, sharedFile } from "../testing/workspace.js";

useQuickCurves();

const file = sharedFile("data/birdstrikes.csv.gz");
const ALL = process.env.ALL_BIRDSTRIKES === "1";
const THRESHOLD = 5;
const PHASES = ["Approach", "Climb", "Take-off run", "Landing Roll"];

const questions = {
  time: { about: "Time of day" },
  phase: { about: "Phase of flight", values: PHASES, most: 3 },
  knots: { about: "Speed IAS in knots", buckets: [120, 140, 200], most: 2 },
  species: { about: "Wildlife Species", most: 3 },
};

/** What each question makes of a cell, worked out without the client's code. */
const IN_THE_CLEAR = {
  time: (cell) => cell,
  phase: (cell) => (PHASES.includes(cell) ? cell : "other"),
  knots: (cell) => (cell < 120 ? "..120" : cell < 140 ? "120..140" : cell < 200 ? "140..200" : "200.."),
  species: (cell) => cell,
};

/** For each of the last years, the strikes of each airport. */
function years(count) {
  const strikes = parse(gunzipSync(readFileSync(file)), { columns: true });
  return [...groupBy(strikes, (strike) => strike["Flight Date"].slice(0, 4))]
    .filter(([year]) => ALL || year > 2002 - count)
    .map(([, own]) => [...groupBy(own, (strike) => strike["Airport Name"]).values()]);
}

const cellsOf = (strikes, name) => strikes.map((strike) => strike[questions[name].about]).filter(Boolean);

/** How many of the airports give each answer, by `question: answer`. */
function tally(airports) {
  const answers = airports.flatMap((strikes) =>
    Object.entries(questions).flatMap(([name, { most = 1 }]) =>
      [...new Set(cellsOf(strikes, name).map(IN_THE_CLEAR[name]).reverse())]
        .slice(0, most)
        .map((answer) => `${name}: ${answer}`),
    ),
  );
  return new Map(Array.from(groupBy(answers, String), ([key, { length }]) => [key, length]));
}

/** The rows of `trend`, after each of `epochs` has had its airports as clients. */
async function trendOf(epochs, keygen) {
  const office = await PostOffice.withKeys(keygen);
  const { url } = await office.serve("--quota 100000 --mailbox mail");
  office.space.write("q.json", JSON.stringify({ version: 1, questions }));
  const config = await office.space.ok(`star client config --server ${url} --opt-out --questions q.json`);
  for (const airports of epochs) {
    const clients = airports.map(() => createClient({ config, store: memoryStore() }));
    for (const [index, client] of clients.entries()) {
      for (const name in questions)
        for (const cell of cellsOf(airports[index], name))
          await client.record(name, name === "knots" ? Number(cell) : cell);
      await client.flush();
    }
    await office.rotate();
  }
  const rows = await parseLines(
    await office.space.ok(`${office.collect(url)}; star trend results --format ndjson`),
  );
  return rows
    .filter(({ answer }) => answer !== null)
    .map((row) => ({ ...row, key: `${row.question}: ${row.answer}` }));
}

describe.skipIf(!file)("the bird strikes", ALL ? { timeout: 7_200_000 } : {}, () => {
  test("every count and share is the one computed in the clear", async () => {
    const epochs = years(1);
    const rows = await trendOf(epochs, `--threshold ${THRESHOLD}`);
    for (const [epoch, airports] of epochs.entries()) {
      const [truth, clients] = [tally(airports), airports.length];
      const own = rows.filter((row) => row.epoch === epoch);
      const revealed = own.filter(({ count }) => count !== null);
      expect(
        Object.fromEntries(revealed.map((row) => [row.key, [row.count, row.clients, row.share]])),
      ).toEqual(
        Object.fromEntries(
          [...truth]
            .filter(([, count]) => count >= THRESHOLD)
            .map(([key, count]) => [key, [count, clients, count / clients]]),
        ),
      );
      expect(revealed.length).toBeGreaterThan(10);
      for (const { key, shareAtMost } of own)
        expect(shareAtMost).toBeGreaterThanOrEqual((truth.get(key) ?? 0) / clients);
    }
    if (ALL) console.log(`${rows.filter(({ count }) => count).length} of ${rows.length} rows are revealed`);
  });

  test("in a private round, about 95% of the shares' intervals hold the truth", async () => {
    seedChance(Number(process.env.FUZZ_SEED ?? 2109));
    // One year's airports are too few for a sample, so every epoch has all the years', with new coins.
    const airports = years(2).flat();
    const epochs = Array(ALL ? 6 : 2).fill(airports);
    const rows = await trendOf(epochs, "--threshold 10 --epsilon 1 --delta 1e-3");
    const truth = tally(airports);
    // A hidden answer's interval starts at 0, and would flatter the figure.
    const shares = rows.filter(({ share }) => share !== null);
    const held = shares.filter(({ key, shareLow, shareHigh }) => {
      const share = truth.get(key) / airports.length;
      return shareLow <= share && share <= shareHigh;
    });
    console.log(`${held.length} of ${shares.length} intervals hold the truth`);
    expect(shares.length).toBeGreaterThan(20);
    expect(held.length / shares.length).toBeGreaterThan(ALL ? 0.9 : 0.85);
  });
});
