// Files that belong to someone else, and folders and mounts that allow less than usual.

import { chmodSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { describe, expect, test } from "vitest";
import { starWith, succeeds } from "../testing/faults.js";
import { STAR } from "../testing/servers.js";
import { Workspace } from "../testing/workspace.js";

const as = (id) => `setpriv --reuid ${id} --regid ${id} --clear-groups`;
const [SERVER, STRANGER] = [as(4001), as(4002)];
/** Its input never ends, so a command that fails has failed before its work. */
const ENDLESS = "< <(yes 1)";

function shared() {
  const space = new Workspace();
  chmodSync(dirname(space.dir), 0o755);
  return space;
}

function ownerOf(space, name) {
  const { uid, gid } = statSync(space.path(name));
  return `${uid}:${gid}`;
}

describe.runIf(succeeds(`${SERVER} '${STAR}' --version`))("among several users", () => {
  test("what root writes in a server's key folder stays the server's", async () => {
    const space = shared();
    await space.ok(`chown 4001:4001 .; ${SERVER} star keygen; ${SERVER} star ohttp keygen
      umask 077; star rotate; star ohttp keygen --rotate
      echo 1 | star encode --eval-command "star eval --quota 9 --identity a"`);
    expect(await space.ok("find . -not -user 4001 -o -not -group 4001")).toBe("");
    await space.ok(`echo 1 | ${SERVER} star encode --eval-command "star eval --quota 9 --identity a"`);
  });

  test("root's status leaves a user no store, and forget fails on a store that it may not read", async () => {
    const space = shared();
    const at = "--config c.json --store home/store";
    await space.ok(`star keygen; star ohttp keygen; install -d -o 4001 home
      star client config --server http://127.0.0.1:1 --opt-out -o c.json; star client status ${at}`);
    expect(space.list("home")).toEqual([]);
    await space.ok(`echo 1 | star client record a ${at}`);
    expect(await space.fails(`${SERVER} star client forget ${at}`)).toContain("EACCES");
  });

  test("the counts go to the key's owner where the folder is root's", async () => {
    const space = shared();
    await space.ok("star keygen; chown 4001:4003 star.key; star eval --quota 9 --identity a");
    expect(ownerOf(space, "star.quota")).toBe("4001:4003");
  });

  test("a user who cannot leave a key to its owner does not replace it", async () => {
    const space = shared();
    await space.ok(`chmod 777 .; ${SERVER} star keygen; chmod 644 star.key`);
    const before = [space.list(), space.read("star.key")];
    expect(await space.fails(`${STRANGER} star rotate`)).toContain("could not read the new file");
    expect([space.list(), space.read("star.key")]).toEqual(before);
  });

  test("a lock that root left is no obstacle, even where it cannot be removed", async () => {
    const space = shared();
    await space.ok(`chmod 1777 .; umask 077; ${SERVER} star keygen`);
    await space.run(`BREAK_AT=2 exec ${starWith("break-at-step")} rotate`);
    expect(space.list().join()).toContain(".star.key.lock-");
    await space.ok(`${SERVER} star rotate`);
  });

  test("-o keeps the owner, but secrets do not go to whoever planted a file", async () => {
    const space = shared();
    await space.ok(`star keygen; chmod 1777 .; touch out state; chown 4002:4003 out state
      echo 1 | star blind --state state -o out`);
    expect([ownerOf(space, "out"), ownerOf(space, "state")]).toEqual(["4002:4003", "0:0"]);
  });

  test("a drop folder takes outputs, and another user's file in it is refused before the work", async () => {
    const space = shared();
    await space.ok(`star keygen --threshold 2; mkdir -m 1733 drop; echo old > drop/theirs; chmod 666 drop/theirs
      for round in 1 2; do echo 1 | ${SERVER} star blind --force --state drop/state -o drop/out; done`);
    for (const command of ["tally -o", "aggregate --summary", "blind --force --state"]) {
      expect(await space.fails(`${SERVER} star ${command} drop/theirs ${ENDLESS}`)).toContain(
        "sticky folder",
      );
    }
    expect([space.list("drop"), space.read("drop/theirs")]).toEqual([["out", "state", "theirs"], "old\n"]);
    expect(space.read("drop/out")).toContain("blinded");
  });
});

test.runIf(succeeds("unshare -m true"))("a mounted file is refused before the work", async () => {
  const space = new Workspace();
  await space.ok("star keygen; star ohttp keygen; echo old > 'a file'");
  const key = space.read("gateway.key");
  const mounted = (file, command) => `unshare -m sh -c 'mount --bind "$0" "$0"; star ${command}' '${file}'`;
  for (const command of ["tally -o", "aggregate --summary", "blind --force --state"]) {
    expect(await space.fails(`${mounted("a file", `${command} "$0"`)} ${ENDLESS}`)).toContain("mount point");
  }
  expect(await space.fails(mounted("gateway.pub", "ohttp keygen --rotate"))).toContain("mount point");
  expect([space.read("a file"), space.read("gateway.key")]).toEqual(["old\n", key]);
});
