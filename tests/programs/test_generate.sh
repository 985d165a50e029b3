#!/usr/bin/env bash
# From a text to more of it. usage: test_generate.sh PATH_OF_EXAMPLE PATH_OF_RNN
example=$1 rnn=$2
# shellcheck source=tests/programs/onnx.sh
source "$(dirname "$0")/onnx.sh"
# shellcheck source=tests/programs/support.sh
source "$(dirname "$0")/support.sh"

for _ in {1..30}; do printf '%s\n' 'the quick fox jumps over a lazy dog.' 'we pack my box with five jugs.'; done >text
mentions $'the quick fox jumps over a lazy dog.\nwe pack my box' "$example" writer 120 'the q' <text
refuses exists "$example" writer 1 t <text

generate=("$rnn" generate writer)
prints 'we pack my box with five jugs' "${generate[@]}" --prompt 'we p' --temperature 0 --stop .
prints 'we pack my box with five jugs' "${generate[@]}" --prompt 'we p' --beam 3 --stop .
prints 'the quick' "${generate[@]}" --prompt the --top-k 1 --length 6
prints '5 6 7' "${generate[@]}" --tokens '0, 1 2 3 4' --top-p 0.1 --stop-token 7
# It draws in pieces, which must not show.
prints "$(head -n 4 text)" "${generate[@]}" --prompt 'the q' --temperature 0 --length 130
wild=("${generate[@]}" --tokens 0 --temperature 5)
prints "$("${wild[@]}" --seed 3)" "${wild[@]}" --seed 3
prints 3 wc -l < <({ "${wild[@]}" --seed 3 --results 2 && "${wild[@]}" --seed 4; } | sort -u)
prints 2 wc -l < <("${generate[@]}" --tokens 0 --beam 4 --results 2 --length 5 | sort -u)

saved=$checkout/tests/models/format-2/writer.safetensors
prints "two one $("$rnn" generate "$saved" --tokens '1 0' --length 9 | sed 's/0/one/g;s/1/two/g;s/2/three/g;s/3/four/g')" \
    "$rnn" generate "$saved" --prompt ' two  one' --length 9
"$rnn" create loud --vocabulary-size 1 embedding:1 --metadata $'alphabet=\e'
prints '\x1b\x1b' "$rnn" generate loud --prompt $'\e' --length 1

# However a graph ends in probabilities, they are not taken for scores.
{
    input token s64 1 && input past f32 1 2 && constant table 2,2 0 40 40 0
    node scores Gather table token && node next Add past scores && node logs LogSoftmax scores
    node shares Exp logs && output shares f32 1 2 && output next f32 1 2
} | write_onnx turns.onnx
prints "$(yes '1 0' | head -n 20 | xargs)" "$rnn" generate turns.onnx --carry next=past --tokens 0 --length 40
refuses 'Pass --carry' "$rnn" generate turns.onnx --tokens 0

refuses 'alphabet has no "Z"' "${generate[@]}" --prompt Z
refuses 'which is 2 tokens' "${generate[@]}" --prompt t --stop he
refuses 'needs a token to start from' "${generate[@]}"
refuses 'prompt[0] is 99' "${generate[@]}" --tokens 99
refuses 'top_p is 2' "${generate[@]}" --tokens 0 --top-p 2
refuses 'excludes' "${generate[@]}" --tokens 0 --beam 2 --top-k 3
refuses 'keeps only 2' "${generate[@]}" --tokens 0 --beam 2 --results 3
refuses 'in reverse' "$rnn" generate "$demo_model" --prompt a
