// `star/client` in Firefox, in a page and in an extension, with a real key holder.

import { expect, onTestFinished, test } from "vitest";
import { Workspace } from "../../src/testing/workspace.js";
import { CLIENT, globalScript } from "./bundle.js";
import { deploy } from "./deployment.js";
import { launchFirefox } from "./firefox.js";
import { serveSite } from "./site.js";
import { tap } from "./tap.js";

const script = await globalScript(CLIENT);
const questions = { home: { about: "Home page" } };

/** Runs in Firefox. It takes one step at each load, and tells the site what came of it. */
async function takeStep(config, site, prepare) {
  const open = (fetch?) => star.createClient({ config, store: star.indexedDbStore("star"), fetch });
  const withoutMail = (url, init) =>
    url.includes("/forms/") ? Promise.reject(new TypeError()) : fetch(url, init);
  const steps = [
    async () => {
      await open().optIn();
      await open().record("home", "naïve ☃");
      return "recorded";
    },
    () => open(withoutMail).flush(),
    () => {
      // The client pauses after a failure.
      const later = Date.now() + 3_600_000;
      Date.now = () => later;
      return open().flush();
    },
    () => open().status(),
  ];
  const step = Number(localStorage.step ?? 0);
  localStorage.step = step + 1;
  const result = await prepare().then(steps[step]).catch(String);
  await fetch(`${site}/result`, { headers: { result: encodeURI(JSON.stringify(result)) } });
  if (step + 1 < steps.length) location.reload();
}

/** Takes all the steps, in a page or else in an extension. `heard` is what they sent to the key holder. */
async function takeSteps({ manifest, prepare = async () => {}, settings } = {}) {
  const work = new Workspace();
  const [results, heard] = [[], []];
  let finish: () => void;
  const finished = new Promise((resolve) => (finish = resolve));
  const site = await serveSite({
    "GET /": () => '<!doctype html><script src="app.js"></script>',
    "GET /app.js": () => app,
    "GET /result": ({ headers }) => {
      if (results.push(JSON.parse(decodeURI(headers.result))) === 4) finish();
      return "";
    },
  });
  onTestFinished(site.stop);
  const deployment = await deploy("--threshold 1", manifest ? undefined : site.origin);
  const config = await deployment.config({ server: await tap(deployment.server, heard), questions });
  heard.length = 0;
  const app = `${script};(${takeStep})(${config}, "${site.origin}", ${prepare});`;

  if (manifest) {
    const id = "app@example.invalid";
    const own = { background: { scripts: ["app.js"] }, browser_specific_settings: { gecko: { id } } };
    work.write(`profile/extensions/${id}/manifest.json`, JSON.stringify({ ...manifest, ...own }));
    work.write(`profile/extensions/${id}/app.js`, app);
  }
  const firefox = await launchFirefox(work.path("profile"), manifest ? undefined : site.origin, settings);
  onTestFinished(firefox.stop);
  expect(await Promise.race([finished, firefox.ended])).toBeUndefined();
  return { results, heard, deployment };
}

/** A whole round. It gives the `Origin` of each POST. */
async function round(options?) {
  const { results, heard, deployment } = await takeSteps(options);
  expect(results).toMatchObject([
    "recorded",
    { encoded: 1, sent: 0, waiting: 1 },
    { encoded: 0, sent: 1, waiting: 0 },
    { names: [], reports: [], sent: 1 },
  ]);
  expect((await deployment.collect()).rows).toMatchObject([{ measurement: ["home", "naïve ☃"], count: 1 }]);
  const posts = heard.join("").match(/POST \/.*?\r\n\r\n/gs);
  return posts.map((post) => /^origin: (.*)/im.exec(post)?.[1]);
}

const EXTENSION = {
  manifest_version: 3,
  name: "app",
  version: "1",
  host_permissions: ["http://127.0.0.1/*"],
  permissions: ["declarativeNetRequestWithHostAccess"],
  // The default policy would upgrade each request to HTTPS.
  content_security_policy: { extension_pages: "script-src 'self'" },
};

test("in a page, what is recorded outlasts reloads and is counted", async () => {
  expect(await round()).toHaveLength(2);
});

test("with Global Privacy Control switched on, a page keeps and sends nothing, even after a yes", async () => {
  const { results, heard } = await takeSteps({ settings: { "privacy.globalprivacycontrol.enabled": true } });
  const nothing = { encoded: 0, sent: 0, waiting: 0 };
  expect(results).toMatchObject(["recorded", nothing, nothing, { doNotTrack: true, names: [], sent: 0 }]);
  expect(heard).toEqual([]);
});

test("an extension tells the key holder the identifier of its installation, with each POST", async () => {
  const [withRequest, withMail] = await round({ manifest: EXTENSION });
  expect(withRequest).toMatch(/^moz-extension:\/\/[0-9a-f-]{36}$/);
  expect(withMail).toBe(withRequest);
});

test("the rule that the privacy page gives removes that identifier", async () => {
  const prepare = () =>
    browser.declarativeNetRequest.updateDynamicRules({
      removeRuleIds: [1],
      addRules: [
        {
          id: 1,
          condition: { initiatorDomains: [location.hostname] },
          action: { type: "modifyHeaders", requestHeaders: [{ header: "Origin", operation: "remove" }] },
        },
      ],
    });
  expect(await round({ manifest: EXTENSION, prepare })).toEqual([undefined, undefined]);
});
