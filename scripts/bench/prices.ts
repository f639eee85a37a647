// What a million of something cost at the paper's prices.

import { MILLION } from "./inputs.js";
import { paragraphs, table, whole } from "./markdown.js";

/** The paper's prices, and its total with its proxy, in dollars. */
const PER_HOUR = 1.591;
const PER_GB_IN = 0.02;
const PER_GB_OUT = 0.09;
const PAPER_TOTAL = 0.4727;
const PAPER_VCPUS = 36;

/** What a step uses for one client, or one place. */
export type Usage = readonly [cpuSeconds: number, bytesIn: number, bytesOut: number];

const sum = (amounts: readonly number[]): number => amounts.reduce((total, each) => total + each, 0);
export const dollars = (amount: number): string => `$${amount.toFixed(3)}`;

const priceOf = ([cpu, bytesIn, bytesOut]: Usage): number[] =>
  [(cpu / 3600) * PER_HOUR, (bytesIn / 1e9) * PER_GB_IN, (bytesOut / 1e9) * PER_GB_OUT].map(
    (each) => each * MILLION,
  );

function cellsOf(usage: Usage): string[] {
  // A client's bytes are a million clients' megabytes.
  const amounts = [`${whole(usage[0] * MILLION)} s`, `${whole(usage[1])} MB`, `${whole(usage[2])} MB`];
  const prices = priceOf(usage);
  return [...prices.map((price, index) => `${amounts[index]}, ${dollars(price)}`), dollars(sum(prices))];
}

export type Step = readonly [name: string, usage: Usage];

function totalOf(steps: readonly Step[]): Usage {
  const column = (index: number): number => sum(steps.map(([, usage]) => usage[index]));
  return [column(0), column(1), column(2)];
}

export const totalPrice = (steps: readonly Step[]): number => sum(priceOf(totalOf(steps)));

/** The bytes that a client sent, and those that it received, of requests and responses in turn. */
export const bytesEachWay = (messages: readonly Buffer[]): number[] =>
  [0, 1].map((side) => sum(messages.filter((_, index) => index % 2 === side).map(({ length }) => length)));

export function bill(steps: readonly Step[]): string {
  const total = totalOf(steps);
  const [cpuPrice, ...bytePrices] = priceOf(total);
  return paragraphs(
    `At the paper's prices: $${PER_HOUR} an hour, $${PER_GB_IN} a GB in and $${PER_GB_OUT} a GB out. The paper's total, with its proxy, is $${PAPER_TOTAL}.`,
    table(
      ["step", "CPU time", "in", "out", "total"],
      [...steps.map(([name, usage]) => [name, ...cellsOf(usage)]), ["**all**", ...cellsOf(total)]],
    ),
    `Each second of CPU time is charged as a second of the paper's whole machine. At the price of one of its ${PAPER_VCPUS} vCPUs, the total is ${dollars(cpuPrice / PAPER_VCPUS + sum(bytePrices))}. Left out: TLS, storage, idle time and the clients' own work.`,
  );
}
