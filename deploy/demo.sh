#!/usr/bin/env bash
# The main job from nothing: simulate card payments, train, stream, and count what was caught.
set -euo pipefail
work=$(mktemp -d)
trap 'kill $(jobs -p) 2>/dev/null || true; wait; rm -rf "$work"' EXIT
step() { printf '\n== %s\n' "$*"; }

# Waits up to $4 seconds for process $1 to write a line that matches $3 to file $2, and prints the match.
await() {
  local deadline=$((SECONDS + $4))
  until grep -Eo -m1 "$3" "$2" 2>/dev/null; do
    kill -0 "$1" 2>/dev/null && ((SECONDS < deadline)) || return 1
    sleep 0.2
  done
}

python "$(dirname "$0")/kafka/broker.py" --port 0 >"$work/kafka.log" 2>&1 &
kafka=$!

step "Training on 60,000 simulated payments"
stream-detector simulate transactions --events 60000 --seed 1 >"$work/history.jsonl"
stream-detector train "$work/history.jsonl" --model "$work/model" \
  --kind transactions --id id --entity card --time time --label is_anomaly

live() { stream-detector simulate transactions --events 8000 --rate 500 --anomalies 0.005 --seed 2 | tee "$work/live.jsonl"; }
detect=(stream-detector run --model "$work/model" --metrics-port 0)
announce() { # once process $1 has logged $2
  await "$1" "$work/service.log" "\"$2\"" 60 >/dev/null || { cat "$work/service.log" >&2; exit 1; }
  step "Streaming 8,000 live payments. Metrics are at $(grep -Eo -m1 'http://[^"]+' "$work/service.log")"
}

if brokers=$(await "$kafka" "$work/kafka.log" '127.0.0.1:[0-9]+$' 30); then
  export STREAM_DETECTOR_BROKERS=$brokers
  stream-detector replay - </dev/null 2>/dev/null # creates the topic
  "${detect[@]}" 2>"$work/service.log" &
  service=$!
  announce "$service" ready
  stream-detector alerts --start earliest &
  follower=$!
  live | stream-detector replay - --key card
  kill "$service" && wait "$service"
  "${detect[@]}" --until-caught-up 2>>"$work/service.log" # whatever was still in flight
  kill "$follower" && wait "$follower"
  stream-detector alerts --start earliest --until-caught-up --json >"$work/alerts.jsonl"
else
  echo "Kafka did not start here (it needs Java 17 and Maven), so the events go through a pipe instead."
  live | "${detect[@]}" --input - 2>"$work/service.log" | tee "$work/alerts.jsonl" | stream-detector alerts --input - &
  announce $! started
  wait $!
fi

count() { grep -c "\"is_anomaly\":$1" "$work/$2.jsonl" || true; }
step "Caught $(count true alerts) of $(count true live) planted anomalies," \
  "with $(count false alerts) false alarms in $(count false live) normal payments."
