// The gauges that the randomness server and the gateway both give, so that alerts can compare them.

import type { Metric } from "../http/router.js";
import { type PublicParameters, secondsOverdue } from "../protocol/public-parameters.js";

type Clocked = Pick<PublicParameters, "collection" | "epoch"> & { readonly period?: number | undefined };

export function epochMetrics(collections: readonly Clocked[]): Metric[] {
  const gauge = (name: string, help: string, read: (each: Clocked) => number | undefined): Metric => ({
    name,
    help,
    label: "collection",
    values: collections.map((each) => [each.collection, read(each)]),
  });
  return [
    gauge("star_epoch", "The open epoch.", ({ epoch }) => epoch),
    gauge("star_epoch_lag_seconds", "How long the open epoch is overdue.", ({ epoch, period }) =>
      period === undefined ? undefined : Math.max(0, secondsOverdue(epoch, period)),
    ),
    gauge("star_period_seconds", "The length of an epoch.", ({ period }) => period),
  ];
}
