// Puts records in order: by partition, and within one by their bytes.

import { firstDifference, KEY, SCOPE, sizeOf, TAG_LENGTH } from "./record";

const PARTITIONS: usize = 256;
/** 2^64 divided by the golden ratio, a multiplier that spreads bits well. */
const GOLDEN: u64 = ((<u64>0x9e3779b9) << 32) | 0x7f4a7c15;

/** May write 15 bytes too many, so copies must go in rising order. It beats `memory.copy` on short runs. */
function copyRecord(out: usize, record: usize): usize {
  const size = sizeOf(record);
  for (let i: usize = 0; i < size; i += 16) v128.store(out + i, v128.load(record + i));
  return out + size;
}

/** An entry stands for a record. Its low half is the record's address, and its high half a key to sort by. */
const ENTRY: usize = 8;

function gather(entries: usize, count: usize, out: usize): void {
  for (let i: usize = 0; i < count; i++) out = copyRecord(out, load<u32>(entries + i * ENTRY));
}

function add(counters: usize, index: usize, amount: usize): usize {
  const before: usize = load<u32>(counters + index * 4);
  store<u32>(counters + index * 4, before + amount);
  return before;
}

/** Moves the entries from `from` to `to`, in the order of one of their bytes. Those that tie keep their order. */
function distribute(from: usize, to: usize, count: usize, byte: usize): void {
  const places = memory.data(256 * 4);
  const end = from + count * ENTRY;
  memory.fill(places, 0, 256 * 4);
  for (let entry = from; entry < end; entry += ENTRY) add(places, load<u8>(entry + byte), ENTRY);
  for (let place = places; place < places + 256 * 4; place += 4) {
    const bytes = load<u32>(place);
    store<u32>(place, to);
    to += bytes;
  }
  for (let entry = from; entry < end; entry += ENTRY)
    store<u64>(add(places, load<u8>(entry + byte), ENTRY), load<u64>(entry));
}

/** Up to so many entries, counting for each the smaller ones beats four passes over 256 places. */
const FEW_ENTRIES: usize = 48;

/** Sorts the entries by their keys, with no branch that depends on a key. */
function sortByKey(entries: usize, count: usize, spare: usize): void {
  if (count > FEW_ENTRIES) {
    for (let byte: usize = 4; byte < ENTRY; byte += 2) {
      distribute(entries, spare, count, byte);
      distribute(spare, entries, count, byte + 1);
    }
    return;
  }
  const end = spare + count * ENTRY;
  memory.copy(spare, entries, count * ENTRY);
  for (let entry = spare; entry < end; entry += ENTRY) {
    const own = load<u64>(entry);
    let rank: usize = 0;
    for (let other = spare; other < end; other += ENTRY) rank += <usize>(load<u64>(other) < own);
    store<u64>(entries + rank * ENTRY, own);
  }
}

const KEY_BYTES: usize = 3;
/** Enough to pass a scope and a tag. With no limit, long records could be made to be read again and again. */
const LOOK_AHEAD: usize = 256;

/** How far the records, which agree up to `from`, are seen to agree. */
function agreement(entries: usize, count: usize, from: usize): usize {
  const first: usize = load<u32>(entries);
  let length = min(sizeOf(first) - from, LOOK_AHEAD);
  for (let i: usize = 1; i < count && length > 0; i++) {
    const record: usize = load<u32>(entries + i * ENTRY);
    length = min(min(length, sizeOf(record) - from), firstDifference(first + from, record + from, length));
  }
  return from + length;
}

/** The record's three bytes from `at` on, and then how many of them it has, so that a shorter one comes first. */
function keyOf(record: usize, at: usize): u32 {
  const length = <u32>min(sizeOf(record) - at, KEY_BYTES);
  return bswap(load<u32>(record + at) & ((1 << (8 * length)) - 1)) | length;
}

/** Sorts records that agree up to `from` by the first bytes in which they differ, and then those that still tie. */
function sortEntries(entries: usize, count: usize, spare: usize, from: usize): void {
  while (count > 1) {
    const at = agreement(entries, count, from);
    const end = entries + count * ENTRY;
    for (let entry = entries; entry < end; entry += ENTRY) store<u32>(entry, keyOf(load<u32>(entry), at), 4);
    sortByKey(entries, count, spare);

    // A tie of more than half the records gets the next turn of the loop, which keeps the stack shallow.
    const half = count / 2;
    count = 0;
    from = at + KEY_BYTES;
    for (let first = entries, next = first; first < end; first = next) {
      const key = load<u32>(first, 4);
      while (next < end && load<u32>(next, 4) === key) next += ENTRY;
      const ties = (next - first) / ENTRY;
      if (ties === 1 || <usize>(key & 0xff) < KEY_BYTES) continue;
      if (ties <= half) sortEntries(first, ties, spare, from);
      else {
        entries = first;
        count = ties;
      }
    }
  }
}

/**
 * Copies the records to `out` in order. `work` needs two entries for each record. A record takes part in at most one
 * `sortByKey` for each three of its bytes, so no sender can make the work quadratic, as with a hash table or quicksort.
 */
export function sort(start: usize, end: usize, out: usize, work: usize): void {
  let count: usize = 0;
  for (let record = start; record < end; record += sizeOf(record)) store<u32>(work + count++ * ENTRY, record);
  sortEntries(work, count, work + count * ENTRY, KEY);
  gather(work, count, out);
}

/** Senders choose tags, so without the secret seed they could aim them all at one partition. */
function partitionOf(record: usize, seed: u64): usize {
  const tag = record + SCOPE + load<u16>(record + KEY);
  let hash = seed;
  for (let i: usize = 0; i < <usize>load<u16>(record + TAG_LENGTH); i += 8) {
    hash = (hash ^ load<u64>(tag + i)) * GOLDEN;
    hash ^= hash >> 29;
  }
  return <usize>(hash >> 56);
}

/**
 * Copies the records to `out`, partition by partition, and returns the address of 257 offsets that
 * bound the partitions. Those of `sortFrom` bytes or more are sorted. `work` is as for `sort`.
 */
export function partition(
  start: usize,
  end: usize,
  out: usize,
  work: usize,
  seed: u64,
  sortFrom: u32,
): usize {
  const bounds = memory.data((<i32>PARTITIONS + 1) * 4);
  const places = memory.data((<i32>PARTITIONS + 1) * 4);
  memory.fill(bounds, 0, (PARTITIONS + 1) * 4);
  memory.fill(places, 0, (PARTITIONS + 1) * 4);
  for (let record = start; record < end; record += sizeOf(record)) {
    const next = partitionOf(record, seed) + 1;
    add(bounds, next, sizeOf(record));
    add(places, next, 1);
  }
  for (let i: usize = 0; i < PARTITIONS; i++) {
    add(bounds, i + 1, load<u32>(bounds + i * 4));
    add(places, i + 1, load<u32>(places + i * 4));
  }
  for (let record = start; record < end; record += sizeOf(record)) {
    store<u32>(work + add(places, partitionOf(record, seed), 1) * ENTRY, record);
  }
  const count: usize = load<u32>(places + PARTITIONS * 4);
  for (let i: usize = 0, first: usize = 0; i < PARTITIONS; i++) {
    // Each place has moved to the end of its partition.
    const next: usize = load<u32>(places + i * 4);
    const bytes = load<u32>(bounds + i * 4, 4) - load<u32>(bounds + i * 4);
    if (bytes >= sortFrom) sortEntries(work + first * ENTRY, next - first, work + count * ENTRY, KEY);
    first = next;
  }
  gather(work, count, out);
  return bounds;
}
