# shellcheck shell=bash
# Writes WAV files, for the tests of the examples.

# bytes COUNT NUMBER: little-endian.
bytes() { for ((at = 0; at < $1; at++)); do printf %b "$(printf '\\x%02x' $(($2 >> 8 * at & 255)))"; done; }
# wav CODING CHANNELS RATE BITS SIZE: all that comes before the samples.
wav() {
    printf 'RIFF\0\0\0\0WAVELIST\3\0\0\0odd\0fmt \20\0\0\0'
    bytes 2 "$1" && bytes 2 "$2" && bytes 4 "$3" && bytes 4 0 && bytes 2 $(($2 * $4 / 8)) && bytes 2 "$4"
    printf data && bytes 4 "$5"
}
