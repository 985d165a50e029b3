//! The part of the build script that writes the constants of rnn_c.h, and the rnn crate's
//! enumerations. It reads the header as cmake/enumerations.cmake does for the other languages, and
//! leaves it to that script, which every build of the library runs, to refuse another layout.

use std::fs;
use std::path::Path;

const HEADER: &str = "library/include/rnn_c.h";
const PREFIXES: [&str; 7] = [
    "CELL_",
    "ENGINE_",
    "ISA_",
    "LAYER_",
    "LOSS_",
    "OPTIMIZER_",
    "TYPE_",
];
const SPELLINGS: [&str; 4] = ["AdamW", "OneDnn", "OpenCl", "PyTorch"];
/// Success is no error, and the options that are no plain numbers have methods of their own.
const LEFT_OUT: &str = "Ok CoupledGates Towers StepCount GradientNorm MomentCount";

pub fn write(folder: &Path) {
    println!("cargo:rerun-if-changed={HEADER}");
    let header = fs::read_to_string(HEADER).expect(HEADER);
    // One line for each comment.
    let lines: Vec<_> = header.lines().map(str::trim).collect();
    let header = lines.join("\n").replace("\n*/", " */").replace("\n* ", " ");

    let [mut constants, mut enumerations, mut error_kind] = [const { String::new() }; 3];
    let parts: Vec<_> = header.split("\nenum {").collect();
    for pair in parts.windows(2) {
        let (body, _) = pair[1].split_once("};").unwrap();
        let words: Vec<_> = body.split([' ', '\n', ',']).collect();
        for words in words.windows(3) {
            if let [name, "=", value] = words {
                if name.starts_with("RNN_") {
                    constants += &format!("pub const {name}: i32 = {value};\n");
                }
            }
        }

        let above = comment(pair[0].lines().last().unwrap()).unwrap_or_default();
        let named = |(name, _): &(&str, &str)| name.chars().all(char::is_alphabetic);
        match above.split_once(": ").filter(named) {
            Some(("Status", _)) => {
                let variants = variants(body, |name| Some(name.trim_end_matches("Error")));
                error_kind = enumeration("ErrorKind", "Why a call was refused.", &variants);
            }
            Some((name @ "LayerOption", summary)) => {
                let slots = variants(body, |name| name.strip_suffix("Activation"));
                let place = "A place in a layer that takes an activation.";
                enumerations += &enumeration("ActivationSlot", place, &slots);
                let numbers =
                    variants(body, |name| (!name.ends_with("Activation")).then_some(name));
                enumerations += &enumeration(name, summary, &numbers);
            }
            Some((name, summary)) => {
                enumerations += &enumeration(name, summary, &variants(body, |name| Some(name)));
            }
            None => {}
        }
    }
    fs::write(folder.join("constants.rs"), constants).unwrap();
    fs::write(folder.join("enumerations.rs"), enumerations).unwrap();
    fs::write(folder.join("error_kind.rs"), error_kind).unwrap();
}

fn enumeration(name: &str, summary: &str, variants: &str) -> String {
    format!(
        "enumeration! {{\n{}{name} {{\n{variants}}}\n}}\n",
        doc(summary)
    )
}

/// The members of an enumeration's body that `rename` gives a name.
fn variants(body: &str, rename: fn(&str) -> Option<&str>) -> String {
    let mut variants = String::new();
    let mut docs = String::new();
    for line in body.lines() {
        docs.extend(comment(line).map(doc));
        let Some((constant, _)) = line.split_once(" = ").filter(|_| line.starts_with("RNN_"))
        else {
            continue;
        };
        let name = variant_name(constant);
        if let Some(name) =
            rename(&name).filter(|name| !LEFT_OUT.split(' ').any(|out| out == *name))
        {
            variants += &format!("{docs}{name} = sys::{constant},\n");
        }
        docs.clear();
    }
    variants
}

fn variant_name(constant: &str) -> String {
    let name = &constant["RNN_".len()..];
    let short = PREFIXES.iter().find_map(|prefix| name.strip_prefix(prefix));
    let words = short.unwrap_or(name).trim_end_matches("_LAYER").split('_');
    let name: String = words
        .map(|word| word[..1].to_owned() + &word[1..].to_lowercase())
        .collect();
    let spelling = SPELLINGS
        .into_iter()
        .find(|other| other.eq_ignore_ascii_case(&name));
    spelling.map_or(name, String::from)
}

fn comment(line: &str) -> Option<&str> {
    line.split_once("/* ")?.1.strip_suffix(" */")
}

/// The header's comments are plain text, which Markdown must not take for links or emphasis.
fn doc(text: &str) -> String {
    let escaped = text
        .replace('[', r"\[")
        .replace(']', r"\]")
        .replace('*', r"\*")
        .replace('<', r"\<");
    format!("/// {escaped}\n")
}
