// A key holder with a mailbox, and its collector, as the built `star` runs them.

import { readFileSync } from "node:fs";
import { readPublished } from "../formats/store/key-folder.js";
import { rotateKeys } from "../key-holder/key-store.js";
import { encodePost, type Form, formToJson } from "../protocol/form.js";
import { FORM_MEDIA_TYPE } from "../protocol/mail.js";
import { digestOfKey } from "../protocol/ohttp/key-digest.js";
import type { Question } from "../protocol/questions.js";
import { type Answers, formIn, sealedPlaces } from "./forms.js";
import { serve } from "./loopback.js";
import { linesIn, type RunningServer } from "./servers.js";
import { QuickWorkspace, type Workspace } from "./workspace.js";

export const COLLECTOR = { authorization: "Bearer collector-secret" };

export class PostOffice {
  /** Holds the files of both parties, for the collection `web`. */
  constructor(readonly space: Workspace = new QuickWorkspace()) {}

  static async withKeys(keygen = "--threshold 2", space?: Workspace): Promise<PostOffice> {
    const office = new PostOffice(space);
    office.space.write("collector.token", "collector-secret\n");
    await office.space.ok(`star ohttp keygen; star keygen --collection web ${keygen}`);
    return office;
  }

  /** Clients can name their address in X-Forwarded-For. */
  serve(flags = "--quota 20 --mailbox mail"): Promise<RunningServer> {
    return serve(this.space, `randomness -j 1 --trust-proxy 127.0.0.1 ${flags}`);
  }

  /** Sealed reports of the open epoch, one for each value. */
  async sealed(values: readonly unknown[], flags = ""): Promise<string[]> {
    const input = values.map((value) => `${JSON.stringify(value)}\n`).join("");
    const reports = await this.space.ok(`star encode ${flags}`, input);
    return linesIn(await this.space.ok("star ohttp seal", reports));
  }

  async post(url: string, epoch: number, lines: readonly string[], headers = {}, collection = "web") {
    const response = await fetch(`${url}/${collection}/mail/${epoch}`, {
      method: "POST",
      headers: {
        "content-type": "application/x-ndjson",
        "star-gateway-key": digestOfKey(readFileSync(this.space.path("gateway.pub"))),
        ...headers,
      },
      body: lines.map((line) => `${line}\n`).join(""),
    });
    return { status: response.status, ...(await response.json()) };
  }

  /** For the current `gateway.pub`. */
  form(questions: Readonly<Record<string, Question>>): Form {
    return formIn(this.space.dir, questions);
  }

  async register(url: string, form: Form, headers: Record<string, string> = COLLECTOR) {
    const body = JSON.stringify(formToJson(form));
    const response = await fetch(`${url}/web/forms`, { method: "POST", headers, body });
    return { status: response.status, ...(await response.json()) };
  }

  /** Each client's sealed places, in the open epoch. */
  places(form: Form, clients: readonly Answers[]): Uint8Array[][] {
    return sealedPlaces(form, readPublished(this.space.dir), clients);
  }

  /** Each client's whole form, as the body of a post in the open epoch. */
  filled(form: Form, clients: readonly Answers[]): Uint8Array[] {
    return this.places(form, clients).map((places) => encodePost(form, places));
  }

  async postForm(url: string, epoch: number, body: Uint8Array, headers = {}) {
    const response = await fetch(`${url}/web/forms/${epoch}`, {
      method: "POST",
      headers: { "content-type": FORM_MEDIA_TYPE, ...headers },
      body: new Uint8Array(body),
    });
    return { status: response.status, ...(await response.json()) };
  }

  /** All that the collector is told beside the batches. */
  async listing(url: string) {
    return (await fetch(`${url}/web/mail`, { headers: COLLECTOR })).json();
  }

  async rotate(): Promise<void> {
    await rotateKeys(this.space.dir, { changes: {} });
  }

  async list(url: string): Promise<{ epoch: number; digest: string }[]> {
    return (await (await fetch(`${url}/web/mail`, { headers: COLLECTOR })).json()).epochs;
  }

  /** The batch's lines, or the status that refuses it. */
  async batch(url: string, epoch: number): Promise<string[] | number> {
    const response = await fetch(`${url}/web/mail/${epoch}`, { headers: COLLECTOR });
    const text = await response.text();
    return response.ok ? linesIn(text) : response.status;
  }

  collect(url: string, flags = ""): string {
    return `star collect --mailbox ${url} --token-file collector.token --results results ${flags}`;
  }

  /** An epoch's result, as `value count`. */
  counts(epoch: number): string[] {
    const rows = linesIn(this.space.read(`results/web/${epoch}.ndjson`)).map((line) => JSON.parse(line));
    return rows.map(({ measurement, count }) => `${measurement} ${count}`).sort();
  }

  summary(epoch: number) {
    return JSON.parse(this.space.read(`results/web/${epoch}.summary.json`));
  }
}
