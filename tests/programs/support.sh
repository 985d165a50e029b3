# shellcheck shell=bash
# Sourced by the tests of whole programs. They run in an empty folder, outside the checkout.
set -euo pipefail

checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
# shellcheck disable=SC2034
demo_model=$checkout/demo/pronounce.safetensors
# `rnn info` starts every driver that it sees, and a sanitizer would report what Rusticl leaks.
export OCL_ICD_VENDORS=${OCL_ICD_VENDORS:-pocl.icd}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

stop() {
    echo "line ${BASH_LINENO[1]}: $1" >&2
    exit 1
}

# prints TEXT COMMAND...: the command succeeds and prints exactly that.
prints() {
    local got
    got=$("${@:2}") || stop "failed: ${*:2}"
    [[ $got == "$1" ]] || stop "expected '$1', got '$got'"
}

# mentions TEXT COMMAND...
mentions() {
    local got
    got=$("${@:2}" 2>&1) || stop "failed: $got"
    [[ $got == *"$1"* ]] || stop "'$1' is not in '$got'"
}

# refuses TEXT COMMAND...: the command fails, without crashing, and mentions that.
refuses() {
    local got status=0
    got=$("${@:2}" 2>&1) || status=$?
    ((status > 0 && status < 126)) || stop "exit status $status: $got"
    [[ $got == *"$1"* ]] || stop "'$1' is not in '$got'"
}

# advises NUMBER TEXT COMMAND...: the command is refused, and prints exactly that once the flags in
# that pair of the message's backquotes are added.
advises() {
    local message flags
    ! message=$("${@:3}" 2>&1) || stop "not refused: $message"
    flags=$(cut -s -d '`' -f $((2 * $1)) <<<"$message")
    [[ $flags == --* ]] || stop "no advice in '$message'"
    mapfile -t flags < <(xargs -n 1 <<<"$flags")
    message=$("${@:3}" "${flags[@]}") || stop "failed with ${flags[*]}"
    [[ $message == "$2" ]] || stop "with ${flags[*]}, expected '$2', got '$message'"
}

# within KIB COMMAND...: a file cannot grow past that size, as on a disk that is nearly full.
within() { (ulimit -f "$1" && exec "${@:2}"); }

# write_sum FILE: a state dict for h = h + x1 + 2 x2, whose results can be worked out by hand.
write_sum() {
    local header='{"weight_ih":{"dtype":"F32","shape":[1,2],"data_offsets":[0,8]},'
    header+='"weight_hh":{"dtype":"F32","shape":[1,1],"data_offsets":[8,12]}}'
    printf '%b%s%b' "\\x$(printf %x ${#header})\\0\\0\\0\\0\\0\\0\\0" "$header" \
        '\0\0\x80\x3f\0\0\0\x40\0\0\x80\x3f' >"$1"
}

# save FILE SHAPE NUMBER...: an .npy array of int8.
save() {
    local number bytes=
    for number in "${@:3}"; do printf -v bytes '%s\\x%02x' "$bytes" $((number & 255)); done
    printf '%b%-70s%b' '\x93NUMPY\x01\0\x46\0' \
        "{'descr': '|i1', 'fortran_order': False, 'shape': ($2)}" "$bytes" >"$1"
}
