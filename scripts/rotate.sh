#!/usr/bin/env bash
# Closes every epoch that the clock has passed, and publishes the new star.json. Safe to run at any
# time and any number of times, and silent unless something is wrong, so it suits cron.
# Usage: rotate.sh KEY-FOLDER PUBLIC-FOLDER
set -euo pipefail

if (($# != 2)); then
  echo "usage: ${0##*/} KEY-FOLDER PUBLIC-FOLDER" >&2
  exit 2
fi

star rotate --dir="$1" --to now --quiet > /dev/null

# Through a rename, so that no client ever fetches half a file.
mkdir -p -- "$2"
copy=$(mktemp -- "$2/.star.json.XXXXXX")
trap 'rm -f -- "$copy"' EXIT
cat -- "$1/star.json" > "$copy"
chmod -- 644 "$copy"
mv -- "$copy" "$2/star.json"
