// The routes of the randomness server.

import { UNAUTHORIZED } from "../platform/http/bearer.js";
import {
  BUSY,
  healthReply,
  JSON_MEDIA_TYPE,
  jsonReply,
  RETRY_SOON,
  type Reply,
  refusal,
  reply,
} from "../platform/http/message.js";
import type { Post, Route, Service } from "../platform/http/router.js";
import { parseJson } from "../protocol/json.js";
import { GATEWAY_KEY_HEADER } from "../protocol/mail.js";
import type { RandomnessRefusal, RandomnessRequest, RandomnessResponse } from "../protocol/randomness.js";
import { parseRound } from "../protocol/round.js";
import { Callers, type CallersOptions } from "./callers.js";
import { type Collection, type CollectionsOptions, metricsOf, openCollections } from "./collections.js";
import type { OnRegistered } from "./mailbox/registration.js";
import { mailMetrics, mailRoutes, openMailboxes } from "./mailbox/routes.js";
import { MailThread } from "./mailbox/thread.js";
import { parseRequest } from "./request.js";

/** Over twice the longest request, for writers that indent. */
const MAX_REQUEST_BYTES = 128 * 1024;

const STATUS: Record<RandomnessRefusal["error"], number> = {
  "bad-request": 400,
  "wrong-round": 409,
  "epoch-not-open": 409,
  "epoch-closed": 410,
  "rate-limited": 429,
};

const HALF_ROTATED = refusal(503, "a rotation is half done", RETRY_SOON);

async function published({ key }: Collection): Promise<Reply> {
  const { publicText } = await key.get();
  return publicText === undefined ? HALF_ROTATED : reply(200, JSON_MEDIA_TYPE, publicText);
}

function replyOf(response: RandomnessResponse | undefined): Reply {
  if (response === undefined) return BUSY;
  return jsonReply("error" in response ? STATUS[response.error] : 200, response);
}

export async function randomnessService(
  options: CollectionsOptions & CallersOptions & { onRegistered: OnRegistered },
): Promise<Service> {
  const callers = new Callers(options);
  const collections = await openCollections(options);
  const { mailbox, onError } = options;
  const thread = new MailThread();
  const mailboxes = mailbox === undefined ? [] : await openMailboxes(mailbox, collections, thread, onError);
  const isHealthy = async (collection: Collection): Promise<boolean> =>
    (await collection.healthy()) &&
    mailboxes.every((each) => each.collection !== collection || each.health.isGood);
  const last = collections[collections.length - 1];

  /** The last collection refuses what belongs to none. */
  function collectionFor(request: RandomnessRequest): Collection {
    if (collections.length === 1) return last;
    const round = parseRound(request.round);
    return collections.find(({ name }) => !("kind" in round) && name === round.collection) ?? last;
  }

  const post = (only?: Collection): Post => ({
    maxBytes: MAX_REQUEST_BYTES,
    admit(message) {
      const identity = callers.identify(message);
      if (!identity) return UNAUTHORIZED;
      return async (body) => {
        const request = parseRequest(parseJson(body.toString()));
        if ("error" in request) return replyOf(request);
        const collection = only ?? collectionFor(request);
        return replyOf(await collection.answer(request, identity, () => message.socket.destroyed));
      };
    },
  });
  const routes: Record<string, Route> = {
    "/star.json": { get: () => published(last) },
    "/eval": { post: post() },
    ...(mailbox && mailRoutes(mailboxes, callers, options.onRegistered)),
  };
  for (const each of collections) {
    routes[`/${each.name}/star.json`] = { get: () => published(each) };
    routes[`/${each.name}/eval`] = { post: post(each) };
    // With one of its own, a collection's fault need not take the others out of use.
    routes[`/${each.name}/health`] = { get: async () => healthReply(await isHealthy(each)) };
  }
  return {
    routes,
    requestHeaders: ["authorization", ...(mailbox ? [GATEWAY_KEY_HEADER] : [])],
    healthy: async () => (await Promise.all(collections.map(isHealthy))).every(Boolean),
    metrics: async () => [...(await metricsOf(collections)), ...(mailbox ? mailMetrics(mailboxes) : [])],
    reload: () => callers.reload(),
    close: async () =>
      void (await Promise.all([thread, ...mailboxes, ...collections].map((each) => each.close()))),
  };
}
