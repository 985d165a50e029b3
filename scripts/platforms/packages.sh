# shellcheck shell=bash
# Sourced by the checks of the Linux packages, the jar and the NuGet package, which run in an empty
# folder outside the checkout. Each runs the demo's model, and compares with the x86-64 library.
# shellcheck source=tests/programs/support.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../tests/programs/support.sh"
unset LD_LIBRARY_PATH PYTHONPATH
packages=$checkout/build/packages
tokens="10 13 8 6 7 19"

"$checkout/scripts/build-manylinux" x86_64 rnn
"$checkout/build/manylinux-x86_64/rnn" run "$demo_model" --tokens "$tokens" --threads 1 >expected.txt

# gives_the_scores COMMAND...: within the promised 2e-5 x max(1, the largest).
gives_the_scores() {
    "$@" >got.txt || stop "failed: $*"
    awk -v RS='[,\r\n]+' '
        FNR == NR { wanted[++count] = $1; if ($1 ^ 2 > largest) largest = $1 ^ 2; next }
        $1 ~ /^-?[0-9]/ && ($1 - wanted[FNR]) ^ 2 <= 4e-10 * (largest > 1 ? largest : 1) { ++right }
        END { exit !(count > 0 && right == count && FNR == count) }' expected.txt got.txt ||
        stop "other scores from: $*"
}

# on_old_glibc PROCESSOR COMMAND...: runs that with glibc 2.28 itself, and without libstdc++
# unless the folder $more_libraries has it.
on_old_glibc() {
    local tools=$checkout/build/toolchains/linux-$1 emulator=()
    local system=$tools/$1-conda-linux-gnu/sysroot
    [[ $1 == "$(uname -m)" ]] || emulator=("qemu-$1")
    mkdir -p "$scratch/gcc-$1"
    for library in libgomp.so.1 libgcc_s.so.1; do
        ln -sf "$("$tools/bin/$1-conda-linux-gnu-gcc" -print-file-name=$library)" "$scratch/gcc-$1"
    done
    "${emulator[@]}" "$system/lib64/ld-2.28.so" --inhibit-cache \
        --library-path "$system/lib64:$scratch/gcc-$1${more_libraries:+:$more_libraries}" "${@:2}"
}

# Both libraries and the program run the model, and that goes on from the checkpoint of 1.0.
check_tarball() {
    mkdir tarball
    tar -xf "$packages"/librnn-c-*-linux-"$1".tar.gz --strip-components 1 -C tarball
    local flags linked
    read -ra flags < <(PKG_CONFIG_PATH=tarball/lib/pkgconfig pkg-config --static --cflags --libs rnn_c)
    for linked in librnn_c.so librnn_c.a; do
        "$checkout/build/toolchains/linux-$1/bin/$1-conda-linux-gnu-gcc" -o pronounce \
            "$checkout/examples/pronounce.c" -Wl,--as-needed "${flags[@]/#-lrnn_c/-l:$linked}"
        more_libraries=tarball/lib mentions 'N AY T' on_old_glibc "$1" ./pronounce "$demo_model" knight
    done

    local rnn=(on_old_glibc "$1" "$PWD/tarball/bin/rnn")
    gives_the_scores "${rnn[@]}" run "$demo_model" --tokens "$tokens" --threads 2

    cp -r "$checkout"/tests/programs/checkpoint-1.0/* .
    "${rnn[@]}" train start.safetensors x.npy y.npy --loss cross_entropy --last-step --batch 4 \
        --learning-rate 0.01 --epochs 8 -o trained >log
    mentions 'resuming from trained.checkpoint at step 10' cat log
    # shellcheck disable=SC2016
    prints 7 awk '($4 - $13) ^ 2 < 1e-8 && ($7 - $16) ^ 2 < 1e-8 { same++ } END { print same }' \
        <(paste <(grep ^epoch log) <(tail -n 7 epochs.txt))
}

check_wheel() {
    "$checkout/build/toolchains/wheel-tools/bin/pip" install -q --target site --only-binary :all: \
        --platform "manylinux_2_28_$1" "$packages"/rnn_c-*_"$1".whl
    "$checkout/scripts/check-symbols" site/rnn_c/*.so*
    cat >scores.py <<END
import sys
import rnn_c

session = rnn_c.Session(rnn_c.Plan(rnn_c.Model.load(sys.argv[1]), threads=2))
print(*session.execute([[int(token)] for token in "$tokens".split()]).flat, sep="\n")
END
    local python=$checkout/build/toolchains/python-$1
    local more_libraries=$python/lib # for NumPy
    PYTHONPATH=site gives_the_scores on_old_glibc "$1" "$python/bin/python3.11" scores.py "$demo_model"
}

# Wine gets a folder of its own, and its server ends with the script.
start_wine() {
    "$checkout/scripts/install-packages" wine wine64
    export WINEPREFIX=$checkout/build/toolchains/wine WINEDEBUG=-all
    export WINEDLLOVERRIDES='mshtml,winedbg.exe='
    mkdir -p "$WINEPREFIX"
    trap 'wineserver --kill || true; rm -rf "$scratch"' EXIT
    WINEDLLOVERRIDES=mscoree,$WINEDLLOVERRIDES wineboot >/dev/null 2>&1
}
