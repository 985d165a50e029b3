use crate::*;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

#[test]
fn the_library_describes_itself() -> Result<()> {
    assert_eq!(version(), env!("CARGO_PKG_VERSION"));
    assert_eq!(Activation::LogSoftmax.to_string(), "log_softmax");
    assert_eq!(Cell::from_raw(sys::RNN_CELL_LBR_GRU)?, Cell::LbrGru);
    assert_refused(Cell::from_raw(7), ErrorKind::Unsupported, "7 is no Cell");

    let engine = Engine::cpu()?;
    assert_eq!(Engine::count(EngineKind::Cpu)?, 1);
    assert_eq!(engine.kind()?, EngineKind::Cpu);
    assert!(engine.threads() >= 1 && !engine.describe().is_empty());
    assert!(engine.default_isa()? as i32 <= engine.max_isa()? as i32);
    assert_invalid(Engine::new(EngineKind::Cpu, 1 << 32), "index");
    Ok(())
}

#[test]
fn layers_are_described_as_they_were_added() -> Result<()> {
    let mut model = Model::new(1)?;
    model.add_embedding(9, 5)?;
    model.add_projected_lstm(4, 3, Direction::BidirectionalConcat)?;
    model.add_dense(2, Activation::Relu)?;
    model.add_activation(Activation::Softmax)?;
    model.initialize_weights(u64::MAX)?;
    assert_eq!(
        (model.input_size(), model.output_size(), model.layer_count()),
        (1, 2, 4)
    );
    assert_eq!(model.vocabulary_size(), Some(9));
    assert!(!model.is_forward_only() && !model.uses_attention());
    assert_eq!(
        model.parameter_count(),
        45 + 2 * (16 * (5 + 3 + 2) + 12) + 14
    );
    assert_eq!(model.weight_bytes(), 4 * model.parameter_count());

    let lstm = model.layer(1)?;
    assert_eq!(
        (lstm.kind, lstm.cell),
        (LayerKind::Recurrent, Some(Cell::Lstm))
    );
    assert_eq!(
        (lstm.direction, lstm.direction_count),
        (Some(Direction::BidirectionalConcat), 2)
    );
    assert_eq!((lstm.input_size, lstm.output_size), (5, 6));
    assert_eq!((lstm.hidden_size, lstm.projection_size), (4, 3));
    assert_eq!((lstm.hidden_state_size, lstm.cell_state_size), (3, 4));
    assert_eq!(
        (model.layer(2)?.kind, model.layer(2)?.cell),
        (LayerKind::Dense, None)
    );

    let options = Options::new().threads(1).max_isa(Isa::Portable);
    let plan = Plan::with_options(&Engine::cpu()?, &model, options)?;
    assert_eq!(
        (plan.input_size(), plan.output_size(), plan.layer_count()),
        (1, 2, 4)
    );
    assert_eq!((plan.vocabulary_size(), plan.layer(1)?), (Some(9), lstm));
    assert_eq!((plan.threads(), plan.isa()?), (1, Isa::Portable));
    assert_eq!(plan.parameter_count(), model.parameter_count());
    assert!(!plan.is_forward_only() && !plan.uses_attention() && !plan.is_training());
    assert!(plan.bytes() >= model.weight_bytes() && plan.describe().contains("portable"));
    Ok(())
}

#[test]
fn huge_sizes_do_not_wrap_to_valid_ones() -> Result<()> {
    let model = halving_model()?;
    assert_invalid(model.layer(1 << 32), "layer");
    assert_invalid(
        model.has_weights(0, 1 << 32, Role::InputBias),
        "direction_index",
    );
    let not_all = Directions::Only(usize::MAX);
    assert_invalid(
        model.layer_option(0, not_all, LayerOption::Clip),
        "direction_index",
    );
    assert_refused(
        Model::new(usize::MAX),
        ErrorKind::LimitExceeded,
        "input_size",
    );
    Ok(())
}

#[test]
fn layer_options_come_back() -> Result<()> {
    let mut model = Model::new(2)?;
    model.add_recurrent(Cell::Lstm, 3, Direction::BidirectionalConcat)?;
    model.add_recurrent(Cell::Lstm, 3, Direction::BidirectionalSum)?;
    let (forward, reverse) = (Directions::Only(0), Directions::Only(1));
    model.set_activation(0, reverse, ActivationSlot::Gate, Activation::HardSigmoid)?;
    model.set_layer_option(0, reverse, LayerOption::GateAlpha, 0.25)?;
    model.set_coupled_gates(0, Directions::All, true)?;
    model.set_towers(1, true)?;

    assert_eq!(
        model.activation(0, forward, ActivationSlot::Gate)?,
        Activation::Sigmoid
    );
    assert_eq!(
        model.activation(0, reverse, ActivationSlot::Gate)?,
        Activation::HardSigmoid
    );
    assert_invalid(
        model.activation(0, Directions::All, ActivationSlot::Gate),
        "differ",
    );
    assert_eq!(
        model.layer_option(0, reverse, LayerOption::GateAlpha)?,
        0.25
    );
    assert!(model.has_coupled_gates(0, forward)? && !model.has_coupled_gates(1, forward)?);
    assert!(model.has_towers(1)?);
    assert_eq!(model.layer(1)?.input_size, 3);
    Ok(())
}

#[test]
fn weights_change_convention() -> Result<()> {
    let mut model = Model::new(3)?;
    model.add_dense(2, Activation::Identity)?;
    let role = Role::InputWeights;
    assert_eq!(
        (
            model.weight_count(0, 0, role)?,
            model.has_weights(0, 0, role)?
        ),
        (6, false)
    );
    assert_invalid(
        model.set_weights(0, 0, role, Convention::Keras, &[0.0; 5]),
        "expected 6",
    );
    model.set_weights(0, 0, role, Convention::PyTorch, &[1., 2., 3., 4., 5., 6.])?;
    assert!(model.has_weights(0, 0, role)?);
    assert_eq!(
        model.weights(0, 0, role, Convention::Keras)?,
        [1., 4., 2., 5., 3., 6.]
    );

    let engine = Engine::cpu()?;
    let mut tensor = Tensor::new(&engine, ElementType::Bf16, &[3, 2])?;
    model.read_weights_tensor(0, 0, role, Convention::Keras, &mut tensor)?;
    model.initialize_weights(1)?;
    model.set_weights_tensor(0, 0, role, Convention::Keras, &tensor)?;
    assert_eq!(
        model.weights(0, 0, role, Convention::Onnx)?,
        [1., 2., 3., 4., 5., 6.]
    );
    Ok(())
}

#[test]
fn files_keep_weights_and_metadata() -> Result<()> {
    let mut model = halving_model()?;
    model.set_metadata("zeta", "ζ")?;
    model.set_metadata("alpha", "")?;
    model.set_metadata("gone", "soon")?;
    model.remove_metadata("gone")?;
    assert_invalid(
        model.set_metadata("key", "a\0b"),
        "the value has a NUL character at byte 1",
    );

    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(OsStr::from_bytes(b"not-utf8-\xff"));
    model.save(&path)?;
    for loaded in [
        Model::load(&path)?,
        Model::from_bytes(&std::fs::read(&path).unwrap())?,
    ] {
        assert_eq!(loaded.metadata_keys()?, ["alpha", "zeta"]);
        assert_eq!(
            (loaded.metadata("zeta")?, loaded.metadata("gone")?),
            (Some("ζ"), None)
        );
        let output =
            session_with(&loaded, Options::new())?.run(2, 1, &[2.0, 1.0], CallFlags::NONE)?;
        assert_eq!(output, [2.0, 2.0]);
    }
    assert_eq!(Model::load(&path)?.sources()?, [&path]);
    assert!(model.sources()?.is_empty());
    assert_refused(Model::load("absent"), ErrorKind::Io, "absent");
    assert_refused(Model::from_bytes(&[]), ErrorKind::BadFile, "empty");
    assert_invalid(Model::load("a\0"), "the path has a NUL");
    Ok(())
}

#[test]
fn a_selection_picks_from_a_state_dict() -> Result<()> {
    let header = br#"{"head.weight":{"dtype":"F32","shape":[1,1],"data_offsets":[0,4]}}"#;
    let bytes = [&header.len().to_le_bytes()[..], header, &2f32.to_le_bytes()].concat();
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("state-dict");
    std::fs::write(&path, &bytes).unwrap();
    for model in [
        Model::load_selection(&path, "head:relu")?,
        Model::from_bytes_selection(&bytes, "head:relu")?,
    ] {
        let output =
            session_with(&model, Options::new())?.run(2, 1, &[-1.0, 3.0], CallFlags::NONE)?;
        assert_eq!(output, [0.0, 6.0]);
    }
    Ok(())
}

#[test]
fn precisions_reach_the_plan() -> Result<()> {
    let mut model = halving_model()?;
    model.set_precision(Precision::F16)?;
    assert_eq!(model.precision()?, Precision::F16);
    assert_eq!(
        Plan::new(&Engine::cpu()?, &model)?.precision()?,
        Precision::F16
    );

    let options = Options::new()
        .precision(Precision::Bf16)
        .force_precision(true);
    let mut session = session_with(&model, options)?;
    assert_eq!(session.plan().layer_precision(0)?, Precision::Bf16);
    assert_eq!(session.run(2, 1, &[2.0, 1.0], CallFlags::NONE)?, [2.0, 2.0]);
    Ok(())
}

#[test]
fn static_int8_keeps_its_scales() -> Result<()> {
    let mut model = halving_model()?;
    let quantization = Quantization {
        scale: 16.0,
        shift: 128.0,
    };
    model.set_data_quantization(ElementType::U8, quantization)?;
    assert_eq!(model.data_quantization()?, (ElementType::U8, quantization));
    assert_eq!(model.precision()?, Precision::StaticInt8);

    let mut scales = [0.0];
    model.set_weight_scales(0, 0, Role::InputWeights, Convention::OneDnn, &[64.0])?;
    model.read_weight_scales(0, 0, Role::InputWeights, Convention::OneDnn, &mut scales)?;
    assert_eq!(scales, [64.0]);

    let sample = TensorView::wrap(&Engine::cpu()?, &[-1f32, 1.0], &[2, 1, 1])?;
    model.calibrate(ElementType::S8, &sample)?;
    let (element_type, Quantization { scale, .. }) = model.data_quantization()?;
    assert_eq!(element_type, ElementType::S8);
    assert!((120.0..=128.0).contains(&scale), "{scale}");
    Ok(())
}

#[test]
fn a_sample_has_the_layout_of_the_model() -> Result<()> {
    let (engine, mut model) = (Engine::cpu()?, halving_model()?);
    let by_steps = TensorView::wrap(&engine, &[4f32, 0., 4., 0., 4., 0.], &[3, 2, 1])?;
    model.calibrate(ElementType::S8, &by_steps)?;
    let expected = model.data_quantization()?;
    model.set_call_flags(CallFlags::BATCH_FIRST)?;
    let by_rows = TensorView::wrap(&engine, &[4f32, 4., 4., 0., 0., 0.], &[2, 3, 1])?;
    model.calibrate(ElementType::S8, &by_rows)?;
    assert_eq!(model.data_quantization()?, expected);
    Ok(())
}

#[test]
fn as_model_is_what_every_call_does() -> Result<()> {
    let mut model = halving_model()?;
    model.set_call_flags(CallFlags::LAST_STEP)?;
    let mut session = session_with(&model, Options::new())?;
    assert_eq!(session.run(2, 1, &[2., 3.], CallFlags::AS_MODEL)?, [4.]);
    let flags = CallFlags::AS_MODEL | CallFlags::EVERY_STEP;
    assert_eq!(session.run(2, 1, &[2., 3.], flags)?, [2., 4.]);
    Ok(())
}

#[test]
fn debug_shows_sizes_and_no_addresses() -> Result<()> {
    let mut model = Model::new(1)?;
    model.add_recurrent(Cell::Lstm, 4, Direction::BidirectionalConcat)?;
    model.add_dense(2, Activation::Identity)?;
    model.initialize_weights(1)?;
    model.set_call_flags(CallFlags::BATCH_FIRST | CallFlags::LAST_STEP)?;
    let network = "layers: [lstm bidirectional_concat 1 -> 8, dense 8 -> 2], precision: F32, \
                   call_flags: BATCH_FIRST | LAST_STEP";
    assert_eq!(format!("{model:?}"), format!("Model {{ {network}, .. }}"));

    let mut session = session_with(&model, Options::new().training(true))?;
    session.run(3, 2, &[0.0; 6], CallFlags::NONE)?;
    let engine = Engine::cpu()?;
    for (text, part) in [
        (format!("{session:?}"), network),
        (
            format!("{:?}", session.take_record()?),
            "steps: 3, batch: 2",
        ),
        (
            format!("{:?}", Optimizer::new(session.plan(), OptimizerKind::Sgd)?),
            "step_count: 0",
        ),
        (
            format!("{:?}", TensorView::wrap(&engine, &[0f32; 6], &[2, 3])?),
            "F32, shape: [2, 3]",
        ),
        (format!("{engine:?}"), &engine.describe()),
    ] {
        assert!(text.contains(part) && !text.contains("0x"), "{text}");
    }
    Ok(())
}
