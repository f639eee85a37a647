// Takes reports to a relay, one to a request, until the gateway acknowledges them.
//
// RFC 9458 §6.5 forbids retrying a request that may have been processed. This client departs from that,
// since a report that arrives twice counts once, and one that is given up on does not count at all.

import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { Endpoint, type EndpointOptions } from "../../platform/http/endpoint.js";
import { LONGEST_RETRY_AFTER_MS, withRetries } from "../../platform/http/retries.js";
import { REQUEST_MEDIA_TYPE } from "../../protocol/ohttp/encapsulation.js";
import { MAX_ANSWER_BYTES } from "../../protocol/ohttp/report-message.js";
import type { Sealer } from "../../protocol/ohttp/sealed-report.js";
import type { Undelivered } from "../../protocol/verdict.js";
import { judgeAnswer } from "./verdict.js";

interface RelayOptions extends Omit<EndpointOptions, "maxAnswerBytes"> {
  readonly seal: Sealer;
  /** Where the gateway's public keys came from. */
  readonly keysPath: string;
  readonly retries: number;
}

/** After this many reports in a row have failed, the way is taken to be shut. */
const FAILURES_IN_A_ROW = 8;

function remedyFor({ kind, status = 0, cause }: Undelivered, keysPath: string): string | undefined {
  switch (kind) {
    case "try-again":
    case "quota-spent":
      return undefined;
    case "stale-key":
      return `replace ${keysPath} with the gateway's current gateway.pub, from a source that you trust`;
    case "refused":
      if (cause === "too-late") return "give those reports up, and submit sooner after an epoch closes";
      if (cause) return "give those reports up, and encode with the star.json that the gateway accepts";
      return status === 400 || status === 413
        ? "the gateway refuses the reports themselves, so ask its operator which formats and sizes it takes"
        : "the gateway does not take reports at all, so check --relay and --gateway with its operator";
    case "blocked":
      if ([401, 403, 407].includes(status)) return "ask the operator of the relay, or of a proxy, for access";
      if (status === 413) return "ask the relay's operator to allow larger requests";
      return "check that --relay is the URL that star serve relay prints, and that its --to is the gateway's";
  }
}

export class RelayClient {
  /** For the reports that were given up. */
  readonly remedies = new Set<string>();
  readonly endpoint: Endpoint;
  private readonly stopping = new AbortController();
  private failuresInARow = 0;
  /** `Retry-After` speaks to the client, not to one report, so all of them wait. */
  private notBefore = 0;

  constructor(
    url: URL,
    private readonly options: RelayOptions,
  ) {
    this.endpoint = new Endpoint(url, { ...options, maxAnswerBytes: MAX_ANSWER_BYTES });
    setMaxListeners(0, this.stopping.signal);
  }

  /** Gives `undefined` once the gateway has acknowledged the report, and otherwise why it has not. */
  async deliver(report: Uint8Array): Promise<string | undefined> {
    if (!(await this.wait(0))) return `not sent, since ${this.stopping.signal.reason}`;
    const failure = await withRetries(
      this.options.retries,
      () => this.send(report),
      (ms) => this.wait(ms),
    );
    if (failure) return this.giveUp(failure);
    this.failuresInARow = 0;
    return undefined;
  }

  /** Begins no more requests. Those under way still get their answers. */
  stop(reason: string): void {
    this.stopping.abort(reason);
  }

  private giveUp(undelivered: Undelivered): string {
    const { kind, failure: reason, retryAfterMs = 0 } = undelivered;
    const remedy = undelivered.remedy ?? remedyFor(undelivered, this.options.keysPath);
    if (retryAfterMs > LONGEST_RETRY_AFTER_MS) {
      this.stop("a long wait was asked for");
      this.remedies.add("submit again after the wait that was asked for");
      return `${reason}, and asked for a wait of ${Math.ceil(retryAfterMs / 1000)} seconds`;
    }
    if (kind !== "refused" && ++this.failuresInARow >= FAILURES_IN_A_ROW) {
      this.stop(`${FAILURES_IN_A_ROW} reports in a row had failed`);
    }
    if (remedy) this.remedies.add(remedy);
    return reason;
  }

  /** Resolves to `false` once stopped. */
  private async wait(ms: number): Promise<boolean> {
    const { signal } = this.stopping;
    const own = performance.now() + ms;
    const left = (): number => Math.max(own, this.notBefore) - performance.now();
    while (left() > 0 && !signal.aborted) await sleep(left(), undefined, { signal }).catch(() => {});
    return !signal.aborted;
  }

  private async send(report: Uint8Array): Promise<Undelivered | undefined> {
    // Every try has a fresh HPKE context (§6.1), so the relay cannot match a retry by its bytes.
    const request = await this.options.seal(report);
    const answer = await this.endpoint.post({ "content-type": REQUEST_MEDIA_TYPE }, request.sealed);
    const verdict = await judgeAnswer(request, answer);
    if (verdict.kind === "acknowledged") return undefined;
    const { retryAfterMs = 0 } = verdict;
    if (retryAfterMs <= LONGEST_RETRY_AFTER_MS)
      this.notBefore = Math.max(this.notBefore, performance.now() + retryAfterMs);
    return verdict;
  }
}
