import { expect, test } from "vitest";
import { range } from "../testing/rounds.js";
import { Findings } from "./findings.js";
import { noteRound, summarize } from "./ledger.js";

const label = (epoch, collection = "web") => `1.star.f129.2.none.${epoch}.${collection}`;

function findingsOf(labels) {
  const findings = new Findings({ sortBytes: 1024 } as never);
  for (const each of labels) noteRound(findings.ledger, each, { reports: 6, revealed: 3, hidden: 2 });
  return findings;
}

test("a round has dates only in its own collection, and within the calendar", () => {
  const { ledger } = findingsOf([label(20_000), label(20_000, "www"), label(3_000_000), label(2 ** 32 - 1)]);
  const dates = (published) =>
    summarize(ledger, { published }).rounds.map(({ start, end }) => start && [start, end]);
  expect(dates({ collection: "web", period: 86_400 })).toEqual([
    ["2024-10-04T00:00:00Z", "2024-10-05T00:00:00Z"],
    ...Array(3).fill(undefined),
  ]);
  expect(dates({ collection: "web" })).toEqual(Array(4).fill(undefined));
  expect(dates(undefined)).toEqual(Array(4).fill(undefined));
});

test("totals add up in any order, with more rounds than are listed", () => {
  const labels = range(2500).map((epoch) => label(epoch));
  const whole = findingsOf(labels);
  whole.adopt(findingsOf(labels.toReversed()).data);
  expect(summarize(whole.ledger, {}).rounds).toEqual(
    labels
      .toSorted()
      .slice(0, 1000)
      .map((round) => ({ round, reports: 12, revealed: 6, hidden: 4 })),
  );
});
