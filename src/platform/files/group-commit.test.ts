import { expect, test } from "vitest";
import { GroupCommit } from "./group-commit.js";

test("what arrives during a commit shares the next, and a failure touches only its own group", async () => {
  const groups: number[][] = [];
  const commits = new GroupCommit(async (items: number[]) => {
    groups.push(items);
    if (items.includes(1)) throw new Error("full");
    return items.map((item) => item * 10);
  });
  const results = await Promise.allSettled([1, 2, 3].map((item) => commits.add(item)));
  expect(results).toMatchObject([{ status: "rejected" }, { value: 20 }, { value: 30 }]);
  expect(await commits.add(4)).toBe(40);
  expect(groups).toEqual([[1], [2, 3], [4]]);
});
