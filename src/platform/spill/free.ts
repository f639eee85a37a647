import { MessageChannel } from "node:worker_threads";

const { port1: drain } = new MessageChannel();
drain.close();

/**
 * Gives a buffer's memory back now. The collector would let some 64 MB of them pile up in each thread,
 * and every page of that is a page fault. Node 20 has no other way than a transfer to nowhere.
 */
export function free(buffer: ArrayBuffer): void {
  drain.postMessage(undefined, [buffer]);
}
