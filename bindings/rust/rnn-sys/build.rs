mod constants;

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

fn main() {
    println!("cargo:rerun-if-changed=build.rs");
    let prefix = PathBuf::from(env::var_os("OUT_DIR").unwrap());
    constants::write(&prefix);
    println!("cargo:generated={}", prefix.display());

    let bundled = cfg!(feature = "bundled");
    if bundled {
        install_library(&prefix);
        // Its own .pc file says what the static library needs.
        env::set_var("PKG_CONFIG_PATH", prefix.join("lib/pkgconfig"));
    }
    let mut search = pkg_config::Config::new();
    if bundled {
        search.statik(true);
    }
    if let Err(error) = search
        .atleast_version(env!("CARGO_PKG_VERSION"))
        .probe("rnn_c")
    {
        panic!("{error}\nInstall librnn_c, or turn on the feature `bundled` to build it here.");
    }
}

fn install_library(prefix: &Path) {
    println!("cargo:rerun-if-changed=library");
    let build = prefix.join("build");
    run(Command::new("cmake")
        .args(["-S", "library", "-B"])
        .arg(&build)
        .args([
            "-DCMAKE_BUILD_TYPE=Release",
            "-DCMAKE_INSTALL_LIBDIR=lib",
            "-DRNN_BUILD_PROGRAMS=OFF",
        ]));
    run(Command::new("cmake")
        .arg("--build")
        .arg(&build)
        .args(["--parallel", &env::var("NUM_JOBS").unwrap()]));
    run(Command::new("cmake")
        .arg("--install")
        .arg(&build)
        .arg("--prefix")
        .arg(prefix));
}

fn run(command: &mut Command) {
    let status = command
        .status()
        .unwrap_or_else(|error| panic!("the feature `bundled` needs cmake: {error}"));
    assert!(
        status.success(),
        "{command:?} failed; the rnn crate's README lists what the feature `bundled` needs"
    );
}
