// The two banners at the top of the page. An empty text takes one away.

import { find, write } from "./dom.js";

/** It stays until the visitor dismisses it. */
export function showNotice(news: string): void {
  find("#notice").hidden = news === "";
  write("#news", news);
}

/** It stays for as long as the problem does. */
export function showProblem(why: string): void {
  find("#problem").hidden = why === "";
  write("#why", why);
}

export function onTryNow(attempt: () => Promise<void>): void {
  find("#retry").addEventListener("click", async () => {
    write("#retry", "Trying…");
    await attempt();
    write("#retry", "Try now");
  });
}

find("#dismiss").addEventListener("click", () => showNotice(""));
