// `star/client` in a page, with a real key holder on another origin.

import { expect, onTestFinished, test } from "vitest";
import { parseLines, toLines } from "../../src/testing/workspace.js";
import { CLIENT, globalScript } from "./bundle.js";
import { deploy } from "./deployment.js";
import { removeNewerApis } from "./oldest.js";
import { useChromium } from "./profiles.js";
import { serveSite } from "./site.js";
import { tap } from "./tap.js";

const newProfile = useChromium();
const script = await globalScript(CLIENT);

/** A site whose page has the global `star`, and whatever `start` makes of it. */
async function siteWith(start = () => "") {
  const site = await serveSite({
    "GET /": () => `<!doctype html><script src="star.js"></script><script>${start()}</script>`,
    "GET /star.js": () => script,
  });
  onTestFinished(site.stop);
  return site.origin;
}

async function openTab(origin, profile?) {
  const tab = await (profile ?? (await newProfile())).newPage();
  await tab.goto(origin);
  return tab;
}

const startWith = (config) =>
  `client = star.createClient({ config: ${config}, store: star.indexedDbStore("star") })`;

/** A key holder, and an application whose page has the global `client`. */
async function application(parameters, options?) {
  const start = () => startWith(config);
  const origin = await siteWith(start);
  const deployment = await deploy(parameters, origin);
  const config = await deployment.config(options);

  /** Holds what the collector gets against these records, and gives the rows. */
  async function expectCounted(records) {
    const { rows, summary } = await deployment.collect();
    expect(rows).toEqual(await parseLines(await deployment.space.ok("star tally", toLines(records))));
    expect(summary).toMatchObject({ lines: records.length, duplicates: 0, rejected: 0, unrecoverable: 0 });
    return rows;
  }

  /** A tab of a user who has said yes. */
  async function consentingTab(profile?) {
    const tab = await openTab(origin, profile);
    await optIn(tab);
    return tab;
  }
  return { ...deployment, origin, start, expectCounted, consentingTab };
}

/** Until the function that this gives is called, the tab's reports stay in its store. */
async function cutOffMail(tab) {
  await tab.route("**/mail/*", (route) => route.abort());
  return async () => {
    await tab.unrouteAll();
    // The client pauses after a failure.
    await tab.clock.setSystemTime(Date.now() + 3_600_000);
  };
}

const optIn = (tab) => tab.evaluate(() => client.optIn());
const record = (tab, ...args) => tab.evaluate((args) => client.record(...args), args);
const flush = (tab) => tab.evaluate(() => client.flush());
const status = (tab) => tab.evaluate(() => client.status());
const sum = (results, count) => results.reduce((total, result) => total + result[count], 0);

const FLAT = [
  { measurement: "naïve ☃", aux: { tabs: 7 } },
  { measurement: "lynx", aux: "hidden" },
  { measurement: "naïve ☃" },
];
const NESTED = [
  { measurement: ["US", "Ohio"], aux: 1 },
  { measurement: ["US", "Utah"], aux: "hidden" },
  { measurement: ["US", "Ohio"] },
];

test.each([
  ["--field f129 --harden pbkdf2:100", FLAT, [2]],
  ["--field f255 --harden scrypt:10 --layers 2", NESTED, [3, 2]],
])("with %s, what is recorded outlasts reloads and is counted", async (flags, records, counts) => {
  const app = await application(`--threshold 2 ${flags}`);
  for (const { measurement, aux } of records) {
    const tab = await app.consentingTab();
    const reconnect = await cutOffMail(tab);
    await record(tab, "home", measurement, aux);
    await tab.reload();
    expect(await flush(tab)).toMatchObject({ encoded: 1, sent: 0, waiting: 1, delayed: "offline" });
    await tab.reload();
    expect(await flush(tab)).toMatchObject({ encoded: 0, sent: 0, waiting: 1 });
    await reconnect();
    expect(await flush(tab)).toMatchObject({ encoded: 0, sent: 1, waiting: 0 });
    await tab.reload();
    expect(await status(tab)).toMatchObject({ consent: "on", names: [], reports: [], sent: 1 });
  }
  expect((await app.expectCounted(records)).map(({ count }) => count)).toEqual(counts);
});

test("a round needs no API that the oldest browsers lack", async () => {
  const questions = { os: { about: "System" }, crash: { about: "Crash", stack: true, by: "os" } };
  const app = await application("--threshold 1 --harden scrypt:4", { questions });
  const profile = await newProfile();
  await profile.addInitScript(`(${removeNewerApis})()`);
  const tab = await app.consentingTab(profile);
  expect(await tab.evaluate(() => [URL.canParse, Uint8Array.of().toHex])).toEqual([undefined, undefined]);
  await record(tab, "os", "naïve ☃");
  await record(tab, "crash", "TypeError: x\n    at parse (/a/config.js:1:1)");
  expect(await tab.evaluate(() => client.flush({ timeoutMs: 100_000 }))).toMatchObject({ sent: 1 });
  const crash = ["crash", "TypeError < parse (config.js)", "naïve ☃"];
  expect((await app.collect()).rows).toContainEqual(
    expect.objectContaining({ measurement: crash, count: 1 }),
  );
  await tab.evaluate(() => client.status().then(client.forget).then(client.optOut));
});

test("two tabs at once lose no answer, and send one form", async () => {
  const names = ["a", "b", "c", "d", "e", "f"];
  const questions = [...names, "both"].map((name) => [name, { about: name, values: ["x"] }]);
  const app = await application("--threshold 1", { questions: Object.fromEntries(questions) });
  const profile = await newProfile();
  const tabs = [await app.consentingTab(profile), await openTab(app.origin, profile)];
  await Promise.all(
    names.flatMap((name, i) => [record(tabs[i % 2], name, "x"), record(tabs[i % 2], "both", "x")]),
  );

  // Neither tab gets its randomness until both have asked, so that both make a form.
  const held = [];
  await profile.route("**/eval", (route) => {
    if (held.push(route) === tabs.length) for (const each of held) each.continue();
  });
  const results = await Promise.all(tabs.map(flush));
  expect([held.length, sum(results, "encoded"), sum(results, "sent")]).toEqual([2, 1, 1]);

  const { rows, summary } = await app.collect();
  expect(rows.map(({ measurement, count }) => [...measurement, count]).sort()).toEqual(
    questions.map(([name]) => [name, "x", 1]).sort(),
  );
  expect(summary).toMatchObject({ lines: questions.length, duplicates: 0 });
});

const BROWSER = { browser: { about: "Browser" } };

/** The URLs that the profile asks of the key holder from now on. */
function requestsTo({ server }, profile) {
  const urls = [];
  profile.on("request", (request) => request.url().startsWith(server) && urls.push(request.url()));
  return urls;
}

test("a page keeps and sends nothing before a yes, nor after a no in another tab", async () => {
  const app = await application("--threshold 1", { questions: BROWSER });
  const profile = await newProfile();
  const requests = requestsTo(app, profile);
  const [tab, settings] = [await openTab(app.origin, profile), await openTab(app.origin, profile)];
  await record(tab, "browser", "unasked");
  await flush(tab);
  expect(await status(tab)).toMatchObject({ consent: "unasked", shouldAsk: true, names: [] });
  expect(await tab.evaluate(storedText, "star")).toBeUndefined();

  await optIn(settings);
  await record(tab, "browser", "withdrawn");
  expect(await tab.evaluate(storedText, "star")).toContain("withdrawn");
  await settings.evaluate(() => client.optOut());
  await flush(tab);
  expect(await tab.evaluate(storedText, "star")).not.toContain("withdrawn");
  expect(requests).toEqual([]);
});

test("under Global Privacy Control nothing is kept or sent, even after a yes and with --opt-out", async () => {
  const app = await application("--threshold 1", { questions: BROWSER, flags: "--opt-out" });
  const profile = await newProfile();
  const requests = requestsTo(app, profile);
  const tab = await app.consentingTab(profile);
  // Chromium has no such setting. An extension sets the signal in this way, and Firefox's tests use the real one.
  await tab.evaluate(() => Object.assign(navigator, { globalPrivacyControl: true }) && undefined);
  await record(tab, "browser", "vetoed");
  expect(await flush(tab)).toMatchObject({ encoded: 0, sent: 0, waiting: 0 });
  expect(await status(tab)).toMatchObject({ doNotTrack: true, shouldAsk: false, names: [] });
  expect(requests).toEqual([]);

  await tab.reload();
  expect(await flush(tab)).toMatchObject({ sent: 1 });
  expect(requests).not.toEqual([]);
  expect((await app.collect()).rows).toMatchObject([{ measurement: ["browser", null, 1], count: 1 }]);
});

test.each(["another", "the page's own"])(
  "no cookie or referrer reaches a key holder on %s origin",
  async (which) => {
    const app = await application("--threshold 1");
    const heard = [];
    const server = await tap(app.server, heard);
    const profile = await newProfile();
    // The key holder has no page. Without an icon, the browser itself would ask it for one.
    const body = '<!doctype html><link rel="icon" href="data:,">';
    await profile.route(`${server}/page`, (route) => route.fulfill({ contentType: "text/html", body }));
    const tab = await openTab(which === "another" ? app.origin : `${server}/page`, profile);
    await tab.addScriptTag({ content: `${script};${startWith(await app.config({ server }))}` });

    // A cookie belongs to a host, whatever the port, so a careless request carries it.
    await tab.context().addCookies([{ name: "user", value: "4471", url: app.origin }]);
    await tab.evaluate((url) => fetch(url, { mode: "no-cors", credentials: "include" }), `${server}/health`);
    const telltales = /^(cookie|referer):/gim;
    expect(heard.splice(0).join("").match(telltales)).toHaveLength(2);

    await optIn(tab);
    await record(tab, "home", "x");
    expect(await flush(tab)).toMatchObject({ sent: 1 });
    const requests = heard.join("");
    expect(requests.match(/(GET|POST) \/\S*/g)).toEqual([
      "GET /web/star.json",
      "POST /eval",
      "POST /web/mail/0",
    ]);
    expect(requests).not.toMatch(telltales);
  },
);

test("a refused origin is a result, and forget leaves nothing to send", async () => {
  const app = await application("--threshold 1");
  const stranger = await openTab(await siteWith(app.start));
  await optIn(stranger);
  await record(stranger, "home", "x");
  // A browser does not tell a page why its request failed.
  expect(await flush(stranger)).toMatchObject({ encoded: 0, waiting: 1, delayed: "offline" });

  const tab = await app.consentingTab();
  const reconnect = await cutOffMail(tab);
  await record(tab, "home", "x");
  await flush(tab);
  await record(tab, "home", "y");
  expect(await status(tab)).toMatchObject({ names: ["home"], reports: [{ epoch: 0 }] });
  await tab.evaluate(() => client.forget());
  await reconnect();
  await tab.reload();
  expect(await flush(tab)).toMatchObject({ encoded: 0, sent: 0, waiting: 0 });
  expect(JSON.parse(await tab.evaluate(storedText, "star"))).toEqual({
    version: 3,
    consent: "on",
    outboxes: [],
  });
  await app.expectCounted([]);
});

/** Runs in the page. */
async function storedText(name) {
  let stored: string | undefined;
  await star.indexedDbStore(name).update((text) => {
    stored = text;
    return text;
  });
  return stored;
}

test("the store keeps its text when a change throws, and can be deleted under a page", async () => {
  const tab = await openTab(await siteWith());
  const thrown = await tab.evaluate(async () => {
    const store = star.indexedDbStore("a");
    await store.update(() => "kept");
    return store.update(() => JSON.parse("{")).catch((error) => error.name);
  });
  expect(thrown).toBe("SyntaxError");
  expect(await tab.evaluate(storedText, "a")).toBe("kept");
  expect(await tab.evaluate(storedText, "b")).toBeUndefined();
  await tab.evaluate(
    () => new Promise((onsuccess) => Object.assign(indexedDB.deleteDatabase("a"), { onsuccess })),
  );
  expect(await tab.evaluate(storedText, "a")).toBeUndefined();
});

test("a database of the application's own, or a page without storage, is a clear error", async () => {
  const tab = await openTab(await siteWith());
  const failure = () =>
    star
      .indexedDbStore("taken")
      .update(() => "text")
      .catch(({ code, message }) => `${code}: ${message}`);
  await tab.evaluate(() => new Promise((onsuccess) => Object.assign(indexedDB.open("taken"), { onsuccess })));
  expect(await tab.evaluate(failure)).toBe("IO: cannot use the IndexedDB database taken (NotFoundError)");
  await tab.goto("data:text/html,");
  await tab.addScriptTag({ content: script });
  expect(await tab.evaluate(failure)).toBe("IO: cannot use the IndexedDB database taken (SecurityError)");
});

test("a step on a page that has used the store starts in the same task, and one follows cleared storage", async () => {
  const origin = await siteWith();
  const tab = await openTab(origin);
  const transactions = await tab.evaluate(async () => {
    globalThis.store = star.indexedDbStore("a");
    await store.update(() => "first");
    const { transaction } = IDBDatabase.prototype;
    let count = 0;
    IDBDatabase.prototype.transaction = function (...args) {
      count++;
      globalThis.cleared = new Promise((resolve) => this.addEventListener("close", resolve));
      return transaction.apply(this, args);
    };
    const updating = store.update(() => "second");
    const atOnce = count;
    await updating;
    return atOnce;
  });
  expect(transactions).toBe(1);

  const devtools = await tab.context().newCDPSession(tab);
  await devtools.send("Storage.clearDataForOrigin", { origin, storageTypes: "indexeddb" });
  await tab.evaluate(() => cleared.then(() => store.update((text) => `after ${text}`)));
  expect(await tab.evaluate(storedText, "a")).toBe("after undefined");
});

test("a step that meets the clearing of storage is made once, whichever way the browser drops it", async () => {
  const tab = await openTab(await siteWith());
  await tab.evaluate(async () => {
    const store = star.indexedDbStore("a");
    function dropOnce(prototype, name, dropped) {
      const real = prototype[name];
      prototype[name] = function () {
        prototype[name] = real;
        return dropped(this);
      };
    }
    dropOnce(IDBFactory.prototype, "open", () => {
      const request = { error: new DOMException("", "AbortError") };
      queueMicrotask(() => request.onerror());
      return request;
    });
    await store.update((text = "") => `${text}a`);
    dropOnce(IDBDatabase.prototype, "transaction", (db) => {
      queueMicrotask(() => db.dispatchEvent(new Event("close")));
      return { db, objectStore: () => ({ get: () => ({}) }) };
    });
    await store.update((text) => `${text}b`);
  });
  expect(await tab.evaluate(storedText, "a")).toBe("ab");
});

/** A page whose database `star` the application has opened first, and holds as `own`. */
async function tabWithDatabase(tables) {
  const tab = await openTab(await siteWith());
  await tab.evaluate(async (tables) => {
    const request = indexedDB.open("star");
    request.onupgradeneeded = () => tables.map((table) => request.result.createObjectStore(table));
    await new Promise((onsuccess) => Object.assign(request, { onsuccess }));
    globalThis.own = request.result;
    globalThis.store = star.indexedDbStore("star");
  }, tables);
  const write = (text) =>
    tab.evaluate((text) => store.update(() => text).catch(({ message }) => message), text);
  return { tab, write, forget: () => write(undefined) };
}

test("forget mends a database without a table, and does not wait for whoever holds it open", async () => {
  const { tab, write, forget } = await tabWithDatabase([]);
  expect(await forget()).toContain("held open by another connection");
  expect(await write("text")).toContain("held open by another connection");
  await tab.evaluate(() => own.close());
  await expect.poll(() => write("text"), { timeout: 60_000 }).toBeUndefined();

  const other = await tabWithDatabase([]);
  await other.tab.evaluate(() => own.close());
  expect(await other.write("text")).toContain("NotFoundError");
  expect([await other.forget(), await other.write("text")]).toEqual([undefined, undefined]);
  expect(await other.tab.evaluate(storedText, "star")).toBe("text");
});

test("forget leaves an application's tables, even those that it is just making", async () => {
  const databases = (tab) => tab.evaluate(() => indexedDB.databases());
  const made = await tabWithDatabase(["notes"]);
  await made.tab.evaluate(() => own.close());
  expect(await made.forget()).toContain("NotFoundError");
  expect(await databases(made.tab)).toEqual([{ name: "star", version: 1 }]);

  const { tab } = await tabWithDatabase([]);
  const failure = await tab.evaluate(() => {
    own.close();
    const forgetting = store.update(() => undefined);
    const request = indexedDB.open("star", 2);
    request.onupgradeneeded = () => request.result.createObjectStore("notes");
    return forgetting.catch(({ message }) => message);
  });
  expect(failure).toContain("VersionError");
  expect(await databases(tab)).toEqual([{ name: "star", version: 2 }]);
});
