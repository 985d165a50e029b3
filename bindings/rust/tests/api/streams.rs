use crate::*;

const SAMPLES: [f32; 6] = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0];
const FILTERED: [f32; 6] = [1.0, 12.0, 123.0, 234.0, 345.0, 456.0];
const CAUSAL: &str = "pads=[2, 0]";
const ROWS_AND_STEPS: Option<&[Option<usize>]> = Some(&[None, Some(1), None]);

/// With `CAUSAL`, y[t] = 100 x[t - 2] + 10 x[t - 1] + x[t].
fn filter(attributes: &str) -> Result<Model> {
    let mut model = Model::new_graph()?;
    model.add_input("x", ElementType::F32, ROWS_AND_STEPS)?;
    let taps = TensorView::wrap(&Engine::cpu()?, &[100f32, 10.0, 1.0], &[1, 1, 3])?;
    model.add_constant("taps", &taps)?;
    model.add_node("Conv", &["x", "taps"], &["y"], attributes)?;
    model.add_output("y", ElementType::F32, None)?;
    Ok(model)
}

fn streaming(mut model: Model) -> Result<Model> {
    model.set_step_axis("x", 2)?;
    model.set_row_axis("x", 0)?;
    Ok(model)
}

fn stream_of(model: Model) -> Result<Session> {
    session_with(&streaming(model)?, Options::new())
}

fn run_ports(
    session: &mut Session,
    x: &[f32],
    shape: &[usize],
    flags: CallFlags,
) -> Result<Vec<f32>> {
    session.bind().input("x", x, shape)?.run(flags)?;
    Ok(session.copy_output("y")?.as_slice()?.to_vec())
}

#[test]
fn chunks_equal_the_whole_run() -> Result<()> {
    let mut whole = session_with(&filter(CAUSAL)?, Options::new())?;
    assert_eq!(
        run_ports(&mut whole, &SAMPLES, &[1, 1, 6], CallFlags::NONE)?,
        FILTERED
    );

    let mut session = stream_of(filter(CAUSAL)?)?;
    let mut data = SAMPLES;
    session.execute_in_place(2, 1, &mut data[..2], CallFlags::CONTINUE)?;
    let middle = run_ports(&mut session, &data[2..5], &[1, 1, 3], CallFlags::CONTINUE)?;
    data[2..5].copy_from_slice(&middle);
    let mut last = Tensor::wrap(&Engine::cpu()?, &mut data[5..], &[1, 1, 1])?;
    session.execute_tensor_in_place(&mut last, CallFlags::CONTINUE)?;
    drop(last);
    assert_eq!(data, FILTERED);

    let y = session.stream_output("y")?;
    assert_eq!(
        (y.step_axis, y.row_axis, y.steps, y.extra_steps),
        (Some(2), Some(0), 1, 0)
    );
    Ok(())
}

#[test]
fn ports_show_their_axes() -> Result<()> {
    let axes = |model: Model| {
        model
            .inputs()
            .map(|ports| (ports[0].step_axis, ports[0].row_axis))
    };
    assert_eq!(axes(filter(CAUSAL)?)?, (None, None));
    assert_eq!(axes(streaming(filter(CAUSAL)?)?)?, (Some(2), Some(0)));
    Ok(())
}

#[test]
fn strides_change_the_size_of_the_output() -> Result<()> {
    let mut session = stream_of(filter("pads=[1, 0], strides=[2]")?)?;
    let plan = session.plan();
    assert_eq!((plan.step_multiple()?, plan.output_steps()), (2, Some(1)));
    assert_eq!(
        session.run(6, 1, &SAMPLES, CallFlags::NONE)?,
        [12.0, 234.0, 456.0]
    );
    assert_eq!(session.step_multiple()?, 2);
    assert_invalid(
        session.run(3, 1, &SAMPLES[..3], CallFlags::NONE),
        "multiple",
    );
    assert_invalid(
        session.execute_in_place(2, 1, &mut [1.0, 2.0], CallFlags::NONE),
        "output_count",
    );
    #[cfg(feature = "ndarray")]
    for (shape, flags, expected) in [
        ([6, 1, 1], CallFlags::NONE, [3, 1, 1]),
        ([1, 6, 1], CallFlags::BATCH_FIRST, [1, 3, 1]),
    ] {
        let input = ndarray::ArrayView3::from_shape(shape, &SAMPLES).unwrap();
        assert_eq!(session.run_array(input, flags)?.shape(), expected);
    }
    Ok(())
}

#[test]
fn integers_give_one_step_for_the_call() -> Result<()> {
    let mut model = Model::new_graph()?;
    model.add_input("x", ElementType::S64, ROWS_AND_STEPS)?;
    let last = TensorView::wrap(&Engine::cpu()?, &[-1i64], &[])?;
    model.add_constant("last", &last)?;
    model.add_node("Cast", &["x"], &["numbers"], "to=1")?;
    model.add_node("Gather", &["numbers", "last"], &["y"], "axis=2")?;
    model.add_output("y", ElementType::F32, None)?;
    let mut session = stream_of(model)?;
    assert_eq!(session.plan().output_steps(), None);
    assert_eq!(
        session.run_tokens(3, 2, &[1, 2, 3, 4, 5, 6], CallFlags::NONE)?,
        [5.0, 6.0]
    );
    Ok(())
}

#[test]
fn a_profile_names_the_nodes() -> Result<()> {
    let model = streaming(filter("pads=[2, 0]")?)?;
    let options = Options::new().profile(true).fast_activations(true);
    let mut session = session_with(&model, options)?;
    session.run(3, 1, &SAMPLES[..3], CallFlags::NONE)?;
    assert!(session.take_profile()?.contains("Conv"));
    Ok(())
}

#[test]
fn a_delay_is_flushed() -> Result<()> {
    let model = streaming(filter("pads=[1, 1]")?)?;
    assert_refused(
        session_with(&model, Options::new()),
        ErrorKind::Unsupported,
        "looks ahead",
    );
    let mut session = session_with(&model, Options::new().max_delay(1))?;
    assert_eq!(
        session.run(3, 1, &SAMPLES[..3], CallFlags::NONE)?,
        [0.0, 12.0, 123.0]
    );
    assert_eq!((session.plan().delay()?, session.delay()?), (1, 1));
    assert_eq!(
        session.run(1, 1, &[9.0], CallFlags::CONTINUE | CallFlags::FLUSH)?,
        [230.0]
    );
    Ok(())
}

#[test]
fn a_row_moves_by_its_bytes() -> Result<()> {
    let mut source = stream_of(filter(CAUSAL)?)?;
    source.run(2, 2, &[7.0, 1.0, 8.0, 2.0], CallFlags::NONE)?;
    let saved = source.save_state(Some(1))?;

    let mut target = stream_of(filter(CAUSAL)?)?;
    target.reset(2)?;
    target.restore_state(&saved, Some(0))?;
    target.set_lengths(&[1, 0])?;
    let flags = CallFlags::CONTINUE | CallFlags::USE_LENGTHS;
    assert_eq!(
        run_ports(&mut target, &[3.0, 9.0], &[2, 1, 1], flags)?,
        [123.0, 0.0]
    );

    let mut stranger = stream_of(filter("pads=[4, 0], dilations=[2]")?)?;
    stranger.reset(2)?;
    assert_invalid(stranger.restore_state(&saved, Some(0)), "another model");
    assert_refused(
        target.restore_state(&[], None),
        ErrorKind::BadFile,
        "no state",
    );
    assert_invalid(source.save_state(Some(usize::MAX)), "row");
    Ok(())
}

#[test]
fn a_row_enters_a_new_stream_of_open_sizes_by_its_inputs() -> Result<()> {
    let mut model = Model::new_graph()?;
    model.add_input("x", ElementType::F32, Some(&[None; 3]))?;
    model.add_node("Constant", &[], &["axis"], "value_int=2")?;
    model.add_node("CumSum", &["x", "axis"], &["y"], "")?;
    model.add_output("y", ElementType::F32, None)?;
    let mut source = stream_of(model)?;
    let (x, shape) = ([1f32, 2.0], [1, 2, 1]);
    run_ports(&mut source, &x, &shape, CallFlags::NONE)?;
    let saved = source.save_state(Some(0))?;

    let mut target = Session::new(source.plan())?;
    target.reset(1)?;
    // The borrow of leaked bindings has ended, so their memory must not be read.
    std::mem::forget(target.bind().input("x", &x, &shape)?);
    assert_refused(
        target.save_state(Some(0)),
        ErrorKind::InvalidState,
        "not bound",
    );
    target
        .bind()
        .input("x", &x, &shape)?
        .restore_state(&saved, Some(0))?;
    assert_eq!(
        run_ports(&mut target, &x, &shape, CallFlags::CONTINUE)?,
        [2.0, 4.0]
    );
    Ok(())
}

#[test]
fn a_chain_runs_in_place_and_is_saved() -> Result<()> {
    let (mut session, mut other) = (halving_session()?, halving_session()?);
    let mut block = [4.0, 8.0];
    session.execute_in_place(2, 1, &mut block, CallFlags::NONE)?;
    assert_eq!(block, [4.0, 10.0]);
    other.restore_state(&session.save_state(None)?, None)?;
    assert_eq!(other.run(1, 1, &[1.0], CallFlags::CONTINUE)?, [6.0]);
    Ok(())
}

#[test]
fn models_are_joined() -> Result<()> {
    let part = filter(CAUSAL)?;
    let mut twice = Model::new_graph()?;
    twice.add_input("x", ElementType::F32, ROWS_AND_STEPS)?;
    twice.add_model(&part, "first", &["x"], &["between"], PartRuns::Once)?;
    twice.add_model(&part, "second", &["between"], &["y"], PartRuns::Once)?;
    twice.add_output("y", ElementType::F32, None)?;
    let mut session = stream_of(twice)?;
    assert_eq!(
        session.run(2, 1, &[1.0, 0.0], CallFlags::NONE)?,
        [1.0, 20.0]
    );
    assert_eq!(session.run(1, 1, &[0.0], CallFlags::CONTINUE)?, [300.0]);

    let mut each = Model::new_graph()?;
    each.add_input("x", ElementType::F32, None)?;
    each.add_model(&part, "part", &["x"], &["y"], PartRuns::EachStep)?;
    each.add_output("y", ElementType::F32, None)?;
    let mut session = session_with(&each, Options::new())?;
    let y = run_ports(&mut session, &SAMPLES, &[2, 1, 1, 3], CallFlags::NONE)?;
    assert_eq!(y, [1.0, 12.0, 123.0, 4.0, 45.0, 456.0]);
    Ok(())
}
