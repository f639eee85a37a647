import fc from "fast-check";

// Seeded, so that a failure repeats. FUZZ_SEED explores other inputs.
fc.configureGlobal({ seed: Number(process.env.FUZZ_SEED ?? 2109) });
