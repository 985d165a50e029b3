#!/usr/bin/env bash
# Runs a suite under all of Oclgrind's checks. Oclgrind only logs what it finds.
# shellcheck source=tests/programs/support.sh
source "$(dirname "$0")/../programs/support.sh"

OCLGRIND_CHECK_API=1 OCLGRIND_DATA_RACES=1 OCLGRIND_UNINITIALIZED=1 OCLGRIND_MAX_ERRORS=10 \
    OCLGRIND_LOG=findings "$checkout/scripts/on-oclgrind" "$1" || status=$?
prints "" cat findings
exit "${status:-0}"
