#!/usr/bin/env bash
# Usage: tests/soak/run.sh BUILD_FOLDER [JDK:COLLECTOR]...
#
# Stops fixtures/busy again and again, has gdb write a core each time, and judges the answers: see
# docs/soak.md. With no JDK:COLLECTOR it runs every pair that HotSpot has; openj9:gencon and the
# like have to be named. The environment may set:
#   RANDOM_STOPS      cores at random instants, for each pair (6)
#   TRANSITION_STOPS  cores in transitions, for each pair (6)
#   TRANSITIONS       a pattern for the rows of tests/soak/transitions to choose from
#   SEED              for the choice of instants; the VM's own timing still varies
# The results, and the first few cores that fail, stay in BUILD_FOLDER/soak.
set -euo pipefail

build=$(realpath "$1")
shift
cd "$(dirname "$0")/../.."
readonly project=$PWD work=$build/soak kept_most=${KEPT_CORES:-5} patience_seconds=4
readonly collectors=(Serial Parallel G1 CMS Shenandoah Z)
export INQUEST=${INQUEST:-$build/inquest}
RANDOM=${SEED:-$$}

# gdb writes all that is reserved, so little is.
readonly vm_flags=(-Xmx48m -Xss256k -XX:CompressedClassSpaceSize=8m -XX:ReservedCodeCacheSize=16m
    -XX:ActiveProcessorCount=2 -XX:+IgnoreUnrecognizedVMOptions -XX:+UnlockExperimentalVMOptions
    -XX:-UseDynamicNumberOfGCThreads -XX:-UsePerfData)
# OpenJ9 commits memory in place, so what the fixture hides from gdb while it is reserved stays hidden.
readonly openj9_flags=(-Xms48m -Xmx48m -XXgc:disableVirtualLargeObjectHeap
    -Xmcrs8m -Xcodecachetotal16m -Xshareclasses:none -Xdump:none
    -Dcom.ibm.tools.attach.enable=no)

flag_of() {
    if [[ $1 == CMS ]]; then echo -XX:+UseConcMarkSweepGC; else echo "-XX:+Use$1GC"; fi
}

has_collector() {
    [[ $jdk != openj9 ]] || return 0
    "$1" -XX:+UnlockExperimentalVMOptions "$(flag_of "$2")" -Xmx48m -XX:+PrintCommandLineFlags -version 2>/dev/null |
        grep -qF -- "$(flag_of "$2")"
}

# A signal ends the wait for a random instant, or for a transition that does not come.
start_timer() {
    echo "shell (while sleep $1; do kill -WINCH $pid || exit; done) >/dev/null 2>&1 & echo \$! >timer"
}

# dump_and_judge KIND PLACE. A stop for the timer is a random instant, whatever was waited for.
dump_and_judge() {
    cat <<-END
		shell kill \$(cat timer)
		if \$_siginfo.si_signo == $(kill -l TRAP)
		shell echo '$1' >kind
		else
		shell echo random >kind
		end
		gcore core
		shell bash -c 'judge_meanwhile "\$@"' - '$2'
	END
}

record_verdict() {
    local kind=$1 place=$2 verdict name
    "$project/tests/soak/judge.sh" judged output.txt "$java" >verdict.txt || echo partial >verdict.txt
    verdict=$(head -n 1 verdict.txt)
    echo "$jdk $collector $kind $verdict" >>results
    if [[ $verdict == wrong || $verdict == partial ]]; then
        name=failed-$(wc -l <results)
        { echo "$name: JDK $jdk, $collector, $kind $place" && sed 's/^/    /' verdict.txt; } >>failures
        (($(find . -name 'failed-*' | wc -l) >= kept_most)) || cp --sparse=always judged "$name"
    fi
    rm -f judged
}

# One core is judged while the next is made.
judge_meanwhile() {
    local kind
    kind=$(<kind)
    exec 9>judging && flock 9
    mv core judged
    record_verdict "$kind" "$1" &
}

random_stop() {
    start_timer "$(printf '0.%03d' $((20 + RANDOM % 200)))"
    echo continue
    dump_and_judge random ''
}

# Fails if this VM does not have the transition.
transition_stop() {
    local kind pattern steps name commands
    read -r kind pattern steps name <<<"$1"
    steps=$((RANDOM % steps))
    [[ $collector =~ $pattern ]] &&
        commands=$("$project/fixtures/stop_in.sh" "$pid" "$name+$steps" 2>/dev/null) || return
    start_timer "$patience_seconds"
    echo "$commands"
    dump_and_judge "$kind" "$name+$steps"
}

plan_stops() {
    local rows count tries
    printf '%s\n' 'handle all nostop noprint pass' 'handle SIGWINCH stop print nopass'
    mapfile -t rows < <(grep -v '^#' "$project/tests/soak/transitions" | grep -E "${TRANSITIONS:-.}")
    for ((count = 0; count < ${RANDOM_STOPS:-6}; count++)); do
        random_stop
    done
    for ((count = 0, tries = 0; count < ${TRANSITION_STOPS:-6} && tries < 10 * (count + 5); tries++)); do
        ! transition_stop "${rows[RANDOM % ${#rows[@]}]}" || ((++count))
    done
}

soak_pair() {
    local classes flags=("${vm_flags[@]}" "$(flag_of "$collector")")
    [[ $jdk != openj9 ]] || flags=("${openj9_flags[@]}" "-Xgcpolicy:$collector")
    # That ZGC gives the usual large arrays a page of 32 MiB, and runs out of memory.
    [[ $jdk:$collector != 11:Z ]] || flags+=(-Dlarge=30000)
    classes=$("$project/fixtures/dump.sh" busy "$jdk" --compile)
    rm -f go && mkfifo go && : >output.txt
    MALLOC_ARENA_MAX=1 "$java" "${flags[@]}" -cp "$classes" \
        -Djava.library.path="$classes" Main <>go >output.txt 2>&1 &
    pid=$!
    until grep -qx resting output.txt; do
        kill -0 "$pid" || { cat output.txt >&2 && exit 1; }
        sleep 0.05
    done
    plan_stops >commands.gdb
    gdb -nx -batch -iex 'set auto-solib-add off' -iex 'set debuginfod enabled off' -p "$pid" \
        -x commands.gdb >gdb.txt 2>&1 ||
        echo "JDK $jdk, $collector: gdb gave up: $(tail -n 1 gdb.txt)" >>failures
    ! grep -A 12 '^broken' output.txt >complaint.txt ||
        { echo "JDK $jdk, $collector: the program broke" && sed 's/^/    /' complaint.txt; } >>failures
    kill -KILL "$pid" || true
    wait "$pid" 2>/dev/null || true
    flock judging true
}

# table COLUMN TITLE: the verdicts, by one column of the results.
table() {
    printf '\n| %s | cores | right | partial: objects were moving | partial otherwise | wrong |\n' "$2"
    echo '|---|---|---|---|---|---|'
    awk -v column="$1" '
        function row(key) {
            printf "| %s | %d | %d | %d | %d | %d |\n", key, cores[key], seen[key, "right"],
                seen[key, "moving"], seen[key, "partial"], seen[key, "wrong"]
        }
        !($column in cores) { keys[++count] = $column }
        { cores[$column]++; seen[$column, $4]++; cores["all"]++; seen["all", $4]++ }
        END { for (key = 1; key <= count; key++) row(keys[key]); row("all") }' results
}

pairs=("$@")
if ((${#pairs[@]} == 0)); then
    for jdk in $(fixtures/jdk.sh --list broadly); do
        pairs+=("${collectors[@]/#/$jdk:}")
    done
fi
rm -rf "$work" && mkdir -p "$work" && cd "$work" && touch results failures
trap 'kill -KILL "${pid:-}" 2>/dev/null || true' EXIT
export -f record_verdict judge_meanwhile
export project kept_most jdk collector java SHELL=$BASH
for pair in "${pairs[@]}"; do
    jdk=${pair%:*} collector=${pair#*:}
    export INQUEST_SYMBOLS=$work/symbols-$jdk
    java=$("$project/fixtures/jdk.sh" "$jdk")/bin/java
    if has_collector "$java" "$collector"; then
        echo "JDK $jdk, $collector" >&2
        soak_pair
    fi
done
cat failures
table 1 JDK
table 2 collector
table 3 instant
[[ -s results && ! -s failures ]]
