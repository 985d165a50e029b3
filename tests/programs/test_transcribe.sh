#!/usr/bin/env bash
# From Morse code to its letters. usage: test_transcribe.sh PATH_OF_EXAMPLE PATH_OF_RNN
# shellcheck disable=SC2016 # awk and the messages have their own dollars and backquotes
example=$1 rnn=$2
# shellcheck source=tests/programs/onnx.sh
source "$(dirname "$0")/onnx.sh"
# shellcheck source=tests/programs/support.sh
source "$(dirname "$0")/support.sh"

# Each line of letters becomes the samples of a key that is pressed and released, with some noise.
key() {
    sed 's/e/. /g;s/t/- /g;s/a/.- /g;s/n/-. /g;s/\./10/g;s/-/1110/g;s/ /00/g' |
        awk -F '' '{ for (at = 1; at <= NF; at++) printf "%.2f ", $at + (at * NR * 7 % 11 - 5) / 40; print "" }'
}
printf '%s\n' {e,t,a,n}{,e,t,a,n}{e,t,a,n} | awk '{ print NR * 37 % 80, $0 }' | sort -n | cut -d ' ' -f 2 >texts
{ paste texts <(key <texts) && printf '%s\n' neat teen | key | sed 's/^/\t/'; } >signals
prints $'neat\nteen' "$example" reader 250 <signals 2>log

echo ante | key | xargs -n 1 >samples
prints ante "$rnn" run reader samples --ctc
prints ante "$rnn" run reader samples --ctc --beam 4
prints 4 wc -w < <("$rnn" run reader samples --ctc --ids)

# The likeliest path is all blanks, but two steps of 0.6 and 0.4 make the label likelier.
"$rnn" create shares --input-size 2 softmax
printf '%s\n' 0.405,0 0.405,0 >scores
advises 1 '' "$rnn" run shares scores --ctc
advises 2 0 "$rnn" run shares scores --ctc
prints 1 "$rnn" run shares scores --ctc --blank 0 --beam 2
# As scores, these probabilities would favour the blank's neighbour less than they do.
"$rnn" create plain --input-size 2 identity
prints '' "$rnn" run plain - --ctc --blank 0 --beam 2 <<<$'0.8,0.2\n0.8,0.2'
prints 1 "$rnn" run plain - --ctc --blank 0 --beam 2 <<<$'1.8,1.2\n1.8,1.2'

{ input x f32 any any 3 && node y Mul x x && output y f32 any any 3; } | write_onnx square.onnx
save one.npy 4,1,3 0 9 0 0 9 0 9 0 0 0 9 0
prints '1 1' "$rnn" run square.onnx one.npy --ctc --blank 0
save two.npy 2,2,3 {1..12}
refuses 'scores of one sequence' "$rnn" run square.onnx two.npy --ctc --blank 0

# Its alphabet leaves out the blank, which is the second class.
saved=$checkout/tests/models/format-2/transcriber.safetensors
printf '%s\n' 9 9 -9 -9 0 9 -9 >samples
prints "$("$rnn" run "$saved" samples --ctc --ids | sed 's/0/a/g;s/2/b/g;s/3/é/g;s/ //g')" "$rnn" run "$saved" samples --ctc

refuses 'add `--every-step`' "$rnn" run reader samples --ctc --last-step
refuses 'cannot be out.npy' "$rnn" run reader samples --ctc -o out.npy
refuses 'blank is 9' "$rnn" run reader samples --ctc --blank 9
