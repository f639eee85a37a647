// Starts the machine's own Chromium, headless.

import { type Browser, chromium } from "playwright-core";
import { findExecutable } from "./executable.js";

const NAMES = ["chromium", "chromium-browser", "google-chrome"];

/** Without these it calls its makers' hosts at every start. */
const QUIET = [
  "--disable-quic",
  "--no-first-run",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
];

export function launchChromium(): Promise<Browser> {
  return chromium.launch({
    executablePath: findExecutable("CHROMIUM", NAMES),
    args: ["--disable-gpu", ...QUIET],
  });
}
