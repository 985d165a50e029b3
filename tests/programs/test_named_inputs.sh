#!/usr/bin/env bash
# The rnn program on graphs, through their ports. usage: test_named_inputs.sh PATH_OF_RNN
rnn=$1
# shellcheck source=tests/programs/onnx.sh
source "$(dirname "$0")/onnx.sh"
# shellcheck source=tests/programs/support.sh
source "$(dirname "$0")/support.sh"

header_of() { head -n 1 "$1" | tail -c +11; }

# One input and one output need no names, and have the file's own shapes.
{ input x f32 any 2 && node y Mul x x && output y f32 any 2; } | write_onnx square
save x.npy 2,2 1 2 3 -4
prints $'1,4\n9,16' "$rnn" run square x.npy
"$rnn" run square x.npy -o y.npy
mentions "'<f4', 'fortran_order': False, 'shape': (2,2,)" header_of y.npy
prints $'1,16\n81,256' "$rnn" run square x=- <y.npy
prints $'1\n1' "$rnn" run square x.npy --argmax
prints 2.25,2.25 "$rnn" run square x=-1.5
save frames.npy 3,1,2 1 2 3 4 5 6
refuses 'takes [any, 2]; a stack of frames needs a state' "$rnn" run square frames.npy
refuses 'not an .npy file' "$rnn" run square - <<<1,2
refuses 'is not given; add x=FILE.npy' "$rnn" run square
refuses 'given twice' "$rnn" run square x.npy x=y.npy
refuses "the model's inputs are \"x\"" "$rnn" run square z=x.npy
refuses 'too large for f32' "$rnn" run square x=1e39
for flag in --batch-first --last-step --lengths=x.npy --columns=1; do
    refuses "${flag%=*} is for a chain's sequences" "$rnn" run square x.npy "$flag"
done
refuses 'training needs a chain' "$rnn" train square x.npy y.npy --loss mse -o trained
refuses 'static_int8 needs a chain' "$rnn" convert square narrow --precision static_int8 --sample x.npy

# Every type and rank comes back as it went in.
for case in 'f32 <f4' 'f16 <f4' 'bf16 <f4' 'f64 <f4' 'u8 |u1' 's8 |i1' 's16 <i2' 's32 <i4' 'bool |b1' 's64 <i8'; do
    type=${case% *}
    { input x "$type" shapeless && node y Identity x && output y "$type" shapeless; } | write_onnx "$type"
    save bits.npy 1,1,1,2,1,1,1,2 1 0 0 1
    "$rnn" run "$type" bits.npy -o same.npy
    mentions "'${case#* }', 'fortran_order': False, 'shape': (1,1,1,2,1,1,1,2,)" header_of same.npy
    prints $'1,0\n0,1' "$rnn" run "$type" same.npy
done
"$rnn" run s64 x=9007199254740993 -o large.npy
mentions "'shape': ()" header_of large.npy
prints 9007199254740993 "$rnn" run s64 large.npy
prints $'1,2\n3,-4' "$rnn" run s8 x.npy
prints $'1,4\n9,16' "$rnn" run s32 y.npy
refuses 'from 0 to 255, and not -4' "$rnn" run u8 x.npy
refuses 'from 0 to 1, and not 2' "$rnn" run bool x.npy
refuses 'and not 9007199254740993' "$rnn" run s32 large.npy
refuses 'and not 0.5' "$rnn" run s64 x=0.5
save nine.npy 1,1,1,1,1,1,1,1,1 1
refuses 'rank is 9' "$rnn" run f32 nine.npy
save empty.npy 0,2
"$rnn" run square empty.npy -o none.npy
mentions "'shape': (0,2,)" header_of none.npy

# stateN = state + x, and y = gain stateN.
{
    input x f32 any 2 && input state f32 any 2 && input gain f32
    node stateN Add state x && node y Mul stateN gain
    output y f32 any 2 && output stateN f32 any 2
} | write_onnx sums
carry=(--carry stateN=state)
mentions $'input port state: f32 [any, 2]\ninput port gain: f32 []\noutput port y' "$rnn" info sums
mentions $'these look like states: --carry stateN=state\nnodes: 2' "$rnn" info sums
mentions 'y = Mul(stateN, gain)' "$rnn" info sums
mentions $'[any, 2], carried to state\nnodes' "$rnn" info sums "${carry[@]}"
refuses 'output first: --carry stateN=state' "$rnn" info sums --carry state=stateN
refuses 'the outputs are "y", "stateN"' "$rnn" convert sums saved --carry next=state
"$rnn" convert sums saved "${carry[@]}"
mentions $'[any, 2], carried to state\nnodes' "$rnn" info saved
advises 1 $'2,4\n8,12\n18,24' "$rnn" run sums x=frames.npy gain=2
advises 1 2,2 "$rnn" run sums x=1 gain=2
save gains.npy 3, 1 0 -1
prints $'1,2\n0,0\n-9,-12' "$rnn" run sums x=frames.npy gain=gains.npy "${carry[@]}"
save short.npy 2, 1 0
refuses '"gain" has 2 frames, but "x" has 3' "$rnn" run sums x=frames.npy gain=short.npy "${carry[@]}"
refuses 'say which input' "$rnn" run sums frames.npy gain=1 "${carry[@]}"
prints $'# y [1, 2]\n6,6\n# stateN [1, 2]\n3,3' "$rnn" run sums x=1 state=2 gain=2

# The final state of one run starts the next.
"$rnn" run sums x=frames.npy gain=1 "${carry[@]}" -o y.npy -o stateN=state.npy
mentions "'shape': (3,1,2,)" header_of y.npy
mentions "'shape': (1,2,)" header_of state.npy
prints $'10,14\n13,18\n18,24' "$rnn" run sums x=frames.npy gain=1 state=state.npy "${carry[@]}"
refuses 'takes [any, 2]' "$rnn" run sums x=1 gain=1 state=frames.npy "${carry[@]}"

# No output replaces an input, a model or another output, and a failed run writes none.
plain=("$rnn" run sums x=x.npy state=0 gain=1)
before=$(cksum x.npy y.npy square)
refuses 'say which output' "${plain[@]}" -o y.npy
refuses 'which this command reads' "${plain[@]}" -o y=y.npy -o stateN=x.npy
refuses 'holds a model' "${plain[@]}" -o y=square
refuses 'two outputs would go to' "${plain[@]}" -o y=new.npy -o stateN=./new.npy
refuses "the model's outputs are" "${plain[@]}" -o why=new.npy
refuses 'cannot write' "${plain[@]}" -o y=y.npy -o stateN=no/folder.npy
refuses 'broadcast' "${plain[@]}" -o y=y.npy --shape state=3,2
prints "$before" cksum x.npy y.npy square
prints "" find . -name '*new.npy'
mkdir rate=1
"$rnn" run square x.npy -o rate=1/y.csv
prints $'1,4\n9,16' cat rate=1/y.csv

# Names may hold anything, and the suggested flags survive a shell.
odd=$'it\'s \e=state'
{
    input /in:0 f32 1 && input /in:0=b f32 1 && input "$odd" f32 1 2
    node a=b Sub /in:0 /in:0=b && node "new $odd" Add "$odd" a=b
    output a=b f32 1 && output "new $odd" f32 1 2
} | write_onnx named
mentions "input port it's \\x1b=state: f32 [1, 2]" "$rnn" info named
suggested=$("$rnn" info named | sed -n 's/^these look like states: //p')
mentions 'carried to it' bash -c "${rnn@Q} info named $suggested"
prints 3 "$rnn" run named /in:0=b=2 /in:0=5 --carry "new $odd=$odd" -o a=b=-

# A signal that keeps its shape is no state, and states of one shape pair up by name.
{
    input audio_in f32 1 4 && input h0 f32 1 4 && input c0 f32 1 4 && input input_3 f32 1 8
    node audio_out Neg audio_in && node cn Neg c0 && node hn Neg h0 && node stack Neg input_3
    output audio_out f32 1 4 && output cn f32 1 4 && output hn f32 1 4 && output stack f32 any 8
} | write_onnx denoiser
mentions $'states: --carry hn=h0 --carry cn=c0 --carry stack=input_3\n' "$rnn" info denoiser

# A chain has ports too, and a file whose name only looks like one stays a file.
write_sum dict
"$rnn" convert dict sum --select :identity
mentions 'input port input: f32 [any, any, 2]' "$rnn" info sum
prints $'5\n16\n33' "$rnn" run sum input=frames.npy -o output=-
echo 0.5,1 >input=text
"$rnn" run sum input=text -o output=text
prints 2.5 cat output=text
refuses 'keeps its own' "$rnn" run sum frames.npy --carry output=input
refuses 'have one output' "$rnn" run sum frames.npy -o a -o b

bench=("$rnn" bench --seconds 0.01)
mentions 'calls of x [1, 2];' "${bench[@]}" square
mentions '--shape NAME=SIZES sets them' "${bench[@]}" square
mentions 'calls of x [5, 2], state [5, 2], gain [];' "${bench[@]}" sums "${carry[@]}" --shape x=5x2 --shape state=5,2
mentions 'calls of x [1, 2], state' "${bench[@]}" sums x=frames.npy "${carry[@]}"
mentions 'calls of input [7, 1, 2];' "${bench[@]}" sum --shape input=7,1,2
mentions 'calls of x [3];' "${bench[@]}" s64 x=4 --shape x=3
refuses 'random integers' "${bench[@]}" s64
refuses 'the model declares [any, 2]' "${bench[@]}" square --shape x=5,3
refuses 'expected sizes' "${bench[@]}" square --shape x=-1,2
refuses 'past the limit' "${bench[@]}" square --shape x=9223372036854775807,2
refuses 'set those with --shape' "${bench[@]}" square --steps 4

# The matrix is [[257, 0], [0, 1]]. 257 needs nine bits, so bf16 makes it 256.
matrix=$(number_field 1 2 && number_field 1 2 && number_field 2 1 && text_field 8 w)
matrix+=$(message_field 9 '\x00\x80\x80\x43\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x80\x3f')
{ input x f32 any 2 && message_field 5 "$matrix" && node y MatMul x w && output y f32 any 2; } | write_onnx scales
"$rnn" compare scales x=2 --seconds 0 --force-precision >table
errors=$(awk '$1 == "f32" || $1 == "bf16" { print $1, $7 }' table)
prints 'f32 0 bf16 2' xargs <<<"$errors"
mentions 'static_int8 is not possible' "$rnn" compare sums x=frames.npy gain=1 "${carry[@]}" --seconds 0
refuses NaN "$rnn" compare square x=nan --seconds 0
