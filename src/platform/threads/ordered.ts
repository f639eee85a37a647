import { Readable } from "node:stream";

/** Marks a promise as one whose failure is picked up later. */
export function later<T>(promise: Promise<T>): Promise<T> {
  promise.catch(() => {});
  return promise;
}

/**
 * Runs `work` on up to about `limit` items at once, and yields the results in the items' order. It reads
 * ahead while the caller is busy, and hands over a result without waiting for the next item.
 */
export async function* mapOrdered<T, R>(
  items: AsyncIterable<T> | Iterable<T>,
  limit: number,
  work: (item: T) => Promise<R>,
): AsyncGenerator<R> {
  async function* start(): AsyncGenerator<{ result: Promise<R> }> {
    try {
      for await (const item of items) yield { result: later(work(item)) };
    } catch (error) {
      // As a result of its own, the failure waits its turn behind the work that was already started.
      yield { result: later(Promise.reject(error)) };
    }
  }
  for await (const { result } of Readable.from(start(), { highWaterMark: limit })) yield await result;
}

/** Starts `work` on the items in order, `limit` at a time. Unlike in `mapOrdered`, a slow one holds up no other. */
export async function eachAtOnce<T>(
  items: { [Symbol.iterator](): IterableIterator<T> },
  limit: number,
  work: (item: T) => Promise<void>,
): Promise<void> {
  const queue = items[Symbol.iterator]();
  async function drain(): Promise<void> {
    for (const item of queue) await work(item);
  }
  await Promise.all(Array.from({ length: limit }, drain));
}
