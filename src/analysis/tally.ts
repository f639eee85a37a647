// The paper's ideal functionality: what a round reveals, computed in the clear. It shares no grouping
// code with the aggregator, so that each checks the other.

import type { Row } from "../formats/results/row.js";
import { type Measurement, prefixOf } from "../protocol/measurement.js";

/** The measurements that start with some parts. The root stands for them all. */
export interface Prefix {
  count: number;
  aux?: string[];
  next?: Map<string, Prefix>;
}

export async function countPrefixes(
  input: AsyncIterable<readonly Measurement[]>,
  keepAux: boolean,
): Promise<Prefix> {
  const root: Prefix = { count: 0 };
  for await (const measurements of input) {
    for (const { parts, aux } of measurements) {
      let prefix = root;
      root.count++;
      for (const part of parts) {
        prefix.next ??= new Map();
        const longer = prefix.next.get(part) ?? { count: 0 };
        if (longer.count++ === 0) prefix.next.set(part, longer);
        prefix = longer;
      }
      if (keepAux && aux !== undefined) {
        prefix.aux ??= [];
        prefix.aux.push(aux);
      }
    }
  }
  return root;
}

/** Sorts by UTF-8 bytes. JavaScript's own order differs for characters beyond U+FFFF. */
function inByteOrder<T>(items: readonly T[], textOf: (item: T) => string): T[] {
  return items
    .map((item) => ({ item, bytes: Buffer.from(textOf(item)).toString("latin1") }))
    .sort((a, b) => (a.bytes < b.bytes ? -1 : Number(a.bytes > b.bytes)))
    .map(({ item }) => item);
}

export function tally(root: Prefix, threshold: number, layers: number | undefined): Row[] {
  const rows: Row[] = [];
  const layered = layers !== undefined;

  /** Adds the rows below a prefix, and returns how many of its reports they hold. */
  function reveal({ next = new Map() }: Prefix, parts: readonly string[]): number {
    let revealed = 0;
    for (const [part, prefix] of next) {
      const { count, aux = [] } = prefix;
      if (count < threshold) continue;
      const rest = count - reveal(prefix, [...parts, part]);
      const measurement = prefixOf([...parts, part], layered);
      rows.push({
        measurement,
        count,
        rest: layered ? rest : undefined,
        ...(layered && { layers }),
        aux: inByteOrder<string>(aux, (value) => value),
      });
      revealed += count;
    }
    return revealed;
  }

  reveal(root, []);
  return inByteOrder(rows, ({ measurement }) => measurement).sort((a, b) => b.count - a.count);
}
