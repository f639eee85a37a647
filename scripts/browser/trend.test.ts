// The page of `star trend --html`, as its reader opens it, on results that came through real servers.

import { pathToFileURL } from "node:url";
import { expect, test } from "vitest";
import { memoryStore } from "../../src/client/store.js";
import { rotateKeys } from "../../src/key-holder/key-store.js";
import { createClient } from "../../src/library/client.js";
import { serve } from "../../src/testing/loopback.js";
import { PostOffice } from "../../src/testing/mailbox.js";
import { times } from "../../src/testing/results.js";
import { range } from "../../src/testing/rounds.js";
import { toLines, Workspace } from "../../src/testing/workspace.js";
import { useChromium } from "./profiles.js";

const newProfile = useChromium();

const PHONE = { viewport: { width: 320, height: 700 }, hasTouch: true };
const MARKUP = `</title></svg><img src=x onerror=alert(1)><script>alert(2)</script>'&amp;" onclick="`;
/** 17 December 2020, a Thursday, on which a week's epoch begins too. */
const DAY = 18_613;

async function open(space, flags = "") {
  await space.ok(`star trend results --html page.html ${flags}`);
  const page = await (await newProfile(PHONE)).newPage();
  const heard = [];
  page.on("request", (request) => heard.push(request.url()));
  page.on("console", (message) => heard.push(message.text()));
  const url = pathToFileURL(space.path("page.html")).href;
  await page.goto(url);
  expect(heard).toEqual([url]);
  return page;
}

/** What the reader sees of each match. */
async function seen(scope, selector) {
  const texts = await scope.locator(selector).filter({ visible: true }).allInnerTexts();
  return texts.map((text) => text.replace(/\s+/g, " ").trim());
}

const lineOf = (page, name) =>
  page.locator(".line", { has: page.locator(".name > bdi").getByText(name, { exact: true }) }).first();
const widthOf = (page) => page.evaluate(() => document.documentElement.scrollWidth);
const boxesOf = (paths) =>
  paths.evaluateAll((all) => all.map((each) => each.getBoundingClientRect().toJSON()));

/** `epochs` maps each number to its values. `change` may spoil an epoch's sealed lines. */
async function throughMailbox(keygen, epochs, change = (lines) => lines) {
  const office = await PostOffice.withKeys(`${keygen} --epoch ${epochs[0][0]}`);
  const { url } = await office.serve("--quota 9000 --mailbox mail");
  for (const [i, [epoch, values]] of epochs.entries()) {
    // A mailbox releases an empty epoch only if it saw that one open.
    await office.list(url);
    const lines = values.length > 0 ? change(await office.sealed(values), epoch) : [];
    for (let at = 0; at < lines.length; at += 256)
      expect(await office.post(url, epoch, lines.slice(at, at + 256))).toMatchObject({ status: 202 });
    await rotateKeys(office.space.dir, { changes: {}, to: epochs[i + 1]?.[0] ?? epoch + 1, force: true });
  }
  await office.space.ok(office.collect(url));
  return office.space;
}

/** The last byte is part of the seal's tag. */
function spoiled(line) {
  const bytes = Buffer.from(JSON.parse(line).sealed, "base64url");
  bytes[bytes.length - 1] ^= 1;
  return JSON.stringify({ sealed: bytes.toString("base64url") });
}

test("any value on any date can be read by touch, by keyboard and on paper, and gaps say why", async () => {
  const day = (texas, oregon) => [
    ...times(texas, ["Texas", "day", "gull"]),
    ...range(2).map((i) => ["Texas", "night", i]),
    ...times(oregon, ["Oregon", "day", "owl"]),
  ];
  const space = await throughMailbox(
    "--threshold 2 --layers 3 --period 1d",
    [
      [DAY, day(7, 1)],
      [DAY + 1, day(2, 2)],
      [DAY + 2, []],
      [DAY + 3, day(5, 3)],
      [DAY + 184, day(2, 6)],
    ],
    (lines, epoch) => (epoch === DAY + 1 ? lines.map(spoiled) : lines),
  );
  const page = await open(space);

  expect((await seen(page, "main > p"))[0]).toMatch(
    /^Results for 17 December 2020 to 19 June 2021 \(185 days\)\. Made on \d+ \w+ \d{4}/,
  );
  expect(await seen(page, "aside p")).toEqual([
    "Every report was rejected as unusable: 18 December 2020.",
    "No reports arrived: 19 December 2020.",
    "No result: 21 December 2020 to 18 June 2021 (180 days).",
    expect.stringMatching(/^Ended, with no result yet: 20 June 2021 to /),
  ]);
  expect(await seen(page, ".tiles .card")).toEqual([
    "Most common: Oregon 60.0% of reports",
    "Reports 10",
    "Hidden at layer 1 0% of reports",
    "Hidden at layer 2 0% of reports",
    "Hidden at layer 3 20.0% of reports",
  ]);
  expect(await seen(page, ".movers tr")).toEqual([
    "Oregon 30.0% → 60.0% ▲ 30.0 points",
    "Texas 70.0% → 40.0% ▼ 30.0 points",
    "Oregon ≤10.0% → 60.0% ▲ ≥50.0 points",
    "Texas 90.0% → 40.0% ▼ 50.0 points",
  ]);
  expect(await seen(page, ".values .table > .line .name")).toEqual(["Oregon", "Texas"]);
  expect(await seen(lineOf(page, "night"), ".row")).toEqual([
    "night 50.0% of Texas 20.0% 2 reports no change",
  ]);

  const oregon = lineOf(page, "Oregon");
  const history = [
    "19 Jun 2021 60.0% 6",
    "21 Dec 2020 to 18 Jun 2021 no result",
    "20 Dec 2020 30.0% 3",
    "19 Dec 2020 no reports arrived",
    "18 Dec 2020 every report was rejected as unusable",
    "17 Dec 2020 ≤10.0% 0–1",
  ];
  expect(await seen(page, "li")).toEqual([]);
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  expect(await seen(page, "li")).toEqual(history);
  const [[plot], [gaps]] = [
    await boxesOf(oregon.locator("figure .plot")),
    await boxesOf(oregon.locator("figure .gap")),
  ];
  expect(gaps.width / plot.width).toBeCloseTo(183 / 185);
  await oregon.locator("summary").tap();
  expect(await seen(page, "li")).toEqual([]);
  await page.getByText("2 values within it").tap();
  expect(await lineOf(page, "gull").isVisible()).toBe(false);

  await page.emulateMedia({ media: "print" });
  expect(await seen(oregon, "li")).toEqual(history);
  expect((await seen(lineOf(page, "gull"), "li")).at(-1)).toBe("17 Dec 2020 70.0% 7 100% of day");
  expect(await oregon.evaluate((line) => getComputedStyle(line).breakInside)).toBe("avoid");

  // A phone shows every word and picture that a desktop does.
  await page.emulateMedia({ media: "screen" });
  await oregon.locator("summary").tap();
  const all = async () => [
    await seen(page, "main"),
    await page.locator("svg").filter({ visible: true }).count(),
  ];
  const onPhone = await all();
  expect(await widthOf(page)).toBe(320);
  await page.setViewportSize({ width: 1200, height: 800 });
  expect(await all()).toEqual(onPhone);

  // An epoch without a valid report is dated by its own summary.
  expect(await space.ok(`mkdir one; cp results/web/${DAY + 1}.* one; star trend one`)).toContain(
    "unusable: 18 December 2020",
  );

  const filtered = await open(space, "--prefix Texas --depth 2");
  expect([await filtered.title(), ...(await seen(filtered, "h1"))]).toEqual([
    "web, only Texas, to layer 2: trends",
    "web, only Texas, to layer 2",
  ]);
  expect((await seen(filtered, ".tiles h3"))[0]).toBe("Selected: Texas");
});

test("a fall that spoiled mail could explain is not shown", async () => {
  const values = [...times(40, "lynx"), ...times(40, "links")];
  const space = await throughMailbox(
    "--threshold 5 --period 1d",
    [
      [DAY, values],
      [DAY + 1, values],
    ],
    (lines, epoch) => lines.map((line, i) => (epoch > DAY && i < 30 ? spoiled(line) : line)),
  );
  const page = await open(space);
  expect(await seen(page, "aside p")).toContain("Reports rejected as unusable: 30 for 18 December 2020.");
  expect(await seen(page, ".movers p")).toEqual(["No value clearly rose or fell."]);
  expect(await seen(page, ".change:is(.up, .down)")).toEqual(["▲ 30"]);
});

test("a private round states its guarantee, and has shares only of the active clients", async () => {
  const answers = [...times(600, ["", null]), ...times(486, ["os", "linux"])];
  const space = await throughMailbox("--threshold 20 --epsilon 1 --delta 1e-8 --period 1w", [
    [DAY / 7, [["os", "linux"]]],
    [DAY / 7 + 1, answers],
  ]);
  expect(await space.fails("star trend results --html page.html", 2)).toContain("give --questions");
  const page = await open(space, "--no-questions");
  expect(await seen(page, "aside p")).toContain("Nothing was revealed: the week of 17 December 2020.");
  expect((await seen(page, "#method"))[0]).toMatch(/ε = 1 and δ = 1e-8: .* 2\.72 times as likely/);
  await lineOf(page, "linux").locator("summary").tap();
  expect(await seen(page, "li")).toEqual([
    expect.stringMatching(/^24 Dec 2020 ~\d+ \(\d+–\d+\)$/),
    "17 Dec 2020 nothing was revealed",
  ]);
  expect((await seen(page, ".cards, .table")).join()).not.toContain("%");

  const os = { about: "Operating system", values: ["mac", "linux"] };
  space.write("q.json", JSON.stringify({ version: 1, questions: { os } }));
  const asked = await open(space, "--questions q.json");
  expect(await seen(asked, ".values h2")).toEqual(["Operating system os"]);
  expect(await seen(asked, ".values summary")).toEqual([
    expect.stringMatching(/^linux ~[\d.]+% \([\d.]+–[\d.]+%\) ~\d+ clients \(\d+–\d+\)$/),
    expect.stringMatching(/^mac ≤[\d.]+% 0–113 clients$/),
    expect.stringMatching(/^other ≤/),
  ]);
  expect(await widthOf(asked)).toBe(320);
});

/** Each epoch is its release's questions, and what each of its users recorded. */
async function throughClients(keygen, epochs) {
  const office = await PostOffice.withKeys(`${keygen} --epoch ${DAY / 7}`);
  const { space } = office;
  const { url } = await office.serve("--quota 9000 --mailbox mail");
  for (const [i, { questions, users }] of epochs.entries()) {
    space.write("q.json", JSON.stringify({ version: 1, questions }));
    const config = await space.ok(
      `star client config --server ${url} --opt-out --count-ci --questions q.json`,
    );
    for (const user of users) {
      const client = createClient({ config, store: memoryStore() });
      for (const name in questions)
        for (const value of [user[name] ?? []].flat()) await client.record(name, value);
      expect(await client.flush()).toMatchObject({ sent: 1 });
    }
    await rotateKeys(space.dir, { changes: {}, to: DAY / 7 + i + 1, force: true });
  }
  await space.ok(office.collect(url));
  return space;
}

test("the forms of a changing release need no flag, and read rightly on a phone, on paper and in the dark", async () => {
  const os = { about: "Operating system", values: ["linux", "mac", "bsd"] };
  const build = { about: "How long a build took, in seconds", buckets: [5, 1200], by: "os" };
  const crash = { about: MARKUP, most: 2 };
  const users = (onMac) => [
    ...times(11, { os: "linux", build: 2 }),
    ...times(9, { os: "mac", build: onMac, crash: [MARKUP, "b", "c"] }),
    ...times(3, { os: "plan9" }),
    { os: "linux", build: 2000 },
  ];
  const space = await throughClients("--threshold 3 --period 1w", [
    { questions: { os, build }, users: users(3) },
    { questions: { os, build: { ...build, buckets: [5, 30, 1200] }, crash }, users: users(40) },
  ]);
  const page = await open(space);
  const section = (name) => page.locator(".values", { has: page.locator(`h2 code:text-is("${name}")`) });

  expect(await seen(page, ".finding")).toEqual([
    "build is higher where os is mac. In the week of 24 December 2020, 100% of the answers were 5 or more, against at most 8.4% elsewhere.",
  ]);
  expect(await seen(section("build"), "header > :not(.key)")).toEqual([
    "How long a build took, in seconds build",
    "24 clients asked, 21 answered (87.5%). The median answer is under 5. A bucket's change is among those who answered.",
    "The question changed in the week of 24 December 2020 (new buckets).",
  ]);
  expect(await seen(section("build"), "summary")).toEqual([
    "under 5 52.4% of those who answered 45.8% 11 clients ▼ 42.9 points",
    "5 to under 30 ≤4.8% of those who answered ≤4.2% 0–1 clients",
    "30 to under 1,200 42.9% of those who answered 37.5% 9 clients",
    "1,200 or more ≤4.8% of those who answered ≤4.2% 0–1 clients unclear",
    "no answer 12.5% 3 clients no change",
    "5 to under 1,200 not asked",
  ]);
  expect(await seen(section("crash"), "header p")).toEqual([
    "24 clients asked, 9 answered (37.5%). A client can give up to 2 answers. 9 clients filled every place, so shares may be low.",
    "It was first asked in the week of 24 December 2020.",
  ]);
  expect(await page.locator("img, script, [onclick], [onerror]").count()).toBe(0);
  expect(await seen(section("os"), ".line .name")).toEqual(["linux", "mac", "bsd", "other", "no answer"]);
  expect((await seen(page, "#method"))[0]).toMatch(
    /"unclear" where .* A client is one .* "other" stands for /,
  );
  await page.locator(".groups .fold summary").nth(1).tap();
  expect((await seen(page, ".groups .line .name")).slice(0, 3)).toEqual([
    "linux › 5 or more 12 clients asked; median under 5",
    "mac › 5 or more 9 clients asked; median 30 to under 1,200",
    "under 5 0% of those who answered",
  ]);

  const [heading] = await boxesOf(page.locator(".values h2"));
  expect([heading.top + (await page.evaluate(() => scrollY)) < 700, await widthOf(page)]).toEqual([
    true,
    320,
  ]);
  const styleOf = (locator, name) =>
    locator.first().evaluate((each, name) => getComputedStyle(each)[name], name);
  expect(await styleOf(page.getByText("no change"), "color")).toBe(
    await styleOf(page.locator("small"), "color"),
  );
  const [plot, hidden] = await boxesOf(
    lineOf(page, "1,200 or more").locator("summary :is(.plot, .plot .range)"),
  );
  expect(hidden.height / plot.height).toBeLessThan(0.1);

  await page.emulateMedia({ colorScheme: "dark" });
  const swatch = page.locator(".swatch", { has: page.locator(".gap") });
  expect(await styleOf(swatch, "outline")).toContain("rgb(111, 126, 141)");
  await page.emulateMedia({ media: "print" });
  expect(await seen(lineOf(page, "5 to under 1,200"), "li")).toEqual([
    "24 Dec 2020 not asked",
    "17 Dec 2020 ≤4.2% 0–1 ≤4.8% of those who answered",
  ]);
  for (const name of ["breakInside", "breakAfter"])
    expect(await styleOf(page.locator("header"), name)).toBe("avoid");
});

test("names stay text and stay apart, in one epoch or in 200, on a page that stands alone", async () => {
  const space = new Workspace();
  await space.ok(
    "star ohttp keygen & star keygen --collection web --threshold 2 --layers 2 --pad-bytes 256; wait $!",
  );
  const gateway = await serve(space, "gateway --store store --accept star.json");
  const relay = await serve(space, `relay --to ${gateway.url}`);
  const urls = ["a", "b"].map((end) => `https://example.org/${"long/".repeat(30)}${end}`);
  const names = [MARKUP, ...urls, "a b", "a  b", "a\u00a0b", "a b "];
  const first = [...times(8, ["مصر", "القاهرة"]), ...names.flatMap((name) => times(2, [name, MARKUP]))];
  const send = (values) =>
    space.ok(
      `star encode > r; star rotate; star submit r --relay ${relay.url}
      star rotate; star collect --late 1 --store store --accept star.json --results results`,
      toLines(values),
    );
  await send(first);
  const page = await open(space);

  expect(await page.locator("img, script, [onclick], [onerror]").count()).toBe(0);
  expect((await seen(page, ".values .table > .line .name")).sort()).toEqual(
    ["مصر", JSON.stringify(MARKUP), ...urls, "a b", '"a␣␣b"', '"a\\u00a0b"', '"a b "'].sort(),
  );
  const clipped = (all) =>
    all.filter((each) => each.scrollWidth > each.clientWidth || each.scrollHeight > each.clientHeight);
  expect([await page.locator(".name").evaluateAll(clipped), await widthOf(page)]).toEqual([[], 320]);
  const [parent, child, other] = await boxesOf(page.locator(".name > bdi"));
  expect([child.left > parent.left, other.left]).toEqual([true, parent.left]);
  const [long, , short] = await boxesOf(page.locator(".bar path"));
  expect(long.width / short.width).toBeCloseTo(4);

  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  expect(await background()).toBe("rgb(245, 247, 250)");
  await page.emulateMedia({ colorScheme: "dark" });
  expect(await background()).toBe("rgb(17, 22, 28)");
  await page.evaluate(() =>
    document.head.append(Object.assign(document.createElement("script"), { text: "window.ran = true" })),
  );
  expect(await page.evaluate(() => window.ran)).toBeUndefined();

  // The other epochs repeat the result of epoch 2.
  await send([...times(2, ["a b", "x"]), ["مصر", "x"]]);
  for (const epoch of range(199, 1)) {
    space.write(`results/web/${epoch}.ndjson`, space.read("results/web/2.ndjson"));
    const summary = { ...JSON.parse(space.read("results/web/2.summary.json")), epoch };
    space.write(`results/web/${epoch}.summary.json`, JSON.stringify(summary));
  }
  const egypt = lineOf(await open(space), "مصر");
  await egypt.locator("summary").tap();
  expect((await seen(egypt, "li")).slice(198)).toEqual(["period 1 ≤33.4% 0–1", "period 0 36.4% 8"]);
  const paint = (path) => [getComputedStyle(path).fill, getComputedStyle(path).stroke];
  expect(await egypt.locator("figure .range").evaluate(paint)).toEqual(["rgb(240, 205, 138)", "none"]);
});
