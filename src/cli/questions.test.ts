import { expect, test } from "vitest";
import { PostOffice } from "../testing/mailbox.js";

const AT = "--config c.json --store s";
const file = (questions) => JSON.stringify({ version: 1, questions });
const QUESTIONS = file({
  command: { about: "Subcommands used", values: ["build", "test"], most: 3 },
  seconds: { about: "How long a build took", buckets: [1, 5] },
});

test("a script answers questions, and its user sees them and refuses", async () => {
  const office = await PostOffice.withKeys("--threshold 1 --period 52w");
  const { space } = office;
  const { url } = await office.serve();
  space.write("q.json", QUESTIONS);
  const made = await space.run(`star client config --server ${url} --questions q.json -o c.json`);
  expect(made.stderr).toContain("with 4 places; one address may send 5 forms");
  const json = async (script) => JSON.parse(await space.ok(script));
  expect((await space.run(`echo 7 | star client record seconds ${AT}`)).stderr).toContain(
    "until star client opt-in",
  );
  await space.ok(`star client opt-in --store s
    echo build | star client record command --input-format lines ${AT}; star client flush ${AT}
    echo 3 | star client record seconds ${AT}; echo '"test"' | DO_NOT_TRACK=1 star client record command ${AT}`);
  expect((await json(`star client status ${AT}`)).questions).toMatchObject({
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
  expect(office.counts(JSON.parse(space.read("star.json")).epoch - 1)).toEqual([
    "command,,2 1",
    "command,,3 1",
    "command,build 1",
    "seconds,,1 1",
  ]);
});

test("a script gives a stack as text, and the store holds none of its paths", async () => {
  const office = await PostOffice.withKeys();
  const { space } = office;
  space.write("q.json", file({ crash: { about: "Crash", stack: true } }));
  const stack = JSON.stringify("TypeError: private\n    at parse (/home/private/config.js:1:1)");
  await space.ok(
    `star client config --server ${(await office.serve()).url} --opt-out --questions q.json -o c.json`,
  );
  await space.ok(`star client record crash ${AT}`, stack);
  const { questions } = JSON.parse(await space.ok(`star client status ${AT}`));
  expect(questions.crash).toMatchObject({ stack: true, waiting: ["TypeError < parse (config.js)"] });
  expect(space.read("s/outbox.json")).not.toContain("private");
});

test("client config warns if a whole form's guarantee is weak, though each place's is not", async () => {
  const office = await PostOffice.withKeys("--threshold 20 --epsilon 1 --delta 1e-8");
  const { url } = await office.serve("--mailbox mail");
  async function toldOf(most) {
    office.space.write("q.json", file({ crash: { about: "Crash", most } }));
    return (await office.space.run(`star client config --server ${url} --questions q.json`)).stderr;
  }
  expect(await toldOf(3)).toMatch(/^(?!.*is weak).*a form costs epsilon 3 /s);
  expect(await toldOf(4)).toContain("warning: epsilon 4 is weak");
});

test("client config warns of a question with more places than half the threshold", async () => {
  const office = await PostOffice.withKeys("--threshold 6");
  const { space } = office;
  const { url } = await office.serve("--mailbox mail");
  const config = `star client config --server ${url} --questions q.json`;
  const asking = (members) => file({ os: { about: "System" }, crash: { about: "Crash", ...members } });
  for (const members of [{ most: 4 }, { most: 3, by: "os" }]) {
    space.write("q.json", asking(members));
    expect((await space.run(config)).stderr).toMatch(
      /one address alone can add 4 to a count.*largest "most"/,
    );
  }
  space.write("q.json", asking({ most: 3 }));
  expect((await space.run(config)).stderr).toMatch(/^(?!.*one address alone).*may send 1 form/s);
});

test.each([
  ["--threshold 6", "--quota 4", undefined],
  [
    "--threshold 5",
    "--quota 4",
    'add 3 to a count, which is over half the threshold; raise the threshold, or lower the largest "most"',
  ],
  ["--threshold 6", "--quota 8", "bring an answer to the threshold; raise the threshold, or lower the quota"],
])("client config says what one address can do under %s and %s", async (keygen, quota, warning) => {
  const office = await PostOffice.withKeys(keygen);
  const { url } = await office.serve(`${quota} --mailbox mail`);
  office.space.write("q.json", QUESTIONS);
  const { stderr } = await office.space.run(`star client config --server ${url} --questions q.json`);
  expect(/one address alone can (.*)/.exec(stderr)?.[1]).toBe(warning);
});

test("client config knows the cost beforehand, and refuses what could not be answered", async () => {
  const office = await PostOffice.withKeys("--threshold 200 --epsilon 0.1 --delta 1e-9");
  const { space } = office;
  const config = `star client config --server ${(await office.serve()).url} --questions q.json`;
  space.write("q.json", QUESTIONS);
  expect((await space.run(`${config} --budget 0.4`)).stderr).toContain("epsilon 0.4 and delta 4.7e-9");
  expect(await space.fails(`${config} --budget 0.3`, 2)).toContain("the form's 4 places, 0.4");
  space.write("q.json", file({ q: { about: "a", values: ["x".repeat(70_000)] } }));
  expect(await space.fails(config)).toContain('in the question "q", "values" lists one that is too long');
  space.write("q.json", QUESTIONS);
  expect(await space.fails(`star keygen --force --layers 2; ${config}`, 2)).toContain("without layers");
});
