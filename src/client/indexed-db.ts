import { StarError } from "../errors.js";
import type { Store } from "./store.js";

const TABLE = "outbox";
const KEY = "outbox";

function open(name: string): Promise<IDBDatabase> {
  return new Promise((resolve, reject) => {
    const request = indexedDB.open(name, 1);
    request.onupgradeneeded = () => request.result.createObjectStore(TABLE);
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}

/** Keeps the outbox in the IndexedDB database of this name, which all the origin's tabs and workers share. */
export function indexedDbStore(name: string): Store {
  function unusable(error: unknown): StarError {
    const message = `cannot use the IndexedDB database ${name} (${(error as Error | null)?.name})`;
    return new StarError(
      "IO",
      message,
      "it needs a browser that allows storage, and a name that nothing else uses",
    );
  }
  return {
    async update(change) {
      let database: IDBDatabase | undefined;
      let refused: { error: unknown } | undefined;
      try {
        // A connection for each step, since one that stays open can be closed under it, and blocks others.
        database = await open(name);
        // A step that is lost after its report has left would count the value twice.
        const transaction = database.transaction(TABLE, "readwrite", { durability: "strict" });
        const table = transaction.objectStore(TABLE);
        const reading = table.get(KEY);
        reading.onsuccess = () => {
          let text: string | undefined;
          try {
            text = change(reading.result);
          } catch (error) {
            refused = { error };
            return;
          }
          if (text === undefined) table.delete(KEY);
          else if (text !== reading.result) table.put(text, KEY);
        };
        await new Promise((resolve, reject) => {
          transaction.oncomplete = resolve;
          transaction.onabort = () => reject(transaction.error);
        });
      } catch (error) {
        throw unusable(error);
      } finally {
        database?.close();
      }
      if (refused) throw refused.error;
    },
  };
}
