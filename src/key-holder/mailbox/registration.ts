// The routes by which a collector registers a form, and anyone reads them.

import { statSync } from "node:fs";
import { ifPossible, StarError } from "../../errors.js";
import { type FormFolder, parseForm } from "../../formats/store/forms.js";
import { nativeHpke } from "../../kernels/native/hpke.js";
import { jsonReply, type Reply, refusal } from "../../platform/http/message.js";
import { FORM_VERSION, type Form, formToJson, widthOf } from "../../protocol/form.js";
import { decodeKeyConfigs } from "../../protocol/ohttp/key-config.js";
import { MAX_FORMS } from "../registry.js";
import type { Mailbox } from "./mailbox.js";

/** What a form lets one identity do in an epoch. Without a quota it has no members. */
export interface Allowance {
  /** The elements, each of which is a guess. */
  readonly guesses?: number;
  readonly forms?: number;
  /** The most that it adds to one count. */
  readonly reports?: number;
}

export type OnRegistered = (collection: string, form: Form, allowance: Allowance) => void;

const ENDINGS = ["form", "retired"] as const;

function formsIn(folder: FormFolder): Reply {
  const forms = ENDINGS.flatMap((ending) =>
    folder.ids(ending).flatMap((id) => {
      // The collector registers a form again if it misses it here, which mends a damaged file.
      const form = ifPossible(() => folder.read(id, ending));
      return form ? { ...formToJson(form), ...(ending === "retired" && { retired: true }) } : [];
    }),
  );
  return jsonReply(200, { version: FORM_VERSION, forms });
}

/** Changes whenever a form's file does. */
function stampOf(folder: FormFolder): string {
  const paths = ENDINGS.flatMap((ending) => folder.ids(ending).map((id) => folder.file(id, ending)));
  const stamps = paths.map((path) => {
    const stats = statSync(path, { throwIfNoEntry: false });
    return [path, stats?.ino, stats?.size, stats?.ctimeMs];
  });
  return stamps.join();
}

/** Anyone may ask for the list, and working out the ids holds up every other request. So an answer is kept. */
export function formLister({ registry: { folder } }: Mailbox): () => Reply {
  let last: { readonly stamp: string; readonly reply: Reply } | undefined;
  return () => {
    const stamp = stampOf(folder);
    if (last?.stamp !== stamp) last = { stamp, reply: formsIn(folder) };
    return last.reply;
  };
}

/** Nothing can be sealed to a point of low order, so a private epoch with such a form would never get its dummies. */
function hasSoundKey({ gateway }: Form): boolean {
  const key = nativeHpke.importPublicKey(decodeKeyConfigs(gateway)[0].publicKey);
  return ifPossible(() => nativeHpke.generatePrivateKey().dh(key)) !== undefined;
}

export async function register(mailbox: Mailbox, body: Buffer, onRegistered: OnRegistered): Promise<Reply> {
  let form: Form;
  try {
    form = parseForm(body.toString(), "the form");
  } catch (error) {
    if (error instanceof StarError) return refusal(400, error.message);
    throw error;
  }
  if (!hasSoundKey(form)) return refusal(400, "nothing can be sealed to the form's gateway key");
  const { registry, collection } = mailbox;
  const { round } = await collection.key.get();
  const { folder } = registry;
  const isNew = !folder.has(form.id);
  if (round.layers) return refusal(409, "questions need a collection without layers");
  if (folder.has(form.id, "retired")) return refusal(409, "the key holder has retired this form");
  if (isNew && folder.ids().length >= MAX_FORMS)
    return refusal(409, `a collection has at most ${MAX_FORMS} forms in use`);
  await mailbox.register(form);
  const limits = collection.quota?.limitsFor(round, form);
  const forms = limits && Math.floor(limits.limit / limits.weight);
  const allowance = limits ? { guesses: limits.elements, forms, reports: (forms ?? 0) * widthOf(form) } : {};
  if (isNew) onRegistered(collection.name, form, allowance);
  return jsonReply(200, { id: form.id, ...allowance });
}
