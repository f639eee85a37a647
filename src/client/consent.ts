// A user's choice. These steps need no config, and no store is too damaged for a refusal.

import { ifPossible } from "../errors.js";
import type { Config } from "./config.js";
import { newId, type Stored } from "./state.js";
import { formatStored, parseStored, type Store } from "./store.js";

type Text = string | undefined;

/** The epochs that have had their form are kept, so that nothing counts twice after an opt-in. */
function refused(text: Text): Text {
  const { outboxes = [] } = ifPossible(() => parseStored(text)) ?? {};
  const emptied = outboxes.map((each) => ({
    ...each,
    id: newId(),
    answers: [],
    groups: [],
    only: undefined,
    form: undefined,
  }));
  return formatStored({ consent: "off", outboxes: emptied });
}

export async function optOut(update: Store["update"]): Promise<void> {
  try {
    await update(refused);
  } catch (error) {
    // Even a full disk takes an empty text, and that is a damaged store, which collects nothing.
    await update(() => "").catch(() => {});
    throw error;
  }
}

export const optIn = (text: Text): Text => formatStored({ ...parseStored(text), consent: "on" });

/** Erases all but the choice. Where that is unknown, the store must still not pass for a new one. */
export function forget(text: Text): Text {
  const { consent, damaged } = ifPossible(() => parseStored(text)) ?? { damaged: "", outboxes: [] };
  if (consent) return formatStored({ consent, outboxes: [] });
  return damaged === undefined ? undefined : formatStored({ damaged: "", outboxes: [] });
}

export const allows = ({ consent, damaged }: Stored, config: Config): boolean =>
  consent ? consent === "on" : config.optOut === true && damaged === undefined;

interface Host {
  readonly process?: { readonly env?: Record<string, string | undefined> };
  readonly navigator?: { readonly globalPrivacyControl?: boolean };
}

/** Deno throws if it may not read the environment. */
const isSet = (name: string): boolean =>
  !/^(0|false|)$/i.test(ifPossible(() => (globalThis as Host).process?.env?.[name]) ?? "");

/** What stops `record` and `flush` whatever the store says: the user's standing wish, or a machine that is no user. */
export function vetoOf(config?: Config): "DO_NOT_TRACK" | "Global Privacy Control" | "CI" | undefined {
  if (isSet("DO_NOT_TRACK")) return "DO_NOT_TRACK";
  if ((globalThis as Host).navigator?.globalPrivacyControl === true) return "Global Privacy Control";
  return isSet("CI") && !config?.countCi ? "CI" : undefined;
}
