import { once } from "node:events";
import { connect, type Socket } from "node:net";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { type Reply, reply } from "./message.js";
import { Server, type ServerOptions } from "./server.js";

type Answer = (body: Buffer) => Promise<Reply>;

const echo: Answer = async (body) => reply(200, "text/plain", body);

async function start(options: Partial<ServerOptions> = {}, answer: Answer = echo, maxBytes = 10) {
  const errors: unknown[] = [];
  const post = { maxBytes, mediaType: "text/plain", admit: () => answer };
  const defaults = { host: "127.0.0.1", port: 0, tls: undefined, maxConnections: 8, timeoutMs: 60_000 };
  const server = new Server(
    { routes: { "/": { post } }, healthy: () => true, close() {} },
    { ...defaults, onError: (error) => errors.push(error), ...options },
  );
  const port = Number(new URL(await server.listen()).port);
  onTestFinished(() => server.drain());
  async function send(request: string): Promise<Socket> {
    const socket = connect(port, "127.0.0.1");
    onTestFinished(() => void socket.destroy());
    await once(socket, "connect");
    socket.write(request);
    return socket;
  }
  return { server, errors, send, ask: async (request: string) => text(await send(request)) };
}

const head = (line: string, ...fields: string[]): string =>
  [`${line} HTTP/1.1`, "host: a", ...fields, "\r\n"].join("\r\n");
const CLOSE = "connection: close";
const TEXT = "content-type: text/plain";
const posting = (length: number, ...fields: string[]): string =>
  head("POST /", TEXT, `content-length: ${length}`, ...fields);

/** An answer that waits to be let go. */
function gate(): { answer: Answer; entered: Promise<unknown>; release(): void } {
  const events = new EventTarget();
  const released = once(events, "release");
  return {
    entered: once(events, "enter"),
    release: () => events.dispatchEvent(new Event("release")),
    async answer(body) {
      events.dispatchEvent(new Event("enter"));
      await released;
      return echo(body);
    },
  };
}

test.each([
  ["a body at the limit", `${posting(10, CLOSE)}0123456789`, 200],
  ["the health route", head("GET /health?probe", CLOSE), 200],
  ["a target in absolute form", head("GET http://a:80/health?probe", CLOSE), 200],
  ["the same without a path", head("POST HTTPS://[::1]?to=/x", TEXT, "content-length: 0", CLOSE), 200],
  ["the same with an unknown route", head("GET http://health/x", CLOSE), 404],
  ["a path that looks like a host", head("GET //a/health", CLOSE), 404],
  ["an unknown route", head("GET /constructor", CLOSE), 404],
  ["another method", head("GET /", CLOSE), 405],
  ["another media type", head("POST /", "content-type: text/html", "content-length: 0", CLOSE), 415],
  ["a long body that is only announced", posting(11), 413],
  [
    "a long chunked body that never ends",
    `${head("POST /", TEXT, "transfer-encoding: chunked")}b\r\n01234567890`,
    413,
  ],
  ["long headers", head("GET /health", `a: ${"b".repeat(9000)}`), 431],
  ["a hundred headers", head("GET /health", CLOSE, ...Array(98).fill("a: b")), 200],
  ["one more", head("GET /health", ...Array(100).fill("a: b")), 431],
  ["no host", "GET /health HTTP/1.1\r\n\r\n", 400],
  ["an unknown expectation", head("GET /health", "expect: x", CLOSE), 417],
  ["what is not HTTP", "hello\r\n\r\n", 400],
])("%s", async (_name, request, status) => {
  const { ask, errors } = await start();
  expect(await ask(request)).toMatch(new RegExp(`^HTTP/1.1 ${status} `));
  expect(errors).toEqual([]);
});

test("a client that stalls before, in or after its headers is turned away", async () => {
  const { ask, errors } = await start({ timeoutMs: 100 });
  for (const answer of await Promise.all(["", "POST / HT", `${posting(10)}01`].map(ask))) {
    expect(answer).toMatch(/^HTTP\/1.1 408 /);
  }
  expect(errors).toEqual([]);
});

test("connections and pipelined requests beyond the limit are refused", async () => {
  const { answer, entered, release } = gate();
  const { send, ask } = await start({ maxConnections: 1 }, answer);
  const first = await send(`${posting(1)}a${posting(1, CLOSE)}b`);
  await entered;
  expect(await ask("")).toBe("");
  release();
  expect(await text(first)).toMatch(/^HTTP\/1.1 200 .*HTTP\/1.1 503 .*retry-after: 1/s);
});

test("the server's own failure is passed to the operator, and not shown to the client", async () => {
  const failure = new Error("secret");
  const { ask, errors } = await start({}, () => Promise.reject(failure));
  const answer = await ask(posting(0, CLOSE));
  expect(answer).toMatch(/^HTTP\/1.1 503 /);
  expect(answer).not.toContain("secret");
  expect(errors).toEqual([failure]);
});

test("draining answers the request under way, and drops a silent connection", async () => {
  const { answer, entered, release } = gate();
  const { server, send } = await start({}, answer);
  const silent = await send("");
  const busy = await send(`${posting(2)}ab`);
  await entered;
  const drained = server.drain();
  expect(await text(silent)).toBe("");
  release();
  expect(await text(busy)).toMatch(/^HTTP\/1.1 200 .*connection: close.*ab$/s);
  await drained;
});

test("a busy server still answers a preflight, and lets the page read its 503", async () => {
  const { answer, entered, release } = gate();
  const { send } = await start({ maxConnections: 1, origins: ["*"] }, answer);
  const preflight = head("OPTIONS /", "access-control-request-method: POST");
  const socket = await send(`${posting(1)}a${preflight}${posting(1, CLOSE)}b`);
  await entered;
  release();
  const answers = (await text(socket)).split("HTTP/1.1 ").slice(1);
  expect(answers.map((each) => each.slice(0, 3))).toEqual(["200", "200", "503"]);
  for (const each of answers) expect(each).toContain("access-control-allow-origin: *");
});

test.each([head("GET /health"), head("GET /", "expect: x")])(
  "a flood of pipelined requests ends its connection and its parsing, and others may pipeline after it (%#)",
  async (request) => {
    const { server, send, ask } = await start({ maxConnections: 2000 });
    let parsed = 0;
    for (const event of ["request", "checkExpectation"]) server.server.on(event, () => parsed++);
    const flood = await send(request.repeat(1500));
    await new Promise((resolve) =>
      flood
        .on("error", () => {})
        .on("close", resolve)
        .resume(),
    );
    // The first, those that may wait, and one too many.
    expect(parsed).toBe(1 + 1024 + 1);
    await expect.poll(() => server.sockets.size).toBe(0);
    const answers = await ask(head("GET /health").repeat(500) + head("GET /health", CLOSE));
    expect(answers.match(/HTTP\/1.1 200/g)).toHaveLength(501);
  },
);

test("long bodies that fill the server's room leave a short one its place", async () => {
  const { answer, release } = gate();
  let held = 0;
  const post = { maxBytes: 1 << 20, admit: () => (body) => (held++ < 8 ? answer(body) : echo(body)) };
  const server = new Server(
    { routes: { "/": { post } }, healthy: () => true, close() {} },
    { host: "127.0.0.1", port: 0, maxConnections: 16, timeoutMs: 60_000, onError() {} },
  );
  const url = await server.listen();
  const status = async (bytes) => {
    const response = await fetch(url, { method: "POST", body: Buffer.alloc(bytes) });
    return response.arrayBuffer().then(() => response.status);
  };
  const long = Array.from({ length: 8 }, () => status(1 << 20));
  await expect.poll(() => held, { timeout: 60_000 }).toBe(8);
  expect([await status(8193), await status(8192)]).toEqual([503, 200]);
  release();
  expect(await Promise.all(long)).toEqual(Array(8).fill(200));
  await server.drain();
});

test("unfinished bodies that fill the server's room give way to a shorter one, the longest first", async () => {
  const heard = [];
  const onAnswer = (_route, status) => heard.push(status);
  const { send, ask, errors } = await start({ onAnswer }, echo, 6 << 20);
  const slow = [5 << 20, 3 << 20];
  const sockets = await Promise.all(slow.map((bytes) => send(posting(bytes + 1, CLOSE) + "a".repeat(bytes))));
  const [longest, other] = sockets.map((socket) => text(socket).catch(() => ""));
  // Nothing shows when the slow bodies have been read, so ordinary ones go on until one has had to make room.
  while (!heard.includes(400))
    expect(await ask(posting(20_000, CLOSE) + "b".repeat(20_000))).toMatch(/^HTTP\/1.1 200 /);
  expect(await longest).toBe("");
  sockets[1].write("a");
  expect(await other).toMatch(/^HTTP\/1.1 200 /);
  expect(errors).toEqual([]);
});

test("a preflight is no request to the metrics", async () => {
  const heard = [];
  const { ask } = await start({ origins: ["*"], onAnswer: (route, status) => heard.push([route, status]) });
  await ask(head("OPTIONS /", "access-control-request-method: POST") + posting(0, CLOSE));
  expect(heard).toEqual([["/", 200]]);
});
