// The collector's copy of a collection's forms, which outlives the key holder's disk.

import { rmSync } from "node:fs";
import { join } from "node:path";
import { ifPossible } from "../errors.js";
import { FormFolder, formatForm } from "../formats/store/forms.js";
import { makeDurableFolder } from "../platform/files/files.js";
import type { Form } from "../protocol/form.js";
import type { RemoteMailbox } from "./remote-mailbox.js";
import { formsPath } from "./results.js";

/** Keeps the key holder's forms, and registers those again that it has lost. Gives the ids of those, and of all in use. */
export async function syncForms(
  mailbox: RemoteMailbox,
  results: string,
  collection: string,
  isOwn: (form: Form) => boolean,
): Promise<{ lost: string[]; inUse: string[] }> {
  const kept = new FormFolder(formsPath(join(results, collection)));
  const listed = await mailbox.forms(collection);
  for (const { form, retired } of listed.filter((each) => isOwn(each.form))) {
    const [ending, other] = retired ? (["retired", "form"] as const) : (["form", "retired"] as const);
    if (ifPossible(() => formatForm(kept.read(form.id, ending))) === formatForm(form)) continue;
    makeDurableFolder(kept.path);
    kept.write(form, ending);
    rmSync(kept.file(form.id, other), { force: true });
  }
  const lost = kept.ids().filter((id) => listed.every(({ form }) => form.id !== id));
  for (const id of lost) await mailbox.register(collection, kept.read(id));
  return { lost, inUse: [...listed.flatMap(({ form, retired }) => (retired ? [] : form.id)), ...lost] };
}
