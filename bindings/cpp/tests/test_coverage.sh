#!/usr/bin/env bash
# Fails if the C headers have a function or a constant that the C++ headers' code does not use.
set -euo pipefail
cd "$(dirname "$0")/../../../include"

# names FILE...: outside comments and preprocessor lines.
names() {
    grep -hv '^#' "$@" | c++ -x c++ -E -P - | grep -oE '\<(rnn|RNN)_\w+' | sort -u
}
# The enumerations that the build generates need no check.
declared=$(sed -E '/^\/\* [A-Z]\w+: /,/^};/d' rnn_c*.h | names)
used=$(names rnn.hpp rnn_*.hpp rnn/*.hpp)
if grep -vxF "$used" <<<"$declared"; then
    echo "^ the C++ headers lack these" >&2
    exit 1
fi
