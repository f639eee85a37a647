// What must not outlive the process: temporary files, locks and children. The CLI runs these on every exit.

import { ifPossible } from "../../errors.js";

const pending = new Set<() => void>();

/** Registers a synchronous `undo`. Returns a function that withdraws it. */
export function onExit(undo: () => void): () => void {
  pending.add(undo);
  return () => pending.delete(undo);
}

export function cleanUp(): void {
  // Newest first, so that a file goes before the lock that guards it.
  for (const undo of [...pending].reverse()) {
    pending.delete(undo);
    // After a failure the next run sweeps up what is left, and the remaining steps must still get their turn.
    ifPossible(undo);
  }
}
