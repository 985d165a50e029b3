#!/usr/bin/env bash
# The example that denoises, on stand-ins with GTCRN's ports. usage: test_denoise.sh PATH_OF_DENOISE
denoise=$1
# shellcheck source=tests/programs/onnx.sh
source "$(dirname "$0")/onnx.sh"
# shellcheck source=tests/programs/wav.sh
source "$(dirname "$0")/wav.sh"
# shellcheck source=tests/programs/support.sh
source "$(dirname "$0")/support.sh"

# stand_in FILE OPERATOR INPUT...: each cache holds the frame before.
stand_in() {
    local cache
    {
        input mix f32 1 257 1 2 && node enh "${@:2}" && output enh f32 1 257 1 2
        for cache in {conv,tra,inter}_cache; do
            input "$cache" f32 1 257 1 2 && node "${cache}_out" Identity mix
            output "${cache}_out" f32 1 257 1 2
        done
    } | write_onnx "$1"
}
stand_in same Identity mix
stand_in late Mean {conv,tra,inter}_cache
stand_in loud Sum mix mix mix mix mix

# Any bytes are 16-bit samples.
sound() { head -c "$1" <(tail -c +4000 "$demo_model"); }
# gives MODEL CHANNELS SOUND WANTED
gives() {
    "$denoise" "$1" <(wav 1 "$2" 16000 16 "$(wc -c <"$3")" && cat "$3") clean.wav
    prints "" cmp <(tail -c +45 clean.wav) "$4"
}
for case in '1 1' '1 255' '1 256' '1 257' '1 512' '3 700' '1 5000'; do
    sound $((2 * ${case% *} * ${case#* })) >samples
    gives same "${case% *}" samples samples
done
header='RIFF\x34\x27\0\0WAVEfmt \20\0\0\0\1\0\1\0\x80\x3e\0\0\0\x7d\0\0\2\0\20\0data\x10\x27\0\0'
prints "" cmp <(head -c 44 clean.wav) <(printf %b "$header")
gives late 1 samples <(head -c 512 /dev/zero && sound $((10000 - 512)))
printf '\1\0\0\x40\0\xc0' >peaks
gives loud 1 peaks <(printf '\5\0\xff\x7f\0\x80')
cp clean.wav before.wav

# After a refusal every file is as it was, and no other is left.
{ wav 1 1 16000 16 10000 && cat samples; } >noisy.wav
ln noisy.wav linked.wav && ln -s noisy.wav pointer.wav
before=$(cksum ./*)
refuses usage "$denoise" same noisy.wav
refuses 'would replace the input' "$denoise" same noisy.wav noisy.wav
refuses 'would replace the input' "$denoise" same pointer.wav ./linked.wav
refuses 'name a plain file' "$denoise" same noisy.wav pointer.wav
refuses 'which is no WAV file' "$denoise" same noisy.wav same
refuses 'cannot write no/clean.wav' "$denoise" same noisy.wav no/clean.wav
for output in clean.wav new.wav; do
    refuses 'not gtcrn_simple.onnx' "$denoise" "$demo_model" noisy.wav $output
    refuses '8000 samples a second' "$denoise" same <(wav 1 1 8000 16 0) $output
    refuses 'no sound' "$denoise" same <(wav 1 1 16000 16 0) $output
    refuses 'cut off within' "$denoise" same <(head -c 9000 noisy.wav) $output
    refuses 'the model gave NaN' "$denoise" loud <(wav 3 1 16000 32 4 && bytes 4 0x7f000000) $output
    refuses 'File too large' within 5 "$denoise" same noisy.wav $output
done
prints "$before" cksum ./*
