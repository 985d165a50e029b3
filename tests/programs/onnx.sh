# shellcheck shell=bash
# Writes tiny ONNX files, for tests that have no Python. Each function prints fields of a protobuf
# message as \xNN escapes, four characters to a byte, so that the shell can hold any byte.

varint() {
    local number=$1
    for (( ; number > 127; number >>= 7)); do printf '\\x%02x' $((number & 127 | 128)); done
    printf '\\x%02x' "$number"
}
number_field() { varint $(($1 << 3)) && varint "$2"; }
message_field() { varint $(($1 << 3 | 2)) && varint $((${#2} / 4)) && printf %s "$2"; }
text_field() {
    local LC_ALL=C at bytes=
    for ((at = 0; at < ${#2}; at++)); do printf -v bytes '%s\\x%02x' "$bytes" "'${2:at:1}"; done
    message_field "$1" "$bytes"
}

declare -A onnx_types=([f32]=1 [u8]=2 [s8]=3 [s16]=5 [s32]=6 [s64]=7 [bool]=9 [f16]=10 [f64]=11 [bf16]=16)

# port FIELD NAME TYPE SIZE...: a size of "any" is left open, and "shapeless" leaves out the shape.
port() {
    local size shape=
    for size in "${@:4}"; do
        shape+=$(message_field 1 "$([[ $size != [0-9]* ]] || number_field 1 "$size")")
    done
    message_field "$1" "$(
        text_field 1 "$2"
        message_field 2 "$(message_field 1 "$(
            number_field 1 "${onnx_types[$3]}"
            [[ ${4-} == shapeless ]] || message_field 2 "$shape"
        )")"
    )"
}
input() { port 11 "$@"; }
output() { port 12 "$@"; }

# integers NAME NUMBERS: a node's attribute. Commas part the numbers.
integers() {
    local number
    message_field 5 "$(
        text_field 1 "$1" && number_field 20 7
        for number in ${2//,/ }; do number_field 8 "$number"; done
    )"
}

# node OUTPUTS OPERATOR INPUT...: commas part the outputs, and an input such as pads=2,0 is an attribute.
node() {
    local name outputs
    IFS=, read -ra outputs <<<"$1"
    message_field 1 "$(
        for name in "${@:3}"; do
            if [[ $name =~ ^([a-z]+)=([0-9,]+)$ ]]; then integers "${BASH_REMATCH[@]:1}"; else text_field 1 "$name"; fi
        done
        for name in "${outputs[@]}"; do text_field 2 "$name"; done
        text_field 4 "$2"
    )"
}

# constant NAME SHAPE NUMBER...: f32, of whole numbers above 0.
constant() {
    local size number power bits bytes=
    for number in "${@:3}"; do
        for ((power = 0; number >> power > 1; power++)); do :; done
        bits=$(((126 + power << 23) + (number << 23 - power)))
        printf -v bytes '%s\\x00\\x%02x\\x%02x\\x%02x' "$bytes" $((bits >> 8 & 255)) $((bits >> 16 & 255)) $((bits >> 24))
    done
    message_field 5 "$(
        for size in ${2//,/ }; do number_field 1 "$size"; done
        number_field 2 1 && text_field 8 "$1" && message_field 9 "$bytes"
    )"
}

# write_onnx FILE: the graph's ports and nodes come on standard input.
write_onnx() {
    printf %b "$(number_field 1 8 && message_field 7 "$(cat)" && message_field 8 "$(number_field 2 17)")" >"$1"
}
