import { canonicalize, MAX_DEPTH } from "../protocol/canonical.js";
import { parseExactJson } from "../protocol/json.js";
import type { Row } from "./row.js";

export interface Branch {
  readonly row: Row;
  /** The lines that lead to it. */
  readonly stem: string;
  /** Its last attribute, or all of a flat measurement, as canonical text. */
  readonly value: string;
}

function partsOf({ measurement, rest }: Row): string[] {
  if (rest === undefined) return [measurement];
  const attributes = parseExactJson(measurement) as unknown[];
  return attributes.map((attribute) => canonicalize(attribute, { normalize: false, depth: MAX_DEPTH }));
}

/** Puts each prefix of one round under its parent. Siblings keep their order, and flat rows are all roots. */
export function* branchesOf(rows: readonly Row[]): Generator<Branch> {
  const children = new Map<string, [row: Row, parts: string[]][]>();
  for (const row of rows) {
    const parts = partsOf(row);
    const parent = parts.slice(0, -1).join();
    const siblings = children.get(parent) ?? [];
    siblings.push([row, parts]);
    children.set(parent, siblings);
  }

  function* below(parent: string, indent: string): Generator<Branch> {
    const siblings = children.get(parent) ?? [];
    // Forged reports can open one prefix under two tags. Its children are drawn once.
    children.delete(parent);
    for (const [index, [row, parts]] of siblings.entries()) {
      const [fork, onward] =
        parent === "" ? ["", ""] : index < siblings.length - 1 ? ["├─ ", "│  "] : ["└─ ", "   "];
      yield { row, stem: indent + fork, value: parts[parts.length - 1] };
      yield* below(parts.join(), indent + onward);
    }
  }
  yield* below("", "");
}
