// `npm run demo:web`, as a visitor uses it.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { ROOT, Workspace } from "../../src/testing/workspace.js";
import { useChromium } from "./profiles.js";

const newProfile = useChromium();

const MARKUP = "<img src=x onerror=alert(1)>WWWWWWWWWWWW";
const [TWO, ONE] = ["A hidden value 2 reports", "A hidden value 1 report"];
const USUAL = ["10 reports in all", "news.example 4 reports", "search.example 3 reports", TWO, ONE];
const MAIL = /\/mail\/\d+$/;
const PHONE = { viewport: { width: 320, height: 640 }, hasTouch: true, isMobile: true, colorScheme: "dark" };

function spawnDemo(...args) {
  const work = new Workspace();
  // In a process group of its own, since Ctrl-C signals a whole group.
  const demo = spawn(process.execPath, ["--import", "tsx", "scripts/web-demo/run.ts", ...args], {
    cwd: ROOT,
    env: { ...work.env, CI: "true" },
    detached: true,
  });
  let printed = "";
  for (const stream of [demo.stdout, demo.stderr]) {
    stream.on("data", (text) => {
      printed += text;
    });
  }
  const ended = once(demo, "close").then(([status]) => ({ status, printed }));
  const isRunning = () => (demo.exitCode ?? demo.signalCode) === null;
  function pressCtrlC() {
    if (isRunning()) for (const signal of ["SIGINT", "SIGCONT"]) process.kill(-demo.pid, signal);
    return ended;
  }
  onTestFinished(pressCtrlC);
  return {
    pid: demo.pid,
    ended,
    pressCtrlC,
    folders: () => readdirSync(work.tmp).filter((name) => name.startsWith("star-")),
    /** Waits until the terminal shows this, and gives the match. */
    async says(pattern) {
      while (!pattern.test(printed) && isRunning()) await setTimeout(20);
      return printed.match(pattern) ?? expect.fail((await ended).printed);
    },
  };
}

async function startDemo(port = "0") {
  const demo = spawnDemo("--port", port);
  const [, server, pid, site] = await demo.says(/(http:\S+) \(process (\d+)\).*Open (\S+) in/s);
  return { ...demo, server, keyHolderPid: Number(pid), site };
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

const hasNoProblem = (tab) => tab.locator("#problem").waitFor({ state: "hidden" });

/** Whether a finger on the middle of the button would press it. */
const isInReach = (tab, name) =>
  button(tab, name).evaluate((each) => {
    const { x, y, width, height } = each.getBoundingClientRect();
    return document.elementFromPoint(x + width / 2, y + height / 2) === each;
  });

async function type(tab, values) {
  for (const [i, value] of values.entries()) await field(tab, i + 1).fill(value);
}

/** The other clients send nothing. */
const typeOnly = (tab, values) => type(tab, [...values, ...Array(10 - values.length).fill("")]);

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
  const { server, site, pressCtrlC, folders } = await startDemo();
  const tab = await openTab(await newProfile(PHONE), `${site}/?a=1`);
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
    "\u200eca\u200dfe\u034f\u0301\ufe0f",
    " c\ufeffaf\u0001\u00e9\u2800\u3164 \u200b\u{e0041}",
    "x".repeat(100),
    " \u2066",
    // A family is not the same to the eye as its members.
    "👩\u200d👧",
    "👩👧",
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
  const second = ["9 reports in all", `${MARKUP} 3 reports`, "caf\u00e9 3 reports", ...Array(3).fill(ONE)];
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
    Math.min(...(await all("button:visible, textarea", (list) => list.map((each) => each.offsetHeight)))),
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
  expect(await pressCtrlC()).toEqual({ status: 0, printed: expect.stringMatching(/removes its files\.\n$/) });
  expect(folders()).toEqual([]);
  for (const url of [server, site]) await expect(fetch(url)).rejects.toThrow();

  await button(tab, "Send").tap();
  await sees(tab, "The demo does not answer");
  expect([await isInReach(tab, "Close epoch 3"), await isInReach(tab, "Try now")]).toEqual([true, true]);
});

test("a page that is open while the demo is started again starts over, and says so", async () => {
  const first = await startDemo();
  const { site } = first;
  const { port } = new URL(site);
  const tab = await openTab(await newProfile(), site);
  await typeOnly(tab, ["lynx"]);
  await button(tab, "Send").click();
  await hasSent(tab, 1, 1);
  expect(await tab.locator("#notice").isVisible()).toBe(false);
  const { collection } = await (await fetch(`${site}/epochs.json`)).json();

  const rival = spawnDemo("--port", port);
  expect(await rival.ended).toEqual({
    status: 1,
    printed: expect.stringMatching(`^error: port ${port} is taken.*\nhint: .* --port 0\n$`),
  });
  expect(rival.folders()).toEqual([]);

  await first.pressCtrlC();
  await sees(tab, "The demo does not answer");
  // What was asked of the first run must not be done to the second.
  await button(tab, "Close epoch 1").click();
  await startDemo(port);
  await sees(tab, "this page has started over");
  await fetch(`${site}/close.json`, { method: "POST", body: JSON.stringify({ collection, epoch: 1 }) });
  expect(await (await fetch(`${site}/epochs.json`)).json()).toMatchObject({ open: 1, results: [] });
  await hasSent(tab, 1, 0);
  await button(tab, "OK").click();
  expect(await tab.locator("#notice").isVisible()).toBe(false);
  await button(tab, "Send").click();
  await button(tab, "Close epoch 1").click();
  expect(await resultOf(tab, 1)).toEqual(USUAL);
  expect(JSON.stringify(await tab.evaluate(() => indexedDB.databases()))).not.toContain(collection);
});

test("the port is the same in every run, unless another is chosen", async () => {
  // Whether or not it is free on this machine.
  await spawnDemo().says(/Open http:\/\/127\.0\.0\.1:7827 |port 7827 is taken/);
  expect(await spawnDemo("--port", "http").ended).toEqual({
    status: 1,
    printed: expect.stringMatching(/^error: .*"http"\nhint: .*\n$/),
  });
});

test("a server that dies or hangs shows, and Try now goes on at once", async () => {
  const demo = await startDemo();
  const profile = await newProfile();
  const tab = await openTab(profile, demo.site);
  await typeOnly(tab, ["lynx", "lynx", "lynx"]);

  // The key holder dies with the first report in its mailbox, and that client has had no answer.
  await intercept(profile, MAIL, (route) => {
    process.kill(demo.keyHolderPid, "SIGKILL");
    return route.abort();
  });
  await button(tab, "Send").click();
  await demo.says(/The key holder has stopped \(SIGKILL\)/);
  await sees(tab, "The key holder does not answer");
  await button(tab, "Try now").click();
  await hasSent(tab, 1, 3);
  await hasNoProblem(tab);

  // It hangs while the epoch closes.
  const [, pid] = await demo.says(/runs again, as process (\d+)/);
  process.kill(Number(pid), "SIGSTOP");
  await button(tab, "Close epoch 1").click();
  await sees(tab, "The key holder does not answer");
  await button(tab, "Try now").click();
  expect(await resultOf(tab, 1)).toEqual(["3 reports in all", "lynx 3 reports"]);

  process.kill(demo.pid, "SIGSTOP");
  await sees(tab, "The demo does not answer");
  process.kill(demo.pid, "SIGCONT");
  await hasNoProblem(tab);
});

test("reloads, lost answers and a failing server lose no report, move none, and make no client wait", async () => {
  const { site } = await startDemo();
  const profile = await newProfile();
  // The date stands still, so a client that waited for its turn, or backed off, would never go on.
  const now = Date.now();
  await profile.clock.setFixedTime(now);
  const tab = await openTab(profile, site);
  await typeOnly(tab, ["lynx", "lynx", "lynx", "w3m"]);
  await tab.reload();

  // The first client is cut off while it encodes, and then while it mails. Its epoch must wait for it.
  const asked = await intercept(profile, "**/eval", never);
  const posted = await intercept(profile, MAIL, never);
  const closed = await intercept(profile, "**/close.json", never);
  await button(tab, "Send").click();
  await asked.done;
  await button(tab, "Close epoch 1").click();
  await button(tab, "Close epoch 1").and(tab.locator(":disabled")).waitFor();
  for (const { done } of [asked, posted, closed]) await done.then(() => tab.reload());
  const expected = ["4 reports in all", "lynx 3 reports", ONE];
  expect(await resultOf(tab, 1)).toEqual(expected);
  await hasSent(tab, 2, 0);

  // With the page's own tries stopped, only the button can make it go on.
  await profile.clock.pauseAt(now);
  await profile.route("**/star.json", (route) => route.fulfill({ status: 503 }));
  await button(tab, "Send").click();
  await sees(tab, "The key holder did not take client 1’s report");
  await profile.unroute("**/star.json");
  await button(tab, "Try now").click();
  await hasSent(tab, 2, 4);
  await profile.clock.resume();

  await intercept(profile, "**/close.json");
  await button(tab, "Close epoch 2").click();
  expect([await resultOf(tab, 2), await resultOf(tab, 1)]).toEqual([expected, expected]);
  await hasSent(tab, 3, 0);
  await hasNoProblem(tab);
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
  await typeOnly(other, ["lynx", "lynx"]);
  await button(other, "Send").click();
  await hasSent(other, 2, 2);
  await typeOnly(tabs[0], ["lynx", "w3m"]);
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
  await hasSent(tabs[1], 3, 1);
  expect((await notes(tabs[1])).slice(0, 2)).toEqual(["opened in epoch 2", "missed epoch 2, so sent in 3"]);
  expect(await field(tabs[1], 1).inputValue()).toBe("lynx");

  // A browser that refuses tracking sends nothing, and the page must not say that it has.
  const refusing = await newProfile();
  await refusing.addInitScript("navigator.globalPrivacyControl = true");
  const tab = await openTab(refusing, site);
  await button(tab, "Send").click();
  await sees(tab, "Clients obey Global Privacy Control");
  expect(await tab.locator("#mail li").count()).toBe(0);
});
