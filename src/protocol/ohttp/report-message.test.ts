import fc from "fast-check";
import { assert, expect, test } from "vitest";
import { damaged } from "../../testing/wire.js";
import { type BinaryRequest, decodeRequest, encodeRequest, type FieldLine } from "./bhttp.js";
import { decodeReportRequest, encodeReportRequest, MAX_REPORT_BYTES } from "./report-message.js";

const REPORT = Buffer.from('{"round":"r"}');
const JSON_TYPE: FieldLine = ["content-type", "application/json"];

function requestWith(change: Partial<BinaryRequest>): Uint8Array {
  return encodeRequest({ ...decodeRequest(encodeReportRequest(REPORT)), ...change });
}

test.each([
  [1, 512],
  [250, 512],
  [512, 512],
  [513, 1024],
  [16_383, 16_384],
  [16_384, 16_384],
  [400_000, MAX_REPORT_BYTES],
  [MAX_REPORT_BYTES, MAX_REPORT_BYTES],
])("a report of %i bytes is padded as one of %i", (length, bucket) => {
  const report = Buffer.alloc(length, "a");
  const bytes = encodeReportRequest(report);
  expect(bytes.length).toBe(bucket + 69);
  const decoded = decodeReportRequest(bytes);
  assert(decoded.kind === "report");
  expect(report.equals(decoded.report)).toBe(true);
});

test("a report past the limit is not written", () => {
  expect(() => encodeReportRequest(new Uint8Array(MAX_REPORT_BYTES + 1))).toThrow(
    expect.objectContaining({ code: "BAD_INPUT" }),
  );
});

test.each<[string, Partial<BinaryRequest>]>([
  ["no authority", { authority: "" }],
  ["another authority", { scheme: "http", authority: "[::1]:8080" }],
  ["a media type parameter", { headers: [["Content-Type", "Application/JSON ; charset=utf-8"]] }],
  ["other fields", { headers: [["date", "today"], JSON_TYPE], trailers: [["a", "b"]] }],
  ["a final LF", { content: Buffer.from(`${REPORT}\n`) }],
  ["a final CRLF", { content: Buffer.from(`${REPORT}\r\n`) }],
])("accepts %s", (_, change) => {
  expect(decodeReportRequest(requestWith(change))).toEqual({
    kind: "report",
    report: new Uint8Array(REPORT),
  });
});

test.each<[string, number, Partial<BinaryRequest>]>([
  ["another path", 404, { path: "/secret" }],
  ["another method", 405, { method: "secret" }],
  ["100-continue", 417, { headers: [JSON_TYPE, ["expect", "100-continue"]] }],
  ["no content type", 415, { headers: [] }],
  ["another content type", 415, { headers: [["content-type", "application/jsonsecret"]] }],
  ["two content types", 415, { headers: [JSON_TYPE, JSON_TYPE] }],
  ["no content", 400, { content: new Uint8Array() }],
  ["two lines", 400, { content: Buffer.from("secret\nsecret") }],
  ["too much content", 413, { content: new Uint8Array(MAX_REPORT_BYTES + 1) }],
  ["invalid Binary HTTP", 400, { headers: [["secret name", ""]] }],
])("refuses %s with %i, without quoting it", (_, status, change) => {
  const reason = expect.not.stringContaining("secret");
  expect(decodeReportRequest(requestWith(change))).toEqual({ kind: "refused", status, reason });
});

test("any bytes give one line or a 4xx status", () => {
  const property = fc.property(fc.oneof(fc.uint8Array(), damaged(requestWith({}))), (bytes) => {
    const result = decodeReportRequest(bytes);
    if (result.kind === "refused") return result.status >= 400 && result.status < 500;
    return result.report.length > 0 && !result.report.includes(0x0a);
  });
  fc.assert(property, { numRuns: 3000 });
});
