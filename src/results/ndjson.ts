import { auxArray, auxByReport, type Layout, type Row } from "./row.js";

/** The values are JSON already, so they are joined as text and never pass through a double. */
export function* ndjsonRows(rows: Iterable<Row>, layout: Layout): Generator<string> {
  for (const row of rows) {
    let start = `{"measurement":${row.measurement},"count":${row.count}`;
    if (row.rest !== undefined) start += `,"rest":${row.rest}`;
    if (layout.round && row.round) start += `,"epoch":${row.round.epoch},"round":"${row.round.label}"`;

    if (layout.perReport) {
      for (const aux of auxByReport(row))
        yield layout.aux ? `${start},"aux":${aux ?? "null"}}\n` : `${start}}\n`;
    } else if (layout.aux) {
      yield `${start},"aux":`;
      yield* auxArray(row);
      yield "}\n";
    } else yield `${start}}\n`;
  }
}
