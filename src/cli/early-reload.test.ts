import { EventEmitter, once } from "node:events";
import { expect, test } from "vitest";
import { mock } from "../testing/loopback.js";
import { finished, Workspace } from "../testing/workspace.js";

test("a SIGHUP during start-up reloads the server once it is ready", async () => {
  const space = new Workspace();
  await space.ok("star keygen; star ohttp keygen");
  const fetches = new EventEmitter();
  const url = await mock((_, response) => fetches.emit("fetch", response));
  const child = space.start(
    `exec star serve gateway --listen 127.0.0.1:0 --store s --accept ${url}/star.json`,
  );
  const result = finished(child);

  // The gateway cannot be ready before it has this answer.
  const [first] = await once(fetches, "fetch");
  child.kill("SIGHUP");
  fetches.on("fetch", (response) => response.end(space.read("star.json")));
  first.end(space.read("star.json"));
  await Promise.race([once(fetches, "fetch"), result]);
  child.kill("SIGTERM");
  expect(await result).toMatchObject({
    status: 0,
    stdout: expect.stringContaining("listening"),
    stderr: expect.stringContaining("reloaded"),
  });
});
