import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { damaged, hex, toHex } from "../../testing/wire.js";
import {
  type BinaryRequest,
  type BinaryResponse,
  decodeRequest,
  decodeResponse,
  encodeRequest,
  encodeResponse,
} from "./bhttp.js";
import { MalformedError } from "./wire.js";

// The examples of RFC 9292 §5.
const KNOWN_REQUEST = hex(`
  00034745 54056874 74707300 0a2f6865 6c6c6f2e 74787440 6c0a7573 65722d61 67656e74 34637572 6c2f372e
  31362e33 206c6962 6375726c 2f372e31 362e3320 4f70656e 53534c2f 302e392e 376c207a 6c69622f 312e322e
  3304686f 73740f77 77772e65 78616d70 6c652e63 6f6d0f61 63636570 742d6c61 6e677561 67650665 6e2c206d
  690000`);
const INDETERMINATE_REQUEST = hex(`
  02034745 54056874 74707300 0a2f6865 6c6c6f2e 7478740a 75736572 2d616765 6e743463 75726c2f 372e3136
  2e33206c 69626375 726c2f37 2e31362e 33204f70 656e5353 4c2f302e 392e376c 207a6c69 622f312e 322e3304
  686f7374 0f777777 2e657861 6d706c65 2e636f6d 0f616363 6570742d 6c616e67 75616765 06656e2c 206d6900
  00000000 00000000 00000000`);
const INDETERMINATE_RESPONSE = hex(`
  03406607 72756e6e 696e670a 22736c65 65702031 35220040 67046c69 6e6b233c 2f737479 6c652e63 73733e3b
  2072656c 3d707265 6c6f6164 3b206173 3d737479 6c65046c 696e6b24 3c2f7363 72697074 2e6a733e 3b207265
  6c3d7072 656c6f61 643b2061 733d7363 72697074 0040c804 64617465 1d4d6f6e 2c203237 204a756c 20323030
  39203132 3a32383a 35332047 4d540673 65727665 72064170 61636865 0d6c6173 742d6d6f 64696669 65641d57
  65642c20 3232204a 756c2032 30303920 31393a31 353a3536 20474d54 04657461 67142233 34616133 38372d64
  2d313536 38656230 30220d61 63636570 742d7261 6e676573 05627974 65730e63 6f6e7465 6e742d6c 656e6774
  68023531 04766172 790f4163 63657074 2d456e63 6f64696e 670c636f 6e74656e 742d7479 70650a74 6578742f
  706c6169 6e003348 656c6c6f 20576f72 6c642120 4d792063 6f6e7465 6e742069 6e636c75 64657320 61207472
  61696c69 6e672043 524c462e 0d0a0000`);
const KNOWN_RESPONSE = hex(`
  0140c800 1d546869 7320636f 6e74656e 7420636f 6e746169 6e732043 524c462e 0d0a0d07 74726169 6c657204
  74657874`);

const REQUEST: BinaryRequest = {
  method: "GET",
  scheme: "https",
  authority: "",
  path: "/hello.txt",
  headers: [
    ["user-agent", "curl/7.16.3 libcurl/7.16.3 OpenSSL/0.9.7l zlib/1.2.3"],
    ["host", "www.example.com"],
    ["accept-language", "en, mi"],
  ],
  content: new Uint8Array(),
  trailers: [],
};

const bytesOf = (text: string): Uint8Array => new TextEncoder().encode(text);
const plain = (message: BinaryRequest | BinaryResponse): object => ({
  ...message,
  content: toHex(message.content),
});

describe("the RFC's examples", () => {
  test("are written byte for byte", () => {
    expect(toHex(encodeRequest(REQUEST))).toBe(toHex(KNOWN_REQUEST));
    const content = bytesOf("This content contains CRLF.\r\n");
    const response: BinaryResponse = { status: 200, headers: [], content, trailers: [["trailer", "text"]] };
    expect(toHex(encodeResponse(response))).toBe(toHex(KNOWN_RESPONSE));
    expect(decodeResponse(KNOWN_RESPONSE)).toEqual(response);
  });

  test.each([
    ["known-length", KNOWN_REQUEST, 2],
    ["indeterminate-length", INDETERMINATE_REQUEST, 12],
  ])("a %s request may end only between sections", (_, bytes, spare) => {
    const controlDataEnd = 23;
    for (let length = 0; length <= bytes.length; length++) {
      const decode = (): BinaryRequest => decodeRequest(bytes.subarray(0, length));
      if (length >= bytes.length - spare) expect(decode()).toEqual(REQUEST);
      else if (length === controlDataEnd) expect(decode()).toEqual({ ...REQUEST, headers: [] });
      else expect(decode).toThrow("truncated");
    }
  });

  test("informational responses are passed over", () => {
    const response = decodeResponse(INDETERMINATE_RESPONSE);
    expect(response.status).toBe(200);
    expect(response.headers).toHaveLength(8);
    expect(response.content).toEqual(bytesOf("Hello World! My content includes a trailing CRLF.\r\n"));
  });
});

test.each([
  ["chunks", "03 40c8 00 0161 026263 00", { content: bytesOf("abc") }],
  ["integers longer than needed", "4001 c0000000000000c8 80000000 400161", { content: bytesOf("a") }],
  ["known-length informational responses", "01 4064 00 4067 0401610162 40c8", { headers: [] }],
  ["a name in upper case", "01 40c8 04 0141 0142", { headers: [["a", "B"]] }],
  ["a leading extension pseudo-field", "01 40c8 04 023a61 00", { headers: [[":a", ""]] }],
])("reads a response with %s", (_, bytes, expected) => {
  expect(decodeResponse(hex(bytes))).toMatchObject({ status: 200, ...expected });
});

test.each([
  ["00 40c8", "not a Binary HTTP response"],
  ["04 40c8", "not a Binary HTTP response"],
  ["01 4063", "invalid status code"],
  ["01 4258", "invalid status code"],
  ["01 4064 00", "truncated"],
  ["01 40c8 00 ffffffffffffffff", "truncated"],
  ["01 40c8 03 016101 62", "truncated"],
  ["03 40c8 00 0161", "truncated"],
  ["01 40c8 00 00 00 0001", "non-zero padding"],
  ["01 40c8 02 00 00", "invalid field name"],
  ["01 40c8 03 0120 00", "invalid field name"],
  ["01 40c8 04 02610a 00", "invalid field name"],
  ["01 4064 03 0120 00 40c8", "invalid field name"],
  ["01 40c8 04 0161 0100", "invalid field value"],
  ["01 40c8 06 0161 03610a61", "invalid field value"],
  ["01 40c8 05 0161 022061", "invalid field value"],
  ["01 40c8 05 0161 026109", "invalid field value"],
  ["01 40c8 07 053a70617468 00", "misplaced pseudo-field"],
  ["01 40c8 07 016100 023a6100", "misplaced pseudo-field"],
  ["01 40c8 00 00 04 023a6100", "misplaced pseudo-field"],
])("refuses the response %s: %s", (bytes, reason) => {
  expect(() => decodeResponse(hex(bytes))).toThrow(new MalformedError(reason));
});

test("a section holds 256 fields and no more", () => {
  const withFields = (count: number): Uint8Array => hex(`03 40c8 ${"016100".repeat(count)} 00`);
  expect(decodeResponse(withFields(256)).headers).toHaveLength(256);
  expect(() => decodeResponse(withFields(257))).toThrow("too many fields");
});

test.each([
  [{ method: "" }, "invalid method"],
  [{ method: "G T" }, "invalid method"],
  [{ scheme: "" }, "invalid scheme"],
  [{ authority: "a\r\nb" }, "invalid field value"],
  [{ path: "" }, "invalid path"],
  [{ path: "/a b" }, "invalid path"],
  [{ path: "*" }, "invalid path"],
])("refuses a request with %j", (change, reason) => {
  expect(() => decodeRequest(encodeRequest({ ...REQUEST, ...change }))).toThrow(new MalformedError(reason));
});

test.each([
  { method: "OPTIONS", path: "*" },
  { method: "CONNECT", scheme: "", authority: "example.com:443", path: "" },
])("reads a request with %j", (change) => {
  expect(decodeRequest(encodeRequest({ ...REQUEST, ...change }))).toMatchObject(change);
});

test("what is written is read back, however it is padded", () => {
  const fields = fc.array(fc.tuple(fc.stringMatching(/^[a-z-]{1,9}$/), fc.stringMatching(/^[!-~]{0,70}$/)));
  const sections = fc.record({ headers: fields, content: fc.uint8Array(), trailers: fields });
  fc.assert(
    fc.property(sections, fc.integer({ min: 200, max: 599 }), fc.nat(2000), (parts, status, padTo) => {
      const request = { ...REQUEST, ...parts };
      const bytes = encodeRequest(request, padTo);
      expect(bytes.length).toBe(Math.max(padTo, encodeRequest(request).length));
      expect(plain(decodeRequest(bytes))).toEqual(plain(request));
      const response = { status, ...parts };
      expect(plain(decodeResponse(encodeResponse(response, padTo)))).toEqual(plain(response));
    }),
  );
});

function fuzz<Message extends BinaryRequest | BinaryResponse>(
  decode: (bytes: Uint8Array) => Message,
  encode: (message: Message) => Uint8Array,
  seeds: Uint8Array[],
): void {
  const property = fc.property(fc.oneof(fc.uint8Array(), ...seeds.map(damaged)), (bytes) => {
    let message: Message;
    try {
      message = decode(bytes);
    } catch (error) {
      expect(error).toBeInstanceOf(MalformedError);
      return;
    }
    expect(plain(decode(encode(message)))).toEqual(plain(message));
  });
  fc.assert(property, { numRuns: 3000 });
}

test("any bytes are either malformed or a message that can be written again", () => {
  fuzz(decodeRequest, encodeRequest, [KNOWN_REQUEST, INDETERMINATE_REQUEST]);
  fuzz(decodeResponse, encodeResponse, [KNOWN_RESPONSE, INDETERMINATE_RESPONSE]);
});
