// Converts a store of version 1 or 2, which held a report for each answer. It throws if the store is damaged.
// Waiting values go into the first form. The latest epoch's reports are posted as they are, and an epoch in which
// the store has reported gets no form.

import { type JsonObject, parseExactJson } from "../protocol/json.js";
import { itemsOf } from "../protocol/measurement.js";
import { ACTIVE } from "../protocol/questions.js";
import { type Span, withEpoch } from "./history.js";
import type { Answer } from "./state.js";

interface Report {
  readonly epoch: number;
  readonly text: string;
  readonly sealedTo?: string;
  /** The coin of a private report. */
  readonly sampled?: boolean;
  readonly answer?: string;
}

type Value = Pick<Answer, "name" | "measurement" | "asked">;

interface OldOutbox {
  readonly collection: string;
  readonly values: Value[];
  readonly reports: Report[];
  readonly leaving?: Report[];
  readonly history: { readonly recent: { readonly epoch: number }[]; readonly past: Span[] };
  readonly spending?: object;
  readonly sent: number;
  readonly dropped: Record<string, number>;
}

/** An answer to a question was kept under its own measurement, `[question, answer]`. */
function answerOf({ name, measurement }: Value): Value {
  const isAnswer =
    name === measurement.parts[0] &&
    (parseExactJson(name) as unknown[] | undefined)?.length === 2 &&
    name[0] === "[";
  if (!isAnswer) return { name, measurement };
  const [question, value] = itemsOf(name);
  return { name: JSON.parse(question), measurement: { parts: [value] }, asked: true };
}

function outboxOf(old: OldOutbox): JsonObject {
  const { collection, values, reports, leaving = [], history, spending, sent, dropped } = old;
  const waiting = reports.concat(leaving).filter(({ sampled }) => sampled !== false);
  // Only one epoch can be open, and its reports leave in one post.
  const latest = waiting.reduce((last, each) => (each.epoch > last.epoch ? each : last), waiting[0]);
  const held = waiting
    .filter((each) => each.epoch === latest.epoch && each.sealedTo === latest.sealedTo)
    .slice(0, 256);
  const ofHeld = held.flatMap(({ answer }) =>
    answer ? { name: answer, measurement: { parts: [answer] } } : [],
  );
  const isAnswer = ({ name }: { name: string }): boolean => name !== ACTIVE;
  const [used, fresh] = [ofHeld, values].map((list) => list.filter(isAnswer).map(answerOf));
  const sealed = {
    body: held.map(({ text }) => `${text}\n`).join(""),
    sealedTo: latest?.sealedTo,
    unsealed: !latest?.sealedTo,
  };
  const said = used.map(({ name, measurement }) => ({ name, value: measurement.parts[0] }));
  const late = waiting.length - held.length;
  return {
    collection,
    id: 0,
    answers: [...used, ...fresh].map((answer, id) => ({ ...answer, id, at: Date.now() })),
    groups: [],
    form: latest && { epoch: latest.epoch, sealed, uses: used.map((_, id) => id), said },
    history: history.recent.map(({ epoch }) => epoch).reduce(withEpoch, history.past),
    spending,
    sent,
    dropped: late > 0 ? { ...dropped, "too-late": (dropped["too-late"] ?? 0) + late } : dropped,
  };
}

/** Such a store collected unless its user had opted out, which kept the rest of it as a text. */
export function migrated(members: JsonObject): JsonObject {
  if (members.optedOut !== true)
    return { consent: "on", outboxes: [outboxOf(members as unknown as OldOutbox)] };
  return { consent: "off", outboxes: members.kept ? [outboxOf(JSON.parse(members.kept as string))] : [] };
}
