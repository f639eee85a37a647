import { expect, test } from "vitest";
import { base64Lines, flatMessage, nestedMessage } from "../testing/brave.js";
import { range } from "../testing/rounds.js";
import { parseLines, QuickWorkspace } from "../testing/workspace.js";

function withMessages() {
  const space = new QuickWorkspace();
  const paths = [
    ["os|linux", "v|1\0"],
    ["os|linux", "v|1\0"],
    ["os|linux", "v|2"],
    ...Array(2).fill(["no bar", "total|9", Uint8Array.of(0xff), "__proto__|a", "__proto__|b", "a|b|c"]),
  ];
  space.write(
    "nested",
    base64Lines(
      paths.map((path, x) => nestedMessage(path, { x, threshold: 2 }, { data: x === 0 ? "7" : "" })),
    ),
  );
  space.write(
    "flat",
    base64Lines(range(3).map((x) => flatMessage(x < 2 ? "=1+1" : "rare", { x, threshold: 2 }))).replaceAll(
      "\n",
      "\r\n",
    ),
  );
  return space;
}

test("nested messages give star's rows, or Brave's", async () => {
  const space = withMessages();
  const aggregate = "star aggregate --input-format constellation nested";
  expect(
    (await parseLines(await space.ok(aggregate))).filter(({ measurement }) => measurement[0] === "os|linux"),
  ).toEqual([
    { measurement: ["os|linux"], count: 3, rest: 1, epoch: 7, round: "constellation.2.7", aux: [] },
    {
      measurement: ["os|linux", "v|1\0"],
      count: 2,
      rest: 2,
      epoch: 7,
      round: "constellation.2.7",
      aux: ["7"],
    },
  ]);
  expect(await space.ok(`${aggregate} --format p3a`)).toBe(
    [
      '{"os":"linux","total":1,"epoch":7}',
      '{"|1":"no bar","|2":"total|9","|3":{"base64":"/w=="},"__proto__":"a","|5":"__proto__|b","|6":"a|b|c","total":2,"epoch":7}',
      '{"os":"linux","v":"1","total":2,"epoch":7}\n',
    ].join("\n"),
  );
  expect(await space.ok(`${aggregate} --format table`)).toMatch(/^os\|linux +3 +1 /m);
});

test("flat messages are aggregated and inspected", async () => {
  const space = withMessages();
  expect(
    await space.ok("gzip < flat | star aggregate --input-format sta-rs --sta-epoch hex:65 --format csv"),
  ).toBe(`measurement,count,epoch,round,aux\n'=1+1,2,,sta-rs.2,"[]"\n`);
  expect(JSON.parse(await space.ok("star inspect --input-format sta-rs --format ndjson flat"))).toEqual({
    round: "sta-rs.2",
    reports: 3,
    duplicates: 0,
    groups: 2,
    groupSizes: { 1: 1, 2: 1 },
    ciphertextLengths: { 8: 3 },
  });
  const { stderr } = await space.run("tail -n 1 flat | star aggregate --input-format sta-rs --sta-epoch e");
  expect(stderr).toContain("a value needs 2 reports");
});

test.each([
  ["sta-rs --sta-epoch e", flatMessage],
  ["constellation", (value, sender) => nestedMessage([value], sender)],
])("a range holds each message of %s to its own threshold, and rejects the others", async (format, make) => {
  const space = new QuickWorkspace();
  const groups = [
    ["at 20", 20, 20],
    ["short of 20", 20, 19],
    ["at 50", 50, 50],
    ["short of 50", 50, 49],
    ["forged", 1, 25],
    ["too low", 19, 19],
    ["too high", 51, 51],
  ];
  const messages = groups.flatMap(([value, threshold, count]) =>
    range(count).map((x) => make(value, { x, threshold })),
  );
  space.write("messages", base64Lines(messages));
  const { stdout, stderr } = await space.run(
    `star aggregate -q --input-format ${format} --threshold 20..50 --summary summary messages`,
  );
  const rows = await parseLines(stdout);
  expect(rows.map(({ measurement, count }) => `${measurement}: ${count}`)).toEqual([
    "at 50: 50",
    "at 20: 20",
  ]);
  expect(JSON.parse(space.read("summary"))).toMatchObject({
    hidden: 68,
    reasons: { "lower-threshold": 44, "higher-threshold": 51 },
  });
  expect(stderr).toContain("made for threshold 1, below --threshold 20..50");
  expect(stderr).not.toContain("protects them");
});

test.each([
  [1, ["a"]],
  [2, ["a", "a,b"]],
  [4, ["a"]],
])("under the range 2..3, an inner layer of threshold %i gives %j", async (threshold, values) => {
  const space = new QuickWorkspace();
  const message = (x) => nestedMessage(["a", "b"], { x, threshold: 3 }, { inner: { x, threshold } });
  space.write("messages", base64Lines(range(4).map(message)));
  const rows = await parseLines(
    await space.ok("star aggregate --input-format constellation --threshold 2..3 messages"),
  );
  expect(rows.map(({ measurement }) => measurement.join()).sort()).toEqual(values);
});

test("the warning of --aux-stats gives advice that fits these messages", async () => {
  const { stderr } = await withMessages().run(
    "star aggregate --input-format constellation --aux-stats nested",
  );
  expect(stderr).toContain("carry aux as bytes");
  expect(stderr).not.toContain("star encode");
});

test.each([
  ["aggregate flat", 1, "needs --input-format sta-rs"],
  ["inspect nested", 1, "needs --input-format constellation"],
  ["aggregate --input-format constellation flat", 1, "needs --input-format sta-rs"],
  [
    "aggregate --input-format sta-rs --sta-epoch wrong flat",
    1,
    "--sta-epoch seems to be wrong for 2 messages",
  ],
  ["aggregate --input-format sta-rs flat", 2, "give --sta-epoch"],
  ["aggregate --sta-epoch e flat", 2, "needs --input-format sta-rs"],
  ["aggregate --input-format constellation --threshold 3..2 nested", 2, "such as 20..50"],
  ["aggregate --input-format constellation --threshold 2..3..4 nested", 2, "such as 20..50"],
  ["aggregate --input-format constellation --threshold 2.. nested", 2, "a whole number"],
  ["aggregate --input-format constellation --threshold 3..4 nested", 1, "2, below --threshold 3..4"],
  ["aggregate --format p3a nested", 2, "--input-format constellation"],
])("star %s exits %i", async (command, status, why) => {
  expect(await withMessages().fails(`star ${command}`, status)).toContain(why);
});
