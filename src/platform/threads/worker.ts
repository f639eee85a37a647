// The body of each thread in a `Pool`.

import { on } from "node:events";
import { type MessagePort, parentPort, workerData } from "node:worker_threads";
import { StarError } from "../../errors.js";
import { free } from "../spill/free.js";
import type { Memo, ResultMessage, TaskMessage } from "./pool.js";

const port = parentPort as MessagePort;
const tasks: Record<string, (input: unknown, memo: Memo<unknown>) => unknown> = await import(
  workerData as string
);
const memo: Memo<unknown> = new Map();

for await (const [message] of on(port, "message")) {
  const { name, input, transfer } = message as TaskMessage;
  try {
    const result = await tasks[name](input, memo);
    const bytes = (result as { bytes?: Uint8Array<ArrayBuffer> } | undefined)?.bytes;
    port.postMessage({ result } satisfies ResultMessage, bytes ? [bytes.buffer] : []);
    for (const buffer of transfer) free(buffer);
  } catch (error) {
    const details = error instanceof StarError ? { code: error.code, hint: error.hint } : {};
    port.postMessage({ error: { ...details, message: (error as Error).message } } satisfies ResultMessage);
  }
}
