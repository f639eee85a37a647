// gateway.key and gateway.pub. The secret file is written first, and the public one follows from it.

import { randomInt } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { StarError } from "../../errors.js";
import { nativeHpke } from "../../kernels/native/hpke.js";
import { makeDurableFolder, PRIVATE, readRequired } from "../../platform/files/files.js";
import { withLock } from "../../platform/files/lock.js";
import { removeLeftovers, replaceFile, requireReplaceable } from "../../platform/files/replacement.js";
import { attempt } from "../../platform/files/system-error.js";
import { fromBase64url, toBase64url } from "../../protocol/base64url.js";
import { isInteger, isObject } from "../../protocol/json.js";
import {
  encodeKeyConfigs,
  type GatewayKey,
  generateGatewayKey,
  keyConfigOf,
} from "../../protocol/ohttp/key-config.js";
import { parseAs } from "../../protocol/own-files.js";
import { VersionedFile } from "../../protocol/versioned-file.js";
import { gatewayKeyPath, gatewayPubPath } from "./key-folder.js";

const VERSION = 1;
const KEY_IDS = 256;

function parseGatewayKeys(text: string, path: string): GatewayKey[] {
  const hint = "restore it, or start over with star ohttp keygen --force and hand out the new gateway.pub";
  const file = new VersionedFile(text, path, hint, [VERSION]);
  const entries = file.members.keys;
  if (!Array.isArray(entries) || entries.length === 0)
    throw file.damaged('"keys" must list at least one key');
  const keys = entries.map((entry: unknown) => {
    const privateKey = isObject(entry) && fromBase64url(entry.privateKey, 32);
    if (privateKey && isInteger(entry.keyId, 0, KEY_IDS - 1)) {
      return { keyId: entry.keyId, privateKey: new Uint8Array(privateKey) };
    }
    throw file.damaged('a key needs a "keyId" from 0 to 255 and a "privateKey" of 32 bytes in base64url');
  });
  if (new Set(keys.map(({ keyId }) => keyId)).size < keys.length)
    throw file.damaged('two keys have one "keyId"');
  return keys;
}

/** The newest comes first. */
export function readGatewayKeys(dir: string): GatewayKey[] {
  const path = gatewayKeyPath(dir);
  const hint =
    "run this where the gateway's key is, name its folder with --dir, or make one with star ohttp keygen";
  return parseAs("gateway.key", parseGatewayKeys, readRequired(path, hint), path);
}

/** Only the newest key is offered, so that all clients come to use one (RFC 9458 §7). */
export function publishedKeys([newest]: readonly GatewayKey[]): Uint8Array {
  return encodeKeyConfigs([keyConfigOf(newest, nativeHpke)]);
}

/** `create` keeps what exists, `replace` drops it, and `rotate` keeps the newest key behind a fresh one. */
export type KeygenMode = "create" | "replace" | "rotate";

function freshKeys(dir: string, mode: KeygenMode): GatewayKey[] {
  if (mode !== "rotate") return [generateGatewayKey(randomInt(KEY_IDS))];
  const [previous] = readGatewayKeys(dir);
  return [generateGatewayKey((previous.keyId + 1) % KEY_IDS), previous];
}

/** Whether `gateway.key` is ahead of `gateway.pub`, as an interrupted run leaves them. */
function isHalfDone(dir: string, mode: KeygenMode): boolean {
  const path = gatewayPubPath(dir);
  if (mode === "replace" || !existsSync(gatewayKeyPath(dir))) return false;
  if (!existsSync(path)) return true;
  if (mode === "create") return false;
  const expected = publishedKeys(readGatewayKeys(dir));
  return !attempt(`read ${path}`, () => readFileSync(path)).equals(expected);
}

/** Resolves to `false` if it made no key, and only finished an interrupted run by writing `gateway.pub`. */
export async function generateGatewayFiles(dir: string, mode: KeygenMode): Promise<boolean> {
  const [secret, published] = [gatewayKeyPath(dir), gatewayPubPath(dir)];
  makeDurableFolder(dir);
  return withLock(dir, "gateway.key", (lock) => {
    // Under the lock no writer is at work, and a killed one's temporary file may hold a key.
    removeLeftovers(secret, 0);
    const fresh = !isHalfDone(dir, mode);
    const existing = [secret, published].find((path) => existsSync(path));
    if (fresh && mode === "create" && existing) {
      throw new StarError(
        "EXISTS",
        `${existing} already exists`,
        "--rotate adds a key and keeps the last one; --force replaces them, and what was sealed to them is lost",
      );
    }
    if (fresh) {
      requireReplaceable(published);
      const keys = freshKeys(dir, mode).map((key) => ({
        ...key,
        privateKey: toBase64url(key.privateKey),
      }));
      replaceFile(secret, `${JSON.stringify({ version: VERSION, keys }, null, 2)}\n`, {
        mode: PRIVATE,
        lock,
      });
    }
    replaceFile(published, publishedKeys(readGatewayKeys(dir)), { lock });
    return fresh;
  });
}
