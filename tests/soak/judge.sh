#!/usr/bin/env bash
# tests/soak/judge.sh CORE OUTPUT JAVA
#
# Judges what $INQUEST says about a core of fixtures/busy, given that program's output and its java.
# The first line printed is the verdict, and any others are the reasons:
#   right     every answer is complete, and agrees with the invariant
#   moving    some are partial, and gdb finds a full collection that has finished marking
#   partial   some are partial with no such excuse, or a command failed
#   wrong     an answer that is called complete is untrue
set -euo pipefail

readonly core=$1 output=$2 java=$3
readonly full_collection='PSParallelCompact::invoke|PSMarkSweep::invoke|MarkSweep::invoke_at_safepoint|SerialFullGC::invoke|G1FullCollector::|Shenandoah(FullGC|MarkCompact)::|MM_CompactScheme::|MM_WriteOnceCompactor::'
readonly marking='marking_phase|phase1'

# shellcheck disable=SC2016 # the dollars are Java's
readonly questions=(
    '!histo --live Main$Kept Runner$* Worker$Cell'
    '!stack all --java | !select thread method'
    '!verify'
    '!deadlock'
    '!stack all | !count'
)

was_moving() {
    local frames
    frames=$(gdb -nx -batch -iex 'set debuginfod enabled off' -ex 'thread apply all backtrace 24' \
        "$java" "$core" 2>/dev/null)
    grep -qE "$full_collection" <<<"$frames" && ! grep -qE "$marking" <<<"$frames"
}

lines=()
for question in "${questions[@]}"; do
    lines+=(-c "$question")
done
truth=$(jq -Rn '[inputs | capture("^truth (?<key>.*)=(?<value>.*)") | .value |= tonumber] | from_entries' "$output")
status=0
records=$(timeout 300 "$INQUEST" "$core" --json --no-cache "${lines[@]}" 2>/dev/null) || status=$?
report=$(jq -sr --argjson truth "$truth" -f "$(dirname "$0")/invariant.jq" <<<"$records")

if grep -q '^wrong' <<<"$report"; then
    echo wrong
elif ((status == 0)); then
    echo right
elif ((status == 3)) && was_moving; then
    echo moving
else
    echo partial
    echo "exit status $status"
fi
[[ -z $report ]] || head -n 12 <<<"$report"
