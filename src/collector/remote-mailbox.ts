// The collector's requests to the key holder.

import { createHash } from "node:crypto";
import { StarError } from "../errors.js";
import { nameOf } from "../formats/store/accepted.js";
import { formatForm, parseForm } from "../formats/store/forms.js";
import { MAIL_VERSION, pinIn, type Released, releaseIn } from "../formats/store/mail.js";
import type { Allowance } from "../key-holder/mailbox/registration.js";
import { readToken } from "../platform/http/bearer.js";
import { noAnswer } from "../platform/http/connect.js";
import { Endpoint } from "../platform/http/endpoint.js";
import { AGENT, JSON_MEDIA_TYPE } from "../platform/http/message.js";
import { type Failure, failureOf, jsonIn, under } from "../protocol/answer.js";
import { FORM_VERSION, type Form } from "../protocol/form.js";
import { isInteger, isObject, type JsonObject } from "../protocol/json.js";
import { collectionUrl } from "../protocol/mail.js";
import { findBadParameter } from "../protocol/parameters.js";
import { VersionedFile } from "../protocol/versioned-file.js";
import type { OpenEpoch } from "./run.js";

export interface Batch extends Released {
  readonly epoch: number;
  /** Those that its epoch took. */
  readonly forms: readonly Form[];
}

function objectsIn(file: VersionedFile, list: unknown = []): JsonObject[] {
  if (Array.isArray(list) && list.every(isObject)) return list;
  throw file.damaged("a list holds something other than objects");
}

function openEpochIn(file: VersionedFile, members: JsonObject): OpenEpoch {
  const { collection, epoch, period, arrived } = members;
  if (
    findBadParameter(members, ["collection", "epoch"]) ||
    !isInteger(period ?? 1, 1, 2 ** 32) ||
    !Array.isArray(arrived ?? [])
  )
    throw file.damaged('"open" must list epochs');
  return { collection, epoch, period: period ?? undefined, arrived } as OpenEpoch;
}

const answerOf = (url: URL): string => `the answer of ${nameOf(url)}`;

const formIn = (members: JsonObject, url: URL): Form =>
  parseForm(JSON.stringify(members), `a form in ${answerOf(url)}`);

function batchIn(file: VersionedFile, members: JsonObject, url: URL): Batch {
  const pin = pinIn(file, members, answerOf(url));
  const forms = objectsIn(file, members.forms).map((form) => formIn(form, url));
  return { ...pin, ...releaseIn(file, members), epoch: pin.parameters.epoch, forms };
}

/** The timeout is for an answer to begin, which may wait for a release, and then for each pause in it. */
const LIMITS = { timeoutMs: 60_000, maxAnswerBytes: 64 << 20 };

export class RemoteMailbox {
  private readonly headers: Record<string, string>;

  constructor(private readonly options: { readonly mailbox: URL; readonly tokenFile: string }) {
    this.headers = { authorization: `Bearer ${readToken(options.tokenFile)}`, ...AGENT };
  }

  /** The batches, the open epochs, and an error for each epoch that the mailbox cannot release. */
  async list(): Promise<{ batches: Batch[]; open: OpenEpoch[]; faults: StarError[] }> {
    const url = under(this.options.mailbox, "mail");
    const file = await this.read(url, MAIL_VERSION);
    const { epochs = null, stuck, open } = file.members;
    const batches = objectsIn(file, epochs).map((each) => batchIn(file, each, url));
    const hint = "ask the key holder, whose server's log names the cause";
    const faults = objectsIn(file, stuck).map(
      ({ collection, epoch }) =>
        new StarError("IO", `the mailbox cannot release ${collection} epoch ${epoch}`, hint),
    );
    return { batches, open: objectsIn(file, open).map((each) => openEpochIn(file, each)), faults };
  }

  async forms(collection: string): Promise<{ form: Form; retired: boolean }[]> {
    const url = collectionUrl(this.options.mailbox, collection, "forms");
    const file = await this.read(url, FORM_VERSION);
    return objectsIn(file, file.members.forms).map((each) => ({
      form: formIn(each, url),
      retired: each.retired === true,
    }));
  }

  async register(collection: string, form: Form): Promise<Allowance> {
    const url = collectionUrl(this.options.mailbox, collection, "forms");
    const endpoint = new Endpoint(url, LIMITS);
    const headers = { ...this.headers, "content-type": JSON_MEDIA_TYPE };
    const answer = await endpoint.post(headers, formatForm(form)).finally(() => endpoint.close());
    const { id, guesses, forms, reports } = jsonIn(answer) ?? {};
    if (answer.status === 200 && id === form.id)
      return [guesses, forms, reports].every(Number.isFinite)
        ? ({ guesses, forms, reports } as Allowance)
        : {};
    if (answer.status !== 409) throw this.errorOf(url, failureOf(answer));
    const message = `the key holder does not take the form ${form.id}: it has retired it, or has too many in use`;
    throw new StarError(
      "REFUSED",
      message,
      "ask the key holder to retire another form, or to bring this one back",
    );
  }

  /** Fails at the end unless the bytes were those of the listed digest. */
  async *batch(batch: Batch): AsyncGenerator<Buffer> {
    const url = this.urlOf(batch);
    const endpoint = new Endpoint(url, LIMITS);
    const digest = createHash("sha256");
    try {
      const answer = await endpoint.stream(this.headers);
      if (!("stream" in answer)) throw this.errorOf(url, failureOf(answer));
      for await (const bytes of answer.stream) {
        digest.update(bytes);
        yield bytes;
      }
    } catch (error) {
      throw error instanceof StarError ? error : this.errorOf(url, noAnswer(error));
    } finally {
      endpoint.close();
    }
    if (digest.digest("hex") === batch.digest) return;
    throw new StarError(
      "BAD_RESPONSE",
      `${nameOf(url)} is not the batch that the mailbox lists, so it got no result`,
      "run again; if this lasts, ask the key holder to check any proxy on the way, and to remove that file if it is damaged",
    );
  }

  async delete(batch: Batch): Promise<void> {
    await this.ask("delete", this.urlOf(batch));
  }

  private urlOf({ parameters: { collection, epoch } }: Batch): URL {
    return collectionUrl(this.options.mailbox, collection, `mail/${epoch}`);
  }

  private async read(url: URL, version: number): Promise<VersionedFile> {
    const body = await this.ask("get", url);
    const hint = "check that the URL names the key holder";
    return new VersionedFile(body.toString(), answerOf(url), hint, [version]);
  }

  private async ask(method: "get" | "delete", url: URL): Promise<Buffer> {
    const endpoint = new Endpoint(url, LIMITS);
    const answer = await endpoint[method](this.headers).finally(() => endpoint.close());
    if ("body" in answer && answer.status === 200) return answer.body;
    throw this.errorOf(url, failureOf(answer));
  }

  private errorOf(url: URL, { failure, status, passing, remedy }: Failure): StarError {
    if (status === 401) {
      const message = `the mailbox at ${url.origin} does not accept the token in ${this.options.tokenFile}`;
      return new StarError(
        "REFUSED",
        message,
        "give the key holder that file, as collector.token beside star.key",
      );
    }
    const hint = passing
      ? "nothing is lost; run again"
      : "check the URL, and that the key holder serves with --mailbox and has upgraded star";
    return new StarError("IO", `cannot use ${nameOf(url)}: ${failure}`, remedy ?? hint);
  }
}
