#!/usr/bin/env bash
# rnn create and rnn train, as a user runs them. usage: test_train.sh PATH_OF_RNN
rnn=$1
# shellcheck source=tests/programs/support.sh
source "$(dirname "$0")/support.sh"

# Each step's label is the token before it. The padding holds what no model could take.
RANDOM=1
tokens=() labels=() lengths=() firsts=()
for _ in {1..200}; do
    length=$((2 + RANDOM % 5)) last=-1
    for step in {0..5}; do
        token=$((RANDOM % 4))
        ((step > 0)) || firsts+=("$token")
        if ((step < length)); then tokens+=("$token") labels+=("$last"); else tokens+=(99) labels+=(99); fi
        last=$token
    done
    lengths+=("$length")
done
save x.npy 200,6 "${tokens[@]}"
save y.npy 200,6 "${labels[@]}"
save firsts.npy 200, "${firsts[@]}"
printf '%s\n' "${lengths[@]}" >lengths

"$rnn" create start --vocabulary-size 4 embedding:6 lstm:12 lbr_gru:12 dense:8:tanh dense:4 softmax --metadata unit=m
mentions 'layer 2: lbr_gru 12 -> 12, forward' "$rnn" info start
refuses 'would be lost' "$rnn" create start --input-size 4 lstm:1
refuses 'layer "lstn:3": there is no cell named "lstn"' "$rnn" create new --input-size 4 lstn:3
refuses 'layer "dense:": expected a size' "$rnn" create new --input-size 4 dense:
refuses 'needs --vocabulary-size' "$rnn" create new --input-size 4 embedding:3
refuses 'no activation named "x"' "$rnn" create new --input-size 4 dense:2:relu:x
refuses 'no option named "tap"' "$rnn" create new --input-size 4 conv:2:tap=2
refuses 'a residual cannot add the two' "$rnn" create new --input-size 4 conv:2 residual

data=(x.npy y.npy --lengths lengths --loss cross_entropy)
train=("$rnn" train start "${data[@]}" --batch 16 --learning-rate 0.02 --dropout 0.1 --cosine)
"${train[@]}" --epochs 40 -o whole >whole.log
mentions 'accuracy 1' tail -n 1 whole.log
prints $'3\n0\n2' tail -n 3 <("$rnn" run whole --tokens '3 0 2 1' --argmax)
mentions 'metadata unit: m' "$rnn" info whole
[[ ! -e whole.checkpoint && $("$rnn" info whole) != *rnn_train* ]] || stop 'a checkpoint is left'
refuses 'would be lost' "${train[@]}" -o whole
mentions 'left' script -qec "${train[*]@Q} --epochs 1 -o shown" /dev/null

"$rnn" create newer --vocabulary-size 4 embedding:8 conv:8:relu:taps=2 mamba:8:state_size=4 residual:2 dense:4
mentions 'layer 2: mamba 8 -> 8' "$rnn" info newer
"$rnn" train newer "${data[@]}" --batch 16 --learning-rate 0.02 --epochs 20 -o taught >taught.log
prints $'3\n0\n2' tail -n 3 <("$rnn" run taught --tokens '3 0 2 1' --argmax)

# interrupt SIGNAL: stops a run as soon as it has saved a later step than the last one did.
interrupt() {
    local before status=0
    before=$(cksum stopped.checkpoint/model.safetensors 2>&1 || true)
    env --default-signal "${train[@]}" --epochs 40 -o stopped --save-every 0 >>stopped.log 2>errors &
    while [[ $(cksum stopped.checkpoint/model.safetensors 2>&1) == "$before" ]]; do kill -0 $!; done
    kill "-$1" $!
    wait $! 2>/dev/null || status=$?
    prints "$1" kill -l "$status"
}
for signal in KILL TERM KILL KILL INT; do interrupt "$signal"; done
mentions 'the same command resumes' cat errors
mentions 'layer 1: lstm' "$rnn" info stopped.checkpoint/model.safetensors
mentions 'layout: [batch, steps]' "$rnn" info stopped.checkpoint/model.safetensors
cp start stopped
refuses 'would be lost' "${train[@]}" --epochs 40 -o stopped
rm stopped
refuses 'remove it to start anew' "${train[@]}" --epochs 40 -o stopped --validation-examples 20
touch stopped.checkpoint/.rnn-save-1
refuses 'remove it to start anew' "${train[@]}" --epochs 40 -o stopped --seed 1
refuses 'would replace' "$rnn" train stopped.checkpoint/model.safetensors "${data[@]}" -o stopped
refuses 'another rnn train' flock stopped.checkpoint "${train[@]}" --epochs 40 -o stopped
"${train[@]}" --epochs 40 -o stopped --threads 1 --recompute >>stopped.log
cmp whole stopped
[[ ! -e stopped.checkpoint ]] || stop 'a checkpoint is left'
mentions 'resuming from stopped.checkpoint at step' cat stopped.log
prints "$(cat whole.log)" uniq <(grep epoch stopped.log)

# A reader that has gone does not end the run.
mkfifo gone
true <gone &
exec 3>gone
wait $!
env --default-signal "${train[@]}" --epochs 40 -o unread >&3 2>/dev/null || true
cmp whole unread

# The model runs on the arrays that it was trained on.
"$rnn" run whole x.npy --lengths lengths --batch-first >by-example
"$rnn" run whole x.npy --lengths lengths | cmp - by-example

# The model has 8 KiB, and the optimizer twice that. Room for the first is enough, and a lack of it
# shows before any training.
mentions 'no checkpoint at step 1:' within 12 "${train[@]}" --epochs 40 -o tight --save-every 0
cmp whole tight
refuses 'File too large' within 2 "${train[@]}" --epochs 1000000 -o new
[[ ! -e tight.checkpoint ]] || stop 'a checkpoint is left'

# One target for each example, as a label and as a number.
"$rnn" create both --vocabulary-size 4 embedding:4 bi-gru:8 dense:4
mentions 'accuracy 1' "$rnn" train both x.npy firsts.npy --lengths lengths --loss cross_entropy \
    --final-state --learning-rate 0.05 -o first
"$rnn" create numeric --input-size 1 reverse-augru:4 normalization dense:1
save ones.npy 200,6 "${tokens[@]/*/1}"
numeric=("$rnn" train numeric x.npy --lengths lengths --loss mse -o fitted --overwrite)
mentions 'epoch 10/10: loss' "${numeric[@]}" firsts.npy --attention ones.npy --last-step --validation-share 0
mentions $'at the last step\n' "$rnn" info fitted
mentions 'layer 1: normalization 4 -> 4' "$rnn" info fitted

# All that is wrong is found before the first step.
refuses 'needs --attention' "${numeric[@]}" y.npy
refuses 'expected [200, 6, 1], which is [examples, steps, width]; for a target' \
    "${numeric[@]}" firsts.npy --attention ones.npy
refuses 'x.npy: example' "$rnn" train start x.npy y.npy --loss cross_entropy -o new
refuses 'has 99 at step' "$rnn" train start ones.npy y.npy --loss cross_entropy -o new
refuses 'not an .npy file' "$rnn" train start lengths y.npy --loss mse -o new
refuses 'leaves none of the 200' "${train[@]}" -o new --validation-examples 200
refuses 'adamw has no momentum' "${train[@]}" -o new --momentum 0.9
refuses 'no effect' "$rnn" train both "${data[@]}" --dropout 0.5 -o new
refuses 'not a number' "${train[@]}" -o new --warmup-share nan
refuses 'would replace' "${train[@]}" -o ./start
refuses 'cannot write "no/folder"' "${train[@]}" -o no/folder
[[ ! -e new && ! -e new.checkpoint ]] || stop 'a refused run left a file'
refuses 'diverged' "${numeric[@]}" y.npy --attention ones.npy --optimizer sgd --learning-rate 1e9
refuses 'diverged by step 1' "${numeric[@]}" y.npy --attention ones.npy --weight-decay 100 \
    --learning-rate 3e38 --epochs 1 --batch 200 --validation-share 0
refuses 'f16 holds only 65504' "${numeric[@]}" y.npy --attention ones.npy --learning-rate 1e5 \
    --precision f16 --force-precision
save column.npy 12,1 {1..12}
"$rnn" create series --input-size 1 gru:2 dense:1
refuses 'expected [examples, steps, 1]: cut a series into windows, or reshape it to [1, 12, 1]' \
    "$rnn" train series column.npy column.npy --loss mse -o new
refuses 'its shape is [12, 1]' "$rnn" train start column.npy column.npy --loss cross_entropy -o new
