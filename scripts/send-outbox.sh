#!/usr/bin/env bash
# Sends each report file in an outbox once star.json shows its epoch as closed, and then removes it.
# Usage: send-outbox.sh PUBLIC-FOLDER OUTBOX COMMAND [ARGUMENT...]
#
# COMMAND gets one file's reports on standard input. If it fails, the file stays for the next run,
# which is safe: a report that arrives twice counts once.
set -euo pipefail
shopt -s nullglob

if (($# < 3)); then
  echo "usage: ${0##*/} PUBLIC-FOLDER OUTBOX COMMAND [ARGUMENT...]" >&2
  exit 2
fi

status=0
for file in "$2"/*.ndjson; do
  if ! all=$(star filter --quiet -- "$file" | wc -l) ||
    ! closed=$(star filter --quiet --closed --dir="$1" -- "$file" | wc -l); then
    status=1
  elif ((closed < all)); then
    continue
  elif "${@:3}" < "$file"; then
    rm -- "$file"
  else
    echo "${0##*/}: could not send $file; it stays in the outbox" >&2
    status=1
  fi
done
exit "$status"
