// The routes by which a collector registers a form, and anyone reads them.

import { ifPossible, StarError } from "../../errors.js";
import { parseForm } from "../../formats/store/forms.js";
import { jsonReply, type Reply, refusal } from "../../platform/http/message.js";
import { FORM_VERSION, type Form, formToJson } from "../../protocol/form.js";
import { widthOf } from "../quota.js";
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

export function listForms({ registry: { folder } }: Mailbox): Reply {
  const forms = (["form", "retired"] as const).flatMap((ending) =>
    folder.ids(ending).flatMap((id) => {
      // The collector registers a form again if it misses it here, which mends a damaged file.
      const form = ifPossible(() => folder.read(id, ending));
      return form ? { ...formToJson(form), ...(ending === "retired" && { retired: true }) } : [];
    }),
  );
  return jsonReply(200, { version: FORM_VERSION, forms });
}

export async function register(
  { registry, collection }: Mailbox,
  body: Buffer,
  onRegistered: OnRegistered,
): Promise<Reply> {
  let form: Form;
  try {
    form = parseForm(body.toString(), "the form");
  } catch (error) {
    if (error instanceof StarError) return refusal(400, error.message);
    throw error;
  }
  const { round } = await collection.key.get();
  const { folder } = registry;
  const isNew = !folder.has(form.id);
  if (round.layers) return refusal(409, "questions need a collection without layers");
  if (folder.has(form.id, "retired")) return refusal(409, "the key holder has retired this form");
  if (isNew && folder.ids().length >= MAX_FORMS)
    return refusal(409, `a collection has at most ${MAX_FORMS} forms in use`);
  registry.add(form);
  const limits = collection.quota?.limitsFor(round, form);
  const forms = limits && Math.floor(limits.limit / limits.weight);
  const allowance = limits ? { guesses: limits.elements, forms, reports: (forms ?? 0) * widthOf(form) } : {};
  if (isNew) onRegistered(collection.name, form, allowance);
  return jsonReply(200, { id: form.id, ...allowance });
}
