// Which of the made-up users' forms should arrive, and what each should say. This shares no code with the client or the
// server, and deployment.soak.test.ts checks that they agree with it.

import { daysOf, type Product, type Release, type Run, type User } from "./users.js";

export interface Schedule {
  readonly threshold: number;
  /** The period, of at most 28 days. */
  readonly days: number;
}

/** All that a form says. */
interface Said extends Pick<User, "node" | "os"> {
  readonly release: Release;
  readonly range: string | undefined;
  readonly crash: string | undefined;
  /** A crash of an earlier release is not put down to the form's. */
  readonly isOwnCrash: boolean;
}

export interface ExpectedEpoch {
  readonly runs: readonly Run[];
  /** The users who ran the tool. */
  readonly active: readonly User[];
  /** The forms that arrived. Equal ones are listed once. */
  readonly forms: readonly (Said & { readonly count: number })[];
  /** The requests that were refused for the quota. */
  readonly turnedAway: number;
}

export interface NamedRound {
  readonly id: string;
  readonly name: string;
  readonly by?: unknown;
}

/** By a round's id, and then by a measurement's text. */
export type Tally = Map<string, Map<string, number>>;

/** A client's store, with the newest run that answered each question. */
interface Store {
  build?: Run | undefined;
  crash?: Run | undefined;
  ranIn?: number;
  sentIn?: number;
}

/** The most places that the form has in one round. */
const WIDEST = 2;

const rangeOf = ({ buckets }: Release, seconds: number): string =>
  `${buckets.findLast((bound) => bound <= seconds) ?? ""}..${buckets.find((bound) => bound > seconds) ?? ""}`;

export const crashText = (name: string): string => `TypeError < ${name} (tool.js)`;

function saidIn({ user: { node, os }, day, release }: Run, store: Store, days: number): Said {
  const unexpired = (run?: Run): Run | undefined =>
    run && day - run.day <= Math.max(28, 2 * days) ? run : undefined;
  const [build, crashed] = [unexpired(store.build), unexpired(store.crash)];
  const range = build?.seconds ? rangeOf(release, build.seconds) : undefined;
  return { release, node, os, range, crash: crashed?.crash, isOwnCrash: crashed?.release === release };
}

/** A user's first run with a network sends the epoch's form, unless its office has used up the default quota. */
function epochOf(runs: readonly Run[], stores: Store[], { threshold, days }: Schedule): ExpectedEpoch {
  const quota = Math.max(1, Math.floor(threshold / 2 / WIDEST));
  const fromOffice = new Map<number, number>();
  function isOverQuota({ office }: User): boolean {
    if (office === undefined) return false;
    const tries = (fromOffice.get(office) ?? 0) + 1;
    fromOffice.set(office, tries);
    return tries > quota;
  }

  const active: User[] = [];
  const forms = new Map<string, Said & { count: number }>();
  let turnedAway = 0;
  for (const run of runs) {
    const epoch = Math.floor(run.day / days);
    while (stores.length <= run.user.id) stores.push({});
    const store = stores[run.user.id];
    if (store.ranIn !== epoch) active.push(run.user);
    store.ranIn = epoch;
    if (run.seconds) store.build = run;
    if (run.crash) store.crash = run;

    if (run.isOffline || store.sentIn === epoch) continue;
    if (isOverQuota(run.user)) {
      turnedAway++;
      continue;
    }
    const said = saidIn(run, store, days);
    const key = `${said.release.version} ${said.node} ${said.os} ${said.range} ${said.crash} ${said.isOwnCrash}`;
    const equal = forms.get(key);
    if (equal) equal.count++;
    else forms.set(key, { ...said, count: 1 });
    store.sentIn = epoch;
    store.build = store.crash = undefined;
  }
  return { runs, active, forms: [...forms.values()], turnedAway };
}

export function* expectedEpochs(product: Product, schedule: Schedule): Generator<ExpectedEpoch> {
  const stores: Store[] = [];
  const days: Run[][] = [];
  for (const today of daysOf(product)) {
    days.push(today);
    if (days.length === schedule.days)
      yield epochOf(([] as Run[]).concat(...days.splice(0)), stores, schedule);
  }
}

/** For each round, what follows the question's name in each of its places. */
function placesOf({
  release: { version },
  node,
  os,
  range,
  crash,
  isOwnCrash,
}: Said): Record<string, unknown[][]> {
  const place = (answer?: string): unknown[] => (answer ? [answer] : [null, 1]);
  const stack = crash && crashText(crash);
  return {
    version: [[version]],
    node: [[node]],
    os: [[os]],
    "build-seconds": [place(range)],
    "build-seconds by": [
      [...place(range), os],
      [null, 0, os],
    ],
    crash: [place(stack)],
    "crash by": [
      [...place(isOwnCrash ? stack : undefined), version],
      [null, 0, version],
    ],
  };
}

export function tallyOf(
  { forms }: ExpectedEpoch,
  roundsOf: (release: Release) => readonly NamedRound[],
): Tally {
  const tally: Tally = new Map();
  for (const form of forms) {
    const places = placesOf(form);
    for (const { id, name, by } of roundsOf(form.release)) {
      const counts = tally.get(id) ?? new Map<string, number>();
      tally.set(id, counts);
      for (const items of places[by ? `${name} by` : name]) {
        const text = JSON.stringify([name, ...items]);
        counts.set(text, (counts.get(text) ?? 0) + form.count);
      }
    }
  }
  return tally;
}
