// What `--aux-stats` says of a row's aux. Values stay decimal text, so that none passes through a double.

const PERCENTILES = [25, 50, 75, 90, 95, 99] as const;

/** In the order in which they are written. */
export const STATISTICS = [
  "count",
  "mean",
  "least",
  ...PERCENTILES.map((percent) => `p${percent}` as const),
  "greatest",
  "notNumbers",
  "sealed",
] as const;

/** Each is a JSON number. All but the counts are absent if no value was a number. */
export type AuxStats = Partial<Record<(typeof STATISTICS)[number], string>>;

/** Of the canonical texts, only numbers start like this. */
export const isNumber = (canonical: string): boolean => /^[-\d]/.test(canonical);

export type Run = [text: string, copies: number];

/** Each distinct value, with how often it comes. Aux is sorted, so equal values are neighbours. */
export function* runsIn(aux: Iterable<string>, isWanted?: (text: string) => boolean): Generator<Run> {
  let run: Run | undefined;
  for (const value of aux) {
    if (value === run?.[0]) run[1]++;
    else if (!isWanted || isWanted(value)) {
      if (run) yield run;
      run = [value, 1];
    }
  }
  if (run) yield run;
}

const NUMBER = /^(-?)(\d+)(?:\.(\d+))?(?:e(.+))?$/;

/** Leaves a quotient more digits than a double holds, whatever the count. */
const GUARD_DIGITS = 40;

/** Reading a `bigint` takes longer for each digit the more digits it has, so a long number is added in pieces. */
const PIECE_DIGITS = 500;

/** The exact sum, as the multiples of some powers of ten. */
function sumOf(aux: Iterable<string>): Map<number, bigint> {
  const sumByPower = new Map<number, bigint>();
  for (const [text, copies] of runsIn(aux, isNumber)) {
    const [, sign, whole, fraction = "", exponent = 0] = NUMBER.exec(text) as string[];
    const digits = whole + fraction;
    for (let end = digits.length; end > 0; end -= PIECE_DIGITS) {
      const piece = BigInt(sign + digits.slice(Math.max(0, end - PIECE_DIGITS), end));
      const power = Number(exponent) - fraction.length + digits.length - end;
      sumByPower.set(power, (sumByPower.get(power) ?? 0n) + piece * BigInt(copies));
    }
  }
  return sumByPower;
}

/** Adds exactly and rounds at the end, so that nothing overflows or cancels, and order is of no account. */
function meanOf(aux: Iterable<string>, count: number): string {
  const sumByPower = sumOf(aux);
  const places = GUARD_DIGITS - Math.min(0, ...sumByPower.keys());
  const powers = [...sumByPower.keys()].sort((a, b) => b - a);
  // Horner's rule, from the highest power down to the last decimal place.
  let total = 0n;
  for (const [i, power] of powers.entries())
    total = (total + (sumByPower.get(power) as bigint)) * 10n ** BigInt(power - (powers[i + 1] ?? -places));
  const scaled = total / BigInt(count);
  const whole = scaled / 10n ** BigInt(places);
  return String(Number.isFinite(Number(whole)) ? Number(`${scaled}e-${places}`) : whole);
}

/** Every digit of a number past 2^53, which is an integer however it is spelled. */
const digitsOf = (text: string): string => (text.includes("e") ? String(BigInt(Number(text))) : text);

/** For integers of one sign. */
const byMagnitude = (a: string, b: string): number => a.length - b.length || (a < b ? -1 : Number(a > b));

/** The numbers at these places in rising order, counted from 0. It holds eight bytes for each number. */
function numbersAt(aux: Iterable<string>, count: number, places: readonly number[]): string[] {
  const doubles = new Float64Array(count);
  let filled = 0;
  for (const [text, copies] of runsIn(aux, isNumber)) {
    doubles.fill(Number(text), filled, filled + copies);
    filled += copies;
  }
  doubles.sort();

  // Past 2^53 several integers round to one double, and only their digits can put them in order.
  const ties = new Map<number, { text: string; digits: string; copies: number }[]>();
  for (const place of places)
    if (Math.abs(doubles[place]) > Number.MAX_SAFE_INTEGER) ties.set(doubles[place], []);
  if (ties.size > 0) {
    for (const [text, copies] of runsIn(aux, isNumber))
      ties.get(Number(text))?.push({ text, digits: digitsOf(text), copies });
    for (const [double, tied] of ties)
      tied.sort((a, b) => Math.sign(double) * byMagnitude(a.digits, b.digits));
  }

  return places.map((place) => {
    const double = doubles[place];
    let passed = doubles.indexOf(double);
    for (const { text, copies } of ties.get(double) ?? []) {
      passed += copies;
      if (passed > place) return text;
    }
    return String(double);
  });
}

/** Reads `aux` several times. A percentile is by nearest rank, and so is one of the values. */
export function auxStatsOf(aux: Iterable<string>, sealed: number): AuxStats {
  let count = 0;
  let notNumbers = 0;
  for (const value of aux) {
    if (isNumber(value)) count++;
    else notNumbers++;
  }
  const counts = { count: String(count), notNumbers: String(notNumbers), sealed: String(sealed) };
  if (count === 0) return counts;

  const places = PERCENTILES.map((percent) => Math.ceil((percent * count) / 100) - 1);
  const [least, greatest, ...percentiles] = numbersAt(aux, count, [0, count - 1, ...places]);
  return {
    ...counts,
    mean: meanOf(aux, count),
    least,
    greatest,
    ...Object.fromEntries(PERCENTILES.map((percent, index) => [`p${percent}`, percentiles[index]])),
  };
}
