// The oldest browsers that the client supports. `Object.hasOwn` sets Safari and Chrome, and
// IndexedDB's strict durability sets Firefox.

export const OLDEST = { Safari: "15.4", Chrome: "93", Firefox: "126" };

/** Runs in the page. By MDN's browser-compat-data 8.1, at least one of those browsers lacks each of these. */
export function removeNewerApis(): void {
  const copying = "findLast findLastIndex toReversed toSorted with";
  const newer: [object, string][] = [
    [
      globalThis,
      "structuredClone reportError scheduler requestIdleCallback CompressionStream DecompressionStream",
    ],
    [globalThis, "Iterator DisposableStack AsyncDisposableStack SuppressedError Float16Array Temporal"],
    [AbortSignal, "any timeout"],
    [AbortSignal.prototype, "reason throwIfAborted"],
    [Array, "fromAsync"],
    [Array.prototype, `${copying} toSpliced`],
    [ArrayBuffer.prototype, "resize transfer transferToFixedLength"],
    [Error, "captureStackTrace isError"],
    [Headers.prototype, "getSetCookie"],
    [JSON, "isRawJSON rawJSON"],
    [Map, "groupBy"],
    [Map.prototype, "getOrInsert getOrInsertComputed"],
    [Math, "f16round sumPrecise"],
    [Object, "groupBy"],
    [Promise, "try withResolvers"],
    [ReadableStream, "from"],
    [ReadableStream.prototype, "values"],
    [RegExp, "escape"],
    [Response, "json"],
    [Response.prototype, "bytes"],
    [
      Set.prototype,
      "difference intersection symmetricDifference union isDisjointFrom isSubsetOf isSupersetOf",
    ],
    [String.prototype, "isWellFormed toWellFormed"],
    [Uint8Array, "fromBase64 fromHex"],
    [Uint8Array.prototype, "setFromBase64 setFromHex toBase64 toHex"],
    [URL, "canParse parse"],
    [URLSearchParams.prototype, "size"],
    [WeakMap.prototype, "getOrInsert getOrInsertComputed"],
    // What all typed arrays share, and what all iterators do.
    [Object.getPrototypeOf(Uint8Array.prototype), copying],
    [
      Object.getPrototypeOf(Object.getPrototypeOf([].values())),
      "drop every filter find flatMap forEach map reduce some take toArray",
    ],
  ];
  for (const [owner, names] of newer) {
    for (const name of names.split(" ")) Reflect.deleteProperty(owner, name);
  }
  Reflect.deleteProperty(ReadableStream.prototype, Symbol.asyncIterator);
}
