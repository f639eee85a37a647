import { expect, test, vi } from "vitest";
import { isCanonical, MAX_DEPTH } from "../../protocol/canonical.js";
import { forger, liteRound, reportLines } from "../../testing/forge.js";
import { aggregated } from "../../testing/rounds.js";

const round = liteRound({ threshold: 1 });
const forge = forger(round, '"v"');
const withAux = (values) =>
  reportLines(
    round,
    values.map((aux, x) => forge({ x, plaintext: `"v"\0${aux}` })),
  );

test("aux with long integers is judged as the protocol judges it", async () => {
  const shapes = [
    ...["N", "-N", "[N,-N]", '{"a":N}', '"N"', '["\\",N,",N]', '{",N1,":N,",N2,":N}'],
    ...["0N", "-0N", "+N", "N.0", "0.N", "Ne0", "1eN", "[N ]", "[N,]", "N,N", "{N:1}", '"N', '[N,"\\'],
    '{",N2,":N,",N1,":N}',
  ];
  const values = shapes.map((shape) => shape.replaceAll("N", "7".repeat(120)));
  const { rejects } = await aggregated(withAux(values));
  const bad = values.flatMap((value, index) => (isCanonical(value, MAX_DEPTH) ? [] : index + 1));
  expect(rejects.map(({ line }) => line)).toEqual(bad);
  expect(bad).toHaveLength(shapes.length - 7);
});

test("a long integer is checked without becoming a bigint", async () => {
  const long = "7".repeat(48_000);
  const lines = withAux([long, `{"a":[${long}]}`]);
  const reading = vi.spyOn(globalThis, "BigInt");
  const { rows } = await aggregated(lines);
  const read = reading.mock.calls.flat();
  reading.mockRestore();
  expect(rows).toContain(`"aux":[${long},{"a":[${long}]}]`);
  expect(read).not.toContain(long);
});
