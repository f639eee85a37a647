import { expect, test } from "vitest";
import { PostOffice } from "../testing/mailbox.js";

const AT = "--config c.json --store s";
const file = (questions) => JSON.stringify({ version: 1, questions });
const QUESTIONS = file({
  command: { about: "Subcommands used", values: ["build", "test"], most: 9 },
  seconds: { about: "How long a build took", buckets: [1, 5] },
});

test("a script answers questions, and its user sees them and refuses", async () => {
  const office = await PostOffice.withKeys("--threshold 1 --period 52w");
  const { space } = office;
  const { url } = await office.serve();
  space.write("q.json", QUESTIONS);
  const made = await space.run(`star client config --server ${url} --mailbox --questions q.json -o c.json`);
  expect(made.stderr).toContain("5 reports an epoch");
  const json = async (script) => JSON.parse(await space.ok(script));
  await space.ok(`echo build | star client record command --input-format lines ${AT}; star client flush ${AT}
    echo 3 | star client record seconds ${AT}; echo '"test"' | DO_NOT_TRACK=1 star client record command ${AT}`);
  expect((await json(`star client status ${AT}`)).questions).toEqual({
    command: { about: "Subcommands used", waiting: [], sent: ["build"] },
    seconds: { about: "How long a build took", waiting: ["1..5"], sent: [] },
  });
  expect(await space.fails(`echo 1 | star client record typo ${AT}`, 2)).toContain('"command", "seconds"');

  expect((await space.run("star client opt-out --store typo")).stderr).toContain("typo held no store");
  expect((await space.run("star client opt-out --store s")).stderr).not.toContain("held no store");
  await space.ok(`star client forget --store s; echo 9 | star client record seconds ${AT}`);
  expect(await json(`star client flush ${AT}`)).toMatchObject({ encoded: 0, sent: 0, waiting: 0 });
  expect(await json(`star client opt-in --store s; star client status ${AT}`)).not.toHaveProperty("optedOut");
  await office.rotate();
  await space.ok(office.collect(url));
  expect(office.counts(JSON.parse(space.read("star.json")).epoch - 1)).toEqual([", 1", "command,build 1"]);
});

test("client config knows the cost beforehand, and refuses what could not be answered", async () => {
  const { space } = await PostOffice.withKeys("--threshold 200 --epsilon 0.1 --delta 1e-9");
  const config = "star client config --server https://keys.invalid --mailbox --questions q.json";
  space.write("q.json", QUESTIONS);
  expect((await space.run(`${config} --budget 0.5`)).stderr).toContain("epsilon 0.5 and delta 5e-9");
  expect(await space.fails(`${config} --budget 0.4`, 2)).toContain("the questions' 5 reports, 0.5");
  space.write("q.json", file({ q: { about: "a", values: ["x".repeat(56)] } }));
  expect(await space.fails(config)).toContain('in the question "q", "values" makes an answer of 64 bytes');
  expect(await space.fails(`star keygen --force --layers 2; ${config}`, 2)).toContain("without layers");
});
