import { ELEMENT_BYTES, fromBytes } from "./element";

export const X_BYTES: usize = isDefined(WIDE_X) ? ELEMENT_BYTES : 12;
export const SHARE_BYTES: usize = X_BYTES + ELEMENT_BYTES;

export function readShare(x: usize, y: usize, shares: usize, index: usize): void {
  fromBytes(x, shares + index * SHARE_BYTES, X_BYTES * 8);
  fromBytes(y, shares + index * SHARE_BYTES + X_BYTES, ELEMENT_BYTES * 8);
}
