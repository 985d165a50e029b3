#!/usr/bin/env bash
# What the commands write, and what they never write over. usage: test_output.sh PATH_OF_RNN
rnn=$1
# shellcheck source=tests/programs/support.sh
source "$(dirname "$0")/support.sh"

write_sum dict
"$rnn" convert dict sum --select :identity
"$rnn" create other --input-size 2 gru:3
echo 0.5,1 >x
seq 2000 | sed 's/$/,0.25/' >long
cp "$checkout"/tests/models/foreign/*.onnx exported
printf 'PK\3\4 as from torch.save' >pickled
echo '{"architecture": "LSTM"}' >described
ln -s other linked
ln x same-x
kept=(dict sum other x exported pickled described)
before=$(cksum "${kept[@]}")

for file in sum x same-x; do refuses 'which this command reads' "$rnn" run sum x -o "$file"; done
for file in dict other linked exported pickled described; do
    refuses 'holds a model' "$rnn" run sum x -o "$file"
done
# shellcheck disable=SC2094
{
    refuses 'on standard input' "$rnn" run sum - -o x <x
    refuses 'on standard input' "$rnn" convert sum x --overwrite --precision static_int8 --sample - <x
}
refuses 'would replace x' bash -c "${rnn@Q} run sum x >>x"
refuses 'would lose the original' "$rnn" convert exported exported --overwrite
refuses 'would lose the original' "$rnn" convert dict dict --select :identity --overwrite
refuses 'not a regular file' "$rnn" convert sum /dev/null
refuses 'a directory' "$rnn" create . --input-size 2 gru:3
refuses 'File too large' within 1 "$rnn" create other --overwrite --input-size 2 gru:30
prints "$before" cksum "${kept[@]}"

# A model is replaced on request, and may gain metadata in its own file.
"$rnn" convert sum linked --overwrite
"$rnn" convert other other --overwrite --metadata unit=m
prints 2.5 "$rnn" run linked x
mentions 'metadata unit: m' "$rnn" info linked

# Output appears whole or not at all, and replaces an earlier one.
for output in y.csv y.npy; do
    refuses 'File too large' within 1 "$rnn" run sum long -o "$output"
    [[ ! -e $output ]] || stop 'a part is left'
    "$rnn" run sum x -o "$output"
    cp "$output" earlier
    refuses 'File too large' within 1 "$rnn" run sum long -o "$output"
    refuses NaN "$rnn" run sum - --argmax -o "$output" <<<nan,1
    cmp "$output" earlier
    "$rnn" run sum long -o "$output"
done
prints "$("$rnn" run sum long)" cat y.csv
ln -s later ahead
"$rnn" run sum x -o ahead
prints 2.5 cat later
prints '' find . -name '.rnn-save-*'

# Streams.
prints 2.5 "$rnn" run sum x -o /dev/stdout
prints 2.5 "$rnn" run sum x -o -
prints '' "$rnn" run sum x -o /dev/null
mkfifo pipe
"$rnn" run sum x -o pipe &
prints 2.5 cat pipe
wait $!
{ echo first && "$rnn" run sum x -o /dev/stdout && echo last; } >log
prints $'first\n2.5\nlast' cat log
exec 3<>held
"$rnn" run sum x -o /dev/fd/3
prints 2.5 cat <&3
for command in 'run sum x' 'info sum' 'bench sum --seconds 0' 'compare sum x --seconds 0' --help; do
    refuses 'standard output' bash -c "${rnn@Q} $command >/dev/full"
done
