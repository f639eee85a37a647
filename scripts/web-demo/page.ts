// Draws the notebook, and writes the visitor's requests in it. Every count comes from the collector's commands.

import { showNotice } from "./banners.js";
import { fill, find, write } from "./dom.js";
import { isTaken, isUnderWay, type Notebook, note, onChange, type Result, RUN } from "./notebook.js";
import { forgetEarlierRuns } from "./runs.js";
import { excessOf, isSendable, tidy } from "./values.js";
import { watch } from "./watch.js";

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

const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? "" : "s"}`;

// Read before the fields appear, or what is typed meanwhile would be drawn over.
let shown = await note().catch((error) => {
  showNotice(`This page needs the browser’s storage: ${error.message}.`);
  throw error;
});

const [sendButton, closeButton] = ["#send", "#close"].map((id) => find<HTMLButtonElement>(id));
const cards = HOME_PAGES.map((_, i) => find("#clients").appendChild(fill("#client", { b: `${i + 1}` })));
const fields = cards.map((card) => find<HTMLTextAreaElement>("textarea", card));
/** What is typed and not yet sent belongs to one tab. */
const draftKey = (client: number): string => `${RUN}-${client}`;

function stateOf(client: number, value: string): [state: string, text: string] {
  const entry = shown.entries[client];
  if (isTaken(shown, client)) {
    if (isUnderWay(entry)) return ["", "sending…"];
    const { askedIn, epoch } = entry;
    return ["sent", epoch === askedIn ? "sealed and sent" : `missed epoch ${askedIn}, so sent in ${epoch}`];
  }
  if (value === "") return ["", "sends nothing"];
  if (excessOf(value)) return ["refused", `Too long: remove ${counted(excessOf(value), "character")}.`];
  const result = shown.epochs.results.find(({ epoch }) => epoch === entry?.epoch);
  if (!result || value !== entry.value) return ["", ""];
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
  find("ul", card).append(...hidden.map((size) => bar("hidden", "A hidden value", size)));
  return card;
}

function draw(): void {
  drawClients();
  drawMailbox();
  find("#results").replaceChildren(...shown.epochs.results.map(resultCard).reverse());
}

/** The work follows from the change, in whichever tab comes first. */
async function request(change: (notebook: Notebook) => void): Promise<void> {
  shown = await note(change).catch((error) => {
    showNotice(`The browser’s storage failed: ${error.message}.`);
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
  showNotice("");
  const values = fields.map((field) => (field.readOnly ? "" : tidy(field.value)));
  await request((notebook) => {
    if (notebook.closing !== undefined) return;
    const { open } = notebook.epochs;
    for (const [client, value] of values.entries())
      if (isSendable(value) && !isTaken(notebook, client))
        notebook.entries[client] = { value, askedIn: open, epoch: open, stage: "asked" };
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

onChange((notebook) => {
  shown = notebook;
  draw();
});
draw();
await forgetEarlierRuns();
await watch();
