import { expect, test } from "vitest";
import { Workspace } from "../../testing/workspace.js";
import { readTokens } from "./bearer.js";

const TEXT = "# café\r\nabc=\r\n\r\ndef\r\n";
const utf16 = (text) => Buffer.from(text, "utf16le");

function tokensIn(content) {
  const space = new Workspace();
  space.write("tokens", content);
  return readTokens(space.path("tokens"));
}

test.each([
  ["UTF-8", TEXT],
  ["UTF-8 with a byte order mark", `\uFEFF${TEXT}`],
  ["UTF-16 from PowerShell", utf16(`\uFEFF${TEXT}`)],
  ["big-endian UTF-16", utf16(`\uFEFF${TEXT}`).swap16()],
])("tokens can be saved as %s", (_, content) => {
  expect(tokensIn(content)).toEqual(["abc=", "def"]);
});

test("UTF-16 without a mark is not guessed, and the hint names the encoding to use", () => {
  expect(() => tokensIn(utf16("abc\n"))).toThrow(
    expect.objectContaining({ hint: expect.stringContaining("UTF-8") }),
  );
});
