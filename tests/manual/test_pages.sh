#!/usr/bin/env bash
# Runs the manual's `rnn` commands, and checks that its other examples and its links are sound.
# usage: test_pages.sh PATH_OF_RNN
PATH=$(dirname "$1"):$PATH
# shellcheck source=tests/programs/onnx.sh
source "$(dirname "$0")/../programs/onnx.sh"
# shellcheck source=tests/programs/wav.sh
source "$(dirname "$0")/../programs/wav.sh"
# shellcheck source=tests/programs/support.sh
source "$(dirname "$0")/../programs/support.sh"
pages=("$checkout"/{README,CONTRIBUTING}.md "$checkout"/docs/*.md)

# examples LANGUAGE PAGE...
examples() { sed -n "/^ *\`\`\`$1\$/,/\`\`\`/{/\`\`\`/!p}" "${@:2}"; }

# The files that the commands name.
ln -s "$checkout/demo" .
rnn create model.safetensors --input-size 2 gru:4
save batch.npy 2,3,2 {1..12}
echo 3,1 >lengths.txt
printf '%s\n' time,pressure,temperature 0,1.5,20 1,1.25,21 >sensors.csv
save x.npy 4,2,40 {1..320}
save y.npy 4,2 {0..7}
save texts.npy 4,2 1 2 3 -1 -1 -1 2 1
seq -f '2020-01-01 + %g days' 60 | date -uf - +%F,%d | sed 1iDate,Temp >weather.csv
save lengths.npy 4, 2 1 2 2
{
    input audio f32 any any && input state f32 any any && input sr s64
    node stateN Add audio state && node speech ReduceMean stateN
    output speech f32 1 1 && output stateN f32 any any
} | write_onnx vad.onnx
save frames.npy 2,1,3 {1..6}
{
    input audio f32 any 1 any && constant w 1,1,3 1 2 1
    node filtered Conv audio w pads=1,1 && output filtered f32 any 1 any
} | write_onnx filter.onnx
save audio.npy 1,1,100 {1..100}
echo '{"in_shape": [null, null, 2], "layers": [{"type": "dense", "shape": [1], "weights": [[[1], [2]]]}]}' >amp.json
{ wav 1 1 48000 16 4 && bytes 4 1; } >in.wav

# tests/opencl has the commands for a device, and tests/files those for Keras. One example needs a
# model that others trained.
examples sh "${pages[@]}" | sed ':a;/\\$/{N;s/\\\n//;ba}' | grep '^rnn ' | grep -v 'opencl\|silero\|\.h5' >commands
bash -ex commands >output
prints "out.npy small.safetensors trained.safetensors" xargs < <(ls out.npy {small,trained}.safetensors)
mentions "$(sed -n 's/^rnn info filter.onnx *# //p' commands)" cat output
if [[ ${RNN_TEST_MODELS-} ]]; then
    ln -s "$RNN_TEST_MODELS"/silero_vad/*.onnx silero_vad_16k_sequence.onnx
    mapfile -t silero < <(examples sh "$checkout/docs/bring-your-model.md" | grep silero)
    mentions 'input port' bash -c "${silero[0]}"
    mentions lstm bash -c "${silero[1]}"
fi

for page in "${pages[@]}"; do
    for number in $(seq "$(grep -c '^```c$' "$page")"); do
        example=$(basename "$page" .md)_$number.inc
        mentions "$example" grep -rh --include '*.c' --include '*.cpp' "$example" "$checkout/tests"
    done
    while IFS='#' read -r file heading; do
        target=$(dirname "$page")/${file:-$(basename "$page")}
        prints "$target" ls -d "$target"
        [[ -z $heading ]] ||
            mentions "<$heading>" sed -n '/^#/{s/^#* //;s/[^[:alnum:] _-]//g;s/ /-/g;s/.*/<\L&>/p}' "$target"
    done < <(sed -E '/^ *\x60{3}/,/^ *\x60{3}/d' "$page" | grep -oP '\]\(\K(?!http)[^)]+')
done
# The manual's C++ is quoted from the source.
prints "" comm -23 <(examples cpp "${pages[@]}" | sed 's/^ *//' | sort -u) \
    <(sed 's/^ *//' "$checkout"/src/cells/causal_convolution.cpp | sort -u)
