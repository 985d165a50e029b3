#!/usr/bin/env bash
# Makes a package and unpacks it, then builds and runs the examples against that copy alone.
# usage: test_installed.sh BUILD_DIRECTORY DEB|TGZ [RUNTIME_KIB]
# RUNTIME_KIB is the room for a C++ runtime that the library holds, beyond its own 3 MiB.
build=$1
kind=$2
runtime_kib=${3:-0}
# shellcheck source=tests/programs/support.sh
source "$(dirname "$0")/support.sh"

cpack --config "$build/CPackConfig.cmake" -G "$kind" >/dev/null
if [[ $kind == DEB ]]; then
    mentions libgomp1 dpkg-deb --field ./*.deb Depends
    mentions 'librnn-c' apt-get install --simulate ./*.deb
    dpkg-deb --extract ./*.deb root
    mv root/usr moved
else
    mkdir moved
    tar -xf ./*.tar.gz --strip-components 1 -C moved
fi
cp -r "$checkout/examples" .
library=$(find "$PWD/moved" -name librnn_c.so.1)
libraries=$(dirname "$library")
export PKG_CONFIG_PATH=$libraries/pkgconfig

prints "" find "$library" -size "+$((3071 + runtime_kib))k"
mentions 'Library soname: [librnn_c.so.1]' readelf -d "$library"
mentions NODELETE readelf -d "$library"
declared=$(cc -E -P moved/include/rnn_c_opencl.h | grep -o 'rnn_[a-z_]*(' | tr -d '(' | sort)
prints "$declared" sort <(nm -D --defined-only --format=just-symbols "$library")
prints "$(pkg-config --modversion rnn_c)" moved/bin/rnn --version
cc -std=c99 -pedantic -Wall -Wextra -Werror -fsyntax-only moved/include/rnn_c*.h

check_examples() {
    mentions $'knight     N AY T\nxylophone  Z AY L AH F OW N' "$1/pronounce" "$demo_model" knight xylophone
    refuses 'a to z' "$1/pronounce" "$demo_model" r2d2
    prints "$(printf 'frame %s\n' '0: 32 8' '1: 48 12' '2: 56 0' '3: 60 14' '4: 62 8' '5: 63 12')" "$1/streaming"
    refuses 'no WAV file' "$1/detect_speech" "$demo_model" "$demo_model"
    refuses 'no WAV file' "$1/denoise" "$demo_model" "$demo_model" clean.wav
    prints $'34\n2\n50' "$1/with_dlopen" "$library" "$demo_model" 2 0 19
}

read -ra compile_flags < <(pkg-config --cflags rnn_c)
read -ra shared_flags < <(pkg-config --libs rnn_c)
read -ra static_flags < <(pkg-config --static --libs rnn_c)
cc examples/pronounce.c "${compile_flags[@]}" "${shared_flags[@]}" -Wl,-rpath,"$libraries" -o pronounce
cc examples/denoise.c "${compile_flags[@]}" "${shared_flags[@]}" -Wl,-rpath,"$libraries" -o denoise
cc examples/detect_speech.c "${compile_flags[@]}" "${shared_flags[@]}" -Wl,-rpath,"$libraries" -o detect_speech
cc examples/streaming.c "${compile_flags[@]}" "${static_flags[@]/#-lrnn_c/-l:librnn_c.a}" -o streaming
cc examples/with_dlopen.c "${compile_flags[@]}" -o with_dlopen
check_examples .

cmake -S examples -B with-cmake -G Ninja -DCMAKE_PREFIX_PATH="$PWD/moved" >/dev/null
cmake --build with-cmake >/dev/null
check_examples with-cmake
