// The parse floor: one thread that streams a file, splits it at newlines and parses each line.

import { createReadStream } from "node:fs";

let rest = "";
for await (const text of createReadStream(process.argv[2], { encoding: "utf8" })) {
  const lines = (text as string).split("\n");
  lines[0] = rest + lines[0];
  rest = lines.pop() as string;
  for (const line of lines) JSON.parse(line);
}
