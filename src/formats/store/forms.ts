// Forms as the key holder, a mailbox's epoch and the collector each keep them: one file for each, named by its id.
//
//   ID.form, ID.retired   {"version":1,"id":ID,"questions":{…},"gateway":"<gateway.pub in base64url>"}

import { existsSync } from "node:fs";
import { join } from "node:path";
import { namesIn, readRequired } from "../../platform/files/files.js";
import { replaceFile } from "../../platform/files/replacement.js";
import { fromBase64url } from "../../protocol/base64url.js";
import { FORM_VERSION, type Form, formOf, formToJson } from "../../protocol/form.js";
import { usableKey } from "../../protocol/ohttp/key-config.js";
import { questionsIn } from "../../protocol/questions-file.js";
import { VersionedFile } from "../../protocol/versioned-file.js";

/** The ids are worked out anew, so nobody can claim another question's round. `name` is what errors call the text. */
export function parseForm(text: string, name: string): Form {
  const file = new VersionedFile(
    text,
    name,
    "remove it, and register the form again with star client config",
    [FORM_VERSION],
  );
  const gateway = usableKey(fromBase64url(file.members.gateway) ?? new Uint8Array());
  if (!gateway) throw file.damaged('"gateway" must be gateway.pub in base64url');
  const form = formOf(questionsIn(file), gateway);
  if ((file.members.id ?? form.id) !== form.id) throw file.damaged('its questions are not those of its "id"');
  return form;
}

export const formatForm = (form: Form): string => `${JSON.stringify(formToJson(form))}\n`;

/** A form in use is `ID.form`. Renaming it to `ID.retired` takes it out of use. */
type FormEnding = "form" | "retired";

export class FormFolder {
  constructor(readonly path: string) {}

  file(id: string, ending: FormEnding = "form"): string {
    return join(this.path, `${id}.${ending}`);
  }

  has(id: string, ending?: FormEnding): boolean {
    return existsSync(this.file(id, ending));
  }

  ids(ending: FormEnding = "form"): string[] {
    return namesIn(this.path)
      .flatMap((name) => (/^[\da-f]{32}\./.test(name) && name.slice(33) === ending ? name.slice(0, 32) : []))
      .sort();
  }

  read(id: string, ending?: FormEnding): Form {
    const path = this.file(id, ending);
    return parseForm(readRequired(path, "register the form again with star client config"), path);
  }

  write(form: Form, ending?: FormEnding): void {
    replaceFile(this.file(form.id, ending), formatForm(form));
  }
}
