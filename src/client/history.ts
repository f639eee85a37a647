// The epochs that have had their form, in bounded room and whatever order they come in. A single mark would shut the
// client out for good once a server had returned from far ahead.

export interface Span {
  readonly from: number;
  readonly to: number;
}

const MAX_SPANS = 16;

export const covers = (spans: readonly Span[], epoch: number): boolean =>
  spans.some(({ from, to }) => from <= epoch && epoch <= to);

/** Joins the two nearest spans if there are too many, which gives up the fewest unused epochs. */
export function withEpoch(spans: readonly Span[], epoch: number): Span[] {
  if (covers(spans, epoch)) return [...spans];
  const all = [...spans, { from: epoch, to: epoch }].sort((a, b) => a.from - b.from);
  const gaps = all.slice(1).map(({ from }, index) => from - all[index].to);
  const nearest = gaps.indexOf(Math.min(...gaps));
  if (all.length > MAX_SPANS || gaps[nearest] === 1)
    all.splice(nearest, 2, { from: all[nearest].from, to: all[nearest + 1].to });
  return all;
}
