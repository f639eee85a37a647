// From the bytes of a file to UTF-8: gzip is undone, and one decoder converts every other encoding.

import { pipeline, Readable } from "node:stream";
import { createGunzip } from "node:zlib";
import { StarError } from "../../errors.js";
import { errorCode } from "../files/system-error.js";
import { Lookahead, type Source } from "./source.js";

async function* gunzip(name: string, bytes: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let offered = 0;
  let contentEnd = 0;
  async function* counted(): AsyncGenerator<Buffer> {
    for await (const piece of bytes) {
      const last = piece.findLastIndex((byte) => byte !== 0);
      if (last >= 0) contentEnd = offered + last + 1;
      offered += piece.length;
      yield piece;
    }
  }
  const damaged = (how: string): StarError =>
    new StarError(
      "IO",
      `cannot read ${name} to its end: the gzip data is ${how}`,
      "fetch or compress it again",
    );
  const inflater = createGunzip({ chunkSize: 1 << 18 });
  try {
    yield* pipeline(Readable.from(counted(), { highWaterMark: 1 }), inflater, () => {});
  } catch (error) {
    if (!errorCode(error)?.startsWith("Z_")) throw error;
    throw damaged(errorCode(error) === "Z_BUF_ERROR" ? "cut short" : "damaged");
  }
  // Node takes a zero byte after a member for padding, and silently drops all that follows.
  if (inflater.bytesWritten < contentEnd) throw damaged("followed by other data");
}

export async function unzipped({ name, bytes }: Source): Promise<Lookahead> {
  const input = new Lookahead(bytes);
  const head = await input.peek((start) => start.length >= 3 || start.includes("\n"));
  return head.toString("hex", 0, 3) === "1f8b08" ? new Lookahead(gunzip(name, input)) : input;
}

/** `encoding` is a label of the WHATWG Encoding standard. Unless `fatal`, bytes that it lacks become U+FFFD. */
export async function* transcode(
  name: string,
  bytes: AsyncIterable<Buffer>,
  encoding: string,
  fatal: boolean,
): AsyncGenerator<Buffer> {
  // Node's own tables for the older encodings differ from the standard, and give other characters silently.
  const { TextDecoder } = await import("@exodus/bytes/encoding.js");
  const decoder = new TextDecoder(encoding, { fatal });
  function convert(piece?: Buffer): Buffer {
    try {
      return Buffer.from(decoder.decode(piece, { stream: piece !== undefined }));
    } catch (error) {
      if (!(error instanceof TypeError)) throw error;
      const message = `${name} is not valid ${decoder.encoding}`;
      throw new StarError("BAD_INPUT", message, "name its encoding with --encoding");
    }
  }
  for await (const piece of bytes) yield convert(piece);
  yield convert();
}
