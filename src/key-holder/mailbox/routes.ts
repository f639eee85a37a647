// The mailboxes of a server's collections: their routes, and their metrics.

import { existsSync } from "node:fs";
import type { IncomingMessage } from "node:http";
import { StarError } from "../../errors.js";
import { readGatewayPub } from "../../formats/reports/seal.js";
import { perCollection } from "../../formats/store/epoch-metrics.js";
import { collectorTokenPath, gatewayPubPath } from "../../formats/store/key-folder.js";
import { MAIL_VERSION } from "../../formats/store/mail.js";
import { openStore } from "../../formats/store/store.js";
import { requireHardLinks } from "../../platform/files/replacement.js";
import { readToken, UNAUTHORIZED } from "../../platform/http/bearer.js";
import { jsonReply, type Reply } from "../../platform/http/message.js";
import { type Metric, numberIn, type Post, type Route } from "../../platform/http/router.js";
import {
  FORM_MEDIA_TYPE,
  GATEWAY_KEY_HEADER,
  MAIL_LIMITS,
  MAIL_MEDIA_TYPE,
  MAIL_REFUSALS,
} from "../../protocol/mail.js";
import type { Callers } from "../callers.js";
import type { Collection } from "../collections.js";
import { mailboxFiles, wantsMailbox } from "../mail-record.js";
import { type Listing, Mailbox } from "./mailbox.js";
import { formLister, type OnRegistered, register } from "./registration.js";
import type { MailThread } from "./thread.js";

/** A collection whose folder has neither of the collector's files goes on without a mailbox. */
export async function openMailboxes(
  path: string,
  collections: readonly Collection[],
  thread: MailThread,
  onError: (error: unknown) => void,
): Promise<Mailbox[]> {
  const served = collections.filter(({ dir }) => wantsMailbox(dir));
  for (const each of collections) {
    const missing = mailboxFiles(each.dir).find((file) => !existsSync(file));
    if (missing) {
      const hint = "get gateway.pub and collector.token from the collector, and put them beside star.key";
      const error = new StarError(
        "MISSING",
        `${missing} does not exist, so ${each.name} has no mailbox`,
        hint,
      );
      if (served.length === 0 || served.includes(each)) throw error;
      onError(error);
    } else {
      await readGatewayPub(gatewayPubPath(each.dir));
      readToken(collectorTokenPath(each.dir));
    }
  }
  openStore(path);
  requireHardLinks(path);
  return served.map((each) => new Mailbox(path, each, thread, onError));
}

/** Lists the batches of those of the mailboxes that the request's token is for. */
async function list(mailboxes: readonly Mailbox[], request: IncomingMessage): Promise<Reply> {
  const own = mailboxes.filter((each) => each.isCollector(request));
  if (own.length === 0) return UNAUTHORIZED;
  const lists = await Promise.all(own.map((each) => each.list()));
  const all = (member: keyof Listing): object[] => lists.flatMap((each) => each[member]);
  return jsonReply(200, {
    version: MAIL_VERSION,
    epochs: all("epochs"),
    stuck: all("stuck"),
    open: all("open"),
  });
}

const MAX_REGISTRATION_BYTES = 1 << 20;

export function mailRoutes(
  mailboxes: readonly Mailbox[],
  callers: Callers,
  onRegistered: OnRegistered,
): Record<string, Route> {
  const routes: Record<string, Route> = { "/mail": { get: (request) => list(mailboxes, request) } };
  const fromSender = ({ intake }: Mailbox, mediaType: string): Post => ({
    maxBytes: MAIL_LIMITS.bytes,
    mediaType,
    admit(request) {
      const sender = callers.identify(request);
      if (!sender) return UNAUTHORIZED;
      const header = mediaType === MAIL_MEDIA_TYPE && { sealedTo: `${request.headers[GATEWAY_KEY_HEADER]}` };
      return (body) => intake.take({ epoch: numberIn(request), sender, body, ...header });
    },
  });
  for (const mailbox of mailboxes) {
    const path = `/${mailbox.collection.name}`;
    routes[`${path}/mail`] = { get: (request) => list([mailbox], request) };
    routes[`${path}/mail/N`] = {
      get: (request) => (mailbox.isCollector(request) ? mailbox.fetch(numberIn(request)) : UNAUTHORIZED),
      delete: (request) => (mailbox.isCollector(request) ? mailbox.delete(numberIn(request)) : UNAUTHORIZED),
      post: fromSender(mailbox, MAIL_MEDIA_TYPE),
    };
    routes[`${path}/forms`] = {
      get: formLister(mailbox),
      post: {
        maxBytes: MAX_REGISTRATION_BYTES,
        admit: (request) =>
          mailbox.isCollector(request) ? (body) => register(mailbox, body, onRegistered) : UNAUTHORIZED,
      },
    };
    routes[`${path}/forms/N`] = { post: fromSender(mailbox, FORM_MEDIA_TYPE) };
  }
  return routes;
}

export function mailMetrics(mailboxes: readonly Mailbox[]): Metric[] {
  const byCollection = perCollection(mailboxes, ({ collection }) => collection.name);
  const refused = (cause: string): number =>
    mailboxes.reduce((sum, each) => sum + (each.intake.refused.get(cause) ?? 0), 0);
  return [
    byCollection(
      "star_mail_stored_total",
      "Forms and sealed lines that were stored.",
      (each) => each.intake.stored,
    ),
    byCollection(
      "star_batch_unfetched_seconds",
      "How long the oldest closed epoch has waited to be fetched.",
      (each) => each.unfetchedSeconds(),
    ),
    {
      name: "star_mail_refused_total",
      help: "Posts that were not stored.",
      label: "cause",
      values: [...Object.keys(MAIL_REFUSALS), "not-written"].map((cause) => [cause, refused(cause)]),
    },
  ];
}
