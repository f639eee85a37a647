import { expect, test } from "vitest";
import { proxyFor } from "./proxy.js";

const chosen = (target: string, env: NodeJS.ProcessEnv, given?: string) =>
  proxyFor(new URL(target), given, env)?.source;

test.each([
  ["https", { HTTPS_PROXY: "p", http_proxy: "p", all_proxy: "p" }, "HTTPS_PROXY"],
  ["https", { HTTPS_PROXY: "p", https_proxy: "p" }, "https_proxy"],
  ["https", { HTTPS_PROXY: "p", https_proxy: "" }, "HTTPS_PROXY"],
  ["https", { HTTP_PROXY: "p" }, undefined],
  ["http", { HTTP_PROXY: "p", HTTPS_PROXY: "ftp://unread" }, "HTTP_PROXY"],
  ["http", { ALL_PROXY: "p" }, "ALL_PROXY"],
  ["http", { http_proxy: "p", no_proxy: "other", NO_PROXY: "*" }, "http_proxy"],
])("%s with %o takes %s", (scheme, env, source) => {
  expect(chosen(`${scheme}://a.invalid`, env)).toBe(source);
});

test.each([
  ["a.invalid", "*", true],
  ["a.invalid:8080", "b.invalid, A.invalid", true],
  ["x.a.invalid", "a.invalid", true],
  ["a.invalid.", ".a.invalid", true],
  ["xa.invalid", "a.invalid", false],
  ["a.invalid.", ",.,", false],
  ["192.0.2.7", "192.0.2.7", true],
  ["192.0.2.7", "192.0.2.0/24", true],
  ["192.0.2.7", "2.7,192.0.2.0/30,192.0.2.7/33,192.0.2.0/", false],
  ["[2001:db8::1]", "2001:db8:0::1", true],
  ["[2001:db8::1]", "2001:db8::/32", true],
  ["a.invalid", "b.invalid,*", true],
  ["x.y.a.invalid", "*.A.invalid", true],
  ["a.invalid", "*.a.invalid", false],
  ["xa.invalid", "*.a.invalid,*a.invalid,*.", false],
  ["a.invalid:8443", "a.invalid:8443", true],
  ["x.a.invalid:8443", "*.a.invalid:8443", true],
  ["a.invalid", "a.invalid:80", true],
  ["a.invalid", "a.invalid:8443,a.invalid:443,a.invalid:0,a.invalid:,:80", false],
  ["192.0.2.7:8443", "192.0.2.7:8443", true],
  ["192.0.2.7", "192.0.2.7:8443", false],
  ["[2001:db8::1]:8443", "[2001:db8::1]:8443", true],
  ["[2001:db8::1]", "[2001:db8::1]", true],
  ["[2001:db8::1]", "[2001:db8::1]:8443,2001:db8::1:80", false],
  ["192.0.2.7", "192.0.2.1-192.0.2.7", true],
  ["192.0.2.7", "192.0.2.1-192.0.2.6,192.0.2.9-192.0.2.1,192.0.2.7-,192.0.2.1-::1,a-b.invalid", false],
  ["localhost.invalid", "", false],
  ["127.0.0.1.invalid", "", false],
])("%s under NO_PROXY=%s is direct: %s", (host, NO_PROXY, direct) => {
  expect(chosen(`http://${host}`, { http_proxy: "p", NO_PROXY })).toBe(direct ? undefined : "http_proxy");
});

test.each([
  "localhost",
  "LOCALHOST.",
  "a.localhost",
  "127.9.0.1",
  "127.1",
  "[::1]",
  "[::ffff:127.0.0.1]",
  "0.0.0.0",
])("only the flag applies to %s", (host) => {
  expect(chosen(`http://${host}`, { http_proxy: "ftp://unread" })).toBeUndefined();
  expect(chosen(`http://${host}`, { no_proxy: "*" }, "p")).toBe("--proxy");
});

test("a proxy without a scheme is http, and its login is decoded and kept apart", () => {
  const proxy = proxyFor(new URL("https://a.invalid"), "me:a%40b%@p.invalid:3128", {});
  expect([proxy?.url.href, proxy?.login]).toEqual([
    "http://p.invalid:3128/",
    { user: "me", password: "a@b%" },
  ]);
});

test.each([
  "",
  "socks5://",
  "ftp://me:SECRET@p",
  "http://me:SECRET",
  "http://me:1/SECRET@p",
  "me:1#SECRET@p",
])("%j is refused, and not repeated", (given) => {
  expect(() => chosen("https://a.invalid", {}, given)).toThrow(
    /^--proxy is not the URL of an http, https, socks5 or socks5h proxy$/,
  );
});
