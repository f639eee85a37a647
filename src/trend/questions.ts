// A trend read as the answers to an application's questions, whose shares are of the active clients.

import { groupBy } from "../group-by.js";
import { ACTIVE, listedAnswers, type Questions, questionAnsweredBy } from "../protocol/questions.js";
import { grouped, plural } from "../words.js";
import { describe, type Trend, type TrendValue } from "./trend.js";

const answer = (measurement: string, question: string): TrendValue => ({
  ...describe(measurement, true, false),
  question,
});

export function byQuestion(trend: Trend, questions: Questions): Trend {
  const revealed = groupBy(trend.values, ({ measurement, flat }) => {
    if (!flat) return undefined;
    return measurement === ACTIVE ? "" : questionAnsweredBy(measurement, questions);
  });
  // A listed answer has its place even if no epoch revealed it.
  const values = [...questions].flatMap(([name, question]) => {
    const listed = listedAnswers(name, question) ?? [];
    const seen = question.buckets ? [] : (revealed.get(name) ?? []).map(({ measurement }) => measurement);
    return Array.from(new Set([...seen, ...listed]), (measurement) => answer(measurement, name));
  });

  const strangers = { rows: 0, reports: 0 };
  for (const value of revealed.get(undefined) ?? []) {
    for (const epoch of trend.epochs) {
      const count = epoch.pointOf(value)?.count ?? 0;
      if (count > 0) strangers.rows++;
      // A prefix's count includes its children's.
      if (value.depth === 1) strangers.reports += count;
    }
  }
  const epochs = trend.epochs.map((epoch) => ({ ...epoch, whole: epoch.pointOf(answer(ACTIVE, "")) }));
  return { ...trend, epochs, values, questions, strangers };
}

/** It counts them and quotes none, since anyone can have sent them. */
export function strangersText({ strangers }: Trend): string | undefined {
  if (!strangers?.rows) return undefined;
  const { rows, reports } = strangers;
  return `${plural(rows, "row")} with ${grouped(reports)} of the reports ${rows === 1 ? "fits" : "fit"} none of the questions`;
}
