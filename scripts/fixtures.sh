#!/usr/bin/env bash
# Regenerates the fixtures through the built CLI, byte for byte.
# Usage: fixtures.sh [FOLDER]
#
# These files are also the record of what released versions stored. If a change alters one of them,
# users' files from before it must still open.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
target=${1:-$root/fixtures}
unset STAR_DIR

star() { node "$root/bin/star.js" "$@" --quiet; }

flat() {
  cat <<'END'
{"measurement":"firefox","aux":{"tabs":7}}
{"measurement":{"os":"linux","id":9007199254740993}}
{"measurement":"firefox","aux":"naïve ☃"}
{"measurement":{"id":9007199254740993,"os":"linux"},"aux":1.50}
"firefox"
{"measurement":"lynx"}
{"measurement":{"os":"linux","id":9007199254740993}}
{"measurement":"firefox","aux":{"tabs":2}}
END
}

nested() {
  cat <<'END'
{"measurement":["US","Ohio",1],"aux":"a"}
{"measurement":["US","Ohio",1],"aux":{"tabs":7}}
{"measurement":["FR","Ohio",1],"aux":"hidden"}
{"measurement":["US","Ohio",2],"aux":"hidden"}
{"measurement":["US","Ohio",1]}
{"measurement":["US","a name that is longer than the padding",null]}
END
}

# Enough for some values to open once they are sampled. The longest fills 16 bytes with its quotes and its zero.
plain() {
  for _ in {1..10}; do printf '%s\n' '"firefox"' '"naïve ☃ 12"'; done
  printf '%s\n' '"lynx"' '"lynx"' '{"measurement":7}' '"links"'
}

# Makes a folder with every file of one round: round NAME MEASUREMENTS MODE KEYGEN-FLAG...
round() (
  mkdir -p "$target/$1"
  cd "$target/$1"
  "$2" > measurements.ndjson
  star keygen --force --seed fixture --threshold 3 "${@:4}"
  if [[ $3 == lite ]]; then
    rm star.key
    star encode --lite --no-strict --seed fixture measurements.ndjson -o reports.ndjson
  else
    star blind --no-strict --seed fixture --state client.state --force measurements.ndjson -o requests.ndjson
    star eval --seed fixture requests.ndjson -o responses.ndjson
    star encode --state client.state --keep-state responses.ndjson -o reports.ndjson
  fi
  star status -o status.json
  # The keys are kept unrotated for the tests, so aggregation looks elsewhere for star.json.
  star aggregate --dir .. reports.ndjson --summary summary.json -o results.ndjson
  star aggregate --dir .. reports.ndjson --format csv -o results.csv
  star aggregate --dir .. reports.ndjson --format table -o results.txt
)

questions() {
  cat <<'END'
{
  "version": 1,
  "questions": {
    "seconds": { "about": "How long a build took", "buckets": [1, 30], "by": "os" },
    "os": { "about": "Operating system", "values": ["linux", "darwin", 7] },
    "plugin": { "about": "Plugins in use", "bytes": 16, "most": 2 }
  }
}
END
}

# A line for each client, with its answers as its form holds them.
answers() {
  for ((i = 0; i < $1; i++)); do
    echo '{"os":["linux"],"plugin":["naïve ☃"],"seconds":["1..30"]}'
  done
  echo '{"os":["other"],"plugin":["naïve ☃","lone"]}'
  echo '{}'
}

# Makes a folder with every file of one epoch of forms: forms NAME ALIKE-CLIENTS KEYGEN-FLAG...
forms() (
  mkdir -p "$target/$1"
  cd "$target/$1"
  questions > questions.json
  answers "$2" > answers.ndjson
  star keygen --force --seed fixture --threshold 3 --collection web "${@:3}"
  "$root/node_modules/.bin/tsx" "$root/scripts/form-fixtures.ts"
  star ohttp open --strict batch.ndjson -o reports.ndjson
  star aggregate --dir .. reports.ndjson --summary summary.json -o results.ndjson
)

round format1-star flat star
round format1-lite flat lite --field f255 --harden pbkdf2:10 --aux-bytes 16
round format2-star nested star --layers 3 --pad-bytes 16 --aux-bytes 16
round format2-lite nested lite --layers 3 --pad-bytes 16 --aux-bytes 16 --field f255 --epoch 7
round format3-star plain star --epsilon 1 --delta 0.1
round format3-lite plain lite --epsilon 2 --delta 0.1 --pad-bytes 16 --field f255 --epoch 7
forms format4-plain 3
forms format4-private 8 --epsilon 2 --delta 0.1 --field f255 --epoch 7
