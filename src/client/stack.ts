// A crash as an answer: "TypeError < parse (config.js) < main (cli.js)". It is the same for every user who has that
// crash, so it holds no folder, position or message. General parsers of stacks take a message's lines for frames.

import { isObject } from "../protocol/json.js";

const JOINT = " < ";
const NAME = /^\w{0,48}(?:Error|Exception)\b/m;
/** V8 keeps ten frames, and counts those of builtins such as `map`. Firefox keeps far more. */
const MOST_FRAMES = 8;
const MOST_LINES = 64;
/** A longer line holds a `data:` URL, and would be slow to match. */
const LONGEST_FRAME = 2048;

/** Each pattern gives a frame's function and its location. */
const V8 = {
  marks: (line: string): boolean => line.startsWith("    at "),
  awaits: /^ {4}at async /,
  patterns: [/^ {4}at (.+?)(?: \[as .+?\])? \((.+):\d+:\d+\)$/, /^ {4}at ()(.+):\d+:\d+$/],
};
const FIREFOX_AND_SAFARI = {
  marks: (line: string): boolean => line.includes("@"),
  awaits: /^[^@]*\*/,
  patterns: [/^(.*?)@(.+):\d+:\d+$/],
};

function frameOf(called: string, location: string): string | undefined {
  // The runtime's own frames differ between its versions, and evaluated code has no file.
  if (/^(async )?(node:|data:|blob:|eval at |<anonymous>)| > (eval|Function)/.test(location))
    return undefined;
  const path = location.includes("://") ? location.replace(/[?#].*/, "") : location;
  // An inline script has its page's address, whose last part may name a user.
  const [file] = /[^/\\]+\.[cm]?[jt]sx?$/.exec(path) ?? [];
  // Engines differ in what they put before a function's own name.
  const [, name] = /(?:^(?:(?:new|async|get|set) )*|[./*])([\p{ID_Continue}$#]+)$/u.exec(called) ?? [];
  return [name, file && `(${file})`].filter(Boolean).join(" ") || undefined;
}

/** The frames are the last lines that look like any, since the message comes first. */
function framesIn(lines: readonly string[]): string[] {
  const { marks, awaits, patterns } = lines.some(V8.marks) ? V8 : FIREFOX_AND_SAFARI;
  const marked = lines.map(marks);
  const end = marked.lastIndexOf(true) + 1;
  const own = lines
    .slice(marked.slice(0, end).lastIndexOf(false) + 1, end)
    .filter((line) => line.length <= LONGEST_FRAME)
    .slice(0, MOST_LINES);
  const framesOf = (some: readonly string[]): string[] =>
    some.flatMap((line) => {
      const [, called, location] = patterns.map((pattern) => pattern.exec(line)).find(Boolean) ?? [];
      return (location && frameOf(called, location)) || [];
    });
  // Not every engine shows the callers that await, so they count only if the program has no frame above them.
  const firstAwaiting = own.findIndex((line) => awaits.test(line));
  const running = framesOf(own.slice(0, Math.max(firstAwaiting, 0)));
  return running.length > 0 ? running : framesOf(own);
}

/** Firefox starts a stack with the constructors of the error's own classes, which V8 leaves out. */
function withoutConstructors(frames: string[], error: object): string[] {
  const classes: unknown[] = [];
  for (let each = Object.getPrototypeOf(error); each; each = Object.getPrototypeOf(each))
    classes.push(each.constructor?.name);
  const first = frames.findIndex((frame) => !classes.includes(frame.split(" ")[0]));
  return first < 0 ? [] : frames.slice(first);
}

/** The lines that follow the message, even if words were added to that after the throw. None if its end is unknown. */
function linesAfter(message: string, stack: string): string[] {
  const header = `: ${message}\n`;
  const at = `${stack}\n`.indexOf(header);
  if (at >= 0) return stack.slice(at + header.length).split("\n");
  const [first, ...rest] = stack.split("\n");
  const [, start = ""] = /: (.*)/.exec(first) ?? [];
  const end = rest.findIndex((line) => !message.includes(line));
  return message.includes(start) && end >= 0 ? rest.slice(end) : [];
}

/** Only the frames that come straight after the message are the error's own. Only V8 puts a message into a stack. */
function ownLines(message: string, stack: string): string[] {
  if (/^(?:(?!: ).)*@/.test(stack) && !stack.includes(`: ${message}\n`)) return stack.split("\n");
  const lines = linesAfter(message, stack);
  return lines.slice(
    0,
    [...lines, ""].findIndex((line) => !V8.marks(line)),
  );
}

/** From an `Error` of any realm, or a stack's text. Anything else that was thrown gives `undefined`. */
export function crashOf(thrown: unknown): string | undefined {
  const isError = isObject(thrown) && typeof thrown.stack === "string";
  if (!isError && typeof thrown !== "string") return undefined;
  const [name] = NAME.exec(String(isError ? thrown.name : thrown)) ?? [];
  const frames = isError
    ? withoutConstructors(framesIn(ownLines(String(thrown.message), String(thrown.stack))), thrown)
    : framesIn(String(thrown).split(/\r?\n/));
  if (!isError && !name && frames.length === 0) return undefined;
  return [name ?? "Error", ...frames.slice(0, MOST_FRAMES)].join(JOINT);
}

/** With as many frames as `fit`. A value that was recorded before its question had `stack` is no crash. */
export function shortened(crash: unknown, fit: (crash: string) => boolean): string | undefined {
  const parts = typeof crash === "string" ? crash.split(JOINT) : [];
  if (parts.length === 0 || NAME.exec(parts[0])?.[0] !== parts[0]) return undefined;
  return parts.map((_, dropped) => parts.slice(0, parts.length - dropped).join(JOINT)).find(fit);
}
