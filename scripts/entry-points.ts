// Builds what package.json exports, from the files that `tsc` has put in `dist`.
//
// `star/client` and `star/client/node` are bundled, for two reasons. Their libraries are ES modules, which Jest cannot
// `require`. And esbuild turns an `import()` into a call that runs the module only then. So the cryptography stays
// lazy under every bundler, and none of them splits it off, which a service worker could not load.

import { cpSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { type BuildOptions, build, type Plugin } from "esbuild";
import { buildExecutable, EXECUTABLE } from "./executable.js";

process.chdir(fileURLToPath(new URL("..", import.meta.url)));

const [ES_MODULES, COMMONJS] = ["dist/bundled", "dist/commonjs"];

/** The entry points of one format share a `StarError`, so that `instanceof` holds. */
const sharedErrors: Plugin = {
  name: "shared errors",
  setup: ({ onResolve }) =>
    onResolve({ filter: /^(\.\.?\/)+errors\.js$/ }, ({ importer }) =>
      importer.includes("node_modules", process.cwd().length)
        ? undefined
        : { path: "../errors.js", external: true },
    ),
};

/** `env-paths` imports these. To import node:process opens the standard streams, which slows an application's start. */
const builtinsWithoutImport: Plugin = {
  name: "builtins without import",
  setup({ onResolve, onLoad }) {
    onResolve({ filter: /^node:(os|process)$/ }, ({ path }) => ({ path, namespace: "builtin" }));
    onLoad({ filter: /./, namespace: "builtin" }, ({ path }) => ({
      contents: `export default process.getBuiltinModule("${path}");`,
    }));
  },
};

const ENTRY_POINTS: BuildOptions[] = [
  {
    entryPoints: ["dist/library/client.js"],
    platform: "neutral",
    alias: { "@exodus/bytes/base64.js": "./dist/library/web-base64.js" },
  },
  { entryPoints: ["dist/library/client-node.js"], platform: "node" },
];

const FORMATS: BuildOptions[] = [
  { format: "esm", outdir: ES_MODULES },
  { format: "cjs", outdir: `${COMMONJS}/library` },
];

/** Gives the files that went into the bundle. */
async function bundle(options: BuildOptions): Promise<string[]> {
  const { metafile } = await build({
    ...options,
    bundle: true,
    target: "es2022",
    // Otherwise each lazy module keeps its path as a name, which no later minifier removes.
    minify: true,
    sourcemap: true,
    metafile: true,
    plugins: [sharedErrors, builtinsWithoutImport],
  });
  return Object.keys(metafile.inputs);
}

/** A copy of a library must carry its licence. */
function writeLicences(outdir: string, inputs: readonly string[]): void {
  const folders = inputs.flatMap((path) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? []);
  const licences = [...new Set(folders)].sort().map((folder) => {
    const { name, version } = JSON.parse(readFileSync(`${folder}/package.json`, "utf8"));
    const file = readdirSync(folder).find((each) => /^licen[cs]e/i.test(each));
    return `${name} ${version}\n\n${readFileSync(`${folder}/${file}`, "utf8")}`;
  });
  writeFileSync(`${outdir}/LICENSES.txt`, licences.join("\n\n"));
}

/** TypeScript takes a declaration's format from the nearest package.json, so CommonJS needs a copy of them. */
function copyDeclarations(): void {
  const filter = (path: string): boolean => path.endsWith(".d.ts") || statSync(path).isDirectory();
  for (const path of readdirSync("dist").map((name) => `dist/${name}`)) {
    if (![ES_MODULES, COMMONJS, EXECUTABLE].includes(path))
      cpSync(path, path.replace("dist", COMMONJS), { recursive: true, filter });
  }
}

const inputs = await Promise.all(
  ENTRY_POINTS.flatMap((entry) => FORMATS.map((format) => bundle({ ...entry, ...format }))),
);
writeLicences(ES_MODULES, inputs.flat());
writeLicences(EXECUTABLE, await buildExecutable());

await build({ entryPoints: ["dist/errors.js"], format: "cjs", outdir: COMMONJS });
// `star` itself starts threads from its own files, so it cannot be bundled. Node can `require` it as it is.
writeFileSync(`${COMMONJS}/library/index.js`, 'module.exports = require("../../library/index.js");\n');
writeFileSync(`${COMMONJS}/package.json`, '{ "type": "commonjs" }\n');
copyDeclarations();
