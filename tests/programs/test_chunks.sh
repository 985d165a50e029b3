#!/usr/bin/env bash
# The rnn program on streams, and on chains in chunks. usage: test_chunks.sh PATH_OF_RNN
rnn=$1
# shellcheck source=tests/programs/onnx.sh
source "$(dirname "$0")/onnx.sh"
# shellcheck source=tests/programs/support.sh
source "$(dirname "$0")/support.sh"

# convolution FILE OPERATOR STRIDE PAD_BEFORE PAD_AFTER: its kernel is 1, 10, 100.
convolution() {
    {
        input x f32 any 1 any && constant w 1,1,3 1 10 100
        node y "$2" x w "strides=$3" "pads=$4,$5" && output y f32 any 1 any
    } | write_onnx "$1"
}
convolution causal Conv 1 2 0
convolution centred Conv 1 1 1
convolution unpadded Conv 1 0 0
convolution strided Conv 2 1 1
convolution transposed ConvTranspose 1 0 0
save x.npy 2,1,4 1 2 3 4 5 6 7 8

# The delay is dropped, and the tail is kept.
for case in 'causal 100,210,321,432 500,650,765,876' 'centred 210,321,432,43 650,765,876,87' \
    'unpadded 321,432 765,876' 'strided 210,432 650,876' \
    'transposed 1,12,123,234,340,400 5,56,567,678,780,800'; do
    read -r model first second <<<"$case"
    "$rnn" convert "$model" "$model.saved" --step-axis 2 --row-axis x=0
    prints "$first"$'\n'"$second" "$rnn" run "$model.saved" x.npy
    for chunk in 2 4 6; do
        prints "$first"$'\n'"$second" "$rnn" run "$model" x.npy --step-axis x=2 --max-delay 2 --chunk $chunk
    done
done
prints $'321,432\n765,876' "$rnn" run unpadded.saved x.npy --chunk 3 --max-delay 2
advises 1 $'210,321,432,43\n650,765,876,87' "$rnn" run centred x.npy --chunk 1
advises 1 $'210,321,432,43\n650,765,876,87' "$rnn" run centred.saved x.npy --chunk 1
refuses 'looks ahead' "$rnn" run unpadded.saved x.npy --max-delay 1

# A length that the strides do not divide still gives the whole run's result.
save odd.npy 1,1,5 1 2 3 4 5
prints 210,432,54 "$rnn" run strided.saved odd.npy
mentions $'multiple of 2, so it ran in one piece, and not in chunks\n210,432,54' \
    "$rnn" run strided.saved odd.npy --chunk 2
refuses 'need a multiple of 2 steps, such as 4' "$rnn" run strided.saved x.npy --chunk 3
refuses 'has 1 step, which is too short' "$rnn" run unpadded.saved x=1

mentions $'chunks: yes, with --step-axis x=2\n' "$rnn" info causal
mentions 'x=0: nothing passes along this axis' "$rnn" info causal
mentions $'yes, with --step-axis x=2 --max-delay 1\n' "$rnn" info centred
mentions 'x=2: yes, in multiples of 2 steps, with no delay' "$rnn" info strided
mentions 'with a delay of 2 steps; chunks need --max-delay 2' "$rnn" info unpadded.saved
mentions '[any, 1, any], steps on axis 2, rows on axis 0' "$rnn" info causal.saved
{ input x f32 1 any && node y Softmax x && output y f32 1 any; } | write_onnx softmax
mentions $'chunks: no\n  --step-axis x=1: no, since the "Softmax" node' "$rnn" info softmax
mentions 'chunks: no, since the "Softmax" node' "$rnn" info softmax --step-axis 1
refuses 'nor was one found' "$rnn" run softmax x=1 --chunk 1
refuses Softmax "$rnn" run softmax x=1 --step-axis 1
before=$(cksum causal.saved)
refuses Softmax "$rnn" convert softmax causal.saved --step-axis 1 --overwrite
prints "$before" cksum causal.saved

# y is the convolution of x + more, times a gain for each row.
{
    input gain f32 any 1 1 && input x f32 any 1 any && input more f32 any 1 any
    constant w 1,1,3 1 10 100 && node sum Add x more && node z Conv sum w pads=2,0
    node y Mul z gain && output y f32 any 1 any
} | write_onnx mixer
save gains.npy 2,1,1 1 -1
mixed=$'200,320,432,543\n-600,-760,-876,-987'
axes=(--step-axis x=2 --step-axis more=2)
mentions "yes, with ${axes[*]}" "$rnn" info mixer
prints "$mixed" "$rnn" run mixer x=x.npy more=1 gain=gains.npy "${axes[@]}" --chunk 3
refuses '"more" has 5 steps, but "x" has 4' "$rnn" run mixer x=x.npy more=odd.npy gain=1 "${axes[@]}"
refuses 'say which input' "$rnn" info mixer --step-axis 2
refuses "the model's inputs are \"x\"" "$rnn" info causal --step-axis y=2
refuses 'expected INPUT=AXIS' "$rnn" info causal --step-axis x
refuses 'number of an axis' "$rnn" info causal --row-axis x=time
refuses 'has no axis 3' "$rnn" info causal --step-axis 3
refuses 'has a --step-axis already' "$rnn" info causal --step-axis 2 --step-axis x=0
refuses 'both the steps and the rows' "$rnn" info causal --step-axis 2 --row-axis 2
refuses 'not in range' "$rnn" run causal.saved x.npy --chunk 0
refuses 'not in range' "$rnn" run causal.saved x.npy --max-delay -1

# h = tanh(h + x). Its final state has no steps, and may start the next run.
{
    input x f32 any any 1 && input h0 f32 1 any 1 && constant w 1,1,1 1
    node all,hn RNN x w w '' '' h0 && output all f32 any 1 any 1 && output hn f32 1 any 1
} | write_onnx recurrent
save steps.npy 3,2,1 1 0 0 1 -1 0
whole=$("$rnn" run recurrent x=steps.npy h0=0 --shape h0=1,2,1)
stream=(steps.npy --carry hn=h0 --step-axis 0 --row-axis 1 --row-axis h0=1 --chunk 2)
prints "$whole" "$rnn" run recurrent "${stream[@]}" -o all=- -o hn=-
prints "$("$rnn" run recurrent x=steps.npy h0=1 --shape h0=1,2,1 -o all=-)" "$rnn" run recurrent "${stream[@]}" h0=1

{ input x f32 2 && input state f32 2 && node stateN Add x state && output stateN f32 2; } | write_onnx frames
mentions 'chunks: a frame in each call' "$rnn" info frames --carry stateN=state
refuses 'needs no --chunk' "$rnn" run frames x=1 --chunk 1

# A chain needs no axis. Its rows end in different chunks.
"$rnn" create augru --input-size 2 augru:3 dense:2
"$rnn" create tokens --vocabulary-size 9 embedding:3 lstm:4 gru:2
save rows.npy 5,3,2 {-15..14}
save attention.npy 5,3 0 1 0 0 0 1 1 0 0 0 0 0 1 0 0
echo 2,5,0 >lengths
printf '%s\n' '1 2 3 4 5 6 7' '8 0' '3 3 3' >lines
for command in 'augru rows.npy --attention attention.npy --lengths lengths' 'tokens lines'; do
    read -ra words <<<"$command"
    for steps in --every-step --last-step --final-state; do
        [[ $steps != --final-state || $command == tokens* ]] || continue
        for chunk in 1 3 50; do
            prints "$("$rnn" run "${words[@]}" $steps)" "$rnn" run "${words[@]}" $steps --chunk $chunk
        done
    done
done
"$rnn" create both --input-size 2 gru:2 bi-gru:2
mentions 'chunks: no, since layer 1 has a reverse direction' "$rnn" info both
refuses 'layer 1 has a reverse direction' "$rnn" run both rows.npy --chunk 2
refuses 'leave out NAME=' "$rnn" run tokens input=1 --chunk 2

bench=("$rnn" bench --seconds 0.01)
mentions 'calls of x [1, 1, 64];' "${bench[@]}" causal --step-axis 2 --chunk 64
mentions 'calls of x [2, 1, 3];' "${bench[@]}" causal.saved x.npy --chunk 3
mentions 'calls of x [1, 1, 2];' "${bench[@]}" strided.saved
mentions 'in chunks of any size, with a delay of 1 step' "${bench[@]}" centred.saved
mentions 'calls of 7 steps x 2 rows' "${bench[@]}" tokens --chunk 7 --batch 2
refuses 'has 4 steps, and a chunk needs 8' "${bench[@]}" causal.saved x.npy --chunk 8
refuses 'multiple of 2' "${bench[@]}" strided.saved --chunk 5
refuses '--step-axis x=2' "${bench[@]}" causal --chunk 4
refuses 'reverse direction' "${bench[@]}" both --chunk 4

for command in 'centred.saved x.npy --chunk 2 --max-delay 1' 'strided.saved odd.npy' 'tokens lines --chunk 2'; do
    read -ra words <<<"$command"
    "$rnn" compare "${words[@]}" --seconds 0 >table
    prints 'f32 f16 bf16 int16 int8' xargs < <(sed -n '2,6s/ .*//p' table)
done
