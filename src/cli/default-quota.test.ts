import { expect, test } from "vitest";
import { PostOffice } from "../testing/mailbox.js";

const from = (address) => ({ "x-forwarded-for": address });

async function asker(office, value) {
  const request = JSON.parse(
    await office.space.ok("star blind --force --state state", JSON.stringify(value)),
  );
  return async (url, elements, headers = {}, element = request.blinded[0]) => {
    const body = JSON.stringify({ round: request.round, blinded: Array(elements).fill(element) });
    const response = await fetch(`${url}/eval`, { method: "POST", body, headers });
    return { status: response.status, text: await response.text() };
  };
}

test.each([
  ["--threshold 1", "a", 1, 2],
  ["--threshold 3", "a", 1, 2],
  ["--threshold 21", "a", 10, 20],
  ["--threshold 8 --layers 3", ["a", "b", "c"], 4, 24],
])("under %s, one address has its default share and no more", async (keygen, value, reports, elements) => {
  const office = await PostOffice.withKeys(keygen);
  const { url } = await office.serve("--mailbox mail");
  const ask = await asker(office, value);
  const asked = [await ask(url, elements + 1), await ask(url, elements), await ask(url, 1)];
  expect(asked.map(({ status }) => status)).toEqual([429, 200, 429]);
  const [last, ...lines] = await office.sealed(Array(reports + 1).fill(value));
  const posted = [await office.post(url, 0, lines), await office.post(url, 0, [last])];
  expect(posted.map(({ status }) => status)).toEqual([202, 429]);
  expect((await office.post(url, 0, [last], from("192.0.2.1"))).status).toBe(202);
});

test("the default follows a new threshold, and --quota none lifts it", async () => {
  const office = await PostOffice.withKeys("--threshold 2");
  const [limited, free] = [
    await office.serve("--mailbox mail"),
    await office.serve("--mailbox mail --quota none"),
  ];
  await office.space.ok("star rotate --threshold 10");
  const ask = await asker(office, "a");
  const asked = [await ask(limited.url, 10), await ask(limited.url, 1), await ask(free.url, 1000)];
  expect(asked.map(({ status }) => status)).toEqual([200, 429, 200]);
  expect((await office.post(free.url, 1, await office.sealed(Array(20).fill("a")))).status).toBe(202);
  expect([limited.printed(), free.printed()].map((text) => text.includes("one sender alone"))).toEqual([
    false,
    true,
  ]);
});

test("no answer that costs nothing tells whether a neighbour has used the quota", async () => {
  const office = await PostOffice.withKeys("--threshold 40");
  const { url } = await office.serve("--mailbox mail");
  const ask = await asker(office, "a");
  const [own, ...lines] = await office.sealed(Array(22).fill("a"));
  const probe = async () => [
    await ask(url, 41),
    await ask(url, 40, {}, "no point"),
    await office.post(url, 0, lines),
  ];
  const before = await probe();
  expect([(await ask(url, 1)).status, (await office.post(url, 0, [own])).status]).toEqual([200, 202]);
  expect(await probe()).toEqual(before);
  expect((await ask(url, 40)).text).toBe(before[0].text);
});

test("a server warns of keys from a seed", async () => {
  const office = await PostOffice.withKeys("--seed s");
  const server = await office.serve("--mailbox mail");
  await server.stop();
  expect(server.printed()).toContain("warning: keys made from a seed");
});
