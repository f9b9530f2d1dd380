#!/usr/bin/env bash
# Usage: tests/fuzz/run.sh INQUEST FUZZ_BUILD TARGET...     (make fuzz TARGETS='hprof phd')
# Runs each target for FUZZ_SECONDS (600), FUZZ_JOBS (all processors) at a time. The corpus stays in
# FUZZ_BUILD/TARGET/corpus for the next run, and an input that fails lands beside it: give that file
# to FUZZ_BUILD/fuzz-TARGET, in an empty folder, to repeat the failure.
set -euo pipefail

root=$(cd "$(dirname "$0")/../.." && pwd)
inquest=$(realpath "$1") build=$(realpath "$2")
readonly root inquest build seconds=${FUZZ_SECONDS:-600} jobs=${FUZZ_JOBS:-$(nproc)}
shift 2

# A real core, kept small by a program with no libraries. It faults inside a signal handler.
seed_core() {
    cc -x c -static -nostdlib -o program - <<'SOURCE'
static void handle(void) { *(volatile int *)8 = 1; }
static const long action[4] = {(long)handle, 0x04000004, (long)handle, 0};
void _start(void) {
    register long size __asm__("r10") = 8;
    long number = 13; /* rt_sigaction, for SIGILL */
    __asm__ volatile("syscall; ud2" : "+a"(number) : "D"(4), "S"(action), "d"(0), "r"(size));
}
SOURCE
    gdb -nx -batch -iex 'set debuginfod enabled off' -ex 'handle SIGILL nostop pass' \
        -ex 'unset environment' -ex run -ex "gcore $1/core" ./program >/dev/null 2>&1
}

# The target changes words of this core, and its inputs only say which.
seed_malloc() {
    cc -D_GNU_SOURCE -pthread -o program "$root/fixtures/arenas/arenas.c"
    (ulimit -s 256 && gdb -nx -batch -iex 'set auto-solib-add off' -iex 'set debuginfod enabled off' -ex 'run small' \
        -ex 'gcore ../core' ./program >/dev/null 2>&1)
    printf 'change' >"$1/change"
}

seed_layout() {
    "$inquest" "$("$root/fixtures/dump.sh" demo system)/core" -c '!layout save whole' >/dev/null
    jq -c '.build_id = "00" | map_values(if type == "array" then .[:3]
        elif type == "object" then to_entries[:3] | from_entries else . end)' whole >"$1/layout"
}

# Its inputs are changes to a real core.
seed_j9core() {
    J9_CORE=$("$root/fixtures/dump.sh" layouts openj9 -Xgcpolicy:balanced)/core
    export J9_CORE
    head -c 56 /dev/zero >"$1/no-change"
}

seed_line() {
    "$inquest" --json --help all | jq -r '.example // empty' | split -l 1 - "$1/example-"
    echo "x/J 'a b' | !where \"c d\" > 1 | !sort e >> \"f g\"" >"$1/redirection"
}

seed() {
    if [[ -e $root/tests/fuzz/seeds/$1 ]]; then
        # As \x00, a NUL does not take the digits after it for octal.
        printf %b "$(grep -v '^#' "$root/tests/fuzz/seeds/$1" | sed 's/\\0/\\x00/g' | tr -d '\n')" >"$2/seed"
    else
        "seed_$1" "$2"
    fi
}

fuzz() {
    local folder=$build/$1 status=0
    rm -rf "$folder/scratch" && mkdir -p "$folder/corpus" "$folder/scratch" && cd "$folder/scratch"
    if [[ $1 == j9core ]] && ! "$root/fixtures/jdk.sh" openj9 >/dev/null 2>&1; then
        echo "$1: skipped, since OPENJ9_HOME names no OpenJ9 JDK"
        touch "$folder/passed"
        return
    fi
    seed "$1" "$folder/corpus"
    rm -f ./*
    "$build/fuzz-$1" -max_total_time="$seconds" -timeout=60 -rss_limit_mb=3072 \
        -malloc_limit_mb=512 -print_funcs=0 -print_final_stats=1 -artifact_prefix="$folder/" \
        "$folder/corpus" >"$folder/log" 2>&1 || status=$?
    echo "$1: $(sed -n 's/^stat::number_of_executed_units: *//p' "$folder/log") executions"
    if ((status == 0)); then touch "$folder/passed"; else echo "$1 FAILED: see $folder/log"; fi
}

for target in "$@"; do
    while (($(jobs -rp | wc -l) >= jobs)); do wait -n || true; done
    rm -f "$build/$target/passed"
    fuzz "$target" &
done
wait
for target in "$@"; do
    [[ -e $build/$target/passed ]] || exit 1
done
