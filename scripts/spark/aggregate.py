"""Aggregates STAR reports on Spark, with the rows and the summary of a single `star aggregate`.

Python routes lines and merges results, all as bytes. Except in `fits`, `star` alone judges what a line is worth.
The job is one file, so that spark-submit needs nothing beside it.
"""

from __future__ import annotations

import argparse
import base64
import contextlib
import json
import os
import re
import subprocess
import sys
import tempfile
import zlib
from collections import Counter
from functools import partial
from pathlib import Path
from typing import IO, Iterable, Iterator, NamedTuple

from pyspark import RDD, SparkConf, SparkContext, StorageLevel
from pyspark.errors import IllegalArgumentException
from pyspark.sql import SparkSession
from pyspark.sql.functions import col, substring

MAX_LINE_BYTES = 1 << 20
MAX_LISTED = 1000
GCM_TAG_BYTES = 16
RATE_STEPS = 1000
COUNTS = ("revealed", "hidden", "duplicates", "rejected", "unrecoverable")

# star tells gzip, UTF-16, archives, lone CRs and pretty-printed JSON from the start of its input. These two
# blank lines settle all of that, so no stranger's line can decide how a partition is read. The first is as
# long as any signature, and ends with CRLF. The second is a byte order mark, behind which no document starts.
BLANK_START = b" " * 512 + b"\r\n\xef\xbb\xbf\n"

# The closing quote is optional so that a string without one is scanned only once.
TOKEN = re.compile(rb'"[^"\\]*(?:\\.[^"\\]*)*"?|[][{}]', re.DOTALL)
STRING_VALUE = re.compile(rb'\s*:\s*("[^"\\]*(?:\\.[^"\\]*)*")')
ROW_MIDDLE = re.compile(rb',"count":(\d+)(?:,"(?:estimate|low|high|rest)":\d+)*(,"epoch":\d+,"round":"([^"]*)")')
SUMMARY = re.compile(rb'\{"version":.*\}\n')
# Format 3, or format 4 with a rate as its tenth part.
PRIVATE_LABEL = re.compile(r"3\.|4(\.[^.]+){9}")
REJECT = b'{"file":'
MIXED = "star: error: the reports were made for several thresholds"

# Hadoop looks for a checksum file beside each local file, and cannot spell its name if that has a colon.
NO_CHECKSUMS = {"fs.file.impl": "org.apache.hadoop.fs.RawLocalFileSystem", "fs.file.impl.disable.cache": "true"}


def outer_strings(line: bytes) -> Iterator[re.Match]:
    """The strings directly inside a JSON object. json.loads refuses nesting and numbers that star accepts."""
    depth = 0
    for token in TOKEN.finditer(line):
        if token[0] in (b"{", b"["):
            depth += 1
        elif token[0] in (b"}", b"]"):
            depth -= 1
        elif depth == 1:
            yield token


def tag_of(line: bytes) -> str:
    """The tag, if the line is a valid report. For any other line: anything, or a ValueError."""
    if b"\\" not in line and line.count(b'"tag"') == 1:
        ends = [line.index(b'"tag"') + len(b'"tag"')]
    else:
        ends = [name.end() for name in outer_strings(line) if json.loads(name[0].decode()) == "tag"]
    # Of duplicate names the last wins.
    for end in reversed(ends):
        if value := STRING_VALUE.match(line, end):
            return json.loads(value[1].decode())
    raise ValueError("no tag")


def partition_of(line: bytes, partitions: int) -> int:
    """Partitions are ranges of tags, so their order breaks ties between rows as the unprinted tag would."""
    try:
        position = int.from_bytes(base64.urlsafe_b64decode(tag_of(line)[:8])[:4], "big")
    except ValueError:
        # Any partition will count a bad line.
        position = zlib.crc32(line)
    return position * partitions >> 32


def sortable(row: bytes, place: tuple[int, int], show_round: bool) -> tuple[tuple, bytes]:
    """A row under its sort key. It is never decoded, which keeps large integers and UTF-8 byte order."""
    middle = next(filter(None, (ROW_MIDDLE.match(row, name.start() - 1) for name in outer_strings(row))))
    key = (-int(middle[1]), row[len(b'{"measurement":') : middle.start()], middle[3], place)
    return key, row if show_round else row[: middle.start(2)] + row[middle.end(2) :]


def has_no_report(summary: dict) -> bool:
    return summary["lines"] > 0 and not summary["rounds"]


class Ran(NamedTuple):
    status: int
    # Whether star read all the lines.
    fed: bool
    output: IO[bytes]
    messages: IO[bytes]


@contextlib.contextmanager
def run_star(command: list[str], lines: Iterable[bytes], pass_fds: Iterable[int] = ()) -> Iterator[Ran]:
    # With files for both outputs, star never waits for this process, which is busy feeding it.
    # They have no names, so they are gone after any exit, even SIGKILL.
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as messages:
        star = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=output, stderr=messages, pass_fds=pass_fds)
        fed = False
        try:
            with contextlib.suppress(BrokenPipeError), star.stdin as stdin:
                stdin.write(BLANK_START)
                for line in lines:
                    stdin.write(line + b"\n")
                stdin.flush()
                fed = True
            status = star.wait()
        finally:
            star.terminate()
            star.wait()
        output.seek(0)
        messages.seek(0)
        yield Ran(status, fed, output, messages)


def failure(name: str, status: int, said: Iterable[bytes]) -> RuntimeError:
    complaint = b"".join(said).decode(errors="replace").strip()
    return RuntimeError(f"star {name} failed with status {status}: {complaint}")


class Accepted(NamedTuple):
    """What a report shows of the parameters that it was made under."""

    label: str
    layers: int
    pad_bytes: int
    aux_bytes: int
    # Matches the label of any question's round in that epoch.
    asked: re.Pattern


def fits(line: bytes, accepted: Accepted) -> bool:
    """Follows `fitting` in src/formats/store/admission.ts, for a valid report as `star ohttp open` spells it."""
    report = json.loads(line)
    label, layers, pad_bytes, aux_bytes, asked = accepted
    # Such a label holds the length, and a batch has only the rounds of the forms that its epoch took.
    if asked.fullmatch(report["round"]):
        return True
    tag, share, ciphertext = (len(report[name]) * 3 // 4 for name in ("tag", "share", "ciphertext"))
    shortest = layers * (pad_bytes + GCM_TAG_BYTES) + (layers - 1) * (1 + tag + share) + aux_bytes
    return report["round"] == label and ciphertext >= shortest and (ciphertext - shortest) % pad_bytes == 0


@contextlib.contextmanager
def key_folder(key: bytes) -> Iterator[tuple[str, int]]:
    """A folder whose gateway.key is a link to a descriptor. The copy has no name, so not even SIGKILL leaves it."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as copy:
        copy.write(key)
        copy.seek(0)
        os.symlink(f"/dev/fd/{copy.fileno()}", os.path.join(folder, "gateway.key"))
        yield folder, copy.fileno()


def open_split(
    command: list[str], key: bytes, accepted: Accepted | None, lines: Iterable[bytes]
) -> Iterator[bytes | Counter]:
    """Yields the reports inside sealed lines, and last the count of the other lines, by reason."""
    refused = Counter()
    with key_folder(key) as (folder, descriptor):
        with run_star([*command, f"--dir={folder}", "--rejects=/dev/stderr"], lines, [descriptor]) as star:
            said = []
            for message in star.messages:
                if message.startswith(REJECT):
                    refused["unopened"] += 1
                else:
                    said.append(message)
            # A split may hold only bad lines, which is an error for star but not for the job.
            only_bad = any(message.startswith(b"star: error: the input has no valid report") for message in said)
            if not star.fed or star.status != int(only_bad):
                raise failure("ohttp open", star.status, said)
            for line in star.output:
                if accepted is None or fits(line, accepted):
                    yield line[:-1]
                else:
                    refused["other-parameters"] += 1
    # The count goes with the data. An accumulator would count a task again whenever Spark repeats it.
    yield refused


def aggregate_partition(
    command: list[str], show_round: bool, index: int, items: Iterable[bytes | Counter]
) -> Iterator[tuple]:
    """Yields (None, the partition's summary), and then (sort key, row) for each row.

    A partition that star refuses for its mix of thresholds has None for a summary. A retry would not mend it.
    """
    refused = Counter()

    def lines() -> Iterator[bytes]:
        for item in items:
            if isinstance(item, Counter):
                refused.update(item)
            else:
                yield item

    with run_star([*command, "--summary=/dev/stderr"], lines()) as star:
        said = star.messages.readlines()
        if any(line.startswith(MIXED.encode()) for line in said):
            yield None, None
            return
        summary = next((json.loads(line) for line in said if SUMMARY.fullmatch(line)), None)
        # A partition may hold only bad lines, which is an error for star but not for the job.
        if not star.fed or summary is None or star.status != int(has_no_report(summary)):
            raise failure("aggregate", star.status, (line for line in said if not SUMMARY.fullmatch(line)))
        for name in ("lines", "rejected"):
            summary[name] += sum(refused.values())
        summary["reasons"] = Counter(summary["reasons"]) + refused
        yield None, summary
        for number, row in enumerate(star.output):
            yield sortable(row[:-1], (index, number), show_round)


def refuse_mix(summaries: list[dict | None]) -> None:
    """star has held each partition to one threshold, so even a list of rounds that is cut short shows it."""
    if None in summaries or len({each["round"].split(".")[3] for part in summaries for each in part["rounds"]}) > 1:
        sys.exit(
            f"{MIXED}, and no --threshold says which to trust\n"
            "star: hint: give --threshold the one that the real clients used,"
            " or take a mix on purpose with --threshold A..B"
        )


def add_up(accounts: list[dict], names: Iterable[str]) -> dict:
    return {name: sum(account[name] for account in accounts) for name in names}


def merge_summaries(summaries: list[dict]) -> dict:
    """Follows `summarize` in src/aggregator/ledger.ts, member for member."""
    if any(summary["version"] != 1 for summary in summaries):
        raise RuntimeError("this job is older than the star on the executors; use the one that came with it")
    reasons, rounds = Counter(), Counter()
    for summary in summaries:
        reasons.update(summary["reasons"])
        rounds.update({each["round"]: each["reports"] for each in summary["rounds"]})
    shut = [group for summary in summaries for group in summary["unrecoverableGroups"]]
    shut.sort(key=lambda group: (-group["reports"], group["round"], group["tag"], str(group.get("depth"))))
    layers = [layer for summary in summaries for layer in summary["innerLayers"]]
    return {
        "version": 1,
        **add_up(summaries, ("lines", *COUNTS, "values")),
        "largestHidden": max(summary["largestHidden"] for summary in summaries),
        "reasons": dict(sorted(reasons.items())),
        "rounds": [{"round": label, "reports": rounds[label]} for label in sorted(rounds)[:MAX_LISTED]],
        "unrecoverableGroups": shut[:MAX_LISTED],
        "innerLayers": [
            {"depth": depth, **add_up([layer for layer in layers if layer["depth"] == depth], COUNTS)}
            for depth in sorted({layer["depth"] for layer in layers})
        ],
    }


def read_lines(spark: SparkSession, paths: list[str]) -> RDD:
    try:
        # Without lineSep a lone CR would end a line, and without the cast invalid UTF-8 would be replaced.
        text = spark.read.options(**NO_CHECKSUMS).text(paths, lineSep="\n", recursiveFileLookup=True)
    except IllegalArgumentException as error:
        if not (name := re.search("Relative path in absolute URI: (.*)", str(error))):
            raise
        sys.exit(
            f"star: error: Spark cannot list {name[1]!r}, whose name has a colon\n"
            "star: hint: name files or their folder instead of a glob, or rename it"
        )
    # One byte over the limit is enough for star to reject the line.
    return text.select(substring(col("value").cast("binary"), 1, MAX_LINE_BYTES + 1)).rdd.map(
        lambda row: bytes(row[0])
    )


def star_command(options: argparse.Namespace, jobs: str) -> list[str]:
    """Rows always carry their round, since they are sorted by it; `sortable` takes it out if asked to."""
    values = {"--jobs": jobs, "--threshold": options.threshold, "--memory": options.memory}
    switches = {"--quiet": True, "--no-aux": options.no_aux, "--per-report": options.per_report}
    return [
        options.star,
        "aggregate",
        *(f"{flag}={value}" for flag, value in values.items() if value is not None),
        *(flag for flag, given in switches.items() if given),
    ]


def aggregate(spark: SparkSession, options: argparse.Namespace) -> dict:
    context = spark.sparkContext
    # PySpark has no public way to test for a path or to write one file on the cluster's file system.
    path = context._jvm.org.apache.hadoop.fs.Path
    output = path(options.output)
    files = output.getFileSystem(context._jsc.hadoopConfiguration())
    if files.exists(output):
        sys.exit(f"star: error: {options.output} already exists\nstar: hint: name a new folder")

    lines = read_lines(spark, options.reports)
    partitions = options.partitions or max(lines.getNumPartitions(), context.defaultParallelism)
    jobs = context.getConf().get("spark.task.cpus", "1")
    if options.gateway_key is not None:
        # The key travels inside the tasks. `addFile` would leave a readable copy on every machine.
        opening = [options.star, "ohttp", "open", "--quiet", f"--jobs={jobs}"]
        lines = lines.mapPartitions(partial(open_split, opening, options.gateway_key, options.accept))
    results = (
        lines.keyBy(lambda item: 0 if isinstance(item, Counter) else partition_of(item, partitions))
        .partitionBy(partitions, int)
        .values()
        .mapPartitionsWithIndex(partial(aggregate_partition, star_command(options, jobs), not options.no_round))
        # The summary and the sort each read this, and star should run only once.
        .persist(StorageLevel.DISK_ONLY)
    )
    summaries = results.filter(lambda pair: pair[0] is None).values().collect()
    if options.threshold is None:
        refuse_mix(summaries)
    summary = merge_summaries(summaries)
    if not has_no_report(summary):
        rows = results.filter(lambda pair: pair[0] is not None).sortByKey(numPartitions=partitions)
        rows.values().saveAsTextFile(f"{options.output}/rows")

    # Last, so that a summary means that the rows are whole.
    stream = files.create(path(output, "summary.json"))
    stream.write(json.dumps(summary, separators=(",", ":")).encode() + b"\n")
    stream.close()
    return summary


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def threshold_or_range(text: str) -> str:
    ends = [positive(end) for end in text.split("..", 1)]
    if ends != sorted(ends):
        raise ValueError(text)
    return "..".join(map(str, ends))


def hadoop_path(text: str) -> str:
    """Hadoop would take the start of a name such as reports-10:00 for the scheme of a URI."""
    return f"./{text}" if re.match("[^/:]*:(?!/)", text) else text


def contents(path: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise argparse.ArgumentTypeError(f"the driver cannot read {path}: {error.strerror}") from None


def gateway_key(path: str) -> bytes:
    """star checks the rest, but only once tasks run, and its message names their copy."""
    if b'"privateKey"' not in (key := contents(path)):
        raise argparse.ArgumentTypeError(f"{path} is not the gateway.key that star ohttp keygen writes")
    return key


def accepted_by(path: str) -> Accepted:
    """The label follows `roundOf` in src/protocol/round.ts."""
    try:
        file = json.loads(contents(path))
        version, layers, pad_bytes = file["version"], file.get("layers", 1), file["padBytes"]
        rate = round(file["privacy"]["rate"] * RATE_STEPS) if version == 3 else None
        more = {1: [], 2: [layers], 3: [rate, pad_bytes]}[version]
        members = [file[name] for name in ("field", "threshold", "harden", "epoch", "collection")]
        label = ".".join(map(str, [version, "star", *members, *more]))
        start, end = ".".join(map(str, [4, "star", *members])), "" if rate is None else f".{rate}"
        asked = re.compile(rf"{re.escape(start)}\.[0-9a-f]{{32}}\.\d+{re.escape(end)}")
        return Accepted(label, layers, pad_bytes, file["auxBytes"], asked)
    except (ValueError, LookupError, TypeError):
        wanted = "a star.json of version 1 to 3, such as the \"parameters\" of one epoch in a mailbox's list"
        raise argparse.ArgumentTypeError(f"{path} is not {wanted}") from None


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0], allow_abbrev=False)
    add = parser.add_argument
    add("reports", nargs="+", type=hadoop_path, metavar="PATH", help="files, folders or globs; gzip ends in .gz")
    add("-o", "--output", required=True, type=hadoop_path, metavar="DIR", help="a new folder for the results")
    add("--partitions", type=positive, metavar="N", help="default: one for each input split or core")
    add("--star", default="star", metavar="FILE", help="the executable on the executors (default: star)")
    add("--gateway-key", type=gateway_key, metavar="FILE", help="open sealed lines with this gateway.key")
    add("--accept", type=accepted_by, metavar="FILE", help="count only sealed reports made under this star.json")
    add("--threshold", type=threshold_or_range, metavar="N|A..B", help="as for star aggregate")
    add("--memory", metavar="SIZE", help="as for star aggregate, for each task")
    for switch in ("--no-aux", "--no-round", "--per-report", "--strict"):
        add(switch, action="store_true", help="as for star aggregate")
    options = parser.parse_args()
    if options.accept and options.gateway_key is None:
        parser.error("--accept is for sealed lines, so it needs --gateway-key")
    return options


def start_spark() -> SparkSession:
    # Until it is connected to the JVM, a SparkConf does not see the settings of spark-submit.
    SparkContext._ensure_initialized()
    # Spark's own files hold revealed rows and outlive a killed executor. Their key goes with the job.
    settings = SparkConf().setIfMissing("spark.io.encryption.enabled", "true")
    return SparkSession.builder.config(conf=settings).appName("star aggregate").getOrCreate()


def main() -> None:
    options = parse_options()
    with start_spark() as spark:
        summary = aggregate(spark, options)
    counts = ", ".join(f"{summary[name]:,} {name}" for name in COUNTS)
    if any(PRIVATE_LABEL.match(each["round"]) for each in summary["rounds"]):
        counts = counts.replace("hidden", "hidden or dummy")
    print(f"star: {summary['lines']:,} lines: {counts}", file=sys.stderr)
    if has_no_report(summary):
        hint = "see the reasons in summary.json"
        if options.gateway_key is not None:
            hint += "; --gateway-key and --accept must be those of the lines' own epoch"
        sys.exit(f"star: error: the input has no valid report\nstar: hint: {hint}")
    layers = [summary, *summary["innerLayers"]]
    if options.strict and any(layer["rejected"] + layer["unrecoverable"] for layer in layers):
        sys.exit(3)


if __name__ == "__main__":
    main()
