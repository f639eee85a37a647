// A visitor who comes once, to a page that mails its report to a real key holder on another origin.

import { expect, onTestFinished, test } from "vitest";
import { PostOffice } from "../../src/testing/mailbox.js";
import { CLIENT, globalScript } from "./bundle.js";
import { useChromium } from "./profiles.js";
import { serveSite } from "./site.js";
import { tap } from "./tap.js";

const newProfile = useChromium();

test("a page records once, flushes, closes for good, and is counted by collect --mailbox", async () => {
  const [office, script] = await Promise.all([PostOffice.withKeys("--threshold 2"), globalScript(CLIENT)]);
  const site = await serveSite({
    "GET /star.js": () => script,
    "GET /": () => `<!doctype html><script src="star.js"></script><script type="module">
      const client = star.createClient({ config: ${config}, store: star.indexedDbStore("star") });
      await client.record("home page", decodeURIComponent(location.hash.slice(1)));
      window.result = await client.flush();
    </script>`,
  });
  onTestFinished(site.stop);
  const { url } = await office.serve(`--quota 20 --mailbox mail --allow-origin ${site.origin}`);
  const heard = [];
  const config = await office.space.ok(`star client config --server ${await tap(url, heard)} --mailbox`);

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
    expect(requests.match(/(GET|POST) \/\S*/g)).toEqual(["GET /star.json", "POST /eval", "POST /web/mail/0"]);
    expect(requests).not.toMatch(/^(cookie|referer):/im);
  }

  expect(await office.list(url)).toEqual([]);
  await office.rotate();
  await office.space.ok(office.collect(url));
  expect(office.counts(0)).toEqual(["naïve ☃ 2"]);
  expect(office.summary(0)).toMatchObject({ lines: 3, revealed: 2, hidden: 1, final: true });
});
