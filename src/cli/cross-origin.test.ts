import { expect, test } from "vitest";
import { mock, serve } from "../testing/loopback.js";
import { postSealed } from "../testing/servers.js";
import { QuickWorkspace } from "../testing/workspace.js";
import { allowedOrigin } from "./options/network.js";

const origin = "https://app.example";
const READABLE = { "allow-origin": origin, "expose-headers": "date, retry-after" };

const preflight = (url: string, from = origin) =>
  fetch(url, { method: "OPTIONS", headers: { origin: from, "access-control-request-method": "POST" } });

function granted({ headers }: Response) {
  const all = [...headers].filter(([name]) => name.startsWith("access-control-"));
  return Object.fromEntries(all.map(([name, value]) => [name.replace("access-control-", ""), value]));
}

test("the randomness server lets the named origins send a token and read every answer", async () => {
  const space = new QuickWorkspace();
  await space.ok("star keygen --threshold 2; echo secret > tokens");
  const flags = "--allow-origin HTTPS://App.Example:443/ --allow-origin http://localhost:3000";
  const { url } = await serve(space, `randomness -j 1 --tokens tokens ${flags}`);
  expect(granted(await preflight(`${url}/eval`))).toEqual({
    ...READABLE,
    "allow-methods": "GET, POST",
    "allow-headers": "authorization, content-type",
    "max-age": "86400",
  });
  for (const [method, path, status] of [
    ["GET", "star.json", 200],
    ["POST", "eval", 401],
    ["GET", "nothing", 404],
  ] as const) {
    const answer = await fetch(`${url}/${path}`, { method, headers: { origin } });
    expect([answer.status, granted(answer), answer.headers.get("vary")]).toEqual([
      status,
      READABLE,
      "origin",
    ]);
  }
  expect((await preflight(url, "http://localhost:3000")).status).toBe(200);
  const stranger = await preflight(url, `${origin}.example`);
  expect([stranger.status, granted(stranger)]).toEqual([403, {}]);
});

test("a relay allows no token, and any page can read its errors", async () => {
  const gateway = await mock((_body, response) => response.writeHead(503, { "retry-after": "7" }).end());
  const { url } = await serve(new QuickWorkspace(), `relay --to ${gateway} --allow-origin *`);
  expect(granted(await preflight(url))["allow-headers"]).toBe("content-type");
  const answer = await postSealed(url, new Uint8Array(100), { origin });
  expect([answer.status, answer.headers.get("retry-after")]).toEqual([503, "7"]);
  expect(granted(answer)).toEqual({ ...READABLE, "allow-origin": "*" });
});

test("without the flag a server grants nothing", async () => {
  const { url } = await serve(new QuickWorkspace(), `relay --to ${await mock(() => {})}`);
  const answer = await preflight(url);
  expect([answer.status, granted(answer), answer.headers.get("vary")]).toEqual([405, {}, null]);
});

test("an origin is spelled as browsers do, or refused", () => {
  expect(allowedOrigin("https://bücher.example:8443/")).toBe("https://xn--bcher-kva.example:8443");
  expect(allowedOrigin("capacitor://Localhost")).toBe("capacitor://localhost");
  for (const text of ["", "null", "app.example", "localhost:3000", "https://*.example", "file:///a"])
    expect(() => allowedOrigin(text), text).toThrow("is not one origin");
  for (const text of [`${origin}/page`, `${origin}?a`, "https://user:password@app.example"])
    expect(() => allowedOrigin(text), text).toThrow("more than a scheme");
});
