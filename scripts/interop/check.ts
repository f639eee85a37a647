// What the interoperation checks share.

/** Both Binary HTTP framings, each with and without padding. */
export const FRAMINGS = [false, true].flatMap((indeterminate) =>
  [0, 100].map((padding) => ({ indeterminate, padding })),
);
export const JSON_TYPE = ["content-type", "application/json"];
export const TARGET = { method: "POST", scheme: "https", authority: "gateway.example", path: "/report" };

export interface Sealed {
  sealed: string;
  exchange: number;
}

export const toText = (bytes: Uint8Array): string => Buffer.from(bytes).toString("base64url");
export const toBytes = (text: string): Uint8Array => Buffer.from(text, "base64url");

export async function check(name: string, body: () => Promise<void>): Promise<void> {
  try {
    await body();
    console.log(`ok    ${name}`);
  } catch (error) {
    console.error(`FAIL  ${name}\n`, error);
    process.exitCode = 1;
  }
}
