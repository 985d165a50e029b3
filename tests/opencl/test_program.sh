#!/usr/bin/env bash
# The rnn program on the first OpenCL device.
# shellcheck source=tests/programs/support.sh
source "$(dirname "$0")/../programs/support.sh"
rnn=$1

mentions "opencl:0" "$rnn" info
word=(--tokens "10 13 8 6 7 19" --argmax)
prints "$("$rnn" run "$demo_model" "${word[@]}")" "$rnn" run "$demo_model" "${word[@]}" --device opencl:0
refuses "index is 99" "$rnn" run "$demo_model" "${word[@]}" --device opencl:99

"$rnn" create model.safetensors --input-size 2 lstm:4
mentions "one launch for up to" "$rnn" info model.safetensors --device opencl
save x.npy 3,2 {1..6}
mentions , env PATH="$(dirname "$rnn"):$PATH" bash -ec "$(grep '^rnn ' "$checkout/docs/opencl.md")"
