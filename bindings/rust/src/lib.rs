#![doc = include_str!("../README.md")]

#[cfg(feature = "ndarray")]
mod arrays;
mod bindings;
mod constants;
mod debug;
mod element;
mod engine;
mod enumeration;
mod error;
mod ffi;
mod flags;
mod generating;
mod hypothesis;
mod labelling;
mod layer;
mod loans;
mod losses;
mod model;
pub mod opencl;
mod optimizer;
mod plan;
mod ports;
mod session;
mod streams;
mod tensor;
mod text;
mod training;
mod weights;

pub use bindings::Bindings;
pub use constants::*;
pub use element::{Bf16, Bool, Element, F16};
pub use engine::Engine;
pub use error::{Error, ErrorKind, Result};
pub use flags::CallFlags;
pub use generating::{BeamSearch, Sampling};
pub use hypothesis::Hypothesis;
pub use labelling::Scores;
pub use layer::{Directions, Layer};
pub use model::Model;
pub use optimizer::Optimizer;
pub use plan::{Options, Plan};
pub use ports::{NamedWeights, PartRuns, Port};
pub use rnn_sys as sys;
pub use session::Session;
pub use streams::StreamOutput;
pub use tensor::{Quantization, Tensor, TensorView};
pub use training::Record;

/// The library's version, as "major.minor.patch".
pub fn version() -> String {
    // SAFETY: the text is static.
    unsafe { text::owned_text(sys::rnn_version()) }
}
