// Opens the groups of one partition: for each, recover the key, decrypt, count, and go one layer in.

import { toBase64url } from "../../protocol/base64url.js";
import { prefixOf } from "../../protocol/measurement.js";
import { isOpen } from "../../protocol/public-parameters.js";
import type { Extent } from "../../spill/scratch.js";
import { SortedStrings } from "../../spill/sorted-strings.js";
import type { Memo } from "../../threads/pool.js";
import { countsAt, Findings, type FindingsData, noteExposed, noteRound, noteShut } from "../findings.js";
import { type Decrypter, type Format, type Plaintext, partOf, type Scheme } from "../formats/format.js";
import { type Group, groupsOf } from "../group/groups.js";
import { takeCensus } from "../group/shares.js";
import type { Job } from "../job.js";
import { PageWriter, scopeOf, tagOf } from "../records/record.js";
import { checkThreshold } from "../scan/scan.js";
import { decryptGroup } from "./decrypt.js";
import {
  addRevealed,
  finishRows,
  InnerLayers,
  type Parent,
  type RevealedByPart,
  type StoredLayer,
  type WaitingRows,
} from "./layers.js";
import { NotBrief, recover, type Shut } from "./recover.js";
import { packRow, type RowData, talliesOf } from "./rows.js";

export interface OpenTask {
  readonly job: Job;
  readonly extents: readonly Extent[];
  /** Absent for the outermost layer. */
  readonly parent?: Parent | undefined;
  /** Give up at a group that could take seconds, since this thread must hear signals. */
  readonly brief?: boolean;
}

export interface OpenResult {
  readonly findings: FindingsData;
  readonly revealed: RevealedByPart;
  readonly deferred: readonly StoredLayer[];
}

/** Where a group stands. */
interface Position extends Omit<Parent, "revealed"> {
  readonly scheme: Scheme;
  /** The least count that is revealed: the job's one threshold, or else the round's. */
  readonly minimum: number;
}

class GroupOpener {
  readonly findings: Findings;
  readonly deferred: StoredLayer[] = [];

  constructor(
    private readonly format: Format,
    private readonly job: Job,
    private readonly brief: boolean,
    private readonly innerPage: PageWriter,
  ) {
    this.findings = new Findings(job);
  }

  openAll(groups: Iterable<Group>, parent: Parent | undefined): RevealedByPart {
    const revealed: RevealedByPart = new Map();
    for (const group of groups) {
      const scope = scopeOf(group.head);
      const [position, recovery] = this.recover(group, scope, parent);
      if (parent) addRevealed(revealed, scope, this.open(group, position, recovery));
      else this.openOutermost(group, position, recovery);
    }
    return revealed;
  }

  /** By the first claim that opens. Its key then reads the whole group, whatever the other reports claim. */
  private recover(group: Group, scope: string, parent: Parent | undefined): [Position, Decrypter | Shut] {
    const outermost = parent?.scope ?? scope;
    const parts = parent ? [...parent.parts, scope] : [];
    let first: [Position, Shut] | undefined;
    for (const { scheme, members } of this.format.claimsOf(outermost, group)) {
      const { lowestThreshold, threshold = scheme.threshold } = this.job;
      const minimum = lowestThreshold === undefined ? threshold : scheme.threshold;
      const position = {
        scope: outermost,
        label: parent?.label ?? scheme.label,
        parts,
        tags: parent?.tags ?? "",
        scheme,
        minimum,
      };
      // The scan sees only the outermost threshold. An inner one that it would reject is not decoded either,
      // and nor is a layer inside a part that stayed hidden.
      const staysShut =
        checkThreshold(scheme, this.job) !== undefined || parent?.revealed.has(scope) === false;
      const recovery = recover(
        members,
        scheme,
        staysShut ? Number.POSITIVE_INFINITY : minimum,
        parts,
        this.brief,
      );
      if (!("census" in recovery)) return [position, recovery];
      first ??= [position, members === group ? recovery : { ...recovery, census: takeCensus(group, scheme) }];
    }
    return first as [Position, Shut];
  }

  private openOutermost(group: Group, position: Position, recovery: Decrypter | Shut): void {
    const { ledger } = this.findings;
    const counts = countsAt(ledger, 0);
    const hiddenBefore = counts.hidden;
    const revealed = this.open(group, position, recovery);
    noteRound(ledger, position.label, {
      reports: group.reports,
      revealed,
      hidden: counts.hidden - hiddenBefore,
    });
    this.noteExposures(group, position);
  }

  /** Returns how many of the group's reports were revealed. */
  private open(group: Group, position: Position, recovery: Decrypter | Shut): number {
    const { scheme, scope, label, parts } = position;
    if ("census" in recovery) return this.noteShut(group, position, recovery);

    const inner = new InnerLayers(this.job, this.innerPage);
    const plaintexts = this.decrypt(group, position, recovery, inner);
    const tags = position.tags + tagOf(group.head).toString("hex");
    const waiting: WaitingRows = new Map();
    let revealed = 0;
    for (const [part, row] of this.count(plaintexts, position, tags)) {
      if (scheme.layered) waiting.set(part, row);
      else this.findings.rows.add(packRow(row));
      revealed += row.count;
    }
    if (waiting.size > 0)
      this.goIn({ scope, label, parts, tags, revealed: new Set(waiting.keys()) }, waiting, inner);
    return revealed;
  }

  /** Gives the plaintexts that count, less their inner layers. */
  private decrypt(
    group: Group,
    { scheme, parts }: Position,
    decrypter: Decrypter,
    layers: InnerLayers,
  ): SortedStrings {
    const depth = parts.length;
    const { job, findings } = this;
    const counts = countsAt(findings.ledger, depth);
    const plaintexts = new SortedStrings(job.scratch, job.sortBytes);
    function passInner({ text, inner }: Plaintext): void {
      const body = inner && decrypter.innerLayer(inner);
      if (body) layers.add(text, body);
      else if (inner) countsAt(findings.ledger, depth + 1).rejected++;
    }
    decryptGroup(job, group, scheme, decrypter, {
      counted(plaintext) {
        plaintexts.add(job.aux ? plaintext.text : partOf(plaintext.text));
        passInner(plaintext);
      },
      // A damaged copy must not take the place of the true layers. Those that survive meet again, at one x.
      differs: this.format.authenticated ? () => {} : passInner,
      duplicates(count) {
        counts.duplicates += count;
      },
      rejected(fault, place) {
        if (depth === 0) findings.reject(fault, place);
        else counts.rejected++;
      },
    });
    return plaintexts;
  }

  /** A measurement is revealed only if enough counted reports carry that very measurement. */
  private *count(
    plaintexts: SortedStrings,
    { scheme, label, minimum, parts }: Position,
    tags: string,
  ): Generator<[string, RowData]> {
    const { ledger } = this.findings;
    const { epoch, layered, round } = scheme;
    for (const { part, count, aux } of talliesOf(this.job.scratch, plaintexts)) {
      countsAt(ledger, parts.length)[count < minimum ? "hidden" : "revealed"] += count;
      if (count < minimum) continue;
      ledger.values++;
      if (round?.sampling) ledger.estimated = true;
      // A revealed report's aux counts as sealed until its last layer is revealed too.
      if (round?.layers && parts.length === 0) ledger.sealed += count;
      if (parts.length + 1 === round?.layers) ledger.sealed -= count;
      yield [part, { measurement: prefixOf([...parts, part], layered), count, aux, label, epoch, tags }];
    }
  }

  private goIn(parent: Parent, rows: WaitingRows, inner: InnerLayers): void {
    this.findings.ledger.layered = true;
    const layers = inner.take(parent.parts.length + 1);
    if ("blocks" in layers) this.deferred.push({ parent, rows, ...layers });
    else finishRows(this.findings, rows, this.openAll(layers.groups, parent));
  }

  private noteExposures({ reports }: Group, { scheme, minimum }: Position): void {
    const { ledger } = this.findings;
    const { published } = this.job;
    const { label, epoch, threshold, round } = scheme;
    if (round && published && isOpen(round, published))
      noteExposed(ledger, "open-epoch", { label, epoch, threshold, reports });
    if (threshold < minimum) noteExposed(ledger, "lower-threshold", { label, epoch, threshold, reports });
  }

  private noteShut(group: Group, { scheme, label, parts }: Position, { kind, census }: Shut): 0 {
    const { ledger } = this.findings;
    const counts = countsAt(ledger, parts.length);
    counts[kind] += census.distinctShares;
    counts.duplicates += group.reports - census.distinctShares;
    if (kind === "unrecoverable") {
      noteShut(ledger, {
        round: label,
        tag: toBase64url(tagOf(group.head)),
        reports: census.distinctShares,
        ...(scheme.layered && { depth: parts.length + 1 }),
      });
    } else if (parts.length === 0) ledger.largestHidden = Math.max(ledger.largestHidden, census.distinctX);
    return 0;
  }
}

/** `undefined` if a brief task gave up. */
export function open(
  format: Format,
  { job, extents, parent, brief = false }: OpenTask,
  pages: Memo<PageWriter>,
): OpenResult | undefined {
  const innerPage = pages.get("inner") ?? new PageWriter(format.tagBytes);
  pages.set("inner", innerPage);
  const opener = new GroupOpener(format, job, brief, innerPage);
  try {
    const revealed = opener.openAll(groupsOf(job, extents), parent);
    return { findings: opener.findings.data, revealed, deferred: opener.deferred };
  } catch (error) {
    if (error instanceof NotBrief) return undefined;
    throw error;
  }
}
