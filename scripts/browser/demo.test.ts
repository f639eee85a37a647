// `npm run demo:web`, as a visitor uses it.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { finished, ROOT, Workspace } from "../../src/testing/workspace.js";
import { useChromium } from "./profiles.js";

const newProfile = useChromium();

const MARKUP = "<img src=x onerror=alert(1)>WWWWWWWWWWWW";
const USUAL = [
  "10 reports in all",
  "news.example 4 reports",
  "search.example 3 reports",
  "Rarer values, unread 3 reports",
];
const MAIL = /\/mail\/\d+$/;

async function startDemo() {
  const work = new Workspace();
  // In a process group of its own, since Ctrl-C signals a whole group.
  const demo = spawn(process.execPath, ["--import", "tsx", "scripts/web-demo/run.ts"], {
    cwd: ROOT,
    env: work.env,
    detached: true,
  });
  const pressCtrlC = () => process.kill(-demo.pid, "SIGINT");
  await once(demo.stdout, "readable");
  const urls = String(demo.stdout.read()).match(/http:\S+/g);
  const ended = finished(demo);
  onTestFinished(async () => {
    if ((demo.exitCode ?? demo.signalCode) === null) pressCtrlC();
    await ended;
  });
  if (!urls) expect.fail((await ended).stderr);
  const folders = () => readdirSync(work.tmp).filter((name) => name.startsWith("star-"));
  return { urls, site: urls[1], pressCtrlC, ended, folders };
}

async function openTab(profile, site) {
  const tab = await profile.newPage();
  await tab.goto(site);
  return tab;
}

const field = (tab, client) => tab.getByRole("textbox", { name: `Client ${client}`, exact: true });
const button = (tab, name) => tab.getByRole("button", { name });
const notes = (tab) => tab.locator(".note").allTextContents();
const sees = (tab, text) => tab.getByText(text).filter({ visible: true }).first().waitFor();
const hasSent = (tab, epoch, count) =>
  sees(tab, `Epoch ${epoch} is open. This page has sent it ${count} report`);

async function type(tab, values) {
  for (const [i, value] of values.entries()) await field(tab, i + 1).fill(value);
}

/** Waits for the epoch's result, and gives its lines as they are shown. */
async function resultOf(tab, epoch) {
  const heading = tab.getByRole("heading", { name: `Epoch ${epoch}`, exact: true });
  const text = await tab.locator("article", { has: heading }).innerText();
  return text
    .replace(/\n(?=\d)/g, " ")
    .replace(`Epoch ${epoch} `, "")
    .split("\n");
}

/** The next such request reaches its server, and the page does not get the answer. `done` follows the answer. */
async function intercept(profile, url, fate = (route) => route.abort()) {
  let answered: (value?: unknown) => void;
  const done = new Promise((resolve) => {
    answered = resolve;
  });
  await profile.route(
    url,
    (route) =>
      route
        .fetch()
        .then(() => fate(route))
        .then(answered),
    { times: 1 },
  );
  return { done };
}
const never = () => {};

test("on a phone and on paper, it shows what opened and what stayed hidden, and Ctrl-C leaves nothing", async () => {
  const { urls, site, pressCtrlC, ended, folders } = await startDemo();
  const phone = {
    viewport: { width: 320, height: 640 },
    hasTouch: true,
    isMobile: true,
    colorScheme: "dark",
  };
  const tab = await openTab(await newProfile(phone), site);
  await button(tab, "Send").tap();
  await hasSent(tab, 1, 10);
  expect(new Set(await tab.locator("#mail li").allTextContents()).size).toBe(10);
  await button(tab, "Close epoch 1").tap();
  expect(await resultOf(tab, 1)).toEqual(USUAL);
  expect((await notes(tab)).slice(2, 4)).toEqual(["opened in epoch 1", "hidden in epoch 1"]);
  expect(
    await tab.locator("article").evaluate((card) => card.getBoundingClientRect().bottom <= innerHeight),
  ).toBe(true);

  await type(tab, [
    MARKUP,
    MARKUP,
    MARKUP,
    "caf\u00e9",
    "cafe\u0301",
    " caf\u00e9 \u200b",
    "x".repeat(100),
    " ",
    "\u0001".repeat(40),
  ]);
  await field(tab, 1).press("Enter");
  expect(await tab.locator("li:has(:focus) label").textContent()).toContain("Client 2");
  expect(await tab.locator("textarea:read-only").count()).toBe(0);
  await button(tab, "Send").tap();
  await hasSent(tab, 2, 8);
  expect((await notes(tab)).slice(6, 8)).toEqual(["Too long: remove 60 characters.", "sends nothing"]);
  await field(tab, 7).fill("😀".repeat(40));
  await button(tab, "Send").tap();
  await button(tab, "Close epoch 2").tap();
  const second = [
    "9 reports in all",
    `${MARKUP} 3 reports`,
    "caf\u00e9 3 reports",
    "Rarer values, unread 3 reports",
  ];
  expect(await resultOf(tab, 2)).toEqual(second);
  expect((await notes(tab)).slice(3, 7)).toEqual([
    ...Array(3).fill("opened in epoch 2"),
    "hidden in epoch 2",
  ]);
  expect(await tab.locator("img").count()).toBe(0);

  const all = (selector, look) => tab.locator(selector).evaluateAll(look);
  const clipped = (list) =>
    list.filter(
      (each) =>
        each.scrollWidth > each.clientWidth ||
        (each.matches("textarea") && each.scrollHeight > each.clientHeight),
    ).length;
  expect(await all("html, textarea, li, pre", clipped)).toBe(0);
  expect(await tab.evaluate(() => innerWidth)).toBe(320);
  expect(
    Math.min(...(await all("button, textarea", (list) => list.map((each) => each.offsetHeight)))),
  ).toBeGreaterThanOrEqual(44);

  await tab.emulateMedia({ media: "print" });
  expect([await resultOf(tab, 1), await resultOf(tab, 2)]).toEqual([USUAL, second]);
  expect([await all("html, textarea, li, pre", clipped), await tab.getByRole("button").count()]).toEqual([
    0, 0,
  ]);
  const { breakInside, color } = await tab
    .locator("article")
    .first()
    .evaluate((card) => ({ ...getComputedStyle(card) }));
  expect([breakInside, color]).toEqual(["avoid", "rgb(29, 32, 38)"]);
  await tab.emulateMedia({ media: "screen" });

  const fromElsewhere = { method: "POST", body: "3", headers: { origin: "https://other.example" } };
  expect((await fetch(`${site}/close.json`, fromElsewhere)).status).toBe(403);
  expect(folders()).toHaveLength(1);
  pressCtrlC();
  expect(await ended).toMatchObject({ status: 0, stderr: "" });
  expect(folders()).toEqual([]);
  for (const url of urls) await expect(fetch(url)).rejects.toThrow();
  await button(tab, "Send").tap();
  await sees(tab, "Check that the demo still runs");
});

test("reloads, lost answers and a failing server lose no report, and move none", async () => {
  const { site } = await startDemo();
  const profile = await newProfile();
  // The date stands still, so that an interrupted client waits however slow the machine is.
  await profile.clock.setFixedTime(Date.now());
  const tab = await openTab(profile, site);
  await field(tab, 7).fill("clinic.example");
  await tab.reload();

  // The first client is cut off while it encodes. Its epoch must wait for it, through another reload.
  const asked = await intercept(profile, "**/eval", never);
  await button(tab, "Send").click();
  await asked.done;
  await tab.reload();
  await sees(tab, "Client 1 was interrupted");
  await button(tab, "Close epoch 1").click();
  await button(tab, "Close epoch 1").and(tab.locator(":disabled")).waitFor();
  await tab.reload();
  await sees(tab, "Client 1 was interrupted");
  expect(await (await fetch(`${site}/epochs.json`)).json()).toEqual({ open: 1, results: [] });
  const closed = await intercept(profile, "**/close.json", never);
  // Then it is cut off while it mails, and mails again at once.
  const posted = await intercept(profile, MAIL, never);
  await profile.clock.setSystemTime(Date.now() + 60_000);
  await posted.done;
  await tab.reload();
  await closed.done;
  await tab.reload();
  const expected = [
    "10 reports in all",
    "news.example 4 reports",
    "clinic.example 3 reports",
    "search.example 3 reports",
  ];
  expect(await resultOf(tab, 1)).toEqual(expected);
  await hasSent(tab, 2, 0);

  await profile.route("**/star.json", (route) => route.fulfill({ status: 503 }));
  for (const url of ["**/eval", MAIL]) await intercept(profile, url);
  await profile.route("**/close.json", (route) => route.fetch().then(() => route.abort()));
  await button(tab, "Send").click();
  await sees(tab, "The key holder did not take client 1’s report");
  await profile.unroute("**/star.json");
  await button(tab, "Close epoch 2").click();
  await sees(tab, "The demo does not answer");
  await profile.unrouteAll({ behavior: "wait" });
  expect([await resultOf(tab, 2), await resultOf(tab, 1)]).toEqual([expected, expected]);
  await hasSent(tab, 3, 0);
  await tab.locator("#problem").waitFor({ state: "hidden" });
  expect(await notes(tab)).toEqual(Array(10).fill("opened in epoch 2"));
});

test("two tabs are the same ten clients, and another browser is ten more", async () => {
  const { site } = await startDemo();
  const profile = await newProfile();
  const tabs = [await openTab(profile, site), await openTab(profile, site)];
  /** As in a tab that has yet to hear of the other's press. */
  async function pressInBoth(name) {
    const buttons = await Promise.all(tabs.map((tab) => button(tab, name).elementHandle()));
    await Promise.all(buttons.map((each) => each.dispatchEvent("click")));
  }
  // A draft that has been sent must not come back over what the other tab sends later.
  await field(tabs[1], 1).fill("news.example");
  await pressInBoth("Send");
  for (const tab of tabs) await hasSent(tab, 1, 10);
  await pressInBoth("Close epoch 1");
  for (const tab of tabs) expect(await resultOf(tab, 1)).toEqual(USUAL);
  await hasSent(tabs[0], 2, 0);

  // The other browser closes the epoch while this one's second report is on its way.
  const other = await openTab(await newProfile(), site);
  await type(other, ["lynx", "lynx", ...Array(8).fill("")]);
  await button(other, "Send").click();
  await hasSent(other, 2, 2);
  await type(tabs[0], ["lynx", "w3m", ...Array(8).fill("")]);
  let posts = 0;
  await profile.route(MAIL, async (route) => {
    if (++posts === 2)
      await button(other, "Close epoch 2")
        .click()
        .then(() => resultOf(other, 2));
    await route.continue();
  });
  await button(tabs[0], "Send").click();
  for (const tab of [...tabs, other])
    expect(await resultOf(tab, 2)).toEqual(["3 reports in all", "lynx 3 reports"]);
  expect((await notes(tabs[1])).slice(0, 2)).toEqual([
    "opened in epoch 2",
    "epoch 2 closed before an answer came",
  ]);
  expect(await field(tabs[1], 1).inputValue()).toBe("lynx");
});
