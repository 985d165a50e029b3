#!/usr/bin/env bash
# The example that finds speech, on a stand-in with Silero's ports.
# usage: test_detect_speech.sh PATH_OF_DETECT_SPEECH
detect=$1
# shellcheck source=tests/programs/onnx.sh
source "$(dirname "$0")/onnx.sh"
# shellcheck source=tests/programs/wav.sh
source "$(dirname "$0")/wav.sh"
# shellcheck source=tests/programs/support.sh
source "$(dirname "$0")/support.sh"

# Its probability is the mean of the window before, so a span shows that the state was carried.
{
    input input f32 any any && input state f32 1 1 && input sr s64
    node stateN ReduceMean input && node output Identity state
    output output f32 1 1 && output stateN f32 1 1
} | write_onnx model

# sound FRAME_BYTES BYTE FRAMES...: silence and samples made of that byte, in turns.
sound() {
    local frames byte=0
    for frames in "${@:3}"; do
        head -c $(($1 * frames)) /dev/zero | tr '\0' "\\$byte"
        byte=$((byte == 0 ? $2 : 0))
    done
}

# A frame is 32 ms. The pause of two frames is bridged, and the speech of three is dropped.
frames=(10 10 2 8 10 3 10 12)
spans=$'0.352 0.992\n1.728 2.080'
{ wav 1 1 16000 16 $((65 * 1024)) && sound 1024 177 "${frames[@]}" && printf 'LIST\177\177'; } >mono.wav
prints "$spans" "$detect" model mono.wav
prints "$spans" "$detect" model <(wav 1 2 8000 16 0xffffffff && sound 1024 177 "${frames[@]}")
prints "$spans" "$detect" model <(wav 3 1 16000 32 $((65 * 2048)) && sound 2048 77 "${frames[@]}")
prints "" "$detect" model <(wav 1 1 16000 16 20480 && sound 1024 177 20)

refuses usage "$detect" model
refuses 'No such file' "$detect" model absent.wav
refuses 'no WAV file' "$detect" mono.wav model
refuses 'not silero_vad.onnx' "$detect" "$demo_model" mono.wav
refuses '44100 samples a second' "$detect" model <(wav 1 1 44100 16 0)
refuses '24-bit integers' "$detect" model <(wav 1 1 16000 24 0)
refuses 'compressed' "$detect" model <(wav 7 1 8000 8 0)
refuses 'damaged' "$detect" model <(wav 1 0 16000 16 0)
refuses 'no sound' "$detect" model <(wav 1 1 16000 16 0)
refuses 'NaN' "$detect" model <(wav 3 1 16000 32 4 && bytes 4 0x7fc00000)
refuses 'cut off before' "$detect" model <(head -c 40 mono.wav)
refuses 'cut off within' "$detect" model <(head -c 4000 mono.wav)
