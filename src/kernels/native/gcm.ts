// AES-128-GCM for many messages under one key. Node makes a cipher object for each nonce, which costs ten times
// what a report's bytes do. Here one call to OpenSSL's AES gives the key stream of a whole batch, and a
// WebAssembly kernel does the rest.
//
// A message is share ‖ text ‖ tag, as in a report: the share is the associated data, and its x the nonce.

import { type Cipher, createCipheriv } from "node:crypto";
import { free } from "../../platform/spill/free.js";
import { keptKernel, memoryOf } from "./wasm.js";

interface Kernel {
  readonly memory: WebAssembly.Memory;
  firstFreeAddress(): number;
  setBatch(messages: number, bounds: number, count: number, associatedBytes: number): void;
  writeCounters(out: number): number;
  seal(stream: number): void;
  open(stream: number, verdicts: number): void;
}

/** Where each message of a batch starts and ends, in turn. None is shorter than a share and a tag. */
export type Bounds = readonly number[];

export interface Sealed {
  readonly bytes: Buffer;
  readonly bounds: Bounds;
}

/** About the bytes that are worth a call, and that stay in the processor's cache with their key stream. */
export const BATCH_BYTES = 1 << 16;

const BLOCK = 16;

export class Gcm {
  private readonly aes: Cipher;

  constructor(
    key: Uint8Array,
    private readonly shareBytes: number,
  ) {
    // ECB is the bare block cipher. It is given counters, and never any text.
    this.aes = createCipheriv("aes-128-ecb", key, null);
  }

  /** One message for each plaintext. `shares` lie end to end. The result lasts until this thread's next call. */
  seal(shares: Uint8Array, plaintexts: readonly Uint8Array[]): Sealed {
    const { shareBytes } = this;
    // A missing share would be read as zeros, and so repeat a nonce.
    if (shares.length !== plaintexts.length * shareBytes) throw new Error("each plaintext needs one share");
    const batch = Buffer.allocUnsafe(
      plaintexts.reduce((sum, { length }) => sum + length + BLOCK, shares.length),
    );
    const bounds: number[] = [];
    for (let i = 0, start = 0; i < plaintexts.length; i++) {
      const end = start + shareBytes + plaintexts[i].length + BLOCK;
      for (let at = 0; at < shareBytes; at++) batch[start + at] = shares[i * shareBytes + at];
      batch.set(plaintexts[i], start + shareBytes);
      bounds.push(start, end);
      start = end;
    }
    const { kernel, bytes, stream } = this.load(batch, bounds);
    kernel.seal(stream);
    return { bytes, bounds };
  }

  /**
   * Gives a copy of the batch, and 1 in `authentic` for each message whose tag is right. Only those are
   * decrypted. Both last until this thread's next call.
   */
  open(batch: Uint8Array, bounds: Bounds): { bytes: Buffer; authentic: Uint8Array } {
    const { kernel, bytes, stream, verdicts } = this.load(batch, bounds);
    kernel.open(stream, verdicts.byteOffset);
    return { bytes, authentic: verdicts };
  }

  /** Lays out the bounds, the verdicts, the batch and its key stream in the kernel's memory. */
  private load(
    batch: Uint8Array,
    bounds: Bounds,
  ): { kernel: Kernel; bytes: Buffer; stream: number; verdicts: Uint8Array } {
    const kernel = keptKernel<Kernel>("kernels/native/gcm.wasm");
    const count = bounds.length / 2;
    const boundsAt = kernel.firstFreeAddress();
    const verdicts = boundsAt + 4 * bounds.length;
    const messages = verdicts + count;
    const stream = messages + batch.length;
    // A message takes less than a block more of the stream than its own length, and H takes one.
    const memory = memoryOf(kernel, stream + batch.length + (count + 1) * BLOCK);

    new Uint32Array(memory.buffer, boundsAt, bounds.length).set(bounds);
    memory.set(batch, messages);
    kernel.setBatch(messages, boundsAt, count, this.shareBytes);
    const keyStream = this.aes.update(memory.subarray(stream, kernel.writeCounters(stream)));
    memory.set(keyStream, stream);
    if (keyStream.length > BATCH_BYTES / 4) free(keyStream.buffer as ArrayBuffer);
    return {
      kernel,
      bytes: memory.subarray(messages, stream),
      stream,
      verdicts: memory.subarray(verdicts, messages),
    };
  }
}
