// From groups to rows: recover each group's key, decrypt, count, and do the same for the layer inside.

import { prefixOf } from "../../protocol/measurement.js";
import type { Findings } from "../findings.js";
import type { Body } from "../formats/format.js";
import { groupsIn } from "../group/groups.js";
import { sortPages } from "../group/sort.js";
import { addOutcome, noCounts, type Outcome } from "../ledger.js";
import { BLOCK_BYTES, type Block, storeBlock } from "../records/blocks.js";
import { type Group, type PageWriter, scopeOf, tagOf } from "../records/record.js";
import { decryptGroup } from "./decrypt.js";
import { type Recovering, recover } from "./recover.js";
import { addRevealedDeeper, addRow, rowKey, talliesOf } from "./rows.js";

export interface Opening extends Recovering {
  readonly findings: Findings;
  /** The thread's one reused buffer, which collects the layers inside one group after another. */
  readonly innerPage: PageWriter;
}

/** An opened group, as the groups of the layer inside it see it. */
export interface Parent {
  /** The scope and the label are those of the outermost layer. */
  readonly scope: string;
  readonly label: string;
  /** The parts of the layers around the group. */
  readonly parts: readonly string[];
  /** The tags from the outermost layer down to the group's own. */
  readonly tags: string;
  /** The key of the row of each of its parts that reached the threshold. */
  readonly rowKeys: ReadonlyMap<string, string>;
}

/** The outermost layer, which has no parent, or an inner one that is too large to open on the spot. */
export interface StoredLayer {
  readonly parent?: Parent;
  readonly blocks: readonly Block[];
}

/** Inner layers have no line of their own, and are never listed among the rejects. */
const NOWHERE = { source: 0, line: 0 };

/** Opens the groups and the layers inside them. It yields the layers that outgrew a page, and leaves those shut. */
export function* openGroups(
  opening: Opening,
  groups: Iterable<Group>,
  parent?: Parent,
): Generator<StoredLayer> {
  const { job, findings, innerPage } = opening;
  let blocks: Block[] = [];
  function keepInner(part: string, body: Body): void {
    innerPage.add(part, body, NOWHERE);
    if (innerPage.length >= Math.min(BLOCK_BYTES, job.sortBytes))
      blocks.push(storeBlock(job, [innerPage.take()]));
  }

  for (const group of groups) {
    // The group before may have revealed nothing, and left its layers here.
    blocks = [];
    innerPage.length = 0;
    const { outcome, asParent } = openGroup(opening, group, parent, keepInner);
    addOutcome(findings.ledger, outcome, job.published);
    if (!asParent) continue;

    const page = innerPage.take();
    if (blocks.length > 0) yield { parent: asParent, blocks: [...blocks, storeBlock(job, [page])] };
    else {
      const sorted = sortPages([page], page.length, outcome.depth + 1);
      yield* openGroups(opening, groupsIn(job.scratch, [sorted]), asParent);
    }
  }
}

/** Adds the group's rows to the findings. `asParent` is present if it revealed a prefix of a layered round. */
function openGroup(
  opening: Opening,
  group: Group,
  parent: Parent | undefined,
  keepInner: (part: string, body: Body) => void,
): { outcome: Outcome; asParent?: Parent | undefined } {
  const { job, findings } = opening;
  const labelOrPartAbove = scopeOf(group.head);
  const scope = parent?.scope ?? labelOrPartAbove;
  const parts = parent ? [...parent.parts, labelOrPartAbove] : [];
  const rowAbove = parent?.rowKeys.get(labelOrPartAbove);

  // A layer inside a part that stayed hidden is not decoded.
  const mayOpen = !parent || rowAbove !== undefined;
  const { scheme, minCount, search } = recover(opening, group, scope, parts, mayOpen);
  const label = parent?.label ?? scheme.label;
  const counts = noCounts();
  const depth = parts.length;
  const outcome = { group, scheme, label, depth, minCount, counts, values: 0, brokenLayers: 0, distinctX: 0 };
  if (search.kind !== "found") {
    counts[search.kind] = search.census.distinctShares;
    counts.duplicates = group.reports - search.census.distinctShares;
    outcome.distinctX = search.census.distinctX;
    return { outcome };
  }

  const decrypted = decryptGroup(job, outcome, search.decrypter, keepInner, findings);
  counts.duplicates = decrypted.duplicates;
  counts.rejected = decrypted.rejected;
  outcome.brokenLayers = decrypted.brokenLayers;
  const tags = (parent?.tags ?? "") + tagOf(group.head).toString("hex");
  const rowKeys = new Map<string, string>();
  // A measurement is revealed only if enough counted reports carry that very measurement.
  for (const tally of talliesOf(job.scratch, decrypted.plaintexts)) {
    counts[tally.count < minCount ? "hidden" : "revealed"] += tally.count;
    if (tally.count < minCount) continue;
    outcome.values++;
    const key = rowKey(prefixOf([...parts, tally.part], scheme.layered), tally.count, label, tags);
    addRow(findings.rows, key, tally, scheme);
    if (scheme.layered) rowKeys.set(tally.part, key);
  }
  if (rowAbove !== undefined && counts.revealed > 0)
    addRevealedDeeper(findings.rows, rowAbove, counts.revealed);
  return { outcome, asParent: rowKeys.size > 0 ? { scope, label, parts, tags, rowKeys } : undefined };
}
