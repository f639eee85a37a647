import { expect } from "vitest";
import { agree } from "../key-holder/key-store.js";
import { type Keys, parseKeys } from "../key-holder/keys.js";
import type { Workspace } from "./workspace.js";

export const KEY_FILES = ["star.json", "star.key"];

/** The keys in a folder that holds the two files, in agreement, and nothing else. */
export function wholeKeys(space: Workspace, folder = "."): Keys {
  expect(space.list(folder)).toEqual(KEY_FILES);
  const keys = parseKeys(space.read(`${folder}/star.key`), "star.key");
  expect(agree(keys, space.read(`${folder}/star.json`))).toBe(true);
  return keys;
}
