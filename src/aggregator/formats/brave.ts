// Opens the messages of Brave's crates. Only the sharing is authenticated: a tag, a payload and a sealed layer
// are whatever the sender wrote, so the threshold on each value is all that keeps a forged one out.
//
// The cryptography is Strobe. Each line starts a state with the quoted label.
//
//   K           = the low 16 bytes of the polynomial through t shares, at zero
//   M, R        = "adss encrypt":                 KEY(K), DEC(C), DEC(D)
//   J           = "adss":                         AD(u32 t), AD(M), KEY(R), MAC(64)
//   payload key = "star_derive_ske_key":          KEY(M), AD(epoch), meta-AD(u32 32), the first 16 of PRF(32)
//   payload     = "star_encrypt":                 KEY(payload key), DEC(ciphertext)
//   next layer  = "constellation_layer_encrypt":  KEY(next key), DEC(sealed layer)

import { timingSafeEqual } from "node:crypto";
import { WIDE_F129 } from "../../kernels/field/kernel.js";
import { MAX_MEASUREMENT_BYTES } from "../../protocol/canonical.js";
import type { Fault } from "../../protocol/round.js";
import { fromUtf8 } from "../../protocol/utf8.js";
import { LINES } from "../records/kernel.js";
import {
  binaryOf,
  bytesOf,
  type Group,
  recordsIn,
  sameBytes,
  sameWords,
  sizeAt,
  viewOf,
} from "../records/record.js";
import {
  CLAIM_BYTES,
  Cursor,
  ELEMENT_BYTES,
  FRAMINGS,
  type Framing,
  formatOfLine,
  fromBase64,
  HEADER_BYTES,
  type Message,
  otherFormat,
  readFlat,
  readLayer,
  readNested,
  Space,
  TAG_BYTES,
  toBody,
} from "./brave-messages.js";
import type { Body, Claim, Decrypter, Format, Plaintext, Scheme, Span, Wrapped } from "./format.js";
import { Strobe } from "./strobe.js";

const { shareBytes: SHARE_BYTES } = WIDE_F129;
const KEY_BYTES = 16;

/** Strobe as it stands just before it takes a key. */
const awaitingKey = (label: string): Strobe => Strobe.start(label).open("key");
const UNMASK = awaitingKey("adss encrypt");
const DERIVE = awaitingKey("star_derive_ske_key");
const PAYLOAD = awaitingKey("star_encrypt");
const SEALED = awaitingKey("constellation_layer_encrypt");
const ADSS = Strobe.start("adss");

/** What a thread uses again for every message. */
const strobe = new Strobe();
const batch = new Space();
const line = new Space();

/** The shared message M, if `secret` is the K that the claim's J commits to. */
export function unmask(claim: Buffer, secret: Uint8Array): Buffer | undefined {
  const [t, C, D, J] = [
    claim.subarray(0, 4),
    claim.subarray(4, 36),
    claim.subarray(36, 68),
    claim.subarray(68),
  ];
  strobe.resume(UNMASK).overwrite(secret.subarray(0, KEY_BYTES));
  const [M, R] = [strobe.decrypt(C), strobe.decrypt(D)];
  return timingSafeEqual(strobe.resume(ADSS).ad(t).ad(M).key(R).mac(J.length), J) ? M : undefined;
}

export function payloadKey(M: Uint8Array, epoch: Uint8Array): Buffer {
  strobe.resume(DERIVE).overwrite(M).ad(epoch);
  return strobe
    .metaAd(Uint8Array.of(32, 0, 0, 0))
    .prf(32)
    .subarray(0, KEY_BYTES);
}

/** Canonical JSON, as a binary string. */
function jsonOf(bytes: Buffer): string {
  const json = JSON.stringify(fromUtf8(bytes) ?? { base64: bytes.toString("base64") });
  return binaryOf(Buffer.from(json));
}

const withAux = (part: Plaintext, { from, to }: Span): Plaintext => ({
  text: `${part.text}\0${jsonOf(batch.bytes.subarray(from, to))}`,
  inner: undefined,
});

const TOO_LONG = {
  kind: "bad-plaintext",
  reason: `the measurement is longer than ${MAX_MEASUREMENT_BYTES} bytes`,
};

/**
 * A group's payloads all start from one state, so no permutation is needed for the first 166 bytes of any.
 * It works in a copy of each batch, where a plaintext's `inner` is framing ‖ next key ‖ sealed layers.
 */
class PayloadDecrypter implements Decrypter {
  readonly authenticated = false;
  private readonly starts: readonly Strobe[];
  private readonly room: number;
  /** Honest messages share their measurement, which is spelled once. */
  private known: { readonly measurement: DataView; readonly part: Plaintext } | undefined;

  constructor(
    keys: readonly Buffer[],
    parts: readonly string[],
    private readonly noise: Fault,
  ) {
    this.starts = keys.map((key) => new Strobe().resume(PAYLOAD).overwrite(key).open("enc"));
    this.room = MAX_MEASUREMENT_BYTES - parts.reduce((sum, part) => sum + part.length + 1, 0);
  }

  decrypt(records: Buffer, shareAt: number): (Plaintext | Fault)[] {
    const { bytes, view } = batch.reserve(records.length);
    bytes.set(records);
    const results: (Plaintext | Fault)[] = [];
    for (let at = 0; at < records.length; at += sizeAt(records, at)) {
      const end = at + sizeAt(records, at);
      const cursor = new Cursor(bytes, { from: at + shareAt + SHARE_BYTES + CLAIM_BYTES, to: end });
      const framing = cursor.byte() as Framing;
      const payload = cursor.chunk();
      const { from, to } = payload;
      let result: Plaintext | Fault | undefined;
      for (let i = 0; i < this.starts.length && result === undefined; i++) {
        if (i > 0) records.copy(bytes, from, from, to);
        strobe.resume(this.starts[i]).exchange(view, from, to);
        result = this.read(payload, framing, end);
      }
      results.push(result ?? this.noise);
    }
    return results;
  }

  innerLayer(inner: Wrapped): Body | undefined {
    const { bytes, view, from, to } = inner;
    const framing = bytes[from] as Framing;
    const key = from + 1;
    const next = new Cursor(bytes, { from: key + KEY_BYTES, to }, framing).chunk();
    strobe
      .resume(SEALED)
      .overwrite(bytes, key, key + KEY_BYTES)
      .open("enc")
      .exchange(view, next.from, next.to);
    const cursor = new Cursor(bytes, next, framing);
    const layer = readLayer(cursor);
    const body = cursor.done && toBody(inner, layer, framing, { from: next.to, to });
    return body && !("kind" in body) ? body : undefined;
  }

  /** `undefined` if the payload is noise. The sealed layers lie between it and `end`. */
  private read(payload: Span, framing: Framing, end: number): Plaintext | Fault | undefined {
    const { bytes, view } = batch;
    const cursor = new Cursor(bytes, payload);
    const measurement = cursor.chunk();
    const aux = cursor.done ? undefined : cursor.chunk();
    if (!cursor.done) return undefined;
    const part = this.partAt(measurement);
    if (part.text.length > this.room) return TOO_LONG;
    if (framing === FRAMINGS.flat) return aux ? withAux(part, aux) : part;
    if (aux === undefined) return undefined;

    const nested = new Cursor(bytes, aux, framing);
    const hasNext = nested.byte();
    const key = hasNext === 1 ? nested.chunk() : undefined;
    const data = nested.chunk();
    if (!nested.done || (key ? key.to - key.from !== KEY_BYTES : hasNext !== 0)) return undefined;
    // The field is always there, so empty stands for none.
    if (!key) return data.to > data.from ? withAux(part, data) : part;
    const inner = payload.to - KEY_BYTES - 1;
    bytes.copyWithin(inner + 1, key.from, key.to);
    bytes[inner] = framing;
    return { text: part.text, inner: { bytes, view, from: inner, to: end } };
  }

  private partAt({ from, to }: Span): Plaintext {
    const { known } = this;
    const length = to - from;
    if (known?.measurement.byteLength === length && sameWords(known.measurement, 0, batch.view, from, length))
      return known.part;
    const measurement = Buffer.from(batch.bytes.subarray(from, to));
    this.known = { measurement: viewOf(measurement), part: { text: jsonOf(measurement), inner: undefined } };
    return this.known.part;
  }
}

/** Each claim that is tried costs a recovery, and the counts of claims take memory. */
const MAX_CLAIMS = 4;
const MAX_COUNTED = 1024;

function firstClaim([page]: Iterable<Buffer>, offset: number): Buffer {
  return Buffer.from(page.subarray(offset, offset + CLAIM_BYTES));
}

function allClaim(claim: DataView, page: Buffer, offset: number): boolean {
  const view = viewOf(page);
  for (let at = 0; at < page.length; at += sizeAt(page, at))
    if (!sameWords(claim, 0, view, at + offset, CLAIM_BYTES)) return false;
  return true;
}

function isUnanimous(claim: Buffer, pages: Iterable<Buffer>, offset: number): boolean {
  for (const page of pages) if (!allClaim(viewOf(claim), page, offset)) return false;
  return true;
}

/** Each message brings its own t, C, D and J. These are the group's commonest, each with the messages that have it. */
function commonestClaims(group: Group): [claim: Buffer, members: Group][] {
  const x = group.head.length;
  const at = x + SHARE_BYTES;
  const unsorted = group.unsorted ?? group.pages;
  const first = firstClaim(unsorted(), at);
  if (group.reports === 1 || isUnanimous(first, unsorted(), at)) return [[first, group]];

  // A replay is no vote. When the table is full, all counts fall by one, which no common claim minds (Misra and Gries).
  const claims = new Map<string, { votes: number; x: string }>();
  for (const record of recordsIn(group.pages())) {
    const claim = binaryOf(record, at, at + CLAIM_BYTES);
    const own = binaryOf(record, x, x + ELEMENT_BYTES);
    const { votes = 0, x: last = "" } = claims.get(claim) ?? {};
    if (own !== last) claims.set(claim, { votes: votes + 1, x: own });
    if (claims.size <= MAX_COUNTED) continue;
    for (const [each, count] of claims) if (--count.votes === 0) claims.delete(each);
  }
  const commonest = [...claims].sort(([a, one], [b, other]) => other.votes - one.votes || (a < b ? -1 : 1));
  if (commonest.length === 0) return [[firstClaim(group.pages(), at), group]];
  const tried = commonest.slice(0, MAX_CLAIMS).map(([text]): [Buffer, Group] => {
    const claim = bytesOf(text);
    function* pages(): Generator<Buffer> {
      for (const record of recordsIn(group.pages()))
        if (sameBytes(claim, 0, record, at, CLAIM_BYTES)) yield record;
    }
    return [claim, { head: group.head, reports: group.reports, pages }];
  });
  // A message whose claim is damaged may still have the share that was missing.
  return [...tried, [tried[0][0], group]];
}

interface Variant {
  readonly name: "sta-rs" | "constellation";
  read(bytes: Buffer, span: Span): Message | undefined;
  /** The bytes from which a client of this epoch may have derived its payload key. */
  spellingsOf(epoch: number | undefined): Uint8Array[];
  readonly noise: Fault;
}

/** A tag's messages belong together whatever threshold each names, so the scope holds only the epoch. */
function braveFormat({ name, read, spellingsOf, noise }: Variant): Format {
  function schemeOf(scope: string, claim: Buffer): Scheme {
    const threshold = claim.readUInt32LE();
    const epoch = scope === "" ? undefined : Number(scope);
    return {
      label: epoch === undefined ? `${name}.${threshold}` : `${name}.${threshold}.${epoch}`,
      epoch,
      threshold,
      layered: name === "constellation",
      field: WIDE_F129,
      xBytes: ELEMENT_BYTES,
      headerBytes: HEADER_BYTES,
      unlock(_tag, secret, parts) {
        const M = unmask(claim, secret);
        return (
          M &&
          new PayloadDecrypter(
            spellingsOf(epoch).map((each) => payloadKey(M, each)),
            parts,
            noise,
          )
        );
      },
    };
  }
  return {
    tagBytes: TAG_BYTES,
    parse(text) {
      const span = fromBase64(text, line);
      const message = span && read(line.bytes, span);
      if (!message) {
        const other = formatOfLine(text);
        if (other) return otherFormat(other);
        if (span)
          return { kind: "not-a-report", reason: `not a whole ${name} message, or followed by other bytes` };
        const hint = text.includes('"tag"') ? "; star's own reports need no --input-format" : "";
        return { kind: "not-base64", reason: `not base64${hint}` };
      }
      const { layer, framing, epoch, sealed } = message;
      // `toBody` writes over the layer.
      const threshold = line.view.getUint32(layer.share.from, true);
      const body = toBody(line, layer, framing, sealed);
      return "kind" in body ? body : { body, round: { label: `${epoch ?? ""}`, threshold } };
    },
    lines: name === "sta-rs" ? LINES.flatMessages : LINES.nestedMessages,
    claimsOf: (scope, group): Claim[] =>
      commonestClaims(group).map(([claim, members]) => ({ scheme: schemeOf(scope, claim), members })),
  };
}

export const staFormat = (epoch: Uint8Array): Format =>
  braveFormat({
    name: "sta-rs",
    read: readFlat,
    spellingsOf: () => [epoch],
    noise: { kind: "undecryptable", reason: "its group opened, but it is damaged or is not of --sta-epoch" },
  });

export const constellationFormat: Format = braveFormat({
  name: "constellation",
  read: readNested,
  // Releases 0.2.1 and 0.2.2 took the epoch for a character, which from 128 on has two bytes in UTF-8.
  spellingsOf: (epoch = 0) => [
    Uint8Array.of(epoch),
    ...(epoch < 128 ? [] : [Buffer.from(String.fromCharCode(epoch))]),
  ],
  noise: { kind: "undecryptable", reason: "its group opened, but its payload is damaged" },
});
