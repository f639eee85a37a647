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
import { type Metric, numberIn, type Route } from "../../platform/http/router.js";
import { MAIL_LIMITS, MAIL_MEDIA_TYPE, MAIL_REFUSALS } from "../../protocol/mail.js";
import type { Callers } from "../callers.js";
import type { Collection } from "../collections.js";
import { mailboxFiles, wantsMailbox } from "../mail-record.js";
import { Mailbox } from "./mailbox.js";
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
  const stuck = lists.flatMap((each) => each.stuck);
  const epochs = lists.flatMap((each) => each.epochs);
  return jsonReply(200, { version: MAIL_VERSION, epochs, ...(stuck.length > 0 && { stuck }) });
}

export function mailRoutes(mailboxes: readonly Mailbox[], callers: Callers): Record<string, Route> {
  const routes: Record<string, Route> = { "/mail": { get: (request) => list(mailboxes, request) } };
  for (const mailbox of mailboxes) {
    const path = `/${mailbox.collection.name}/mail`;
    routes[path] = { get: (request) => list([mailbox], request) };
    routes[`${path}/N`] = {
      get: (request) => (mailbox.isCollector(request) ? mailbox.fetch(numberIn(request)) : UNAUTHORIZED),
      delete: (request) => (mailbox.isCollector(request) ? mailbox.delete(numberIn(request)) : UNAUTHORIZED),
      post: {
        maxBytes: MAIL_LIMITS.bytes,
        mediaType: MAIL_MEDIA_TYPE,
        admit(request) {
          const sender = callers.identify(request);
          return sender ? (body) => mailbox.post(numberIn(request), request, body, sender) : UNAUTHORIZED;
        },
      },
    };
  }
  return routes;
}

export function mailMetrics(mailboxes: readonly Mailbox[]): Metric[] {
  const byCollection = perCollection(mailboxes, ({ collection }) => collection.name);
  const refused = (cause: string): number =>
    mailboxes.reduce((sum, each) => sum + (each.refused.get(cause) ?? 0), 0);
  return [
    byCollection("star_mail_stored_total", "Sealed reports that were stored.", (each) => each.stored),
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
