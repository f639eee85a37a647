// All of GCM (NIST SP 800-38D, §7) but AES, in AssemblyScript. `../gcm.ts` is its face in TypeScript.
//
// A message is associated data ‖ text ‖ tag, and the first 12 bytes of its associated data are its nonce.
// `bounds` holds two offsets into `messages` for each: where it starts and where it ends.

import { blockAt, ghash, setHashKey } from "./ghash";

const BLOCK: usize = 16;

let messages: usize = 0;
let bounds: usize = 0;
let count: usize = 0;
let associatedBytes: usize = 0;

function startOf(i: usize): usize {
  return messages + load<u32>(bounds + i * 8);
}

function textOf(i: usize): usize {
  return startOf(i) + associatedBytes;
}

function tagOf(i: usize): usize {
  return messages + load<u32>(bounds + i * 8, 4) - BLOCK;
}

/** The host lays out the memory from here on. */
export function firstFreeAddress(): usize {
  return __heap_base;
}

export function setBatch(messagesAt: usize, boundsAt: usize, messageCount: usize, associated: usize): void {
  messages = messagesAt;
  bounds = boundsAt;
  count = messageCount;
  associatedBytes = associated;
}

/**
 * Writes the blocks that AES turns into the key stream, and returns where they end. Zeros come first, and
 * give H. Then each message has counter 1, which masks its tag, and one more for each block of its text.
 */
export function writeCounters(out: usize): usize {
  v128.store(out, i32x4.splat(0));
  out += BLOCK;
  for (let i: usize = 0; i < count; i++) {
    const nonce = v128.load(startOf(i));
    const last = <u32>((tagOf(i) - textOf(i) + BLOCK - 1) / BLOCK) + 1;
    for (let counter: u32 = 1; counter <= last; counter++, out += BLOCK)
      v128.store(out, i32x4.replace_lane(nonce, 3, bswap(counter)));
  }
  return out;
}

/** Adds the key stream to the bytes from `start` to `end`, where `mask` is set. Returns the rest of the stream. */
function addStream(start: usize, end: usize, stream: usize, mask: v128): usize {
  for (let at = start; at < end; at += BLOCK, stream += BLOCK)
    v128.store(at, v128.xor(v128.load(at), v128.and(mask, blockAt(stream, stream + end - at))));
  return stream;
}

export function seal(stream: usize): void {
  setHashKey(stream);
  stream += BLOCK;
  for (let i: usize = 0; i < count; i++) {
    const tagMask = v128.load(stream);
    stream = addStream(textOf(i), tagOf(i), stream + BLOCK, i32x4.splat(-1));
    v128.store(tagOf(i), v128.xor(tagMask, ghash(startOf(i), textOf(i), tagOf(i))));
  }
}

/** Writes 1 to `verdicts` for each message whose tag is right, and decrypts it. The others get 0, and stay as they are. */
export function open(stream: usize, verdicts: usize): void {
  setHashKey(stream);
  stream += BLOCK;
  for (let i: usize = 0; i < count; i++) {
    const expected = v128.xor(v128.load(stream), ghash(startOf(i), textOf(i), tagOf(i)));
    const authentic = <i32>!v128.any_true(v128.xor(expected, v128.load(tagOf(i))));
    store<u8>(verdicts + i, authentic);
    stream = addStream(textOf(i), tagOf(i), stream + BLOCK, i32x4.splat(-authentic));
  }
}
