import { grouped } from "../../src/words.js";

export const MIB = 2 ** 20;

export function table(header: readonly string[], rows: readonly (readonly string[])[]): string {
  return [header, header.map(() => "---"), ...rows].map((cells) => `| ${cells.join(" | ")} |`).join("\n");
}

export const paragraphs = (...parts: string[]): string => parts.join("\n\n");
export const whole = (value: number): string => grouped(Math.round(value));
export const seconds = (value: number): string => `${value.toFixed(2)} s`;
export const microseconds = (seconds: number): string => `${whole(seconds * 1e6)} µs`;
export const mebibytes = (bytes: number): string => `${whole(bytes / MIB)} MiB`;
export const verdict = (target: string, met: boolean): string => `${target}: ${met ? "met" : "**missed**"}`;

/** The two cells of a ratio that has an upper limit. */
export function ratioCells(ratio: number, limit: number): string[] {
  return [ratio.toFixed(2), verdict(`${limit}`, ratio <= limit)];
}

/** The two cells of a peak that has an upper limit. */
export function memoryCells(bytes: number, limitMib: number): string[] {
  return [mebibytes(bytes), verdict(mebibytes(limitMib * MIB), bytes <= limitMib * MIB)];
}
