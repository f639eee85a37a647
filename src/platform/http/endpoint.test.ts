import dns from "node:dns";
import { once } from "node:events";
import { connect, Socket } from "node:net";
import { buffer } from "node:stream/consumers";
import { setImmediate } from "node:timers/promises";
import { Worker } from "node:worker_threads";
import { brotliCompressSync, deflateSync, gzipSync } from "node:zlib";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { until } from "../../testing/faults.js";
import { hasOpenssl, MAKE_CERTIFICATE, mock } from "../../testing/loopback.js";
import { httpProxy, rudeServer, silentServer, socksProxy } from "../../testing/proxies.js";
import { Workspace } from "../../testing/workspace.js";
import { LATE, noAnswer } from "./connect.js";
import { Endpoint, type EndpointOptions, MAX_REQUESTS } from "./endpoint.js";

/** Longer than any test, so a request is late only when the test moves the clock. */
const timeoutMs = 3_600_000;

/** Gives a function that moves the clock to the deadline of every request under way. */
function controlClock(): () => void {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => void vi.useRealTimers());
  return () => vi.advanceTimersByTime(timeoutMs);
}

function endpointAt(url: string, options: Partial<EndpointOptions> = {}): Endpoint {
  const endpoint = new Endpoint(new URL(url), {
    timeoutMs,
    maxAnswerBytes: 10,
    reuseConnections: true,
    ...options,
  });
  onTestFinished(() => endpoint.close());
  return endpoint;
}

test("a burst of requests shares a bounded number of connections", async () => {
  const sockets = new Set();
  const endpoint = endpointAt(
    await mock((body, response, request) => sockets.add(request.socket) && response.end(body)),
  );
  const bodies = Array.from({ length: 2 * MAX_REQUESTS }, (_, index) => String(index));
  const answers = await Promise.all(bodies.map((body) => endpoint.post({}, body)));
  expect(answers.map((answer) => "body" in answer && String(answer.body))).toEqual(bodies);
  expect(sockets.size).toBeLessThanOrEqual(MAX_REQUESTS);
});

test("requests that time out, sent or waiting, give up their turns", async () => {
  const reachDeadline = controlClock();
  let unanswered = 0;
  const endpoint = endpointAt(
    await mock((body, response) => (body.length > 0 ? response.end() : unanswered++)),
  );
  const answers = Promise.all(Array.from({ length: MAX_REQUESTS + 5 }, () => endpoint.post({}, "")));
  await until(() => unanswered === MAX_REQUESTS);
  reachDeadline();
  for (const answer of await answers) expect(answer).toMatchObject({ failure: "no answer in time" });
  expect(await endpoint.post({}, "a")).toMatchObject({ status: 200 });
});

test("so do requests whose answer switches protocols", async () => {
  const reachDeadline = controlClock();
  let dropped = 0;
  const url = await mock((body, response, request) => {
    if (body.length > 0) return response.end();
    // The client closes the connection once it has read the answer.
    request.socket.once("close", () => dropped++);
    response.writeHead(101, { connection: "upgrade", upgrade: "other" }).end();
  });
  const endpoint = endpointAt(url);
  const answers = Promise.all(Array.from({ length: MAX_REQUESTS }, () => endpoint.post({}, "")));
  await until(() => dropped === MAX_REQUESTS);
  reachDeadline();
  await answers;
  expect(await endpoint.post({}, "a")).toMatchObject({ status: 200 });
});

test.each([
  ["gzip", gzipSync],
  ["X-Gzip", gzipSync],
  ["deflate", deflateSync],
  ["br", brotliCompressSync],
])("an answer in %s is decompressed, within the limit", async (coding, compress) => {
  const endpoint = endpointAt(
    await mock((body, response, { method }) =>
      response.setHeader("content-encoding", coding).end(method === "GET" ? compress("streamed") : body),
    ),
  );
  expect(await endpoint.post({}, compress("0123456789"))).toMatchObject({ body: Buffer.from("0123456789") });
  expect(await endpoint.post({}, "")).toMatchObject({ status: 200, body: Buffer.alloc(0) });
  expect(await endpoint.post({}, compress("a".repeat(11)))).toMatchObject({
    failure: "the answer is too long",
  });
  for (const bad of ["not compressed at all", compress("0123456789").subarray(0, -5)])
    expect(await endpoint.post({}, bad)).toMatchObject({
      failure: expect.stringContaining("Content-Encoding"),
      passing: false,
    });
  expect(String(await buffer((await endpoint.stream({})).stream))).toBe("streamed");
});

test("a repeated header gives its first value", async () => {
  const url = await mock((_body, response) => response.setHeader("content-type", ["a/b", "c/d"]).end());
  expect(await endpointAt(url).get()).toMatchObject({ headers: { "content-type": "a/b" } });
});

test.each([
  ["", "the connection failed (ECONNRESET)"],
  ["HTTP/1.1 200 OK\r\ncontent-length: 5\r\n\r\nab", "the connection failed (ECONNRESET)"],
  [
    "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: 5\r\n\r\nab",
    "the connection failed (ECONNRESET)",
  ],
  ["SSH-2.0\r\n", "check that the URL names an HTTP server"],
])("the answer %j fails, and the request is not sent again", async (text, why) => {
  const handle = vi.fn((_body, _response, request) => request.socket.end(text));
  expect(Object.values(await endpointAt(await mock(handle)).get())).toContain(why);
  expect(handle).toHaveBeenCalledOnce();
});

test.each([65_536, 70_000, 1 << 22])(
  "a slow reader gets all %i bytes of a stream that has ended",
  async (size) => {
    const url = await mock((_body, response) => response.end(Buffer.alloc(size)));
    let read = 0;
    for await (const bytes of (await endpointAt(url, { reuseConnections: false }).stream({})).stream) {
      read += bytes.length;
      for (let turn = 0; turn < 50; turn++) await setImmediate();
    }
    expect(read).toBe(size);
  },
);

test("a stream is late if its server pauses, but not if its reader does", async () => {
  let send: (text: string) => void;
  const url = await mock((_body, response) => {
    send = (text) => response.write(text);
    send("a");
  });
  const { stream } = await endpointAt(url).stream({});
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => void vi.useRealTimers());
  expect(String((await stream.next()).value)).toBe("a");
  vi.advanceTimersByTime(2 * timeoutMs);
  send("b");
  expect(String((await stream.next()).value)).toBe("b");

  const third = stream.next().catch(noAnswer);
  await vi.advanceTimersByTimeAsync(timeoutMs);
  expect(await third).toBe(LATE);
});

describe("a proxy that fails is an error, and is not bypassed", () => {
  const other = () => httpProxy({ login: "other" });
  const refusing = () => httpProxy({ login: "me:SECRET", refuse: 403 });

  test.each([
    ["http", "http", other, "does not accept the user name and password (status 407)"],
    ["http", "https", other, "does not accept the user name and password (status 407)"],
    ["socks5", "http", () => socksProxy("other"), "does not accept the user name and password (SOCKS)"],
    ["http", "https", refusing, "the proxy opened no tunnel (status 403)"],
    ["http", "https", rudeServer, "the connection to the proxy failed (ECONNRESET)"],
    ["socks5", "https", rudeServer, "the proxy opened no tunnel"],
  ])("%s before %s (%#)", async (kind, scheme, start, why) => {
    const server = await silentServer();
    const proxy = `${kind}://me:SECRET@${(await start()).address}`;
    const endpoint = endpointAt(`${scheme}://${server.address}`, { proxy });
    const told = JSON.stringify([endpoint.name, await endpoint.get()]);
    expect(told).toContain(why);
    expect(told).not.toContain("SECRET");
    expect(server.sockets).toEqual([]);
  });

  test.runIf(hasOpenssl())("one whose certificate is not trusted", async () => {
    const space = new Workspace();
    await space.ok(MAKE_CERTIFICATE);
    const { address } = await httpProxy({ tls: { cert: space.read("tls.crt"), key: space.read("tls.key") } });
    const server = await silentServer();
    const { failure } = await endpointAt(`http://${server.address}`, { proxy: `https://${address}` }).get();
    expect([failure, server.sockets]).toEqual([expect.stringContaining("TLS to the proxy failed"), []]);
  });

  test.each(["http", "https", "socks5"])(
    "a silent %s one is dropped when late, or on closing",
    async (kind) => {
      const [server, { address, sockets }] = [await silentServer(), await silentServer()];
      const endpoint = endpointAt(`https://${server.address}`, { proxy: `${kind}://${address}` });
      const reachDeadline = controlClock();
      for (const [index, end] of [reachDeadline, () => endpoint.close()].entries()) {
        const answer = endpoint.get();
        await until(() => sockets[index]?.bytesRead > 0);
        end();
        expect(await answer).toMatchObject(index === 0 ? LATE : { passing: true });
        await until(() => sockets[index].destroyed);
      }
      expect(server.sockets).toEqual([]);
    },
  );
});

// Linux drops a handshake while the listener's queue is full, and the client repeats it after a second.
describe.runIf(process.platform === "linux")("a host with several addresses", () => {
  /** A server on 127.0.0.2 that completes no handshake until it is woken. */
  async function sleeper(port = 0) {
    const asleep = new Int32Array(new SharedArrayBuffer(4));
    const worker = new Worker(
      `const { parentPort, workerData: { port, asleep } } = require("node:worker_threads");
      const server = require("node:http").createServer((_, response) => response.writeHead(202).end());
      server.listen({ host: "127.0.0.2", port, backlog: 1 }, () => {
        parentPort.postMessage(server.address().port);
        Atomics.wait(asleep, 0, 0);
      });`,
      { eval: true, workerData: { port, asleep } },
    );
    const [bound] = await once(worker, "message");
    const queue = [1, 2].map(() => connect(bound, "127.0.0.2"));
    await Promise.all(queue.map((socket) => once(socket, "connect")));
    onTestFinished(async () => {
      for (const socket of queue) socket.destroy();
      await worker.terminate();
    });
    function wake() {
      Atomics.store(asleep, 0, 1);
      Atomics.notify(asleep, 0);
    }
    return { port: bound, wake };
  }

  function hostAt(addresses: string[], port: number): Endpoint {
    const found = addresses.map((address) => ({ address, family: address.includes(":") ? 6 : 4 }));
    const lookup = vi.spyOn(dns, "lookup").mockImplementation((...args) => args.at(-1)(null, found));
    onTestFinished(() => lookup.mockRestore());
    return endpointAt(`http://star.localhost:${port}`);
  }

  /** Waits until the second connection from here on has been refused. */
  function secondRefusal(): Promise<void> {
    const attempts = vi.spyOn(Socket.prototype, "connect");
    onTestFinished(() => attempts.mockRestore());
    return until(() => attempts.mock.contexts[1]?.destroyed);
  }

  test("is reached at a slow address when the other refuses", async () => {
    const { port, wake } = await sleeper();
    const answer = hostAt(["127.0.0.2", "::1"], port).post({}, "");
    await secondRefusal();
    wake();
    expect(await answer).toMatchObject({ status: 202 });
  });

  test("is reached when its first address never answers", async () => {
    const { port } = await sleeper(Number(new URL(await mock((_body, response) => response.end())).port));
    expect(await hostAt(["127.0.0.2", "127.0.0.1"], port).post({}, "")).toMatchObject({ status: 200 });
  });

  test("is given up at the deadline, or once every address has refused", async () => {
    const { port } = await sleeper();
    const reachDeadline = controlClock();
    const answer = hostAt(["127.0.0.2", "::1"], port).post({}, "");
    await secondRefusal();
    reachDeadline();
    expect(await answer).toMatchObject({ failure: "no answer in time" });
    expect(await hostAt(["127.0.0.3", "127.0.0.4"], port).post({}, "")).toMatchObject({
      failure: "the connection failed (ECONNREFUSED)",
    });
  });
});
