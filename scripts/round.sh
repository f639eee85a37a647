#!/usr/bin/env bash
# Runs one whole round on this machine, and prints the results.
# Usage: round.sh KEY-FOLDER MEASUREMENTS REPORTS [AGGREGATE-FLAG...]
#
# KEY-FOLDER comes from `star keygen --dir`. Its epoch is closed on the way, and REPORTS is kept.
set -euo pipefail

if (($# < 3)); then
  echo "usage: ${0##*/} KEY-FOLDER MEASUREMENTS REPORTS [AGGREGATE-FLAG...]" >&2
  exit 2
fi
export STAR_DIR=$1

star encode --output="$3" -- "$2"
star rotate > /dev/null
star aggregate "${@:4}" -- "$3"
