// Starts the machine's own Firefox, headless. Playwright needs a build of its own, so the page must drive itself.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { join } from "node:path";
import { findExecutable } from "./executable.js";

const NAMES = ["firefox-esr", "firefox"];

export interface Firefox {
  /** Resolves to what Firefox wrote on standard error. */
  readonly ended: Promise<string>;
  stop(): Promise<void>;
}

/** Firefox calls its makers' hosts at every start. All but loopback goes to the proxy, with no way around. */
const loopbackOnly = ({ address, port }: AddressInfo) => ({
  "network.proxy.type": 1,
  "network.proxy.http": address,
  "network.proxy.http_port": port,
  "network.proxy.ssl": address,
  "network.proxy.ssl_port": port,
  "network.proxy.allow_bypass": false,
  "network.proxy.failover_direct": false,
  "network.dns.forceResolve": address,
  "network.dns.native_https_query": false,
  "network.trr.mode": 5,
  "network.captive-portal-service.enabled": false,
  "network.connectivity-service.enabled": false,
});

const UNSIGNED_EXTENSIONS = { "xpinstall.signatures.required": false, "extensions.autoDisableScopes": 0 };

/** `profile` is a folder, and `settings` are preferences. Firefox ESR loads each extension that lies in its `extensions/ID`. */
export async function launchFirefox(
  profile: string,
  url = "about:blank",
  settings: object = {},
): Promise<Firefox> {
  const executable = findExecutable("FIREFOX", NAMES);
  const deadProxy = createServer((socket) => socket.destroy());
  await once(deadProxy.listen(0, "127.0.0.1"), "listening");
  const preferences = {
    ...loopbackOnly(deadProxy.address() as AddressInfo),
    ...UNSIGNED_EXTENSIONS,
    ...settings,
  };
  const lines = Object.entries(preferences).map(
    ([name, value]) => `user_pref("${name}", ${JSON.stringify(value)});\n`,
  );
  mkdirSync(profile, { recursive: true });
  writeFileSync(join(profile, "user.js"), lines.join(""));

  const child = spawn(executable, ["--headless", "--no-remote", "--profile", profile, url], {
    env: { PATH: process.env.PATH, HOME: profile, MOZ_CRASHREPORTER_DISABLE: "1" },
    stdio: ["ignore", "ignore", "pipe"],
  });
  let stderr = "";
  child.stderr.on("data", (data) => (stderr += data));
  const ended = once(child, "close")
    .then(() => stderr)
    .finally(() => deadProxy.close());
  return {
    ended,
    async stop() {
      child.kill();
      await ended;
    },
  };
}
