import { appendFileSync } from "node:fs";
import { expect, test } from "vitest";
import { mock, serve, withReports } from "../testing/loopback.js";
import { bytesOf, linesIn, postSealed } from "../testing/servers.js";

test("a gateway that is killed under load loses no acknowledged report, and none counts twice", async () => {
  const { space, reports } = await withReports(900);
  let gateway = await serve(space, "gateway -o stored");
  const port = Number(new URL(gateway.url).port);
  const relay = await serve(space, `relay --to ${gateway.url}`);
  // The tap kills by the count of answers and not by the clock. It also loses some, so that stored reports are sent again.
  let answers = 0;
  let restarts = Promise.resolve();
  async function restart(): Promise<void> {
    await gateway.stop("SIGKILL");
    appendFileSync(space.path("stored"), reports[0].slice(0, 99));
    gateway = await serve(space, "gateway -o stored", port);
  }
  const tap = await mock(async (body, response) => {
    const answer = await postSealed(relay.url, body);
    const content = await bytesOf(answer);
    if (answer.ok && ++answers % 300 === 100 && answers < 900) {
      restarts = restarts.then(restart);
      response.destroy();
    } else response.writeHead(answer.status, { "content-type": "message/ohttp-res" }).end(content);
  });

  // Exit 0 means that every report was acknowledged, and an acknowledged report is never sent again.
  await space.ok(
    `star submit --relay ${tap} --concurrency 32 --retries 20 --reuse-connections reports.ndjson`,
  );
  await restarts;
  expect(gateway.printed()).toContain("ended in a torn line");
  await gateway.stop("SIGKILL");
  expect(linesIn(space.read("stored"))).toEqual(expect.arrayContaining(reports));
  const results = await space.ok("star aggregate --no-round --summary summary stored");
  expect(results).toBe(await space.ok("star tally --threshold 2 m.ndjson"));
  const { revealed, rejected, duplicates } = JSON.parse(space.read("summary"));
  expect([revealed, rejected]).toEqual([900, 3]);
  expect(duplicates).toBeGreaterThanOrEqual(3);
});
