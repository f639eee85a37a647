// Standard error and the exit status. Standard output carries data alone.

import { CommanderError } from "commander";
import { OutputClosed, StarError } from "../../errors.js";
import { harmless } from "../../words.js";

/** Another stage of the pipeline may be drawing its progress bar on this line. */
export const CLEAR_LINE = "\r\x1b[2K";

let quiet = false;

export function setQuiet(value: boolean): void {
  quiet = value;
}

export function isQuiet(): boolean {
  return quiet;
}

export function hasScreen(): boolean {
  return process.stderr.isTTY === true && process.env.TERM !== "dumb";
}

/**
 * File and member names come from outside, so every message is made harmless. Several go in one write, so that
 * no other stage of a pipeline can come between them.
 */
export function say(...messages: string[]): void {
  const text = messages.map((message) => `star: ${harmless(message)}\n`).join("");
  process.stderr.write((hasScreen() ? CLEAR_LINE : "") + text);
}

/** A summary, or standing advice. `--quiet` drops it. */
export function note(message: string): void {
  if (!quiet) say(message);
}

/** Something about this run's data. It shows even under `--quiet`, so that cron passes it on. */
export function warn(message: string): void {
  say(`warning: ${message}`);
}

export function adviseOnThreshold(threshold: number): void {
  if (threshold === 1) note("warning: threshold 1 hides nothing: every report opens by itself");
}

export function adviseOnTestKeys(test: boolean | undefined): void {
  if (test) note("warning: keys made from a seed are for tests, and protect nothing");
}

export const EXIT = { success: 0, failure: 1, usage: 2, refusedSomething: 3 } as const;

let reported: number | undefined;

/** Waits for `writing`, and then has `tell` say what was wrong with the data, even if the reader has left. */
export async function thenTell(writing: Promise<unknown>, tell: () => void): Promise<void> {
  await writing.catch((error: unknown) => {
    if (error instanceof OutputClosed) tell();
    throw error;
  });
  tell();
}

/** The message of a foreign error may quote its input, so only its kind is shown. */
export function unexpected(error: unknown): string {
  const { name, code } = (error ?? {}) as NodeJS.ErrnoException;
  return `an unexpected ${code ?? name ?? "failure"}`;
}

function printFailure(error: unknown): number {
  if (error instanceof OutputClosed) return Number(process.exitCode ?? EXIT.success);
  // Commander has printed its own message.
  if (error instanceof CommanderError) return EXIT.usage;
  if (error instanceof StarError) {
    say(`error: ${error.message}`, `hint: ${error.hint}`);
    return error.code === "USAGE" ? EXIT.usage : EXIT.failure;
  }
  say(
    `error: ${unexpected(error)} stopped the run`,
    "hint: if memory and disk are not short, this is a bug in star; STAR_DEBUG=1 shows where it happened",
  );
  if (process.env.STAR_DEBUG) console.error(error);
  return EXIT.failure;
}

/** Prints the first failure of the run, and returns the exit status for it. */
export function reportFailure(error: unknown): number {
  // Help is thrown like a failure, and writing it can still fail.
  if (error instanceof CommanderError && error.exitCode === 0) return EXIT.success;
  reported ??= printFailure(error);
  return reported;
}
