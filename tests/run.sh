#!/usr/bin/env bash
# Usage: tests/run.sh BUILD_FOLDER [SUITE]...
# Runs the tests. Their dumps are deleted afterwards, unless INQUEST_DUMPS names a folder to keep
# them in for the next run.
set -euo pipefail

build=$(realpath "$1")
shift
cd "$(dirname "$0")/.."

scratch=$(mktemp -d "$build/scratch-XXXXXX")
trap 'rm -rf "$scratch"' EXIT

export INQUEST=$build/inquest
export INQUEST_SCRATCH=$scratch
export INQUEST_DUMPS=${INQUEST_DUMPS:-$scratch/dumps}
export INQUEST_JDKS=${INQUEST_JDKS:-${XDG_CACHE_HOME:-$HOME/.cache}/inquest-test-jdks}
# Keeps the tests out of the user's saved indexes and prompt history.
export XDG_CACHE_HOME=$scratch/cache XDG_STATE_HOME=$scratch/state
# A sanitizer's finding must not look like one of our own exit statuses.
export ASAN_OPTIONS=exitcode=99 UBSAN_OPTIONS=exitcode=99:print_stacktrace=1
export TSAN_OPTIONS=exitcode=99:halt_on_error=1

"$build/run-tests" "$@"
