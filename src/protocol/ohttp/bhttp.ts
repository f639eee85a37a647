// Binary HTTP (RFC 9292). Strings hold one byte in each character, as Node's own HTTP headers do.
import { concat } from "hpke";
import { MalformedError, Reader, varint } from "./wire.js";

/** Names are in lower case once decoded. */
export type FieldLine = readonly [name: string, value: string];

interface Sections {
  readonly headers: readonly FieldLine[];
  readonly content: Uint8Array;
  readonly trailers: readonly FieldLine[];
}

export interface BinaryRequest extends Sections {
  readonly method: string;
  readonly scheme: string;
  readonly authority: string;
  readonly path: string;
}

export interface BinaryResponse extends Sections {
  readonly status: number;
}

// Framing indicators (§3.3).
const KNOWN_LENGTH_REQUEST = 0;
const KNOWN_LENGTH_RESPONSE = 1;
const INDETERMINATE_LENGTH_REQUEST = 2;
const INDETERMINATE_LENGTH_RESPONSE = 3;

/** §8 warns of messages with very many fields: three bytes on the wire cost an array in memory. */
const MAX_FIELD_LINES = 256;

/** RFC 9110 §5.6.2. */
const TOKEN = /^[\w!#$%&'*+.^`|~-]+$/;
/** RFC 3986 §3.1. */
const SCHEME = /^[a-z][a-z\d+.-]*$/i;
/** RFC 9113 §8.2.1. */
const BAD_VALUE = /[\0\r\n]|^[ \t]|[ \t]$/;
const CONTROL_DATA_FIELDS = new Set([":method", ":scheme", ":authority", ":path", ":status"]);

function prefixed(bytes: Uint8Array): Uint8Array[] {
  return [varint(bytes.length), bytes];
}

function encodeText(text: string): Uint8Array[] {
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return prefixed(bytes);
}

function encodeFields(fields: readonly FieldLine[]): Uint8Array[] {
  return prefixed(concat(...fields.flat().flatMap(encodeText)));
}

/** §3.8: the padding is zeros. */
function encodeMessage(start: Uint8Array[], sections: Sections, padTo: number): Uint8Array {
  const { headers, content, trailers } = sections;
  const parts = [...start, ...encodeFields(headers), ...prefixed(content), ...encodeFields(trailers)];
  const length = parts.reduce((sum, part) => sum + part.length, 0);
  return concat(...parts, new Uint8Array(Math.max(0, padTo - length)));
}

/** A known-length request, padded to at least `padTo` bytes. */
export function encodeRequest(request: BinaryRequest, padTo = 0): Uint8Array {
  const controlData = [request.method, request.scheme, request.authority, request.path].flatMap(encodeText);
  return encodeMessage([varint(KNOWN_LENGTH_REQUEST), ...controlData], request, padTo);
}

/** A known-length response, padded to at least `padTo` bytes. */
export function encodeResponse(response: BinaryResponse, padTo = 0): Uint8Array {
  return encodeMessage([varint(KNOWN_LENGTH_RESPONSE), varint(response.status)], response, padTo);
}

/** `TextDecoder` will not do: its "latin1" is Windows-1252. */
function decodeText(bytes: Uint8Array): string {
  let text = "";
  for (const byte of bytes) text += String.fromCharCode(byte);
  return text;
}

function readValue(reader: Reader): string {
  const value = decodeText(reader.prefixed());
  if (BAD_VALUE.test(value)) throw new MalformedError("invalid field value");
  return value;
}

/** §3.6: an extension's pseudo-fields may open a header section, and appear nowhere else. */
function readFields(reader: Reader, knownLength: boolean, section: "header" | "trailer"): FieldLine[] {
  const lines = knownLength ? new Reader(reader.prefixed()) : reader;
  const fields: FieldLine[] = [];
  let pseudoAllowed = section === "header";
  while (!knownLength || lines.remaining > 0) {
    const name = decodeText(lines.prefixed()).toLowerCase();
    if (name === "" && !knownLength) break;
    const pseudo = name.startsWith(":");
    if (!TOKEN.test(pseudo ? name.slice(1) : name)) throw new MalformedError("invalid field name");
    if (pseudo && (!pseudoAllowed || CONTROL_DATA_FIELDS.has(name))) {
      throw new MalformedError("misplaced pseudo-field");
    }
    if (fields.length === MAX_FIELD_LINES) throw new MalformedError("too many fields");
    pseudoAllowed = pseudo;
    fields.push([name, readValue(lines)]);
  }
  return fields;
}

function readChunks(reader: Reader): Uint8Array {
  const content = new Uint8Array(reader.remaining);
  let length = 0;
  for (let chunk = reader.prefixed(); chunk.length > 0; chunk = reader.prefixed()) {
    content.set(chunk, length);
    length += chunk.length;
  }
  return content.subarray(0, length);
}

/** §3.1 and §3.8: a message may stop before any section, but not inside one. */
function readSections(reader: Reader, knownLength: boolean): Sections {
  const headers = reader.remaining > 0 ? readFields(reader, knownLength, "header") : [];
  let content: Uint8Array = new Uint8Array();
  if (reader.remaining > 0) content = knownLength ? reader.prefixed() : readChunks(reader);
  const trailers = reader.remaining > 0 ? readFields(reader, knownLength, "trailer") : [];
  while (reader.remaining > 0) if (reader.uint8() !== 0) throw new MalformedError("non-zero padding");
  return { headers, content, trailers };
}

/** §3.4 adopts the rules of RFC 9113 §8.3.1, under which only CONNECT goes without a scheme. */
function checkControlData(method: string, scheme: string, path: string): void {
  if (!TOKEN.test(method)) throw new MalformedError("invalid method");
  if (method === "CONNECT" && scheme === "" && path === "") return;
  if (!SCHEME.test(scheme)) throw new MalformedError("invalid scheme");
  const valid = /^\/[!-~]*$/.test(path) || (path === "*" && method === "OPTIONS");
  if (!valid && /^https?$/i.test(scheme)) throw new MalformedError("invalid path");
}

/**
 * Reads either framing. The content may be a view of `bytes`.
 * @throws MalformedError
 */
export function decodeRequest(bytes: Uint8Array): BinaryRequest {
  const reader = new Reader(bytes);
  const framing = reader.varint();
  if (framing !== KNOWN_LENGTH_REQUEST && framing !== INDETERMINATE_LENGTH_REQUEST) {
    throw new MalformedError("not a Binary HTTP request");
  }
  const method = readValue(reader);
  const scheme = readValue(reader);
  const authority = readValue(reader);
  const path = readValue(reader);
  checkControlData(method, scheme, path);
  return { method, scheme, authority, path, ...readSections(reader, framing === KNOWN_LENGTH_REQUEST) };
}

/**
 * Reads either framing. Informational responses (§3.5.1) are checked and dropped, since they arrive with
 * the final one (RFC 9458 §5.1). The content may be a view of `bytes`.
 * @throws MalformedError
 */
export function decodeResponse(bytes: Uint8Array): BinaryResponse {
  const reader = new Reader(bytes);
  const framing = reader.varint();
  if (framing !== KNOWN_LENGTH_RESPONSE && framing !== INDETERMINATE_LENGTH_RESPONSE) {
    throw new MalformedError("not a Binary HTTP response");
  }
  const knownLength = framing === KNOWN_LENGTH_RESPONSE;
  for (;;) {
    const status = reader.varint();
    if (status < 100 || status > 599) throw new MalformedError("invalid status code");
    if (status >= 200) return { status, ...readSections(reader, knownLength) };
    readFields(reader, knownLength, "header");
  }
}
