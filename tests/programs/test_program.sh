#!/usr/bin/env bash
# The rnn program, as a user runs it. usage: test_program.sh PATH_OF_RNN
rnn=$1
# shellcheck source=tests/programs/support.sh
source "$(dirname "$0")/support.sh"

write_sum dict
refuses 'in a selection such as ":tanh"' "$rnn" info dict
refuses 'would lose' "$rnn" convert dict dict --select :identity
touch sum
advises 1 '' "$rnn" convert dict sum --select :identity --metadata 'unit=m/s, "signed"'
mentions 'output_activation=identity' "$rnn" info sum
mentions 'metadata unit: m/s, "signed"' "$rnn" info sum
mentions 'instruction sets: portable' "$rnn" info
mkdir no-drivers no-loader && touch no-loader/libOpenCL.so.1
mentions 'opencl: none' env OCL_ICD_VENDORS=no-drivers "$rnn" info
refuses "install" env OCL_ICD_VENDORS=no-drivers "$rnn" info sum --device opencl
refuses 'ocl-icd-libopencl1' env LD_LIBRARY_PATH=no-loader "$rnn" info sum --device opencl:0
mentions 'plan: cpu' env LD_LIBRARY_PATH=no-loader "$rnn" info sum --device cpu
refuses 'expected cpu, opencl' "$rnn" info sum --device opencl:1x
mentions 'portable kernels' "$rnn" info sum --max-isa portable
mentions 'p99.9' "$rnn" bench sum --seconds 0.01 --steps 1
mentions 'scan of layer 1' "$rnn" bench "$demo_model" --seconds 0.01 --profile --fast-activations
mentions '8 steps x 3 rows' "$rnn" bench "$demo_model" --seconds 0.01 --steps 8 --batch 3

# .npy in and out: a big-endian int16 array of [2, 2, 2], in Fortran's order.
printf '%b%-54s%b' '\x93NUMPY\x01\0\x3b\0' "{'descr': '>i2', 'fortran_order': True, 'shape': (2, 2, 2)}" \
    '\0\x01\0\x02\0\x03\0\x04\0\x05\0\x06\0\x07\0\x08' >batch.npy
prints $'11\n25\n\n17\n37' "$rnn" run sum batch.npy
echo 1,2 >lengths
prints $'11\n\n14\n34' "$rnn" run sum batch.npy --batch-first --lengths lengths
"$rnn" run sum batch.npy --output out.npy
mentions "'shape': (2,2,1,)" head -c 128 <(tail -c +11 out.npy | tr -d '\0')
prints '11 17 25 37' xargs < <(tail -c 16 out.npy | od -An -f)
refuses 'expected 2 x 2 values' "$rnn" run sum batch.npy --attention - <<<1,2,3,4
"$rnn" create attends --input-size 1 augru:2
printf '0\n0.5\n' >attention
mentions , "$rnn" run attends - --attention attention <<<$'1\n2'
refuses 'would replace' "$rnn" run sum batch.npy --output ./batch.npy
refuses 'cut off' "$rnn" run sum <(head -c 80 batch.npy)
refuses 'width of 2: [steps, 2] or [steps, batch, 2]' "$rnn" run sum out.npy
refuses 'cannot write' "$rnn" run sum batch.npy --output no/folder.npy

# Token ids: "cat" is K AE T, and "ox" is AA, K S.
prints $'34\n2\n50' "$rnn" run "$demo_model" --tokens '2 0 19' --argmax
prints $'34\n2\n50' "$rnn" run "$demo_model" - --argmax <<<$'2\n0\n19'
prints $'34\n2\n50\n\n1\n36' "$rnn" run "$demo_model" - --argmax <<<$'2 0 19\n14 23'
prints $'34\n2\n50\n\n'"$("$rnn" run "$demo_model" --tokens 4 --argmax)" \
    "$rnn" run "$demo_model" - --argmax <<<$'2 0 19\n4'
refuses 'line 2 is empty' "$rnn" run "$demo_model" - <<<$'2 0 19\n\n14 23'
refuses 'has 27; expected a token id, a whole number from 0 to 26' "$rnn" run "$demo_model" --tokens 2,27
refuses 'whole number' "$rnn" run "$demo_model" --tokens 2.5
save row.npy 1,3 2 0 19
advises 1 $'34\n2\n50' "$rnn" run "$demo_model" row.npy --argmax

# Rows run in groups of similar length, and come back in their order with the bits of a run alone.
long=$(seq 0 1499 | awk '{ print $1 % 26 }' | xargs)
lines=('2 0 19' "$long" '14 23' 4 '10 13 8 6 7 19')
printf '%s\n' "${lines[@]}" >lines
for steps in --every-step --last-step; do
    for line in "${lines[@]}"; do "$rnn" run "$demo_model" --tokens "$line" "$steps"; done >alone
    "$rnn" run "$demo_model" lines "$steps" | grep . | cmp - alone
done

# Text from a file or a name cannot steer the terminal, or hide.
"$rnn" convert sum noted --metadata $'caf\xc3\xa9\x7f=\xc2\x9b2J \xe2\x80\xae\xf3\xa0\x81\x81 \xe6\x97\xa5\n'
mentions 'metadata café\x7f: \u009b2J \u202e\U000e0041 日\x0a' "$rnn" info noted
refuses '"\x1b[2J\xff"' "$rnn" run sum - <<<$'1,2\n\e[2J\xff,1'
refuses 'in\x1b\u200b: No such file' "$rnn" run sum $'in\e\xe2\x80\x8b'
refuses '"\x9b\u2066"' "$rnn" info $'\x9b\xe2\x81\xa6'
refuses '--\x1b' "$rnn" info $'--\e'

# Precisions.
mentions $'\nint16 ' "$rnn" compare "$demo_model" - --seconds 0.01 <<<$'2 0 19\n14 23'
mentions $'\nstatic_int8 ' "$rnn" compare sum batch.npy --batch-first --lengths lengths --seconds 0
refuses 'NaN' "$rnn" compare sum - --seconds 0 <<<nan,1
mentions 'KiB of f16 weights' "$rnn" info sum --precision f16 --force-precision
refuses 'would lose' "$rnn" convert sum sum --precision int8
refuses 'needs a --sample' "$rnn" convert sum narrow --precision static_int8
"$rnn" convert "$demo_model" narrow --precision static_int8 --sample - <<<$'2 0 19\n14 23'
mentions 'precision: static_int8' "$rnn" info narrow
prints $'34\n2\n50' "$rnn" run narrow --tokens '2 0 19' --argmax
# Calibration covers every group: the largest value here is in the shortest sequence.
{ seq 1500 | sed 's/.*/0,0/;1s/.*/1,0/' && printf '\n0,0\n\n0,0\n\n100,0\n'; } >uneven
"$rnn" convert sum covering --precision static_int8 --sample uneven --empty-lines split
prints 1e+02 xargs printf %.0e < <("$rnn" run covering - --force-precision <<<100,0)

# The environment.
prints 2.5 env RNN_VERBOSE=0 "$rnn" run sum - 2>&1 <<<0.5,1
mentions 'rnn_verbose,exec,portable,steps:1,batch:1' env RNN_VERBOSE=1 RNN_MAX_ISA=portable "$rnn" run sum - <<<0.5,1
mentions 'rnn_verbose,create' env RNN_VERBOSE=profile_create "$rnn" info sum
if [[ $("$rnn" info) == *avx2* ]]; then
    RNN_JIT_DUMP=1 RNN_JIT_PROFILE=1 "$rnn" info sum --max-isa avx2 >/dev/null &
    wait $!
    mentions vfmadd231ps objdump -D -b binary -m i386:x86-64 rnn_avx2_vanilla_2x1_stage0_rows1.*.bin
    mentions rnn_avx2_vanilla_2x1_stage0_rows1 cat "/tmp/perf-$!.map"
    rm "/tmp/perf-$!.map"
fi
