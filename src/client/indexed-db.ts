import { StarError } from "../errors.js";
import type { Store } from "./store.js";

const TABLE = "outbox";
const KEY = "outbox";

type Change = Parameters<Store["update"]>[0];

function open(name: string): Promise<IDBDatabase> {
  return new Promise((resolve, reject) => {
    const request = indexedDB.open(name, 1);
    request.onupgradeneeded = () => request.result.createObjectStore(TABLE);
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}

/** A step that is lost after its report has left would count the value twice, so each is durable. */
function begin(database: IDBDatabase): IDBTransaction {
  return database.transaction(TABLE, "readwrite", { durability: "strict" });
}

function apply(change: Change, transaction: IDBTransaction): Promise<unknown> {
  const table = transaction.objectStore(TABLE);
  const reading = table.get(KEY);
  reading.onsuccess = () => {
    const text = change(reading.result);
    if (text === reading.result) return;
    if (text === undefined) table.delete(KEY);
    else table.put(text, KEY);
    // Otherwise the commit waits for one more turn of the page, which may be gone by then.
    transaction.commit();
  };
  let fail: () => void;
  return new Promise((resolve, reject) => {
    fail = () => reject(transaction.error ?? new DOMException("", "AbortError"));
    transaction.oncomplete = resolve;
    transaction.onabort = fail;
    // Chromium never ends a transaction that begins just as the site's storage is cleared.
    transaction.db.addEventListener("close", fail);
  }).finally(() => transaction.db.removeEventListener("close", fail));
}

/** Keeps the outbox in the IndexedDB database of this name, which all the origin's tabs and workers share. */
export function indexedDbStore(name: string): Store {
  /** It stays open, since a page that is being left has no time to open another. */
  let connection: IDBDatabase | undefined;
  /** Set while someone else's connection holds up `remove`. To open the database would wait as long. */
  let blocked: DOMException | undefined;

  async function connect(): Promise<IDBDatabase> {
    if (blocked) throw blocked;
    const database = await open(name);
    database.onversionchange = () => database.close();
    database.onclose = () => {
      connection = undefined;
    };
    connection?.close();
    connection = database;
    return database;
  }

  function remove(): Promise<void> {
    return new Promise((resolve, reject) => {
      const request = indexedDB.deleteDatabase(name);
      request.onblocked = () => {
        blocked = new DOMException("", "held open by another connection");
        reject(blocked);
      };
      request.onsuccess = request.onerror = () => {
        blocked = undefined;
        if (request.error) reject(request.error);
        else resolve();
      };
    });
  }

  async function run(change: Change): Promise<unknown> {
    try {
      return await apply(change, begin(connection ?? (await connect())));
    } catch {
      // The table is missing, or the connection has been closed. Clearing storage also aborts what begins meanwhile.
      const database = await connect();
      // A database without any table holds nothing of anyone's, and the next step makes it anew.
      if (database.objectStoreNames.length === 0 && change(undefined) === undefined) return remove();
      return apply(change, begin(database));
    }
  }

  return {
    async update(change) {
      let refused: { error: unknown } | undefined;
      try {
        await run((text) => {
          try {
            refused = undefined;
            return change(text);
          } catch (error) {
            refused = { error };
            return text;
          }
        });
      } catch (error) {
        connection?.close();
        throw new StarError(
          "IO",
          `cannot use the IndexedDB database ${name} (${(error as Error | null)?.name})`,
          "it needs a browser that allows storage, and a name that nothing else uses; forget() mends a database that has no table",
        );
      }
      if (refused) throw refused.error;
    },
  };
}
