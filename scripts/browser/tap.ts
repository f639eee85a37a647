import { once } from "node:events";
import { type AddressInfo, connect, createServer } from "node:net";
import { pipeline } from "node:stream";
import { onTestFinished } from "vitest";

/** Stands in front of a server, and adds all that the server is sent to `heard`. */
export async function tap(url: string, heard: string[]): Promise<string> {
  const server = createServer((socket) => {
    socket.on("data", (data) => heard.push(data.toString("latin1")));
    pipeline(socket, connect(Number(new URL(url).port), "127.0.0.1"), socket, () => {});
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}
