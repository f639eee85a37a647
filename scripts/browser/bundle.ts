// Bundles as an application would: from the built package, by its own name, with no special setting.

import { fileURLToPath } from "node:url";
import { gzipSync } from "node:zlib";
import { type BuildOptions, build } from "esbuild";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));

export const CLIENT = 'export * from "star/client";';
export const MAX_GZIPPED_BYTES = 50_000;

/** `source` imports from the project's root. It fails on a warning, a second file or an import left over. */
export async function bundle(source: string, options: BuildOptions = {}): Promise<string> {
  const { outputFiles, warnings, metafile } = await build({
    stdin: { contents: source, resolveDir: ROOT },
    bundle: true,
    minify: true,
    format: "esm",
    logLevel: "silent",
    ...options,
    write: false,
    metafile: true,
  });
  const faults = [
    ...warnings.map(({ text, location }) => `${location?.file}: ${text}`),
    ...outputFiles.slice(1).map(({ path }) => `it needs the file ${path}`),
    ...Object.values(metafile.outputs)
      .flatMap(({ imports }) => imports)
      .filter(({ path }) => options.platform !== "node" || !path.startsWith("node:"))
      .map(({ path }) => `it imports ${path}`),
  ];
  if (faults.length > 0) throw new Error(`the bundle is not clean:\n${faults.join("\n")}`);
  return outputFiles[0].text;
}

/** A classic script, which puts the exports of `source` in the global `star`. */
export const globalScript = (source: string): Promise<string> =>
  bundle(source, { format: "iife", globalName: "star" });

export const gzippedBytes = (text: string): number => gzipSync(text).length;
