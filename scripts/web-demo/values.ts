// From what a visitor types to the value that a client records.

const MAX_CHARACTERS = 40;

/** The marks inside these do show: they make one picture of several, such as a family or the flag of Wales. */
const JOINED_EMOJI = String.raw`[\p{RGI_Emoji_ZWJ_Sequence}\p{RGI_Emoji_Tag_Sequence}]`;
const INVISIBLE = String.raw`[[\p{Default_Ignorable_Code_Point}\p{Format}\p{Control}]--\p{White_Space}]`;
const MARKS = new RegExp(`(${JOINED_EMOJI})|${INVISIBLE}`, "gv");
/** Braille's empty cell looks like a space too. */
const BLANKS = /[\p{White_Space}\u2800]+/gu;

/** Values must be equal to count together, so differences that nobody can see are removed. */
export const tidy = (typed: string): string =>
  typed
    .replace(/\p{Surrogate}/gu, "\uFFFD")
    .replace(MARKS, "$1")
    .replace(BLANKS, " ")
    .trim()
    .normalize();

export const excessOf = (value: string): number => Math.max(0, [...value].length - MAX_CHARACTERS);
export const isSendable = (value: string): boolean => value !== "" && excessOf(value) === 0;
