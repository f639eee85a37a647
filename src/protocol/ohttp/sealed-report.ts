// One report as an Encapsulated Request: the client seals it, and the gateway unseals and answers it.
import { StarError } from "../../errors.js";
import type { Fault } from "../round.js";
import { type BinaryResponse, decodeResponse, type FieldLine } from "./bhttp.js";
import { createDecapsulator, createEncapsulator, type Encapsulator, type Unopened } from "./encapsulation.js";
import type { HpkePrimitives } from "./hpke.js";
import { decodeKeyConfigs, type GatewayKey } from "./key-config.js";
import {
  decodeReportRequest,
  encodeReportRequest,
  encodeReportResponse,
  type ReportRequest,
} from "./report-message.js";
import { MalformedError } from "./wire.js";

type GatewayResponse = ({ readonly kind: "response" } & BinaryResponse) | Fault<"invalid">;

export interface SealedReport {
  /** The content of a `message/ohttp-req` request. */
  readonly sealed: Uint8Array;
  openResponse(encResponse: Uint8Array): Promise<GatewayResponse>;
}

export type Sealer = (report: Uint8Array) => Promise<SealedReport>;

async function encapsulatorFor(keys: Uint8Array, hpke: HpkePrimitives): Promise<Encapsulator> {
  try {
    const [config] = decodeKeyConfigs(keys);
    if (!config) throw new MalformedError("none offers X25519 with HKDF-SHA256 and AES-128-GCM");
    return await createEncapsulator(config, hpke);
  } catch (error) {
    if (!(error instanceof MalformedError)) throw error;
    throw new StarError(
      "BAD_FILE",
      `the gateway's keys cannot be used: ${error.message}`,
      "ask the gateway's operator for the gateway.pub that star ohttp keygen wrote",
    );
  }
}

function readResponse(response: Uint8Array | undefined): GatewayResponse {
  if (!response) return { kind: "invalid", reason: "cannot be decrypted" };
  try {
    return { kind: "response", ...decodeResponse(response) };
  } catch (error) {
    if (!(error instanceof MalformedError)) throw error;
    return { kind: "invalid", reason: `invalid Binary HTTP: ${error.message}` };
  }
}

/** Seals to the first usable configuration in `keys`, the bytes of `application/ohttp-keys`. */
export async function createSealer(keys: Uint8Array, hpke: HpkePrimitives): Promise<Sealer> {
  const encapsulate = await encapsulatorFor(keys, hpke);
  return async (report) => {
    const { encRequest, decapsulateResponse } = await encapsulate(encodeReportRequest(report));
    return {
      sealed: encRequest,
      openResponse: async (encResponse) => readResponse(await decapsulateResponse(encResponse)),
    };
  };
}

/** Only a request that was decapsulated can be answered under encapsulation (RFC 9458 §5.2). */
type UnsealedRequest = ReportRequest & {
  /** The content of a `message/ohttp-res` response, which travels under status 200 whatever is inside. */
  sealResponse(status: number, headers?: readonly FieldLine[]): Promise<Uint8Array>;
};

/** No input makes it throw. */
export type Unsealer = (sealed: Uint8Array) => Promise<UnsealedRequest | Unopened>;

export async function createUnsealer(keys: readonly GatewayKey[], hpke: HpkePrimitives): Promise<Unsealer> {
  const decapsulate = await createDecapsulator(keys, hpke);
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
