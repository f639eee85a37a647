// From one run of the demo to the next. A run's keys and results end with it, so the page has to start over.

import { showNotice } from "./banners.js";
import { PREFIX, RUN } from "./notebook.js";

/** Names the run that this tab last showed. */
const LAST_RUN = `${PREFIX}run`;

/** The script holds its run's config, so only a reload gets the new one. This page does nothing more. */
export function startOver(): Promise<never> {
  scrollTo(0, 0);
  location.reload();
  return new Promise(() => {});
}

export async function forgetEarlierRuns(): Promise<void> {
  if ((sessionStorage.getItem(LAST_RUN) ?? RUN) !== RUN) {
    sessionStorage.clear();
    showNotice("The demo was started again, with new keys, so this page has started over.");
  }
  sessionStorage.setItem(LAST_RUN, RUN);
  for (const { name = "" } of await indexedDB.databases())
    if (name.startsWith(PREFIX) && !name.startsWith(RUN)) indexedDB.deleteDatabase(name);
}
