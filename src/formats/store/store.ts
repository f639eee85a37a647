// The folders in which gateways leave reports for `star collect`.
//
//   STORE/store.json                    the version of this layout
//   STORE/COLLECTION/EPOCH/star.json    the parameters that the epoch had
//                          *.ndjson     reports; each file has one writer, which only appends
//                          final        no report is acknowledged any more
//                          counted      the epoch's one result counts what the marks *.SIZE.counted say
//                          counted.json the same as {"version":1,"sizes":{FILE:BYTES}}, which is turned into marks
//                          published    a private epoch's result was written, and never is again
//                          purged       the reports are being deleted, or are gone

import { rmSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { ifPossible } from "../../errors.js";
import {
  closeToOthers,
  makeDurableFolder,
  namesIn,
  PRIVATE,
  PRIVATE_FOLDER,
  readIfPresent,
  syncFolder,
} from "../../platform/files/files.js";
import { replaceFile } from "../../platform/files/replacement.js";
import { attempt } from "../../platform/files/system-error.js";
import { isObject } from "../../protocol/json.js";
import { formatParameters, type PublicParameters } from "../../protocol/public-parameters.js";
import { VersionedFile } from "../../protocol/versioned-file.js";
import { EpochFolder, type Snapshot, snapshot } from "./epoch-folder.js";
import { findPublished, publicPath } from "./key-folder.js";

const VERSION = 1;

/** A stored JSON file that has only ever had one `version`. `hint` says what to do if it is damaged. */
export function findVersioned(path: string, version: number, hint: string): VersionedFile | undefined {
  const text = readIfPresent(path);
  return text === undefined ? undefined : new VersionedFile(text, path, hint, [version]);
}

/** How many closed epochs still take reports. */
export const DEFAULT_LATE = 3;

export const isTooLate = (epoch: number, current: PublicParameters, late: number): boolean =>
  epoch < current.epoch - late;

/** The epochs that have an entry in `folder`, with this `ending` to its name, in order. */
export function epochsIn(folder: string, ending = ""): number[] {
  return namesIn(folder)
    .filter((name) => /^(0|[1-9]\d*)(\D.*|)$/.exec(name)?.[2] === ending)
    .map((name) => Number.parseInt(name, 10))
    .sort((a, b) => a - b);
}

export class StoreFolder extends EpochFolder<"counted" | "published"> {
  protected readonly states = {
    final: "final",
    counted: "counted",
    published: "published",
    purged: "purged",
  };

  /** What the epoch's result counts. The first call decides it, since a refused report can still reach a file. */
  count(): Snapshot[] {
    if (!this.is("counted")) {
      for (const { path, size } of this.countedInJson() ?? this.reportFiles().map(snapshot))
        this.mark(`${basename(path)}.${size}.counted`);
      this.become("counted");
    }
    const sizes = new Map<string, number>();
    for (const mark of this.names()) {
      const [, name, size] = /^(.+)\.(\d+)\.counted$/.exec(mark) ?? [];
      // A run that was killed among its marks may have seen a file shorter.
      if (name) sizes.set(name, Math.max(Number(size), sizes.get(name) ?? 0));
    }
    return Array.from(sizes, ([name, size]) => ({ path: join(this.path, name), size }));
  }

  /** Deletes the reports, and the marks that tell their sizes. */
  purge(): void {
    this.become("purged");
    attempt(`delete the reports in ${this.path}`, () => {
      // The reports go last, since a run that finds none takes the epoch for done.
      for (const path of [...this.reportFiles("counted"), ...this.reportFiles()])
        rmSync(path, { force: true });
      syncFolder(this.path);
    });
  }

  /** `undefined` if no gateway and no `collect` saw the epoch while it was open. */
  parameters(): PublicParameters | undefined {
    return findPublished(this.path);
  }

  /** A stored epoch may have its sizes in one file, which `count` turns into marks. */
  private countedInJson(): Snapshot[] | undefined {
    const path = join(this.path, "counted.json");
    const file = findVersioned(path, VERSION, "restore it, or remove it if no result was published");
    if (file === undefined) return undefined;
    const { sizes } = file.members;
    if (!isObject(sizes) || !Object.values(sizes).every(Number.isSafeInteger))
      throw file.damaged('"sizes" must map file names to bytes');
    return Object.entries(sizes).map(([name, size]) => ({
      path: join(this.path, name),
      size: size as number,
    }));
  }
}

/** The collections in the store, other than the `accepted`, with reports that still wait for a final result. */
export function neglectedCollections(store: string, accepted: readonly { collection: string }[]): string[] {
  const waits = (name: string, epoch: number): boolean => {
    const folder = new StoreFolder(store, name, epoch);
    return !folder.is("final") && folder.reportFiles().length > 0;
  };
  return namesIn(store)
    .filter((name) => accepted.every(({ collection }) => collection !== name))
    .filter((name) => ifPossible(() => epochsIn(join(store, name)).some((epoch) => waits(name, epoch))));
}

export function openStore(store: string): void {
  const path = join(store, "store.json");
  if (findVersioned(path, VERSION, "remove it if the folder is a store")) return;
  makeDurableFolder(store, PRIVATE_FOLDER);
  replaceFile(path, `${JSON.stringify({ version: VERSION })}\n`, { mode: PRIVATE });
}

/** `star.json` tells only of the open epoch, and reports come once it has closed. */
export function keepParameters(store: string, published: PublicParameters): void {
  const folder = new StoreFolder(store, published.collection, published.epoch);
  folder.make();
  attempt(`read ${store}`, () => closeToOthers(dirname(folder.path)));
  const path = publicPath(folder.path);
  const [kept, text] = [readIfPresent(path), formatParameters(published)];
  // New keys can open an epoch again, and their threshold must not shut out what was acknowledged.
  if (kept === text || (kept !== undefined && folder.reportFiles().length > 0)) return;
  replaceFile(path, text, { mode: PRIVATE });
}

/**
 * The parameters that an epoch had. If the store lacks them, gives those of the nearest epochs before and after.
 * A caller who asks this of many epochs lists those `among` which to look.
 */
export function parametersOfEpoch(
  store: string,
  collection: string,
  epoch: number,
  among?: readonly number[],
): PublicParameters[] {
  const of = (each: number): PublicParameters | undefined =>
    new StoreFolder(store, collection, each).parameters();
  const own = of(epoch);
  if (own) return [own];
  const all = among ?? epochsIn(join(store, collection));
  return [
    all.findLast((each) => each < epoch && of(each)),
    all.find((each) => each > epoch && of(each)),
  ].flatMap((each) => (each === undefined ? [] : { ...(of(each) as PublicParameters), epoch }));
}
