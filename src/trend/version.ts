// One version of a question, and the answers that it has in common with the others.

import { meaningOf } from "../protocol/form.js";
import { answersOf, OTHER, type Question, roomOf, textOf } from "../protocol/questions.js";
import { utf8Length } from "../protocol/utf8.js";

export interface Answer {
  /** Canonical. */
  readonly text: string;
  /** For `"other"`: the list or the room that it is outside of, as JSON. Under another it is another answer. */
  readonly otherThan?: string;
  readonly isBucket?: boolean;
}

export const NO_ANSWER = "null";
const OTHER_TEXT = textOf(OTHER);

export const keyOf = ({ text, otherThan = "" }: Answer): string => text + otherThan;

/** In the order in which they are shown. */
export const KINDS = ["bucket", "value", "other", "unanswered"] as const;

export const kindOf = ({ text, otherThan, isBucket }: Answer): (typeof KINDS)[number] =>
  text === NO_ANSWER ? "unanswered" : otherThan ? "other" : isBucket ? "bucket" : "value";

export class Version {
  readonly most: number;
  /** An open question has no list. */
  readonly listed: ReadonlySet<string> | undefined;
  /** The bytes of the longest answer. */
  readonly room: number;
  /** The name of the question that gives the group. */
  readonly by: string | undefined;
  /** Equal for versions under which a client gives the same answers, whatever their gateway key or breakdown. */
  readonly meaning: string;
  private readonly otherThan: string;

  /** A version 1 client sends no forms, so it has no empty places, and no `bytes` limit its answers. */
  constructor(
    readonly question: Question,
    readonly isForm = true,
  ) {
    const { by, ...own } = question;
    const listed = answersOf(question);
    this.most = question.most ?? 1;
    this.listed = listed && new Set(listed);
    this.room = roomOf(question);
    this.by = isForm ? by?.normalize("NFC") : undefined;
    this.meaning = textOf(meaningOf(own));
    this.otherThan = listed ? `{"values":[${listed.slice(0, -1).sort()}]}` : `{"bytes":${this.room}}`;
  }

  answer(text: string): Answer {
    if (this.question.buckets) return { text, isBucket: true };
    return text === OTHER_TEXT ? { text, otherThan: this.otherThan } : { text };
  }

  /** Whether a client of this version could have given the answer. */
  allows({ text, otherThan }: Answer): boolean {
    if (text === NO_ANSWER) return this.isForm;
    if (otherThan !== undefined) return otherThan === this.otherThan && !this.question.buckets;
    return this.listed?.has(text) ?? (!this.isForm || utf8Length(text) <= this.room);
  }

  /** Whether a client can have more different answers than places. */
  get canOverflow(): boolean {
    return this.most < (this.listed?.size ?? Number.POSITIVE_INFINITY);
  }

  /** Whether its answers are cut to fit the room, so that another room makes other answers of them. */
  get cutsAnswers(): boolean {
    return "stack" in this.question && this.question.stack === true;
  }
}
