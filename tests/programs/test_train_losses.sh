#!/usr/bin/env bash
# The losses of rnn train, and how it chooses its epoch. usage: test_train_losses.sh PATH_OF_RNN
# shellcheck disable=SC2016 # awk and the messages have their own dollars and backquotes
rnn=$1
# shellcheck source=tests/programs/support.sh
source "$(dirname "$0")/support.sh"

# Without learning, this model's outputs are its inputs.
"$rnn" create same --input-size 2 identity
save x.npy 2,1,2 0 0 3 0
save y.npy 2,1,2 1 0 0 1
save labels.npy 2,1 0 1
loss_is() {
    prints "$1" awk '{ printf "%.4f", $4 }' <("$rnn" train same x.npy "${@:2}" --epochs 1 --validation-share 0 -o out --overwrite)
}
loss_is 2.7500 y.npy --loss mse
loss_is 1.2500 y.npy --loss l1
loss_is 0.8750 y.npy --loss huber
loss_is 1.2500 y.npy --loss huber --huber-delta 2
loss_is 0.4000 y.npy --loss quantile --quantile 0.9,0.4
loss_is 1.2820 y.npy --loss binary_cross_entropy
loss_is 1.6286 y.npy --loss binary_cross_entropy --class-weights 1,3
loss_is 1.2070 y.npy --loss binary_cross_entropy --label-smoothing 0.2
loss_is 1.7209 labels.npy --loss cross_entropy --label-smoothing 0.2
loss_is 2.4597 labels.npy --loss cross_entropy --class-weights 1,3 --batch 1
save texts.npy 2,1 -1 1
loss_is 1.8709 texts.npy --loss ctc
"$rnn" create shares --input-size 2 softmax identity
mentions 'loss 1.8708' "$rnn" train shares x.npy texts.npy --loss ctc --epochs 1 --validation-share 0 -o out --overwrite

new=("$rnn" train same x.npy -o new)
refuses '--loss is required' "${new[@]}" y.npy
refuses '--quantile is only for --loss quantile' "${new[@]}" y.npy --loss l1 --quantile 0.5
refuses 'has 3 numbers, but the model has 2 outputs' "${new[@]}" labels.npy --loss cross_entropy --class-weights 1,2,3
refuses 'example 1 has 3 at step 0; expected a number from 0 to 1' "${new[@]}" x.npy --loss binary_cross_entropy
refuses 'example 0 has the label 0, which is the blank' "${new[@]}" labels.npy --loss ctc
save texts.npy 2,2 1 -1 1 1
refuses 'example 1 has 1 step, but its labels need 3' "${new[@]}" texts.npy --loss ctc
refuses 'no example with a target is held out' "${new[@]}" y.npy --loss mse --keep-best --validation-share 0

# Each sample that is not 0 is a label, 1 for a negative one and 2 for a positive one.
RANDOM=1
samples=() texts=()
for _ in {1..120}; do
    text=()
    for _ in {1..3}; do
        value=$((RANDOM % 3 - 1))
        samples+=(0 $((3 * value)) 0)
        ((value == 0)) || text+=($((value < 0 ? 1 : 2)))
    done
    text+=(-1 -1 -1) && texts+=("${text[@]:0:3}")
done
save x.npy 120,9,1 "${samples[@]}"
save texts.npy 120,3 "${texts[@]}"
"$rnn" create start --input-size 1 bi-gru:8 dense:3:softmax --metadata alphabet=np
mentions 'label error rate 0' tail -n 1 <("$rnn" train start x.npy texts.npy --loss ctc --epochs 30 --learning-rate 0.05 -o reader 2>told)
prints ppnp "$rnn" run reader - --ctc < <(printf '%s\n' 0 3 0 0 3 0 0 -3 0 0 3 0)
# Further training keeps the model's blank.
"$rnn" convert reader other --metadata ctc.blank=2
refuses 'the label 2, which is the blank' "$rnn" train other x.npy texts.npy --loss ctc -o new

# The targets are noise, so the validation loss soon rises.
for at in {0..1079}; do samples[at]=$((RANDOM % 3 - 1)); done
save y.npy 120,9,1 "${samples[@]}"
"$rnn" create wide --input-size 1 bi-lstm:24 dense:1
noise=("$rnn" train wide x.npy y.npy --loss mse --learning-rate 0.03 --batch 8 --overwrite)
"${noise[@]}" --epochs 500 --patience 6 --keep-best -o best --plot whole.svg >log 2>told
best=$(grep '^epoch' log | sort -g -k 7 | sed -n '1s/^epoch \([0-9]*\).*/\1/p')
mentions "epoch $((best + 6))/500" tail -n 3 log
mentions "no epoch after $best has been better" cat log
"${noise[@]}" --epochs "$best" -o plain &>log
cmp best plain
# A run that resumes after its best epoch still has that one, and the losses before.
"${noise[@]}" --epochs 100000 --keep-best -o resumed >log 2>told &
until grep -q "^epoch $((best + 1))/" log; do sleep 0.01; done
kill $!
if wait $!; then stop 'it was not stopped'; fi
epochs=$(($(grep -c '^epoch' log) + 2))
mentions resuming "${noise[@]}" --epochs $epochs --keep-best -o resumed --plot resumed.svg
"${noise[@]}" --epochs $epochs --keep-best -o whole --plot whole.svg &>log
cmp resumed whole
cmp resumed.svg whole.svg
[[ ! -e resumed.checkpoint ]] || stop 'a checkpoint is left'
