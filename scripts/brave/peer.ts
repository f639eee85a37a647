// Builds the Rust peer on Brave's crates. Its commands are described in peer/src/main.rs.

import { cargoBuild } from "../cargo.js";

export const buildPeer = (): string => cargoBuild(new URL("peer/", import.meta.url), "brave-peer", "release");
