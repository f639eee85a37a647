// The forms that a collection's collector has registered, in star.forms/COLLECTION beside the keys. Each epoch's mail
// folder gets a copy of those in use, so a form that is retired still holds until that epoch ends.

import { dirname, join } from "node:path";
import { ifPossible } from "../errors.js";
import { FormFolder } from "../formats/store/forms.js";
import { MailFolder } from "../formats/store/mail.js";
import type { Form } from "../protocol/form.js";
import { makeServerFolder } from "./server-folder.js";

export const MAX_FORMS = 64;

export class Registry {
  readonly folder: FormFolder;
  /** An id stands for all that a server needs of a form, so each is read once. */
  private readonly known = new Map<string, Form>();

  constructor(
    dir: string,
    private readonly mailbox: string,
    private readonly collection: string,
  ) {
    this.folder = new FormFolder(join(dir, "star.forms", collection));
  }

  add(form: Form): void {
    for (const path of [dirname(this.folder.path), this.folder.path]) makeServerFolder(path);
    this.folder.write(form);
  }

  /** Gives the epoch, which must be open, its copies. A damaged form is an error once the others have theirs. */
  copyInto(epoch: number, ids: readonly string[] = this.folder.ids()): void {
    const copies = this.copiesIn(epoch);
    const missing = ids.filter((id) => !copies.has(id));
    const isSound = (id: string): boolean => ifPossible(() => this.folder.read(id)) !== undefined;
    for (const id of new Set([...missing.filter(isSound), ...missing])) copies.write(this.folder.read(id));
  }

  /** The form, if the open epoch takes it. */
  find(id: string, epoch: number): Form | undefined {
    const copies = this.copiesIn(epoch);
    return copies.has(id) || this.folder.has(id) ? this.remembered(id, epoch) : undefined;
  }

  /** All that the open epoch takes. One that is damaged is told of when it is posted. */
  takenIn(epoch: number): Form[] {
    const ids = new Set([...this.folder.ids(), ...this.copiesIn(epoch).ids()]);
    return [...ids].flatMap((id) => ifPossible(() => this.remembered(id, epoch)) ?? []);
  }

  /** Those of a closed epoch. */
  keptIn(epoch: number, ids: readonly string[] = this.copiesIn(epoch).ids()): Form[] {
    return ids.map((id) => this.read(id, epoch));
  }

  private remembered(id: string, epoch: number): Form {
    const form = this.known.get(id) ?? this.read(id, epoch);
    this.known.set(id, form);
    return form;
  }

  /** From whichever file is sound. If none is, the last reading gives the error. */
  private read(id: string, epoch: number): Form {
    const copies = this.copiesIn(epoch);
    return (
      ifPossible(() => copies.read(id)) ??
      ifPossible(() => this.folder.read(id)) ??
      ifPossible(() => this.folder.read(id, "retired")) ??
      (copies.has(id) ? copies : this.folder).read(id)
    );
  }

  private copiesIn(epoch: number): FormFolder {
    return new FormFolder(new MailFolder(this.mailbox, this.collection, epoch).path);
  }
}
