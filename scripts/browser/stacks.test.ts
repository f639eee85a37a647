// One program crashes in Chromium, in Firefox and in Node, each time under another folder and with another message.

import { expect, onTestFinished, test } from "vitest";
import { Workspace } from "../../src/testing/workspace.js";
import { bundle, CLIENT } from "./bundle.js";
import { deploy } from "./deployment.js";
import { launchFirefox } from "./firefox.js";
import { useChromium } from "./profiles.js";
import { serveSite } from "./site.js";

const newProfile = useChromium();

const CONFIG_JS = `
  export function parse(message) { throw new TypeError(message); }
  export function lookUp(message) { return undefined[message]; }
  export function decode(message) { return JSON.parse(message); }
  export class Settings {
    constructor(message) { this.load(message); }
    load(message) { parse(message); }
  }
  class ConfigError extends Error { name = "ConfigError"; }
  class MissingError extends ConfigError { constructor(message) { super(message); this.name = "MissingError"; } }
  export function need(message) { throw new MissingError(message); }
  export async function fetchAll(message) { await null; parse(message); }
  export function a(depth, message) { return depth > 0 ? a(depth - 1, message) + 1 : parse(message); }`;

/** A timer starts each crash, so that no frame of the test is below it. */
const CLI_JS = `
  import * as config from "./config.js";
  export function thrown(message) { config.parse(message); }
  export function byTheEngine(message) { config.lookUp(message); }
  export function inABuiltin(message) { config.decode(message); }
  export function inAMethod(message) { new config.Settings(message); }
  export function inACallback(message) { [message].map((each) => config.parse(each)); }
  export function ofASubclass(message) { config.need(message); }
  export async function afterAwait(message) { await config.fetchAll(message); }
  export function deep(message) { config.a(30, message); }`;

const MAIN_JS = `
  import * as crashes from "./cli.js";
  import { createClient, memoryStore } from "./star.js";

  function errorOf(crash, message) {
    return new Promise((resolve) => setTimeout(async function main() {
      try { await crash(message); } catch (error) { resolve(error); }
    }));
  }

  export async function answers(config, message) {
    const all = {};
    for (const [name, crash] of Object.entries(crashes)) {
      const client = createClient({ config, store: memoryStore() });
      const error = await errorOf(crash, message);
      await client.optIn();
      await client.record("crash", error);
      [all[name]] = (await client.status()).questions.crash.waiting;
    }
    return all;
  }`;

const FILES = {
  "config.js": CONFIG_JS,
  "cli.js": CLI_JS,
  "main.js": MAIN_JS,
  "star.js": await bundle(CLIENT),
};

const ANSWERS = {
  thrown: "TypeError < parse (config.js) < thrown (cli.js) < main (main.js)",
  byTheEngine: "TypeError < lookUp (config.js) < byTheEngine (cli.js) < main (main.js)",
  inABuiltin: "SyntaxError < decode (config.js) < inABuiltin (cli.js) < main (main.js)",
  inAMethod:
    "TypeError < parse (config.js) < load (config.js) < Settings (config.js) < inAMethod (cli.js) < main (main.js)",
  inACallback: "TypeError < parse (config.js) < (cli.js) < inACallback (cli.js) < main (main.js)",
  ofASubclass: "MissingError < need (config.js) < ofASubclass (cli.js) < main (main.js)",
  afterAwait: "TypeError < parse (config.js) < fetchAll (config.js)",
  deep: `TypeError < parse (config.js)${" < a (config.js)".repeat(7)}`,
};

/** Its later lines imitate a frame of each engine. */
const messageOf = (user) =>
  `no /home/${user}/secret.txt\n    at ${user} (/home/${user}/secret.js:1:1)\n${user}@https://${user}.example/secret.js:1:1`;

const call = (config, user) => `answers(${config}, ${JSON.stringify(messageOf(user))})`;

/** The page is in the user's folder, and tells the site its answers. */
async function inBrowser(config, user, open) {
  let tell: (answers: object) => void;
  const told = new Promise((resolve) => (tell = resolve));
  const site = await serveSite({
    ...Object.fromEntries(Object.entries(FILES).map(([name, code]) => [`GET /${user}/${name}`, () => code])),
    [`GET /${user}/`]: () => `<!doctype html><script type="module">
      import { answers } from "./main.js";
      const result = await ${call(config, user)}.catch(String);
      fetch("/result", { headers: { result: JSON.stringify(result) } });
    </script>`,
    "GET /result": ({ headers }) => {
      tell(JSON.parse(headers.result));
      return "";
    },
  });
  onTestFinished(site.stop);
  return open(`${site.origin}/${user}/`, told);
}

async function openChromium(url, told) {
  await (await (await newProfile()).newPage()).goto(url);
  return told;
}

async function openFirefox(url, told) {
  const firefox = await launchFirefox(new Workspace().path("profile"), url);
  onTestFinished(firefox.stop);
  return Promise.race([told, firefox.ended]);
}

async function inNode(config, user) {
  const work = new Workspace();
  for (const [name, code] of Object.entries(FILES)) work.write(`${user}/${name}`, code);
  work.write("package.json", '{"type":"module"}');
  work.write(
    "run.js",
    `import { answers } from "./${user}/main.js"; console.log(JSON.stringify(await ${call(config, user)}));`,
  );
  return JSON.parse(await work.ok("node run.js"));
}

test("each crash is one answer in every engine, and holds no folder and no message", async () => {
  const deployment = await deploy("--threshold 1");
  const config = await deployment.config({ questions: { crash: { about: "Crash", stack: true } } });
  expect({
    chromium: await inBrowser(config, "ann", openChromium),
    firefox: await inBrowser(config, "users/@bob", openFirefox),
    node: await inNode(config, "My Files (cy)"),
  }).toEqual({ chromium: ANSWERS, firefox: ANSWERS, node: ANSWERS });
});
