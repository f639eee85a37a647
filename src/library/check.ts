import { StarError } from "../errors.js";
import { isInteger } from "../protocol/json.js";

/** Types do not bind a JavaScript caller, and a threshold of NaN must not mean "reveal everything". */
export function checkInteger(name: string, value: unknown, min: number, max = Number.MAX_SAFE_INTEGER): void {
  if (value === undefined || isInteger(value, min, max)) return;
  throw new StarError("USAGE", `${name} must be a whole number from ${min} to ${max}`, "correct the option");
}
