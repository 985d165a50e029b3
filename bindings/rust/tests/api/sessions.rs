use crate::*;
use std::alloc::{GlobalAlloc, System};

#[test]
fn the_demo_pronounces_a_word() -> Result<()> {
    let model = Model::load(DEMO)?;
    let labels: Vec<_> = model.metadata("labels")?.unwrap().split(',').collect();
    let mut session = session_with(&model, Options::new())?;
    let scores = session.run_tokens(6, 1, &[10, 13, 8, 6, 7, 19], CallFlags::NONE)?;
    let best = |row: &[f32]| {
        (0..row.len())
            .max_by(|&a, &b| row[a].total_cmp(&row[b]))
            .unwrap()
    };
    let sounds: String = scores
        .chunks(labels.len())
        .map(|row| labels[best(row)])
        .collect();
    assert_eq!(sounds, "NAYT");
    assert_invalid(session.run_tokens(1, 1, &[1000], CallFlags::NONE), "1000");
    Ok(())
}

#[test]
fn flags_shape_the_output() -> Result<()> {
    let mut session = halving_session()?;
    let input = [4.0, 8.0, 2.0, 1.0];
    assert_eq!(
        session.run(2, 2, &input, CallFlags::NONE)?,
        [4.0, 8.0, 4.0, 5.0]
    );
    assert_eq!(
        session.run(2, 2, &input, CallFlags::BATCH_FIRST)?,
        [4.0, 10.0, 2.0, 2.0]
    );
    assert_eq!(
        session.run(2, 2, &input, CallFlags::FINAL_STATE)?,
        [4.0, 5.0]
    );
    session.set_lengths(&[2, 1])?;
    assert_eq!(
        session.run(2, 2, &input, CallFlags::USE_LENGTHS)?,
        [4.0, 8.0, 4.0, 0.0]
    );
    assert_eq!(
        session.run(2, 2, &input, CallFlags::USE_LENGTHS | CallFlags::LAST_STEP)?,
        [4.0, 8.0]
    );
    assert_eq!(session.run(0, 2, &[], CallFlags::LAST_STEP)?, [0.0, 0.0]);
    assert_eq!(session.run(3, 0, &[], CallFlags::NONE)?, []);
    assert_eq!((session.last_threads(), session.record_bytes()), (1, 0));
    Ok(())
}

#[test]
fn wrong_sizes_are_refused_by_name() -> Result<()> {
    let mut session = halving_session()?;
    assert_invalid(
        session.run(2, 3, &[0.0; 5], CallFlags::NONE),
        "input_count is 5; expected 6",
    );
    assert_invalid(
        session.run(1 << 20, 1 << 20, &[0.0], CallFlags::NONE),
        "input_count is 1",
    );
    assert_invalid(
        session.execute(1, 1, &[0.0], &mut [], CallFlags::NONE),
        "output_count is 0",
    );
    assert_refused(
        session.run(usize::MAX, 2, &[], CallFlags::NONE),
        ErrorKind::LimitExceeded,
        "steps",
    );
    let too_large = session.run(0, 1 << 33, &[], CallFlags::LAST_STEP);
    assert_refused(too_large, ErrorKind::LimitExceeded, "batch");
    Ok(())
}

#[test]
fn states_are_read_and_set() -> Result<()> {
    let mut session = halving_session()?;
    assert_eq!(
        (session.batch(), session.state(0, State::Hidden)?),
        (0, vec![0.0])
    );
    session.reset(3)?;
    session.set_state(0, State::Hidden, &[2.0, 4.0, 6.0])?;
    session.set_row_state(0, State::Hidden, 1, &[8.0])?;
    session.reset_row(2)?;
    assert_refused(
        session.run(1, 3, &[1.0; 3], CallFlags::NONE),
        ErrorKind::InvalidState,
        "CONTINUE",
    );
    session.run(1, 3, &[1.0; 3], CallFlags::CONTINUE)?;
    assert_eq!(session.state(0, State::Hidden)?, [2.0, 5.0, 1.0]);
    let mut row = [0.0];
    session.read_row_state(0, State::Hidden, 1, &mut row)?;
    assert_eq!(row, [5.0]);
    assert_invalid(session.state(0, State::Cell), "cell");

    let mut model = Model::new(1)?;
    model.add_projected_lstm(4, 3, Direction::BidirectionalSum)?;
    model.initialize_weights(1)?;
    let mut session = session_with(&model, Options::new())?;
    session.reset(5)?;
    assert_eq!(session.state(0, State::Hidden)?.len(), 2 * 5 * 3);
    assert_eq!(session.state(0, State::Cell)?.len(), 2 * 5 * 4);
    Ok(())
}

thread_local!(pub(crate) static ALLOCATIONS: std::cell::Cell<usize> = const { std::cell::Cell::new(0) });

struct CountingAllocator;

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: std::alloc::Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: std::alloc::Layout) {
        // SAFETY: the same contract.
        unsafe { System.dealloc(memory, layout) }
    }
}

#[test]
fn streaming_allocates_nothing() -> Result<()> {
    let mut session = halving_session()?;
    session.reserve(1, 1)?;
    let before = (ALLOCATIONS.get(), session.bytes());
    let mut output = [0.0];
    for expected in [8.0, 12.0, 14.0] {
        session.execute(1, 1, &[8.0], &mut output, CallFlags::CONTINUE)?;
        assert_eq!(output, [expected]);
    }
    assert_eq!((ALLOCATIONS.get(), session.bytes()), before);
    Ok(())
}

#[test]
fn calls_follow_the_models_flags() -> Result<()> {
    let (mut model, input) = (halving_model()?, [4.0, 8.0, 2.0, 1.0]);
    model.set_call_flags(CallFlags::BATCH_FIRST | CallFlags::LAST_STEP)?;
    let mut session = session_with(&model, Options::new())?;
    assert_eq!(session.plan().call_flags(), model.call_flags());
    assert_eq!(session.run(2, 2, &input, CallFlags::NONE)?, [10.0, 2.0]);
    assert_eq!(
        session.run(2, 2, &input, CallFlags::FINAL_STATE)?,
        [10.0, 2.0]
    );
    assert_eq!(
        session.run(2, 2, &input, CallFlags::STEPS_FIRST)?,
        [4.0, 5.0]
    );
    assert_eq!(
        session.run(2, 2, &input, CallFlags::EVERY_STEP)?,
        [4.0, 10.0, 2.0, 2.0]
    );
    let both = CallFlags::STEPS_FIRST | CallFlags::BATCH_FIRST;
    assert_invalid(session.run(2, 2, &input, both), "flags");
    assert_invalid(model.set_call_flags(CallFlags::CONTINUE), "keeps only");
    Ok(())
}

#[test]
fn a_normalization_scales_and_shifts_each_step() -> Result<()> {
    let mut model = Model::new(2)?;
    model.add_normalization(3.0)?;
    model.set_weights(
        0,
        0,
        Role::NormalizationWeights,
        Convention::PyTorch,
        &[2.0, 4.0],
    )?;
    model.set_weights(
        0,
        0,
        Role::NormalizationBias,
        Convention::PyTorch,
        &[0.0, 1.0],
    )?;
    assert_eq!(model.layer(0)?.kind, LayerKind::Normalization);
    let mut session = session_with(&model, Options::new())?;
    assert_eq!(
        session.run(1, 1, &[5.0, 7.0], CallFlags::NONE)?,
        [-1.0, 3.0]
    );
    Ok(())
}
