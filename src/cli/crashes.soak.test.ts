import { existsSync, rmSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { readState } from "../encoder/state-file.js";
import { agree, rotateKeys } from "../key-holder/key-store.js";
import { parseKeys } from "../key-holder/keys.js";
import { breakEachStep } from "../testing/faults.js";
import { KEY_FILES, wholeKeys } from "../testing/whole-keys.js";
import { QuickWorkspace, toLines } from "../testing/workspace.js";

describe("broken at each step of its writes", () => {
  test("keygen leaves whole keys or none, and can be run again", async () => {
    const space = new QuickWorkspace();
    await breakEachStep(space, "keygen --dir keys", {
      prepare: () => rmSync(space.path("keys"), { recursive: true, force: true }),
      async check() {
        const finished = existsSync(space.path("keys/star.json"));
        const { status } = await space.run("star keygen --dir keys");
        expect(status).toBe(finished ? 1 : 0);
        wholeKeys(space, "keys");
      },
    });
  });

  test.each([undefined, "ENOSPC"])(
    "rotate leaves old or new keys, and no deleted seed (%s)",
    async (error) => {
      const space = new QuickWorkspace();
      await space.ok("star keygen");
      const old = KEY_FILES.map((name) => space.read(name));
      const { seeds } = wholeKeys(space);
      await breakEachStep(space, "rotate", {
        error,
        prepare: () => KEY_FILES.map((name, i) => space.write(name, old[i])),
        async check({ stderr }) {
          const keys = parseKeys(space.read("star.key"), "star.key");
          expect(keys.epoch === 1 || space.read("star.key") === old[1]).toBe(true);
          expect(space.read("star.json") === old[0] || agree(keys, space.read("star.json"))).toBe(true);
          if (error)
            expect([stderr, space.list()]).toEqual([expect.stringContaining("no space left"), KEY_FILES]);

          await rotateKeys(space.dir, { to: 1, changes: {} });
          expect(wholeKeys(space).seeds[1]).toBe(seeds[1]);
          expect(space.read("star.key")).not.toContain(seeds[0]);
        },
      });
    },
  );

  test("blind never leaves a state without its requests", async () => {
    const space = new QuickWorkspace();
    const blind = "blind --seed s --state state -o requests m";
    space.write("m", toLines(["a", "b"]));
    await space.ok(`star keygen --seed s; star ${blind}`);
    const [names, state, requests] = [space.list(), space.read("state"), space.read("requests")];
    await breakEachStep(space, blind, {
      prepare() {
        rmSync(space.path("state"));
        space.write("requests", "old");
      },
      async check() {
        expect(["old", requests]).toContain(space.read("requests"));
        if (!existsSync(space.path("state"))) await space.ok(`star ${blind}`);
        expect([space.list(), space.read("state"), space.read("requests")]).toEqual([names, state, requests]);
      },
    });
  });

  test("encode -o leaves the old reports or the new, and the state until they are safe", async () => {
    const space = new QuickWorkspace();
    const encode = "encode --state state -o reports responses";
    await space.ok("star keygen; star blind --state state | star eval > responses", toLines(["a", "b"]));
    const state = space.read("state");
    await space.ok(`star ${encode}`);
    const [names, reports] = [space.list(), space.read("reports")];
    await breakEachStep(space, encode, {
      prepare() {
        space.write("state", state);
        space.write("reports", "old");
      },
      async check() {
        expect(["old", reports]).toContain(space.read("reports"));
        await readState(space.path("state"));
        await space.ok(`star ${encode}`);
        expect([space.list(), space.read("reports")]).toEqual([names, reports]);
      },
    });
  });
});
