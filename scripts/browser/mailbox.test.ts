// A visitor who comes once, to a page that mails its form to a real key holder on another origin.

import { expect, onTestFinished, test } from "vitest";
import { COLLECTOR } from "../../src/testing/mailbox.js";
import { CLIENT, globalScript } from "./bundle.js";
import { deploy } from "./deployment.js";
import { useChromium } from "./profiles.js";
import { serveSite } from "./site.js";
import { tap } from "./tap.js";

const newProfile = useChromium();

test("a page records once, flushes, closes for good, and is counted by collect --mailbox", async () => {
  const script = await globalScript(CLIENT);
  const site = await serveSite({
    "GET /star.js": () => script,
    "GET /": () => `<!doctype html><script src="star.js"></script><script type="module">
      const client = star.createClient({ config: ${config}, store: star.indexedDbStore("star") });
      await client.optIn();
      await client.record("home page", decodeURIComponent(location.hash.slice(1)));
      window.result = await client.flush();
    </script>`,
  });
  onTestFinished(site.stop);
  const deployment = await deploy("--threshold 2", site.origin);
  const [heard, questions] = [[], { "home page": { about: "Home page" } }];
  const config = await deployment.config({ server: await tap(deployment.server, heard), questions });

  for (const value of ["naïve ☃", "lynx", "naïve ☃"]) {
    heard.length = 0;
    const profile = await newProfile();
    await profile.addCookies([{ name: "user", value: "4471", url: site.origin }]);
    const page = await profile.newPage();
    await page.goto(`${site.origin}/#${value}`);
    const result = await (await page.waitForFunction(() => window.result)).jsonValue();
    await profile.close();
    expect(result).toMatchObject({ encoded: 1, sent: 1, waiting: 0 });
    const requests = heard.join("");
    expect(requests.match(/(GET|POST) \/\S*/g)).toEqual([
      "GET /web/star.json",
      "POST /eval",
      "POST /web/forms/0",
    ]);
    expect(requests).not.toMatch(/^(cookie|referer):/im);
  }

  const listed = await fetch(`${deployment.server}/web/mail`, { headers: COLLECTOR });
  expect(await listed.json()).toMatchObject({ epochs: [] });
  const { rows, summary } = await deployment.collect();
  expect(rows).toMatchObject([{ measurement: ["home page", "naïve ☃"], count: 2 }]);
  expect(summary).toMatchObject({
    lines: 3,
    revealed: 2,
    hidden: 1,
    final: true,
    questions: [{ clients: 3 }],
  });
});
