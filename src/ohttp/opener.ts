// The gateway's side: an Encapsulated Request in, a report out.
import type { FieldLine } from "./bhttp.js";
import { createDecapsulator, type Unopened } from "./encapsulation.js";
import type { GatewayKey } from "./key-config.js";
import {
  decodeReportRequest,
  encodeReportResponse,
  MAX_REPORT_BYTES,
  type ReportRequest,
} from "./report-message.js";

/** The limit to set on what is read: the longest report, with room for another client's headers. */
export const MAX_SEALED_BYTES = MAX_REPORT_BYTES + 8 * 1024;

interface Answerable {
  /** The content of a `message/ohttp-res` response, which travels under status 200 whatever is inside. */
  sealResponse(status: number, headers?: readonly FieldLine[]): Promise<Uint8Array>;
}

/** Only a request that was decapsulated can be answered under encapsulation (RFC 9458 §5.2). */
export type Opened = (ReportRequest & Answerable) | Unopened;

/** No input makes it throw. */
export type Opener = (sealed: Uint8Array) => Promise<Opened>;

export async function createOpener(keys: readonly GatewayKey[]): Promise<Opener> {
  const decapsulate = await createDecapsulator(keys);
  return async (sealed) => {
    const exchange = await decapsulate(sealed);
    if (exchange.kind === "unopened") return exchange;
    return {
      ...decodeReportRequest(exchange.request),
      sealResponse: (status, headers = []) =>
        exchange.encapsulateResponse(encodeReportResponse(status, headers)),
    };
  };
}
