// From the body of a post to the lines that a mailbox keeps of it.

import { parseSealed } from "../../formats/reports/sealed-lines.js";
import type { Pin } from "../../formats/store/mail.js";
import { decodePost, type Form } from "../../protocol/form.js";
import { formatSealed, MAIL_LIMITS, type MailRefusal } from "../../protocol/mail.js";
import { requestHeader } from "../../protocol/ohttp/encapsulation.js";
import { decodeKeyConfigs } from "../../protocol/ohttp/key-config.js";
import { digestOfKey } from "../../protocol/ohttp/key-digest.js";
import type { SentMail } from "../quota.js";

export interface Refusal {
  readonly error: MailRefusal;
  readonly message: string;
}

export type Mail = Omit<SentMail, "sender">;

/** Stands between the places of a form, which are one line until the release, so that no crash can keep a part. */
export const BETWEEN_PLACES = "\t";

export function formIn(body: Buffer, form: Form | undefined, { parameters }: Pin): Mail | Refusal {
  if (!form) return { error: "unknown-form", message: "this form is not registered, or is retired" };
  if (parameters.layers) return { error: "other-parameters", message: "an epoch with layers takes no form" };
  const places = decodePost(form, parameters, body);
  if (!places) return { error: "bad-request", message: "the post is not exactly one form" };
  const line = places.map(({ sealed, label }) => formatSealed(sealed, label)).join(BETWEEN_PLACES);
  // A private form may have no place in the sample.
  return { form, lines: places.length > 0 ? [line] : [] };
}

/** Spells each line anew, since a sender's own spelling could mark it. A repeated line is given once. */
export function linesIn(body: Buffer, sealedTo: string, pin: Pin): Mail | Refusal {
  const { sealedBytes } = pin;
  const gateway = [pin.gateway, ...pin.earlier].find((key) => digestOfKey(key) === sealedTo.toLowerCase());
  if (!gateway)
    return {
      error: "other-gateway-key",
      message: "the header is not the SHA-256 of a gateway.pub that this epoch takes",
    };
  // A list of all its lines, or a long line once parsed, could take many times the body's memory.
  const lines: string[] = [];
  for (const [line] of body.toString("latin1").matchAll(/[^\r\n]+/g))
    if (lines.push(line) > MAIL_LIMITS.lines) break;
  if (lines.length < 1 || lines.length > MAIL_LIMITS.lines)
    return { error: "bad-request", message: `a post has 1 to ${MAIL_LIMITS.lines} sealed lines` };
  const header = requestHeader(decodeKeyConfigs(gateway)[0].keyId);
  const spelled = new Set<string>();
  for (const [index, line] of lines.entries()) {
    const refuse = (error: MailRefusal, why: string): Refusal => ({
      error,
      message: `line ${index + 1}: ${why}`,
    });
    const otherLength = `this epoch's sealed reports have ${sealedBytes} bytes`;
    if (line.length > 2 * sealedBytes + 1024) return refuse("other-parameters", otherLength);
    const parsed = parseSealed(Buffer.from(line, "latin1"));
    if ("kind" in parsed) return refuse("bad-request", parsed.reason);
    const { sealed } = parsed;
    if (header.some((byte, at) => byte !== sealed[at]))
      return refuse("other-gateway-key", "it is not sealed to this epoch's gateway key");
    if (sealed.length !== sealedBytes) return refuse("other-parameters", otherLength);
    spelled.add(formatSealed(sealed));
  }
  return { lines: [...spelled] };
}
