// A user's refusal. These steps need no config, and no store is too damaged for them.

import { ifPossible } from "../errors.js";
import { isObject, parseJson } from "../protocol/json.js";
import { formatState, newId, parseState } from "./store.js";

type Text = string | undefined;

const optedOutText = (kept?: string): string => JSON.stringify({ version: 2, optedOut: true, kept });

/** If the user has opted out, what the store will hold again after an opt-in. */
export function optOutIn(text: Text): { readonly kept: Text } | undefined {
  const members = text?.includes('"optedOut"') && parseJson(text);
  if (!isObject(members) || members.optedOut !== true) return undefined;
  return { kept: typeof members.kept === "string" ? members.kept : undefined };
}

/** The record of what has been sent is kept, so that nothing counts twice after an opt-in. */
export function optOut(text: Text): Text {
  if (optOutIn(text)) return text;
  const state = text === undefined ? undefined : ifPossible(() => parseState(text));
  return optedOutText(
    state && formatState({ ...state, id: newId(), answers: [], groups: [], form: undefined }),
  );
}

export const optIn = (text: Text): Text => (optOutIn(text) ?? { kept: text }).kept;

/** Erases all but a refusal. */
export const forget = (text: Text): Text => optOutIn(text) && optedOutText();

/** The convention of command-line programs. Deno throws if it may not read the environment. */
export function doNotTrack(): boolean {
  const { process: host } = globalThis as { process?: { env?: Record<string, string | undefined> } };
  return !/^(0|false|)$/i.test(ifPossible(() => host?.env?.DO_NOT_TRACK) ?? "");
}
