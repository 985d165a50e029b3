# shellcheck shell=bash
# Sourced from the checkout's root. Installs Rust and the library under build/rust, and points
# cargo, pkg-config and the loader at them.
rust=$PWD/build/rust
toolchain=$rust/toolchain-1.96

if [[ ! -x $toolchain/bin/cargo ]]; then
    if ! command -v micromamba >/dev/null; then
        echo "The Rust toolchain comes from conda-forge: install micromamba, then run this again." >&2
        exit 1
    fi
    # Without conda's C compiler: the system's built the library, and links it.
    micromamba create -qy -p "$toolchain" -c conda-forge --no-deps \
        rust=1.96 "rust-std-$(uname -m)-unknown-linux-gnu=1.96" >&2
fi
scripts/build release rnn_c rnn_c_static >&2
# The top folder's rules alone, which leave out the rnn program.
cmake -DCMAKE_INSTALL_PREFIX="$rust/prefix" -DCMAKE_INSTALL_LOCAL_ONLY=ON \
    -P build/release/cmake_install.cmake >/dev/null

export PATH=$toolchain/bin:$PATH
export CARGO_TARGET_DIR=$rust/target
export PKG_CONFIG_PATH=$rust/prefix/lib/pkgconfig
export LD_LIBRARY_PATH=$rust/prefix/lib
