#!/usr/bin/env bash
# The benchmarks: whole-process figures, each beside a peer that was measured in the same run.
#
#   tests/bench/run.sh BUILD [PART...]      or      make bench [PARTS='...']
#
# The parts, all of them by default:
#   heap      a realistic G1 heap, from its core and from its HPROF
#   javac     javac's heap in the middle of a large build
#   zgc       half the objects of the first heap under ZGC, against the same under G1
#   queue     a linked queue whose items are also in an array, and ten times that
#   threads   2,000 threads, and a tenth of that
#   sql       a filter over half as many instances as the first heap has objects, and a join
#   blocks    half as many malloc blocks as the first heap has objects, and a tenth of that
#   loaders   50,000 class loaders, and a tenth of that
#   referrers many questions in one run, on the first heap
#   budget    what holds all its records, under --max-memory
#   openj9    the first heap again, in an OpenJ9 system core; needs OPENJ9_HOME
#   scale     half the objects of the first heap against five times them; needs 10 GB of memory
#
# Settings, from the environment:
#   OBJECTS=20000000   in the first heap
#   RUNS=5             of each command; the quickest counts
#   JHSDB=no           leaves out the rows whose peer is jhsdb, which takes minutes
#   SOURCES=FILE       a JDK 17's src.zip, for javac; by default that of `fixtures/jdk.sh 17`
#
# Dumps are made under BUILD with the system's JDK, and each is deleted when its part is over.
set -euo pipefail
export LC_ALL=C

root=$(cd "$(dirname "$0")/../.." && pwd)
build=$(realpath "${1:?usage: tests/bench/run.sh BUILD [PART...]}")
java_home=$("$root/fixtures/jdk.sh" system)
shift
readonly root build java_home objects=${OBJECTS:-20000000} runs=${RUNS:-5}
readonly inquest=$build/inquest
readonly all_parts=(heap javac zgc queue threads sql blocks loaders referrers budget openj9 scale)

calculate() {
    awk "BEGIN { printf \"%.10g\", $1 }"
}

lesser() {
    calculate "($1 < $2 ? $1 : $2)"
}

# The most recent measurement.
seconds=0 bytes=0

# measure_once COMMAND...: a failure or a partial answer ends the benchmark.
measure_once() {
    local result
    if ! result=$("$build/measure" "$@" 2>"$work/errors"); then
        echo "bench: this failed: $*" >&2
        cat "$work/errors" >&2
        exit 1
    fi
    read -r seconds bytes <<<"$result"
}

# measure DUMP LINE [OPTION...]: the least time, and the most memory, of some runs with no index.
measure() {
    measure_command "$inquest" "$1" --no-cache -c "${@:2}"
}

measure_command() {
    local run least=1e9 most=0
    for ((run = 0; run < runs; run++)); do
        measure_once "$@"
        least=$(lesser "$seconds" "$least")
        most=$((bytes > most ? bytes : most))
    done
    seconds=$least bytes=$most
}

heading() {
    printf '\n%s\n' "$1"
    printf '  %-44s %10s %10s %8s  %s\n' '' inquest peer ratio target
}

# row TITLE OURS PEER UNIT [<=|>= LIMIT]: the ratio is ours to the peer's; with >=, the reverse.
row() {
    awk -v title="$1" -v ours="$2" -v peer="$3" -v unit="$4" -v sense="${5:-}" -v limit="${6:-}" '
        function show(value) {
            return unit == "s" ? sprintf("%.3f s", value) : sprintf("%.1f MB", value / 1e6)
        }
        BEGIN {
            ratio = sense == ">=" ? peer / ours : ours / peer
            met = sense == ">=" ? ratio >= limit : ratio <= limit
            target = sense == "" ? "" : sense " " limit (met ? "  met" : "  MISSED")
            printf "  %-44s %10s %10s %8.2f  %s\n", title, show(ours), show(peer), ratio, target
        }'
}

# [collector=Z] make_dump MEGABYTES [OPTION...] -- ARGUMENT...: sets folder, core and G1's mark.
make_dump() {
    folder=$(INQUEST_DUMPS=$work/dumps "$root/fixtures/dump.sh" bench system \
        "-XX:+Use${collector:-G1}GC" "-Xmx${1}m" -XX:CompressedClassSpaceSize=128m \
        -XX:ReservedCodeCacheSize=128m -Xlog:gc+phases:file=gc.log "${@:2}")
    core=$folder/core
    # The fixture ends with three full collections: the peer is the quickest of their marks.
    mark=$(sed -n '/Phase 1: Mark live objects/p' "$folder/gc.log" | tail -n 3 |
        awk '{ print $NF / 1000 }' | sort -g | head -n 1)
    # Writing the dump back to disk would otherwise compete with what is measured.
    sync "$folder"/*
}

make_shop() {
    make_dump $((256 + $1 * 50 / 1000000)) "${@:2}" -- shop "$1"
}

# Sets nodes and edges.
count_graph() {
    read -r nodes edges < <("$inquest" "$core" --no-cache --json -c '!reach' |
        jq -r 'select(.type == "reach") | "\(.objects + .unreachable_objects) \(.edges)"')
}

with_jhsdb() {
    [[ ${JHSDB:-yes} != no ]]
}

# against_jhsdb LINE TIMES ARGUMENT...
against_jhsdb() {
    local ours
    measure "$core" "$1"
    ours=$seconds
    if with_jhsdb; then
        measure_once "$java_home/bin/jhsdb" "${@:3}" --exe "$java_home/bin/java" --core "$core"
        row "$1 / jhsdb ${*:3}" "$ours" "$seconds" s '>=' "$2"
    else
        printf '  %-44s %8.3f s %10s\n' "$1" "$ours" 'not run'
    fi
}

# against_the_mark SHARE: of it that marking may take. Sets dominator_seconds and dominator_bytes.
against_the_mark() {
    local line
    for line in '!reach' '!histo --live'; do
        measure "$core" "$line"
        row "$line / the mark phase" "$seconds" "$mark" s '<=' "$1"
        row '  memory / 3 an object' "$bytes" $((3 * nodes)) MB '<=' 1
    done
    measure "$core" '!reach' --engine cpu
    row '!reach by the graph / the mark phase' "$seconds" "$mark" s
    row '  memory / 12 an object + 4 an edge' "$bytes" $((12 * nodes + 4 * edges)) MB '<=' 1
    measure "$core" '!dominators'
    dominator_seconds=$seconds dominator_bytes=$bytes
    row '!dominators / the mark phase' "$seconds" "$mark" s '<=' 3
    row '  memory / 28 an object + 8 an edge' "$bytes" $((28 * nodes + 8 * edges)) MB '<=' 1
    measure "$core" '!leaks'
    row '!leaks / !dominators' "$seconds" "$dominator_seconds" s '<=' 1.25
}

against_its_parts() {
    local heap_seconds native_seconds
    measure "$core" '!leaks'
    heap_seconds=$seconds
    measure "$core" '!leaks --native'
    native_seconds=$seconds
    measure "$core" '!diagnose'
    row '!diagnose / !leaks + !leaks --native' "$seconds" \
        "$(calculate "$heap_seconds + $native_seconds")" s '<=' 1.3
}

with_the_index() {
    local line indexed=("$inquest" "$core" --cache-dir "$work/cache")
    for line in '!dominators' '!rootpath Shop.journal.last.item'; do
        measure_once "${indexed[@]}" -c "$line"
        row "${line%% *}, saving the index / the mark" "$seconds" "$mark" s
        sync "$work/cache"/*
        measure_command "${indexed[@]}" -c "$line"
        row "${line%% *} from the index / the mark" "$seconds" "$mark" s '<=' 0.5
        rm -r "$work/cache"
    done
}

in_little_memory() {
    local budget=(--max-memory "$((dominator_bytes / 5 / 1024))K")
    TMPDIR=$work measure_one_run "$core" '!dominators' "${budget[@]}"
    row '!dominators with --max-memory / without' "$seconds" "$dominator_seconds" s
    row '  memory' "$bytes" "$dominator_bytes" MB '<=' 0.25
    if ! cmp -s <("$inquest" "$core" --no-cache --json -c '!dominators') \
        <(TMPDIR=$work "$inquest" "$core" --no-cache --json -c '!dominators' "${budget[@]}"); then
        echo 'bench: --max-memory changed the answer' >&2
        exit 1
    fi
}

measure_one_run() {
    measure_once "$inquest" "$1" --no-cache -c "${@:2}"
}

with_hprof() {
    local writing
    measure "$folder/heap.hprof" '!dominators'
    row '!dominators from the HPROF / from the core' "$seconds" "$dominator_seconds" s '<=' 1.5
    rm "$folder/heap.hprof"
    writing=$(sed -n 's/.* bytes in \([0-9.]*\) secs.*/\1/p' "$folder/jcmd.txt")
    measure_one_run "$core" "!heapdump '$work/written.hprof'"
    row '!heapdump / the live JVM' "$seconds" "$writing" s '<=' 1
    rm "$work/written.hprof"
}

# phases LINE: what --timings says on one thread and on two; the least of some runs for each phase.
phases() {
    local jobs run
    printf '\n  %-44s %10s %10s %8s\n' "phases of $1" '1 thread' '2 threads' speed-up
    for ((run = 0; run < runs; run++)); do
        for jobs in 1 2; do
            "$inquest" "$core" --no-cache --timings --jobs "$jobs" -c "$1" 2>&1 >/dev/null |
                sed -n "s/^timing: *\([0-9.]*\) s  */$run\t$jobs\t\1\t/p"
        done
    done | awk -F '\t' -v runs="$runs" '
        !($4 in seen) { seen[$4]; order[count++] = $4 }
        { spent[$4, $2, $1] += $3 }
        function least(phase, jobs,    run, best) {
            for (run = 0; run < runs; run++) {
                if (run == 0 || spent[phase, jobs, run] < best) best = spent[phase, jobs, run]
            }
            return best
        }
        END {
            for (place = 0; place < count; place++) {
                one = least(order[place], 1)
                two = least(order[place], 2)
                if (one >= 0.0005 && two > 0) {
                    printf "  %-44s %8.3f s %8.3f s %8.2f\n", order[place], one, two, one / two
                }
            }
        }'
}

bench_heap() {
    make_shop "$objects" --jcmd 'GC.heap_dump -all heap.hprof'
    count_graph
    heading "A shop's heap: $nodes objects, $edges references"
    against_the_mark 0.5
    against_its_parts
    with_the_index
    in_little_memory
    with_hprof
    against_jhsdb '!crash' 10 jstack
    against_jhsdb '!histo' 1000 jmap --histo
    phases '!histo'
    phases '!reach'
    phases '!leaks'
}

bench_javac() {
    local sources=${SOURCES:-$("$root/fixtures/jdk.sh" 17)/lib/src.zip}
    if [[ ! -f $sources ]]; then
        printf "\njavac's heap: not run. It needs JDK 17's src.zip: install %s, or set SOURCES\n" \
            openjdk-17-source
        return
    fi
    make_dump 2048 -- javac "$(realpath "$sources")"
    count_graph
    heading "javac's heap: $nodes objects, $edges references"
    against_the_mark 1
    phases '!reach'
    phases '!leaks'
}

bench_zgc() {
    local g1_seconds count=$((objects / 2))
    make_shop "$count"
    measure "$core" '!histo --live'
    g1_seconds=$seconds
    rm -r "$folder"
    collector=Z make_dump $((256 + count * 120 / 1000000)) -- shop "$count"
    heading "A shop's heap of $count objects under ZGC"
    measure "$core" '!histo --live'
    row '!histo --live / under G1' "$seconds" "$g1_seconds" s '<=' 2
    phases '!histo --live'
}

# against_a_tenth SMALL_CORE LINE...: the two take turns, so that a busy spell slows both.
against_a_tenth() {
    local line run small_seconds small_bytes large_seconds
    for line in "${@:2}"; do
        small_seconds=1e9 large_seconds=1e9
        for ((run = 0; run < runs; run++)); do
            measure_one_run "$1" "$line"
            small_seconds=$(lesser "$seconds" "$small_seconds") small_bytes=$bytes
            measure_one_run "$core" "$line"
            large_seconds=$(lesser "$seconds" "$large_seconds")
        done
        seconds=$large_seconds
        row "$line / on a tenth" "$seconds" "$small_seconds" s '<=' 12
        row '  memory' "$bytes" "$small_bytes" MB '<=' 10
    done
    rm -r "${1%/core}"
}

bench_queue() {
    make_dump 256 -- queue $((objects / 40))
    local small=$core
    make_dump $((256 + objects / 50000)) -- queue $((objects / 4))
    heading "A linked queue of $((objects / 4)) items that are also in an array"
    against_a_tenth "$small" '!dominators'
    row '!dominators / the mark phase' "$seconds" "$mark" s
}

bench_threads() {
    make_dump 128 -- threads 200
    local small=$core
    make_dump 128 -- threads 2000
    heading '2000 threads'
    against_a_tenth "$small" '!stack all'
    against_jhsdb '!stack all' 50 jstack
}

bench_sql() {
    local pipe_seconds small_bytes count=$((objects / 2))
    # shellcheck disable=SC2016 # the dollars are in the names of nested classes
    local entries='Ledger$Entry' claims='Ledger$Claim'
    local join="!sql SELECT sum(e.amount) FROM \"$claims\" c JOIN \"$entries\" e ON e.this = c.entry"
    make_dump $((256 + count / 250000)) -- ledger $((count / 10))
    measure "$core" "$join"
    small_bytes=$bytes
    rm -r "$folder"
    make_dump $((256 + count / 25000)) -- ledger "$count"
    heading "SQL: a filter of $count instances, and a join of $((count * 3 / 10))"
    measure "$core" "!objects $entries | !where amount > 990 | !count"
    pipe_seconds=$seconds
    measure "$core" "!sql SELECT count(*) FROM \"$entries\" WHERE amount > 990"
    row 'the filter / !objects | !where' "$seconds" "$pipe_seconds" s '<=' 1
    measure "$core" "$join"
    row 'the join / the same pipe' "$seconds" "$pipe_seconds" s '<=' 3
    row '  memory / on a tenth' "$bytes" "$small_bytes" MB '<=' 1.25
}

bench_blocks() {
    local reach_seconds small blocks count=$((objects / 2)) line='!blocks --summary'
    make_shop "$count"
    measure "$core" '!reach' --engine cpu
    reach_seconds=$seconds
    rm -r "$folder"
    make_dump 64 -- blocks $((count / 10))
    small=$core
    make_dump 64 -- blocks "$count"
    read -r blocks edges < <("$inquest" "$core" --no-cache --json -c "$line" |
        jq -rs 'map(select(.type == "block_total")) | "\(map(.blocks) | add) \(.[0].edges)"')
    heading "malloc's heap: $blocks blocks, $edges pointers"
    measure "$core" "$line"
    row "$line / tracing as many objects" "$seconds" "$reach_seconds" s '<=' 2
    row '  memory / 24 a block + 4 an edge' "$bytes" $((24 * blocks + 4 * edges)) MB '<=' 1
    measure "$core" '!leaks --native'
    row '!leaks --native / the same tracing' "$seconds" "$reach_seconds" s
    against_a_tenth "$small" "$line"
}

bench_loaders() {
    make_dump 128 -- loaders 5000
    local small=$core
    make_dump 256 -- loaders 50000
    heading '50000 class loaders'
    against_a_tenth "$small" '!histo --retained'
}

bench_referrers() {
    local one address lines=()
    make_shop "$objects"
    heading "Referrers in a shop's heap of $objects objects"
    # shellcheck disable=SC2016 # the dollars are in the names of nested classes
    for address in $(for class in 'Shop$Customer' 'Shop$Order' 'java.util.HashMap$Node'; do
        "$inquest" "$core" --no-cache --json -c "!objects $class | !head 10000" |
            jq -r 'select(.type == "object") | .address' | sed -n '0~100p'
    done); do
        lines+=(-c "!referrers $address")
    done
    measure_command "$inquest" "$core" --no-cache "${lines[@]:0:2}"
    one=$seconds
    measure_command "$inquest" "$core" --no-cache "${lines[@]}"
    row "$((${#lines[@]} / 2)) !referrers / one" "$seconds" "$one" s '<=' 3
}

# within_budget TITLE LINE: a single run each, with --max-memory and without.
within_budget() {
    local allowed=$((32 << 20)) free_seconds
    measure_one_run "$core" "$2" --json
    free_seconds=$seconds
    row "$1: memory / a budget" "$bytes" "$allowed" MB
    TMPDIR=$work measure_one_run "$core" "$2" --json --max-memory "$((allowed >> 20))M"
    row '  with --max-memory' "$bytes" "$allowed" MB '<=' 1
    row '  time / with none' "$seconds" "$free_seconds" s
}

bench_budget() {
    make_shop $((objects / 4))
    heading "Within --max-memory: a shop's heap of $((objects / 4)) objects, and 2000 deep stacks"
    # shellcheck disable=SC2016 # the dollar is in the name of a nested class
    local customers='!objects Shop$Customer'
    within_budget '!sort' "$customers | !sort name"
    within_budget '!group' "$customers | !group name"
    within_budget '!sql DISTINCT' '!sql SELECT DISTINCT text(this) FROM "java.lang.String"'
    rm -r "$folder"
    make_dump 128 -- parsers 2000
    within_budget '!threads --group' '!threads --group'
}

# against_jdmpview LINE TIMES COMMAND
against_jdmpview() {
    local ours
    measure "$core" "$1"
    ours=$seconds
    echo "$3" >"$work/commands"
    measure_once "$openj9_home/bin/jdmpview" -core "$core" -cmdfile "$work/commands"
    row "$1 / jdmpview $3" "$ours" "$seconds" s '>=' "$2"
}

bench_openj9() {
    local on_hotspot openj9_home
    if ! openj9_home=$("$root/fixtures/jdk.sh" openj9 2>/dev/null); then
        printf '\nOpenJ9: not run. Set OPENJ9_HOME to an OpenJ9 or Semeru JDK\n'
        return
    fi
    make_shop "$objects"
    measure "$core" '!reach'
    on_hotspot=$seconds
    rm -r "$folder"
    folder=$(INQUEST_DUMPS=$work/dumps "$root/fixtures/dump.sh" bench openj9 \
        "-Xmx$((256 + objects * 50 / 1000000))m" -- shop "$objects")
    core=$folder/core
    sync "$folder"/*
    count_graph
    heading "A shop's heap under OpenJ9's gencon: $nodes objects, $edges references"
    measure "$core" '!reach'
    row "!reach / on HotSpot's core" "$seconds" "$on_hotspot" s '<=' 1.5
    against_jdmpview '!crash' 20 '!gpinfo'
    against_jdmpview '!histo' 100 'info class'
}

bench_scale() {
    make_shop $((objects / 2))
    local small=$core
    make_shop $((objects * 5))
    heading "A shop's heap of $((objects * 5)) objects; the JVM's mark takes $mark s"
    against_a_tenth "$small" '!histo' '!reach' '!dominators'
}

(($# > 0)) || set -- "${all_parts[@]}"
for part in "$@"; do
    if [[ " ${all_parts[*]} " != *" $part "* ]]; then
        echo "bench: there is no part '$part'; there are: ${all_parts[*]}" >&2
        exit 2
    fi
done

work=$(mktemp -d "$build/bench.XXXXXX")
trap 'rm -rf "$work"' EXIT
printf '%s on %s processors (%s), %s\n' "$("$inquest" --version | head -n 1)" "$(nproc)" \
    "$(sed -n '/^model name/ { s/.*: //p; q }' /proc/cpuinfo)" \
    "$("$java_home/bin/java" --version | head -n 1)"
for part in "$@"; do
    folder=''
    "bench_$part"
    rm -rf "$folder"
done
