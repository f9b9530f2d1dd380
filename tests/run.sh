#!/usr/bin/env bash
# Usage: tests/run.sh [--install] BUILD_FOLDER [SUITE]...
# Runs the tests; with --install, after installing what these suites need. Their dumps are kept within
# a few GB (see fixtures/shelf.sh) and deleted afterwards, unless INQUEST_DUMPS names a folder to keep
# them in for the next run.
set -euo pipefail

installs=false
if [[ $1 == --install ]]; then
    installs=true
    shift
fi
build=$(realpath "$1")
shift
cd "$(dirname "$0")/.."

scratch=$(mktemp -d "$build/scratch-XXXXXX")
trap 'rm -rf "$scratch"' EXIT

export INQUEST=$build/inquest
export INQUEST_SCRATCH=$scratch
if [[ -z ${INQUEST_DUMPS:-} ]]; then
    export INQUEST_DUMPS=$scratch/dumps
    export INQUEST_UNPACKED_MIB=${INQUEST_UNPACKED_MIB:-2560} INQUEST_PACKED_MIB=${INQUEST_PACKED_MIB:-1536}
fi
export INQUEST_JDKS=${INQUEST_JDKS:-${XDG_CACHE_HOME:-$HOME/.cache}/inquest-test-jdks}

# Whether the chosen suites, or the tests' headers that they include, have this pattern.
suites_mention() {
    local source
    for source in $sources; do
        grep -oE 'tests/[^ :]+\.[ch]' "$build/objects/${source%.c}.d" | sort -u |
            xargs grep -qsE "$1" && return
    done
    return 1
}

# Packages are installed now, since sudo may ask for a password; a JDK, when a test first wants it.
if $installs; then
    sources=$("$build/run-tests" --files "$@")
    if suites_mention chromium; then .ci/packages install browser; fi
    if suites_mention 'qemu-|"arm64"'; then .ci/packages install emulator; fi
    if suites_mention 'visualvm\.sh'; then fixtures/visualvm.sh --install; fi
    export INQUEST_INSTALL=$scratch
fi

# Keeps the tests out of the user's saved indexes and prompt history.
export XDG_CACHE_HOME=$scratch/cache XDG_STATE_HOME=$scratch/state
# A sanitizer's finding must not look like one of our own exit statuses.
export ASAN_OPTIONS=exitcode=99 UBSAN_OPTIONS=exitcode=99:print_stacktrace=1
export TSAN_OPTIONS=exitcode=99:halt_on_error=1

"$build/run-tests" "$@"
