import { expect, test } from "vitest";
import { parseLines, toLines, Workspace } from "../testing/workspace.js";

test("a command that answers only once its input ends serves 250,000 lines", async () => {
  // New values turn up all along, so that every batch has a request.
  const values = Array.from({ length: 250_000 }, (_, i) => Math.floor(i / 1000));
  const space = new Workspace();
  space.write("m", toLines(values));
  await space.ok(`star keygen --threshold 2
    star encode -o reports --eval-command "cat > requests; star eval requests" m`);
  const rows = await parseLines(await space.ok("star aggregate --no-aux reports"));
  expect(rows.map(({ count }) => count)).toEqual(Array(250).fill(1000));
  expect(space.list("../tmp")).toEqual([]);
});
