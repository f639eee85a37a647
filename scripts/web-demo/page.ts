// Draws the notebook, and writes the visitor's requests in it. Every count comes from `star collect`.

import { hasWork, isTaken, isUnderWay, type Notebook, note, onChange, type Result, RUN } from "./notebook.js";
import { work } from "./work.js";

const HOME_PAGES = [
  "news.example",
  "search.example",
  "news.example",
  "clinic.example",
  "search.example",
  "news.example",
  "union.example",
  "search.example",
  "clinic.example",
  "news.example",
];
const MAX_CHARACTERS = 40;

const find = <T extends HTMLElement>(selector: string, within: ParentNode = document): T =>
  within.querySelector(selector) as T;

/** A copy of a template. Its parts are filled as text, so nothing that a visitor types becomes markup. */
function fill(template: string, texts: Record<string, string>): HTMLElement {
  const copy = find<HTMLTemplateElement>(template).content.children[0].cloneNode(true) as HTMLElement;
  for (const [selector, text] of Object.entries(texts)) find(selector, copy).textContent = text;
  return copy;
}

/** A screen reader would announce text again that is only written again. */
function write(selector: string, text: string): void {
  if (find(selector).textContent !== text) find(selector).textContent = text;
}

const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? "" : "s"}`;

/** Values must be equal to count together, so differences that nobody can see are removed. */
const tidy = (typed: string): string =>
  typed
    .replace(/[\u00ad\u200b\u2060]/g, "")
    .replace(/\s+/g, " ")
    .replace(/\p{Cs}/gu, "\uFFFD")
    .trim()
    .normalize();

const excessOf = (value: string): number => Math.max(0, [...value].length - MAX_CHARACTERS);
const isSendable = (value: string): boolean => value !== "" && excessOf(value) === 0;

// Read before the fields appear, or what is typed meanwhile would be drawn over.
let shown = await note().catch((error) => {
  showProblem(`This page needs the browser’s storage: ${error.message}.`);
  throw error;
});

const [sendButton, closeButton] = ["#send", "#close"].map((id) => find<HTMLButtonElement>(id));
const cards = HOME_PAGES.map((_, i) => find("#clients").appendChild(fill("#client", { b: `${i + 1}` })));
const fields = cards.map((card) => find<HTMLTextAreaElement>("textarea", card));
/** What is typed and not yet sent belongs to one tab. */
const draftKey = (client: number): string => `${RUN}-${client}`;

function stateOf(client: number, value: string): [state: string, text: string] {
  const entry = shown.entries[client];
  if (isTaken(shown, client)) return isUnderWay(entry) ? ["", "sending…"] : ["sent", "sealed and sent"];
  if (value === "") return ["", "sends nothing"];
  if (excessOf(value)) return ["refused", `Too long: remove ${counted(excessOf(value), "character")}.`];
  const result = shown.epochs.results.find(({ epoch }) => epoch === entry?.epoch);
  if (!result || value !== entry.value) return ["", ""];
  if (entry.stage === "late") return ["refused", `epoch ${entry.epoch} closed before an answer came`];
  return result.rows.some(({ measurement }) => measurement === value)
    ? ["opened", `opened in epoch ${entry.epoch}`]
    : ["hidden", `hidden in epoch ${entry.epoch}`];
}

function drawClients(): void {
  for (const [client, field] of fields.entries()) {
    field.readOnly = isTaken(shown, client);
    const draft = sessionStorage.getItem(draftKey(client));
    // Once it is sent, it must not cover what another tab sends later.
    if (field.readOnly && tidy(draft ?? "") === shown.entries[client].value)
      sessionStorage.removeItem(draftKey(client));
    const text = (field.readOnly ? null : draft) ?? shown.entries[client]?.value ?? HOME_PAGES[client];
    if (field.value !== text) field.value = text;
    const [state, words] = stateOf(client, tidy(text));
    cards[client].dataset.state = state;
    find(".note", cards[client]).textContent = words;
  }
  sendButton.disabled =
    shown.closing !== undefined || fields.every((field) => field.readOnly || !isSendable(tidy(field.value)));
}

function drawMailbox(): void {
  const { entries, epochs, closing } = shown;
  const taken = Object.entries(entries).filter(([client]) => isTaken(shown, Number(client)));
  const sent = taken.filter(([, { stage }]) => stage === "sent");
  find("#mail").replaceChildren(
    // The first characters are a header, which all reports share.
    ...sent.map(([, { sealed = "" }]) => fill("#letter", { code: sealed.slice(10, 18) })),
  );
  closeButton.disabled = closing !== undefined || taken.length === 0;
  write("#close", `Close epoch ${closing ?? epochs.open}`);
  if (sent.length < taken.length)
    write("#status", `Sending: ${sent.length} of ${taken.length} reports are in.`);
  else if (closing !== undefined) write("#status", `Closing epoch ${closing}, and collecting…`);
  else
    write(
      "#status",
      `Epoch ${epochs.open} is open. This page has sent it ${counted(sent.length, "report")}.`,
    );
}

function resultCard({ epoch, lines, hidden, rows }: Result): HTMLElement {
  function bar(kind: string, value: string, count: number): HTMLElement {
    const item = fill("#row", { ".value": value, ".count": counted(count, "report") });
    item.className = kind;
    item.style.setProperty("--share", `${(100 * count) / lines}%`);
    return item;
  }
  const card = fill("#result", { h3: `Epoch ${epoch}`, ".total": `${counted(lines, "report")} in all` });
  find("ul", card).append(...rows.map(({ measurement, count }) => bar("opened", measurement, count)));
  if (hidden > 0) find("ul", card).append(bar("hidden", "Rarer values, unread", hidden));
  return card;
}

function draw(): void {
  drawClients();
  drawMailbox();
  find("#results").replaceChildren(...shown.epochs.results.map(resultCard).reverse());
}

function showProblem(why = "", when = ""): void {
  write("#why", why);
  write("#when", when);
  find("#problem").hidden = why === "";
}

let isQueued = false;
let countdown: number | undefined;

/** Works, and after a pause works again. One turn that is still to come serves every call until then. */
async function goOn(): Promise<void> {
  if (isQueued) return;
  isQueued = true;
  const pause = await work(() => {
    isQueued = false;
  });
  clearTimeout(countdown);
  if (!pause) return showProblem();
  const end = Date.now() + pause.ms;
  function tick(why: string): void {
    const left = end - Date.now();
    showProblem(why, left > 0 ? `Next try in ${Math.ceil(left / 1000)} s.` : "Trying again…");
    countdown = window.setTimeout(() => (left > 0 ? tick(why) : goOn()), Math.min(left, 1000));
  }
  tick(pause.why);
}

/** The work follows from the change, in whichever tab comes first. */
async function request(change: (notebook: Notebook) => void): Promise<void> {
  shown = await note(change).catch((error) => {
    showProblem(`The browser’s storage failed: ${error.message}.`);
    return shown;
  });
  draw();
}

/** The pressed button is disabled by now, and on a phone the next step is below the screen. */
function moveTo(section: string): void {
  find(section).focus({ preventScroll: true });
  find(section).scrollIntoView({ block: "nearest" });
}

sendButton.addEventListener("click", async () => {
  const values = fields.map((field) => (field.readOnly ? "" : tidy(field.value)));
  await request((notebook) => {
    if (notebook.closing !== undefined) return;
    for (const [client, value] of values.entries())
      if (isSendable(value) && !isTaken(notebook, client))
        notebook.entries[client] = { value, epoch: notebook.epochs.open, stage: "asked" };
  });
  moveTo("#mailbox");
});

closeButton.addEventListener("click", async () => {
  const { open } = shown.epochs;
  await request((notebook) => {
    notebook.closing ??= open;
  });
  moveTo("#learned");
});

for (const [client, field] of fields.entries()) {
  field.addEventListener("input", () => {
    sessionStorage.setItem(draftKey(client), field.value);
    drawClients();
  });
  field.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    event.preventDefault();
    (fields[client + 1] ?? sendButton).focus();
  });
}

onChange(async () => {
  shown = await note();
  draw();
  if (hasWork(shown)) await goOn();
});
// Another browser may have closed an epoch in the meantime.
window.addEventListener("focus", goOn);
draw();
await goOn();
