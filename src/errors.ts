/** Why an operation failed. Codes are stable; messages are for people and may change. */
export type ErrorCode =
  /** The options contradict each other, or one is out of range. */
  | "USAGE"
  /** A file or socket could not be read or written. */
  | "IO"
  /** A measurement, or the file that holds it, cannot be used. */
  | "BAD_INPUT"
  /** A key, parameter or state file is damaged. */
  | "BAD_FILE"
  /** A file comes from a later release. */
  | "UNKNOWN_VERSION"
  /** A file that would be replaced holds something that cannot be made again. */
  | "EXISTS"
  /** A key or parameter file is not there. */
  | "MISSING"
  /** Another process holds the lock. */
  | "LOCKED"
  /** The epoch is closed, unpublished, still open or out of reach. */
  | "EPOCH"
  /** The randomness server answered with an error. */
  | "REFUSED"
  /** The randomness server's answer is missing, malformed or meant for another request. */
  | "BAD_RESPONSE"
  /** The randomness server did not use the published key. */
  | "BAD_PROOF"
  /** The current parameters are weaker than those that the client was shipped with. */
  | "POLICY"
  /** The input has lines, but not one valid report. */
  | "NO_REPORTS"
  /** A worker thread died. */
  | "WORKER";

/** A failure that the user can act on. Neither `message` nor `hint` ever holds a measurement or a secret. */
export class StarError extends Error {
  override readonly name = "StarError";

  constructor(
    readonly code: ErrorCode,
    message: string,
    /** What to do about it. */
    readonly hint: string,
  ) {
    super(message);
  }
}

/** The reader of standard output has gone, as `| head` does. */
export class OutputClosed extends Error {}

/** What `call` gives, or `undefined` if it throws: for a failure whose cause makes no difference. */
export function ifPossible<T>(call: () => T): T | undefined {
  try {
    return call();
  } catch {
    return undefined;
  }
}
