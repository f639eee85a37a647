import dns from "node:dns";
import { once } from "node:events";
import { connect, Socket } from "node:net";
import { Worker } from "node:worker_threads";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { until } from "../testing/faults.js";
import { mock } from "../testing/loopback.js";
import { MAX_SOCKETS } from "./connection-pool.js";
import { Endpoint } from "./endpoint.js";

/** Longer than any test, so a request is late only when the test moves the clock. */
const timeoutMs = 3_600_000;

/** Gives a function that moves the clock to the deadline of every request under way. */
function controlClock(): () => void {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => void vi.useRealTimers());
  return () => vi.advanceTimersByTime(timeoutMs);
}

function endpointAt(url: string): Endpoint {
  const endpoint = new Endpoint(new URL(url), { timeoutMs, maxAnswerBytes: 10, reuseConnections: true });
  onTestFinished(() => endpoint.close());
  return endpoint;
}

test("a burst of requests shares a bounded number of connections", async () => {
  const sockets = new Set();
  const endpoint = endpointAt(
    await mock((body, response, request) => sockets.add(request.socket) && response.end(body)),
  );
  const bodies = Array.from({ length: 2 * MAX_SOCKETS }, (_, index) => String(index));
  const answers = await Promise.all(bodies.map((body) => endpoint.post({}, body)));
  expect(answers.map((answer) => "body" in answer && String(answer.body))).toEqual(bodies);
  expect(sockets.size).toBeLessThanOrEqual(MAX_SOCKETS);
});

test("requests that time out, sent or waiting, give up their turns", async () => {
  const reachDeadline = controlClock();
  let unanswered = 0;
  const endpoint = endpointAt(
    await mock((body, response) => (body.length > 0 ? response.end() : unanswered++)),
  );
  const answers = Promise.all(Array.from({ length: MAX_SOCKETS + 5 }, () => endpoint.post({}, "")));
  await until(() => unanswered === MAX_SOCKETS);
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
  const answers = Promise.all(Array.from({ length: MAX_SOCKETS }, () => endpoint.post({}, "")));
  await until(() => dropped === MAX_SOCKETS);
  reachDeadline();
  await answers;
  expect(await endpoint.post({}, "a")).toMatchObject({ status: 200 });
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
