// The gauges that the randomness server and the gateway both give, so that alerts can compare them.

import type { Metric } from "../../platform/http/router.js";
import { type PublicParameters, secondsOverdue } from "../../protocol/public-parameters.js";

type Clocked = Pick<PublicParameters, "collection" | "epoch"> & { readonly period?: number | undefined };

/** Gives a function that makes a metric with one series for each of the collections. */
export function perCollection<T>(
  collections: readonly T[],
  nameOf: (each: T, index: number) => string,
): (name: string, help: string, read: (each: T) => number | undefined) => Metric {
  return (name, help, read) => {
    const values = collections.map((each, index) => [nameOf(each, index), read(each)] as const);
    return { name, help, label: "collection", values };
  };
}

export function epochMetrics(collections: readonly Clocked[]): Metric[] {
  const gauge = perCollection(collections, ({ collection }) => collection);
  return [
    gauge("star_epoch", "The open epoch.", ({ epoch }) => epoch),
    gauge("star_epoch_lag_seconds", "How long the open epoch is overdue.", ({ epoch, period }) =>
      period === undefined ? undefined : Math.max(0, secondsOverdue(epoch, period)),
    ),
    gauge("star_period_seconds", "The length of an epoch.", ({ period }) => period),
  ];
}
