#!/usr/bin/env bash
# rnn export-c, and the C that it writes. usage: test_export_c.sh PATH_OF_RNN C_COMPILER CXX_COMPILER
rnn=$1 cc=$2 cxx=$3
# shellcheck source=tests/programs/onnx.sh
source "$(dirname "$0")/../programs/onnx.sh"
# shellcheck source=tests/programs/support.sh
source "$(dirname "$0")/../programs/support.sh"

strict=(-pedantic -Wall -Wextra -Werror)
saved=$checkout/tests/models/format-1

# build ARGUMENTS MODEL FLAG...: makes ./model, which reads the first input and prints the first output.
build() {
    "$rnn" export-c "${@:2}" -o model --overwrite >report
    local input output type
    input=$(grep -om 1 'MODEL_IN_.*_COUNT' model.h)
    output=$(grep -om 1 'MODEL_OUT_.*_COUNT' model.h)
    type=$(grep -o 'const [a-z0-9_]* \*in_' model.h | awk 'NR == 1 { print $2 }')
    "$cc" -std=c99 "${strict[@]}" -Wdouble-promotion -O1 -I. "-DARGUMENTS=$1" "-DINPUT_COUNT=$input" \
        "-DOUTPUT_COUNT=$output" "-DINPUT_TYPE=$type" model.c \
        -x c "$checkout/tests/exporter/as_text.c.in" -lm -o model
}

# agrees INPUT MODEL FLAG...: ./model gives the numbers of rnn run.
agrees() {
    ./model <"$1" | tr , '\n' >ours
    "$rnn" run "$2" "$1" "${@:3}" | tr , '\n' >theirs
    paste ours theirs | awk '
        NF != 2 || /n/ || ($1 - $2) ^ 2 > 2e-5 ^ 2 * ($2 ^ 2 > 1 ? $2 ^ 2 : 1) { ++wrong }
        END { exit wrong || !NR }' || stop "$2 differs: $(paste ours theirs)"
}

# A chain carries its state from call to call, whatever the steps of each.
printf '%s\n' '0.1 -0.4 0.9' '0.7 0.2 -0.3' '-0.8 0.5 0.6' '0.3 0.3 -1' >steps.txt
"$rnn" create stack --input-size 3 lstm:21 normalization lbr_gru:6 dense:5:softmax >/dev/null
for steps in 1 2; do
    build input,output stack --steps $steps
    agrees steps.txt stack
done
mentions 'RAM: ' cat report
"$rnn" convert stack narrow --precision int8
build input,output stack --precision int8
agrees steps.txt narrow --precision f32
mentions 'static const int8_t' cat model.c

"$rnn" create both --input-size 3 bi-gru:5 bi-lstm:4 dense:2 >/dev/null
refuses 'reverse direction; give its length with --steps' "$rnn" export-c both
for steps in --every-step --last-step --final-state; do
    build input,output both --steps 4 $steps
    agrees steps.txt both $steps
done
echo 0.1 0.9 0.5 0 >attention.txt
build 'input,(const float[]){0.1f,0.9f,0.5f,0},output' "$saved/augru.safetensors" --steps 4
agrees steps.txt "$saved/augru.safetensors" --attention attention.txt

# A wrong token or length has a status, and leaves the state as it was.
"$rnn" create words --vocabulary-size 9 embedding:4 gru:3 >/dev/null
build input,output words --steps 2
prints "$(./model <<<'1 2 3 4' | sed '1a status 1\nstatus 1')" ./model <<<'1 2 0 9 -1 0 3 4'
build 'input,(const int32_t[]){3},output' words --steps 2 --with-lengths
prints 'status 2' ./model <<<'1 2'

# A stream is late by its delay.
{
    input x f32 any 1 any && constant w 1,1,3 1 10 100
    node y Conv x w pads=1,1 && output y f32 any 1 any
} | write_onnx centred
refuses "pass \`--max-delay 1\`" "$rnn" export-c centred --step-axis 2 --row-axis 0
refuses '"x" is [any, 1, any], and exported code needs fixed sizes; add --shape x=SIZES' "$rnn" export-c centred
build input,output centred --step-axis 2 --row-axis 0 --chunk 2 --max-delay 1
prints $'0,210\n321,432' ./model <<<'1 2 3 4'
refuses 'cannot be a constant' "$rnn" export-c centred x=1 --step-axis 2 --row-axis 0 --max-delay 1

# An input on which a shape depends must be given, and a state may have a start.
{
    input x f32 1 && input count s64 1 && input h f32 1
    node next Add x h && node y Tile next count && output y f32 any && output next f32 1
} | write_onnx tiled
refuses 'values of the input "count"; make it a constant' "$rnn" export-c tiled --carry next=h
build input,output tiled count=3 h=10 --carry next=h
prints $'11,11,11\n13,13,13' ./model <<<'1 2'
refuses 'its size must be fixed' "$rnn" export-c tiled count=3 --carry y=h

# No name of a model's can leave its comment, or stand for another thing.
names=('*/ #error /*' $'a\n#error' $'??/\n' "end\\" int state a.b a_b A_B 'é' "$(printf 'long%.0s' {1..99})"{1,2})
{
    for name in "${names[@]}"; do input "$name" f32 1; done
    node '"*/' Sum "${names[@]}" && output '"*/' f32 1
} | write_onnx $'*\n??.onnx'
arguments=$(printf 'input,%.0s' "${names[@]}")output
build "$arguments" $'*\n??.onnx'
prints 24 ./model <<<2
prints "" env LC_ALL=C tr -d ' -~\n' <model.h

# The manual's example compiles.
"$rnn" create amplifier --input-size 1 lstm:8 dense:1 >/dev/null
"$rnn" export-c amplifier --steps 32 >/dev/null
# shellcheck disable=SC2016 # the backquotes are Markdown's
sed -n '/^```c99$/,/^```$/{/```/!p}' "$checkout/docs/microcontrollers.md" >example.c
"$cc" -std=c99 "${strict[@]}" -c example.c
mentions amplifier_run cat example.c

# Two models link into one program, which may be C++.
"$rnn" export-c $'*\n??.onnx' -o in.c >/dev/null
mkdir folder && "$rnn" export-c stack -o 'folder/2 layers' >/dev/null
"$cc" -std=c99 "${strict[@]}" -c in.c 'folder/2 layers.c'
cat >both.cpp <<'END'
#include "folder/2 layers.h"
#include "in.h"
int main() {
    in_state first;
    model_2_layers_state second;
    model_2_layers_scratch scratch;
    const float input[MODEL_2_LAYERS_IN_INPUT_COUNT] = {0};
    in_reset(&first);
    model_2_layers_reset(&second);
    return model_2_layers_run(&second, &scratch, input, 0);
}
END
"$cxx" "${strict[@]}" both.cpp in.o '2 layers.o' -o linked && ./linked
! "$cc" -std=c99 -ffast-math -fsyntax-only in.c 2>/dev/null || stop 'it compiles with -ffast-math'

# Nothing is written over unasked, or in part.
echo mine >stack.h
refuses 'stack.h exists, and would be lost' "$rnn" export-c stack
[[ ! -e stack.c ]] || stop 'half of the output was written'
echo mine >stack.c
refuses 'stack.c' within 8 "$rnn" export-c stack --overwrite
prints $'mine\nmine' cat stack.c stack.h
mentions 'wrote stack.c and stack.h' "$rnn" export-c stack --overwrite
cp stack model.c
refuses 'which this command reads' "$rnn" export-c model.c --overwrite
refuses 'absent' "$rnn" export-c stack -o absent/model
refuses '#include' "$rnn" export-c stack -o 'a"b'
refuses "try \`--name model_2_x\`" "$rnn" export-c stack --name 2-x
refuses "add \`--precision int8\`" "$rnn" export-c "$saved/static_int8.safetensors"
refuses 'no named inputs' "$rnn" export-c stack --shape input=1,1,3
refuses '--steps is for a chain' "$rnn" export-c centred --steps 3
