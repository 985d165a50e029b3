//! The crate's public layer, on models small enough to work out by hand. The numbers of larger
//! ones are for the C library's tests.

#[cfg(feature = "ndarray")]
mod arrays;
mod generating;
mod labelling;
mod loans;
mod losses;
mod models;
mod opencl_engine;
mod ports;
mod sessions;
mod streams;
mod tensors;
mod threads;
mod training;

use rnn::*;
use std::fmt::Debug;

const DEMO: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../../demo/pronounce.safetensors"
);

/// h = x + h / 2, which is exact in every floating type for the tests' inputs.
fn halving_model() -> Result<Model> {
    let mut model = Model::new(1)?;
    model.add_recurrent(Cell::Vanilla, 1, Direction::Forward)?;
    model.set_activation(
        0,
        Directions::All,
        ActivationSlot::Output,
        Activation::Identity,
    )?;
    model.set_weights(0, 0, Role::InputWeights, Convention::PyTorch, &[1.0])?;
    model.set_weights(0, 0, Role::HiddenWeights, Convention::PyTorch, &[0.5])?;
    Ok(model)
}

fn random_model(cell: Cell, layer_count: usize) -> Result<Model> {
    let mut model = Model::new(1)?;
    for _ in 0..layer_count {
        model.add_recurrent(cell, 4, Direction::Forward)?;
    }
    model.initialize_weights(1)?;
    Ok(model)
}

/// The engine and the plan are dropped before the session.
fn session_with(model: &Model, options: Options) -> Result<Session> {
    Session::new(&Plan::with_options(&Engine::cpu()?, model, options)?)
}

fn halving_session() -> Result<Session> {
    session_with(&halving_model()?, Options::new())
}

#[track_caller]
fn assert_close(values: &[f32], expected: &[f32]) {
    let mut pairs = values.iter().zip(expected);
    let is_close = pairs.all(|(value, right)| (value - right).abs() < 1e-6);
    assert!(
        is_close && values.len() == expected.len(),
        "{values:?} is not {expected:?}"
    );
}

#[track_caller]
fn assert_refused<T: Debug>(result: Result<T>, kind: ErrorKind, text: &str) {
    let error = result.unwrap_err();
    assert!(
        error.to_string().contains(text),
        "{text:?} is not in {error:?}"
    );
    assert_eq!(error.kind(), kind, "{error}");
}

#[track_caller]
fn assert_invalid<T: Debug>(result: Result<T>, text: &str) {
    assert_refused(result, ErrorKind::InvalidArgument, text);
}
