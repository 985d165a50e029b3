//! Tells the crate where rnn-sys has written its enumerations.

fn main() {
    println!("cargo:rerun-if-changed=build.rs");
    let folder = std::env::var("DEP_RNN_C_GENERATED").unwrap();
    println!("cargo:rustc-env=RNN_GENERATED={folder}");
}
