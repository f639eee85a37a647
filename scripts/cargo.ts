import { spawnSync } from "node:child_process";
import { fileURLToPath } from "node:url";

/** Builds the crate in `folder`, and returns its executable, so that cargo's own start-up is in no timing. */
export function cargoBuild(folder: URL, name: string, profile: "debug" | "release"): string {
  const args = [
    "build",
    "--locked",
    "--quiet",
    "--target-dir",
    "target",
    ...(profile === "release" ? ["--release"] : []),
  ];
  const build = spawnSync("cargo", args, { cwd: folder, stdio: "inherit" });
  if (build.status !== 0) throw new Error(`cargo could not build ${name}`, { cause: build.error });
  return fileURLToPath(new URL(`target/${profile}/${name}`, folder));
}
