import fc from "fast-check";

// Seeded, so that a failure repeats. FUZZ_SEED explores other inputs.
fc.configureGlobal({ seed: Number(process.env.FUZZ_SEED ?? 2109) });

// A developer's own refusal, or a CI run, would stop every client in the tests.
delete process.env.DO_NOT_TRACK;
delete process.env.CI;
