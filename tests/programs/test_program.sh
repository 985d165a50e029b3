#!/usr/bin/env bash
# The rnn program, as a user runs it. usage: test_program.sh PATH_OF_RNN
rnn=$1
# shellcheck source=tests/programs/support.sh
source "$(dirname "$0")/support.sh"

# A state dict for h = h + x1 + 2 x2, whose results can be worked out by hand.
header='{"weight_ih":{"dtype":"F32","shape":[1,2],"data_offsets":[0,8]},'
header+='"weight_hh":{"dtype":"F32","shape":[1,1],"data_offsets":[8,12]}}'
printf '%b%s%b' "\\x$(printf %x ${#header})\\0\\0\\0\\0\\0\\0\\0" "$header" \
    '\0\0\x80\x3f\0\0\0\x40\0\0\x80\x3f' >dict
refuses 'in a selection such as ":tanh"' "$rnn" info dict
refuses 'would lose' "$rnn" convert dict dict --select :identity
touch sum
refuses 'add --overwrite' "$rnn" convert dict sum --select :identity
"$rnn" convert dict sum --select :identity --metadata 'unit=m/s, "signed"' --overwrite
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
mentions '8 steps x 3 rows' "$rnn" bench "$demo_model" --seconds 0.01 --steps 8 --batch 3

# CSV as people save it.
sums=$'2.5\n-0.5'
run_csv() { printf '%b' "$1" | "$rnn" run sum - "${@:2}"; }
prints "$sums" run_csv '0.5,1\n-3,0\n'
prints "$sums" run_csv '\xef\xbb\xbf"a, b",c\r\n"0.5", +1\r\n\r\n-3e0,0,\r\n,,\r\n'
prints "$sums" run_csv 'Sensor log\n\nleft;right\n0,5;1\n-3;0'
prints "$sums" run_csv '# 2 columns\n0.5\t1\r-3\t0\r'
prints "$sums" run_csv '  0.5   1\n -3     0\n'
prints "$sums" run_csv 'time,b,a\n10:00,1,0.5\n10:01,0,-3\n' --columns a,2
prints "$sums" run_csv '0,1\n0.5,1\n-3,0\n' --skip-lines 1
prints -0.5 run_csv '0.5,1\n-3,0\n' --last-step
refuses 'may be a heading' run_csv '0,1\n0.5,1\n-3,0\n'
refuses 'line 1 has "o.5"' run_csv 'o.5,1\n-3,0\n'
refuses 'line 2 has ""' run_csv '0.5,1\n,0\n'
refuses 'line 2 has 3 values' run_csv '0.5,1\n1,2,3\n'
refuses 'may group thousands' run_csv '1,234;1\n2;3\n'
refuses 'line 2 has ""' run_csv '0.5,1\n,\n1,1\n'
refuses 'line 2 has "NA"' run_csv 'a,b\nNA,NA\n1,1\n'
refuses 'has "#DIV/0!"' run_csv 'a,b\n#DIV/0!,1\n1,1\n'
refuses 'has "+-5"' run_csv '+-5,1\n'
refuses 'may be a heading' run_csv 'id,2020,2021\n7,1,2\n' --columns 2,3
refuses "another's number" run_csv '0,1,2\n1,2,3\n' --skip-lines 1 --columns 1,2
refuses 'too large' run_csv '1e40,1\n'
refuses 'no numbers' run_csv 'a,b\n'
refuses 'CSV UTF-8' run_csv '\xff\xfe1\0,\x002\0'
refuses 'absent.csv: No such file' "$rnn" run sum absent.csv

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
refuses 'last dimension is 1' "$rnn" run sum out.npy
refuses 'cannot write' "$rnn" run sum batch.npy --output no/folder.npy

# Token ids: "cat" is K AE T, and "ox" is AA, K S.
prints $'34\n2\n50' "$rnn" run "$demo_model" --tokens '2 0 19' --argmax
prints $'34\n2\n50' "$rnn" run "$demo_model" - --argmax <<<$'2\n0\n19'
prints $'34\n2\n50\n\n1\n36' "$rnn" run "$demo_model" - --argmax <<<$'2 0 19\n14 23'
prints $'34\n2\n50\n\n'"$("$rnn" run "$demo_model" --tokens 4 --argmax)" \
    "$rnn" run "$demo_model" - --argmax <<<$'2 0 19\n4'
refuses 'line 2 is empty' "$rnn" run "$demo_model" - <<<$'2 0 19\n\n14 23'
refuses 'tokens[1] (step 1, row 0) is 27' "$rnn" run "$demo_model" --tokens 2,27
refuses 'whole number' "$rnn" run "$demo_model" --tokens 2.5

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
