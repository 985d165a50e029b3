#!/usr/bin/env bash
# Which examples rnn train validates on. usage: test_hold_out.sh PATH_OF_RNN
rnn=$1
# shellcheck source=tests/programs/support.sh
source "$(dirname "$0")/support.sh"

# The labels are sorted, and the last one is as large as the share held out.
RANDOM=1
values=() labels=()
for example in {0..99}; do
    label=$((example < 45 ? 0 : example < 90 ? 1 : 2))
    values+=($((4 * label - 4)) $((RANDOM % 3)) $((4 * label - 4)) $((RANDOM % 3))) labels+=("$label")
done
save x.npy 100,2,2 "${values[@]}"
save y.npy 100, "${labels[@]}"
"$rnn" create start --input-size 2 gru:8 dense:3
train() {
    "$rnn" train start x.npy y.npy --loss cross_entropy --learning-rate 0.05 --epochs 20 \
        -o trained --overwrite "$@" 2>told | tail -n 1 | grep -o 'accuracy.*'
    local status=${PIPESTATUS[0]}
    cat told >&2
    return "$status"
}
advises 1 'accuracy 1' train
mentions 'holding out 10 of 100 examples: a random sample' cat told
prints 'accuracy 0' train --last-step --validation-examples 10
prints 'accuracy 0' train --last-step --validation-share 0.1
mentions 'the last ones; only they have the label 2' cat told
read -ra advised < <(cut -d '`' -f 2 told)
prints 'accuracy 1' train --last-step --validation-share 0.1 "${advised[@]}"

# Windows of one series overlap, so a random sample would have been trained on.
windows=()
for first in {1..20}; do windows+=("$first" $((first + 1)) $((first + 2))); done
save windows.npy 20,3,1 "${windows[@]}"
"$rnn" create series --input-size 1 gru:2 dense:1
forecast=("$rnn" train series windows.npy windows.npy --loss mse --epochs 1)
mentions 'the last ones, since they are windows that overlap' "${forecast[@]}" -o by-default
"${forecast[@]}" -o by-end --hold-out end
cmp by-default by-end

# Version 1.0 wrote this checkpoint in its second epoch, holding out the end. It then resumed it, and
# printed epochs.txt. The losses may differ in their last digits, with the instruction set.
mkdir old && cd old && cp -r "$checkout"/tests/programs/checkpoint-1.0/* .
resume=("$rnn" train start.safetensors x.npy y.npy --loss cross_entropy --last-step --batch 4
    --learning-rate 0.01 -o trained)
refuses 'start anew' "${resume[@]}" --hold-out sample
refuses '--epochs 2' "${resume[@]}" --epochs 1
"${resume[@]}" --epochs 8 >log
mentions 'resuming from trained.checkpoint at step 10' cat log
# shellcheck disable=SC2016
prints 7 awk '($4 - $13) ^ 2 < 1e-8 && ($7 - $16) ^ 2 < 1e-8 { same++ } END { print same }' \
    <(paste <(grep ^epoch log) <(tail -n 7 epochs.txt))
mentions 'layout: [batch, steps]' "$rnn" info trained
