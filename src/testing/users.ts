// The made-up users of a command-line tool: who runs it on which day, and what happens in each run.

import type { Question } from "../protocol/questions.js";
import { type Seeded, seeded } from "./seeded.js";

export interface Release {
  readonly version: string;
  /** When it ships. The first week is 0. */
  readonly week: number;
  readonly buckets: readonly number[];
}

/** The last release has a new crash, and from its week on the builds of every release are slower on Windows. */
export interface Regression {
  /** The share of that release's runs that end in the new crash. */
  readonly crashes: number;
  readonly slowdown: number;
}

export interface Product {
  /** How many users run the tool in an average week. */
  readonly weeklyUsers: number;
  readonly releases: readonly Release[];
  readonly regression?: Regression | undefined;
  readonly seed: number;
}

export interface User {
  readonly id: number;
  readonly node: number;
  readonly os: string;
  /** The users of one office share an address. Any other user has an address of its own. */
  readonly office: number | undefined;
  /** The week of a user who comes only once. */
  readonly onlyIn: number | undefined;
  /** The chance that any other user comes in a week. */
  readonly weekly: number;
  /** That of the user's latest run. */
  release: Release | undefined;
}

export interface Run {
  readonly user: User;
  readonly day: number;
  readonly release: Release;
  /** How long its build took, if it made one. */
  readonly seconds: number | undefined;
  /** The function that it crashed in, if it did. */
  readonly crash: string | undefined;
  readonly isOffline: boolean;
}

export const WEEKS = 8;
export const NEW_CRASH = "loadConfig";
export const GRAVE: Regression = { crashes: 0.25, slowdown: 4 };

/** Of every 20 users, so many come once, and so many in most weeks. The others come now and then. */
const [ONCE, REGULAR] = [9, 4];
const [MOST_WEEKS, NOW_AND_THEN] = [0.85, 0.2];
const WEEKLY_SHARE = (ONCE / WEEKS + REGULAR * MOST_WEEKS + (20 - ONCE - REGULAR) * NOW_AND_THEN) / 20;
/** Of every 1,000 users, so many share an office. */
const OFFICE = 34;
const NODES = [20, 20, 22, 22, 22, 22, 24, 24, 24];
const SYSTEMS = ["linux", "linux", "darwin", "darwin", "win32"];

const CHANCES = { secondRun: 0.4, upgrade: 0.5, build: 0.8, crash: 0.08, offline: 0.1 };
const DISTINCT_CRASHES = 1000;
const MEDIAN_SECONDS = 12;

export const questionsOf = ({ buckets }: Release): Record<string, Question> => ({
  version: { about: "Version of the tool" },
  node: { about: "Version of Node", values: [20, 22, 24] },
  os: { about: "Operating system", values: ["linux", "darwin", "win32"] },
  "build-seconds": { about: "How long a build took, in seconds", buckets, by: "os" },
  crash: { about: "Where it crashed", stack: true, by: "version" },
});

function userOf(id: number, { below }: Seeded): User {
  return {
    id,
    node: NODES[below(NODES.length)],
    os: SYSTEMS[below(SYSTEMS.length)],
    office: id % 1000 < OFFICE ? Math.floor(id / 1000) : undefined,
    onlyIn: id % 20 < ONCE ? below(WEEKS) : undefined,
    weekly: id % 20 < 20 - REGULAR ? NOW_AND_THEN : MOST_WEEKS,
    release: undefined,
  };
}

/** Those who run the tool on each of the week's days. */
function visitors(users: readonly User[], week: number, { chance, below }: Seeded): User[][] {
  const days = Array.from({ length: 7 }, (): User[] => []);
  for (const user of users) {
    const returns = user.onlyIn === undefined;
    if (returns ? !chance(user.weekly) : user.onlyIn !== week) continue;
    const day = below(7);
    days[day].push(user);
    if (returns && chance(CHANCES.secondRun)) days[(day + 1 + below(6)) % 7].push(user);
  }
  return days;
}

/** Zipf's law, nearly: the commonest crash is a tenth of all, and the others are a long tail. */
const anyCrash = (fraction: number): string => `step${Math.floor((DISTINCT_CRASHES + 1) ** fraction)}`;

/** A log-logistic law: four builds in five take from a third of the median to three times as long. */
const anySeconds = (fraction: number): number => MEDIAN_SECONDS * Math.sqrt(fraction / (1 - fraction));

/** Yields the runs of each day. */
export function* daysOf({ weeklyUsers, releases, regression, seed }: Product): Generator<Run[]> {
  const random = seeded(`users ${seed}`);
  const { chance, fraction } = random;
  const users = Array.from({ length: Math.round(weeklyUsers / WEEKLY_SHARE) }, (_, id) => userOf(id, random));
  const last = releases[releases.length - 1];

  function crashOf(release: Release): string | undefined {
    if (regression && release === last && chance(regression.crashes)) return NEW_CRASH;
    return chance(CHANCES.crash) ? anyCrash(fraction()) : undefined;
  }

  function runOf(user: User, day: number, latest: Release): Run {
    if (!user.release || chance(CHANCES.upgrade)) user.release = latest;
    const slowdown = regression && latest === last && user.os === "win32" ? regression.slowdown : 1;
    return {
      user,
      day,
      release: user.release,
      seconds: chance(CHANCES.build) ? Math.ceil(10 * slowdown * anySeconds(fraction())) / 10 : undefined,
      crash: crashOf(user.release),
      isOffline: chance(CHANCES.offline),
    };
  }

  for (let week = 0; week < WEEKS; week++) {
    const latest = releases.findLast((release) => release.week <= week) as Release;
    for (const [weekday, today] of visitors(users, week, random).entries())
      yield today.map((user) => runOf(user, 7 * week + weekday, latest));
  }
}
