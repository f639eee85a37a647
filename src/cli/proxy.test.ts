import { expect, test } from "vitest";
import { hasOpenssl, MAKE_CERTIFICATE, mock, serve } from "../testing/loopback.js";
import { httpProxy, socksProxy, tlsFront } from "../testing/proxies.js";
import { receiver, withSharedReports } from "../testing/receiver.js";
import { linesIn, postSealed } from "../testing/servers.js";
import { Workspace } from "../testing/workspace.js";

const LOGIN = "me:SECRET@";
const IN_URL = "me:SECRET%40@";

/** A name that only the mock proxies can resolve. */
const named = (url: string): string => url.replace("127.0.0.1", "star.invalid");

test("submit and the relay go through their proxies, submit on a connection for each report", async () => {
  const { space, reports } = await withSharedReports(5);
  const [outer, inner] = [await httpProxy({ login: LOGIN }), await socksProxy(LOGIN)];
  const gateway = named((await serve(space, "gateway -o stored")).url);
  const relay = await serve(space, `relay --to ${gateway} --proxy socks5://${IN_URL}${inner.address}`);
  await space.ok(
    `HTTP_PROXY=${IN_URL}${outer.address} star submit --relay ${named(relay.url)} --concurrency 1 reports.ndjson`,
  );
  expect(linesIn(space.read("stored")).sort()).toEqual(reports.toSorted());
  expect(outer.asked).toEqual(Array(5).fill(`POST ${named(relay.url)}/`));
  expect(outer.sockets).toHaveLength(5);
  expect(inner.asked).toEqual([new URL(gateway).host]);
});

test("encode takes the flag to loopback, and the variables only elsewhere", async () => {
  const space = new Workspace();
  await space.ok("star keygen");
  const { url } = await serve(space, "randomness");
  const { address, asked } = await httpProxy();
  await space.ok(`http_proxy=${address} star encode --server ${url} <<< 1`);
  expect(asked).toEqual([]);
  await space.ok(`http_proxy=${address} star encode --server ${named(url)} <<< 1`);
  await space.ok(`NO_PROXY='*' star encode --server ${url} --proxy ${address} <<< 1`);
  expect(asked).toEqual([`POST ${named(url)}/eval`, `POST ${url}/eval`]);
  expect(await space.fails(`star encode --proxy ${address}`, 2)).toContain("--proxy needs --server");
});

test.runIf(hasOpenssl())(
  "TLS runs end to end through each kind of proxy, and no session is resumed",
  async () => {
    const { space } = await withSharedReports(3);
    await space.ok(MAKE_CERTIFICATE);
    const tls = { cert: space.read("tls.crt"), key: space.read("tls.key") };
    const front = await tlsFront((await receiver(space, () => 200)).url, tls);
    const url = `https://${front.address}`;
    const proxies = {
      http: await httpProxy({ login: LOGIN }),
      https: await httpProxy({ login: LOGIN, tls }),
      socks5h: await socksProxy(LOGIN),
    };
    const submit = "NODE_EXTRA_CA_CERTS=tls.crt star submit --concurrency 1 reports.ndjson --relay";
    await Promise.all(
      Object.entries(proxies).map(([scheme, { address }]) =>
        space.ok(`HTTPS_PROXY=${scheme}://${IN_URL}${address} ${submit} ${named(url)}`),
      ),
    );
    for (const { sockets } of Object.values(proxies)) expect(sockets).toHaveLength(3);
    await space.ok(`${submit} ${url}`);
    await space.ok(`${submit} ${url} --proxy ${IN_URL}${proxies.http.address} --reuse-connections`);
    expect(proxies.http.sockets).toHaveLength(4);
    expect(front.resumed).toEqual(Array(13).fill(false));
    // The proxy's certificate is good for its own address, which must not stand in for the server's name.
    const other = url.replace("127.0.0.1", "other.invalid");
    expect(await space.fails(`${submit} ${other} --proxy https://${IN_URL}${proxies.https.address}`)).toMatch(
      /TLS failed \(ERR_TLS_CERT_ALTNAME_INVALID\).*hint: check that the server speaks TLS/s,
    );
  },
);

test.each([
  ["http", () => httpProxy({ login: "other" })],
  ["socks5", () => socksProxy("other")],
])("ALL_PROXY is heeded, and no debugging output shows the password of its %s proxy", async (kind, start) => {
  const { space } = await withSharedReports(1);
  const proxy = `${kind}://${IN_URL}${(await start()).address}`;
  const errors = await space.fails(
    `DEBUG='*' ALL_PROXY=${proxy} star submit --relay ${named(await mock(() => {}))} reports.ndjson`,
  );
  expect(errors).toContain("does not accept the user name and password");
  expect(errors).not.toContain("SECRET");
});

test("the relay refuses a bad proxy at its start, and keeps a proxy's error page from its clients", async () => {
  const space = new Workspace();
  const to = `--to ${named(await mock(() => {}))}`;
  expect(await space.fails(`http_proxy=ftp://p.invalid star serve relay --listen :0 ${to}`, 2)).toContain(
    "http_proxy is not the URL of",
  );
  const { address } = await httpProxy({ login: LOGIN, refuse: 403 });
  const relay = await serve(space, `relay ${to} --proxy ${IN_URL}${address}`);
  const response = await postSealed(relay.url, new Uint8Array(100));
  const page = await response.text();
  await relay.stop();
  expect(response.status).toBe(502);
  expect(relay.printed()).toContain(
    `via the proxy http://${address} (--proxy): the proxy answered with status 403`,
  );
  expect(page + relay.printed()).not.toContain("SECRET");
});
