// Bearer tokens (RFC 6750), and the files that hold them.

import { hash } from "node:crypto";
import { StarError } from "../../errors.js";
import { plural } from "../../words.js";
import { readRequired } from "../files/files.js";
import { refusal } from "./message.js";

/** §2.1. */
const TOKEN = /^[\w.~+/-]+=*$/;

export const UNAUTHORIZED = refusal(401, "a known bearer token is needed", { "www-authenticate": "Bearer" });

/** Tokens are compared by their hash, so the time that it takes says nothing about any of them. */
export const digestOfToken = (token: string): string => hash("sha256", token);

/** The token in an Authorization header. */
export function bearerOf(authorization: string | undefined): string | undefined {
  return /^bearer +(\S+)$/i.exec(authorization ?? "")?.[1];
}

/** One token on each line. Blank lines, and lines that start with #, are skipped. */
export function readTokens(path: string): string[] {
  const lines = readRequired(path, "name a file with one bearer token on a line").split("\n");
  return lines.flatMap((line, index) => {
    const token = line.trim();
    if (token === "" || token.startsWith("#")) return [];
    if (TOKEN.test(token)) return [token];
    throw new StarError(
      "BAD_FILE",
      `${path} line ${index + 1} is not a bearer token`,
      "write one token on a line, in letters, digits and -._~+/ with any = at its end, and save the file as UTF-8",
    );
  });
}

/** A file that holds one party's own token alone. */
export function readToken(path: string): string {
  const tokens = readTokens(path);
  if (tokens.length === 1) return tokens[0];
  throw new StarError(
    "BAD_FILE",
    `${path} holds ${plural(tokens.length, "token")}`,
    "leave one token in the file",
  );
}
