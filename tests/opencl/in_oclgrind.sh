#!/usr/bin/env bash
# Runs a suite under all of Oclgrind's checks. Oclgrind only logs what it finds.
# shellcheck source=tests/programs/support.sh
source "$(dirname "$0")/../programs/support.sh"

status=0
export OCLGRIND_CHECK_API=1 OCLGRIND_MAX_ERRORS=10
OCLGRIND_DATA_RACES=1 OCLGRIND_LOG=races "$checkout/scripts/on-oclgrind" "$1" || status=$?
prints "" cat races
# This check cannot follow optimised or inlined code. Plain code is slow, so only the small tests run.
export OCLGRIND_BUILD_OPTIONS='-cl-opt-disable -Dalways_inline=unused'
OCLGRIND_UNINITIALIZED=1 OCLGRIND_LOG=uninitialized \
    RNN_TEST_FILTER='every_*' "$checkout/scripts/on-oclgrind" "$1" || status=$?
prints "" cat uninitialized
exit $status
