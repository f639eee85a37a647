import { sha256 } from "@noble/hashes/sha2.js";
import { bytesToHex } from "@noble/hashes/utils.js";

/** How a post names the `gateway.pub` that its lines are sealed to. */
export const digestOfKey = (gatewayPub: Uint8Array): string => bytesToHex(sha256(gatewayPub));
