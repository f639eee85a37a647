// The client's side: a report in, an Encapsulated Request out.
import { StarError } from "../errors.js";
import { type BinaryResponse, decodeResponse } from "./bhttp.js";
import { createEncapsulator, type Encapsulator } from "./encapsulation.js";
import { decodeKeyConfigs } from "./key-config.js";
import { encodeReportRequest } from "./report-message.js";
import { MalformedError } from "./wire.js";

export type OpenedResponse =
  ({ readonly kind: "response" } & BinaryResponse) | { readonly kind: "invalid"; readonly reason: string };

export interface SealedReport {
  /** The content of a `message/ohttp-req` request. */
  readonly sealed: Uint8Array;
  openResponse(encResponse: Uint8Array): Promise<OpenedResponse>;
}

export type Sealer = (report: Uint8Array) => Promise<SealedReport>;

async function encapsulatorFor(keys: Uint8Array): Promise<Encapsulator> {
  try {
    const [config] = decodeKeyConfigs(keys);
    if (!config) throw new MalformedError("none offers X25519 with HKDF-SHA256 and AES-128-GCM");
    return await createEncapsulator(config);
  } catch (error) {
    if (!(error instanceof MalformedError)) throw error;
    throw new StarError(
      "BAD_FILE",
      `the gateway's keys cannot be used: ${error.message}`,
      "ask the gateway's operator for the gateway.pub that star ohttp keygen wrote",
    );
  }
}

function readResponse(response: Uint8Array | undefined): OpenedResponse {
  if (!response) return { kind: "invalid", reason: "cannot be decrypted" };
  try {
    return { kind: "response", ...decodeResponse(response) };
  } catch (error) {
    if (!(error instanceof MalformedError)) throw error;
    return { kind: "invalid", reason: `invalid Binary HTTP: ${error.message}` };
  }
}

/** Seals to the first usable configuration in `keys`, the bytes of `application/ohttp-keys`. */
export async function createSealer(keys: Uint8Array): Promise<Sealer> {
  const encapsulate = await encapsulatorFor(keys);
  return async (report) => {
    const { encRequest, decapsulateResponse } = await encapsulate(encodeReportRequest(report));
    return {
      sealed: encRequest,
      openResponse: async (encResponse) => readResponse(await decapsulateResponse(encResponse)),
    };
  };
}
