// Which names have had their report in which epoch, in bounded room and whatever order the epochs come in.

export interface History {
  /** The epochs that were last used, in the order of their first use. A private one has the ε spent in it. */
  readonly recent: { readonly epoch: number; readonly names: string[]; epsilon?: number }[];
  /**
   * Spans, in order, that cover the epochs that have left that list. Nothing more is encoded in them.
   * A single mark would shut the client out for good once a server had returned from far ahead.
   */
  readonly past: { readonly from: number; to: number }[];
}

const MAX_RECENT = 16;
const MAX_SPANS = 8;

export function mayHaveReported({ recent, past }: History, name: string, epoch: number): boolean {
  const known = recent.find((each) => each.epoch === epoch);
  return known ? known.names.includes(name) : past.some(({ from, to }) => from <= epoch && epoch <= to);
}

export const namesIn = ({ recent }: History, epoch: number): string[] =>
  recent.find((each) => each.epoch === epoch)?.names ?? [];

export const epsilonSpent = ({ recent }: History, epoch: number): number =>
  recent.find((each) => each.epoch === epoch)?.epsilon ?? 0;

export function noteReported({ recent, past }: History, name: string, epoch: number, epsilon?: number): void {
  const entry = recent.find((each) => each.epoch === epoch) ?? { epoch, names: [] };
  if (!recent.includes(entry)) recent.push(entry);
  entry.names.push(name);
  if (epsilon) entry.epsilon = (entry.epsilon ?? 0) + epsilon;
  if (recent.length > MAX_RECENT) cover(past, recent.splice(0, 1)[0].epoch);
}

/** Joins the two nearest spans if there are too many, which gives up the fewest unused epochs. */
function cover(spans: History["past"], epoch: number): void {
  spans.push({ from: epoch, to: epoch });
  spans.sort((a, b) => a.from - b.from);
  if (spans.length <= MAX_SPANS) return;
  const gaps = spans.slice(1).map(({ from }, i) => from - spans[i].to);
  const nearest = gaps.indexOf(Math.min(...gaps));
  const [next] = spans.splice(nearest + 1, 1);
  spans[nearest].to = Math.max(spans[nearest].to, next.to);
}
