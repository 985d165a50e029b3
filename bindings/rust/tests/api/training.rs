use crate::*;

fn training_session(model: &Model) -> Result<Session> {
    session_with(model, Options::new().training(true))
}

// For the input 2, 1 and an output gradient of ones, the states' gradients are 1.5 and 1.
const INPUT: [f32; 2] = [2.0, 1.0];
const INPUT_GRADIENT: [f32; 2] = [1.5, 1.0];
const FLAT_GRADIENT: [f32; 2] = [4.0, 2.0];

#[test]
fn gradients_are_those_worked_out_by_hand() -> Result<()> {
    let mut session = session_with(
        &halving_model()?,
        Options::new().training(true).recompute(true),
    )?;
    assert!(session.plan().is_training());
    session.run(2, 1, &INPUT, CallFlags::NONE)?;
    let mut input_gradient = [0.0; 2];
    session.backward(&[1.0; 2], Some(&mut input_gradient), CallFlags::NONE)?;
    assert_eq!(input_gradient, INPUT_GRADIENT);
    assert_eq!(session.flat_gradient()?, FLAT_GRADIENT);
    assert_eq!(session.state(0, State::InitialHiddenGradient)?, [0.75]);

    session.set_state(0, State::FinalHiddenGradient, &[1.0])?;
    session.backward(&[0.0; 2], None, CallFlags::ACCUMULATE)?;
    let mut gradient = [0.0];
    session.read_gradient(0, 0, Role::InputWeights, Convention::Keras, &mut gradient)?;
    assert_eq!(gradient, [6.0]);
    let mut tensor = Tensor::new(&Engine::cpu()?, ElementType::F32, &[1, 1])?;
    session.read_gradient_tensor(0, 0, Role::HiddenWeights, Convention::Keras, &mut tensor)?;
    assert_eq!(tensor.as_slice::<f32>()?, [4.0]);

    let refused = halving_session()?.backward(&[], None, CallFlags::NONE);
    assert_refused(refused, ErrorKind::InvalidState, "for inference");
    Ok(())
}

/// With zero weights the gate is 1/2 and the candidate 0, so a step halves the state.
#[test]
fn an_mgu_runs_and_trains() -> Result<()> {
    let mut model = Model::new(1)?;
    model.add_recurrent(Cell::Mgu, 1, Direction::Forward)?;
    model.set_weights(0, 0, Role::InputWeights, Convention::PyTorch, &[0.0; 2])?;
    model.set_weights(0, 0, Role::HiddenWeights, Convention::PyTorch, &[0.0; 2])?;
    let mut session = training_session(&model)?;
    session.set_state(0, State::Hidden, &[4.0])?;
    assert_eq!(session.run(1, 1, &[1.0], CallFlags::CONTINUE)?, [2.0]);
    session.backward(&[1.0], None, CallFlags::NONE)?;
    assert_eq!(session.flat_gradient()?, [-1.0, 0.5, -4.0, 1.0]);
    Ok(())
}

#[test]
fn a_record_outlives_its_session() -> Result<()> {
    let model = halving_model()?;
    let mut first = training_session(&model)?;
    first.run(2, 1, &INPUT, CallFlags::NONE)?;
    let bytes = first.record_bytes();
    let record = first.take_record()?;
    assert_eq!(
        (record.steps(), record.batch(), record.bytes()),
        (2, 1, bytes)
    );
    let mut session = Session::new(first.plan())?;
    drop(first);

    let mut input_gradient = [0.0; 2];
    session.backward_record(
        &record,
        &[1.0; 2],
        Some(&mut input_gradient),
        CallFlags::NONE,
    )?;
    assert_eq!(input_gradient, INPUT_GRADIENT);

    let engine = Engine::cpu()?;
    let ones = TensorView::wrap(&engine, &[1f32; 2], &[2, 1, 1])?;
    let mut tensor = Tensor::new(&engine, ElementType::F32, &[2, 1, 1])?;
    session.backward_tensors(Some(&record), &ones, Some(&mut tensor), CallFlags::NONE)?;
    assert_eq!(tensor.as_slice::<f32>()?, INPUT_GRADIENT);
    let refused = session.backward_tensors(None, &ones, None, CallFlags::NONE);
    assert_refused(refused, ErrorKind::InvalidState, "holds no record");

    session.plan().set_weights(&model)?;
    let refused = session.backward_record(&record, &[1.0; 2], None, CallFlags::NONE);
    assert_refused(refused, ErrorKind::InvalidState, "weights have changed");
    Ok(())
}

#[test]
fn losses_give_gradients_apart_or_in_place() -> Result<()> {
    let mut session = training_session(&random_model(Cell::Gru, 1)?)?;
    session.run(1, 1, &[1.0], CallFlags::NO_RECORD)?;
    let (mut output, target, mut gradient) = ([1.0; 4], [1.0, 1.0, 1.0, 3.0], [0.0; 4]);
    assert_eq!(session.mean_squared_error(&output, &target, None)?, 1.0);
    session.mean_squared_error(&output, &target, Some(&mut gradient))?;
    assert_eq!(
        session.mean_squared_error_in_place(&mut output, &target)?,
        1.0
    );
    assert_eq!([gradient, output], [[0.0, 0.0, 0.0, -1.0]; 2]);

    output = [0.0; 4];
    let loss = session.cross_entropy(&output, &[2], Some(&mut gradient))?;
    assert!((loss - 4f64.ln()).abs() < 1e-6);
    assert_eq!(session.cross_entropy_in_place(&mut output, &[2])?, loss);
    assert_eq!([gradient, output], [[0.25, 0.25, -0.75, 0.25]; 2]);
    Ok(())
}

#[test]
fn dropout_follows_its_seed() -> Result<()> {
    let mut session = training_session(&random_model(Cell::Lstm, 2)?)?;
    let mut run = |seed| {
        session.set_dropout(0.5, seed)?;
        session.run(8, 1, &[1.0; 8], CallFlags::NONE)
    };
    assert_eq!(run(1)?, run(1)?);
    assert_ne!(run(1)?, run(2)?);
    Ok(())
}

#[test]
fn the_attention_has_a_gradient() -> Result<()> {
    let mut session = training_session(&random_model(Cell::Augru, 1)?)?;
    assert!(session.plan().uses_attention());
    // One step's output is linear in its attention.
    let mut sum_at = |attention| -> Result<f32> {
        session.set_attention(&[attention])?;
        Ok(session.run(1, 1, &[1.0], CallFlags::NONE)?.iter().sum())
    };
    let slope = sum_at(1.0)? - sum_at(0.0)?;
    let mut gradient = [0.0];
    session.backward(&[1.0; 4], None, CallFlags::NONE)?;
    session.read_attention_gradient(&mut gradient)?;
    assert!(
        slope.abs() > 1e-3 && (gradient[0] - slope).abs() < 1e-6,
        "{gradient:?} {slope}"
    );
    Ok(())
}

#[test]
fn an_optimizer_steps_and_resumes() -> Result<()> {
    let mut model = halving_model()?;
    let mut session = training_session(&model)?;
    let mut optimizer = Optimizer::new(session.plan(), OptimizerKind::Sgd)?;
    optimizer.set(OptimizerOption::LearningRate, 0.25)?;
    optimizer.set(OptimizerOption::Momentum, 0.5)?;
    assert_eq!(optimizer.get(OptimizerOption::Momentum)?, 0.5);
    assert_invalid(
        optimizer.set(OptimizerOption::Beta1, 0.5),
        "sgd has no beta1",
    );

    optimizer.set_moments(&[2.0, -4.0])?;
    optimizer.set_step_count(7)?;
    session.set_flat_gradient(&[3.0, 4.0])?;
    optimizer.step(&mut session)?;
    assert_eq!(
        (optimizer.step_count(), optimizer.gradient_norm()),
        (8, 5.0)
    );
    assert_eq!(optimizer.moments()?, [4.0, 2.0]);
    session.plan().read_weights(&mut model)?;
    assert_eq!(
        model.weights(0, 0, Role::InputWeights, Convention::PyTorch)?,
        [0.0]
    );
    assert_eq!(
        model.weights(0, 0, Role::HiddenWeights, Convention::PyTorch)?,
        [0.0]
    );
    Ok(())
}

/// y = tanh(x w + b), with b frozen. For the x of 1, 2 the product is zero.
fn tanh_graph() -> Result<Model> {
    let cpu = Engine::cpu()?;
    let mut model = Model::new_graph()?;
    model.add_input("x", ElementType::F32, Some(&[None, Some(2)]))?;
    model.add_constant("w", &Tensor::new(&cpu, ElementType::F32, &[2, 2])?)?;
    let b = TensorView::wrap(&cpu, &[0.5f32, -1.0], &[2])?;
    model.add_constant("b", &b)?;
    model.add_node("MatMul", &["x", "w"], &["product"], "")?;
    model.add_node("Add", &["product", "b"], &["sum"], "")?;
    model.add_node("Tanh", &["sum"], &["y"], "")?;
    model.add_output("y", ElementType::F32, None)?;
    let w = TensorView::wrap(&cpu, &[0.5f32, 1.0, -0.25, -0.5], &[2, 2])?;
    model.set_named_weights("w", &w)?;
    model.freeze("b", true)?;
    Ok(model)
}

#[track_caller]
fn assert_near(found: &[f32], expected: &[f32]) {
    assert_eq!(found.len(), expected.len());
    let is_near = found
        .iter()
        .zip(expected)
        .all(|(a, b)| (a - b).abs() < 1e-5);
    assert!(is_near, "{found:?} is not {expected:?}");
}

#[test]
fn a_graph_has_gradients_by_name() -> Result<()> {
    let mut session = training_session(&tanh_graph()?)?;
    let mut x = [1f32, 2.0];
    session
        .bind()
        .input("x", &x, &[1, 2])?
        .run(CallFlags::NONE)?;
    x[0] = 7.0;
    session
        .bind()
        .input("x", &x, &[1, 2])?
        .run(CallFlags::NO_RECORD)?;
    let (mut of_x, mut of_w) = ([0f32; 2], [0f32; 4]);
    session
        .bind()
        .output_gradient("y", &[1f32; 2], &[1, 2])?
        .input_gradient("x", &mut of_x, &[1, 2])?
        .weight_gradient("w", &mut of_w, &[2, 2])?
        .backward(None, CallFlags::NONE)?;
    let [p, q] = [0.5f32, -1.0].map(|b| 1.0 - b.tanh().powi(2));
    assert_near(&of_x, &[p / 2.0 + q, -p / 4.0 - q / 2.0]);
    assert_near(&of_w, &[p, q, 2.0 * p, 2.0 * q]);

    let (cpu, record) = (Engine::cpu()?, session.take_record()?);
    let ones = TensorView::wrap(&cpu, &[1f32; 2], &[1, 2])?;
    let mut again = Tensor::new(&cpu, ElementType::F32, &[1, 2])?;
    let mut sum = Tensor::new(&cpu, ElementType::F32, &[2, 2])?;
    session
        .bind()
        .output_gradient_tensor("y", &ones)?
        .input_gradient_tensor("x", &mut again)?
        .weight_gradient_tensor("w", &mut sum)?
        .backward(Some(&record), CallFlags::ACCUMULATE)?;
    assert_near(again.as_slice()?, &of_x);
    assert_near(sum.as_slice()?, &of_w.map(|once| 2.0 * once));

    // A gradient does not stay bound, even if its bindings are leaked.
    std::mem::forget(session.bind().output_gradient_tensor("y", &ones)?);
    let unbound = session.bind().backward(Some(&record), CallFlags::NONE);
    assert_refused(unbound, ErrorKind::InvalidState, "no output has a gradient");
    Ok(())
}

#[test]
fn a_graph_learns_and_frozen_weights_stay() -> Result<()> {
    let mut model = tanh_graph()?;
    let listed = model.named_weights()?;
    let listed = listed
        .iter()
        .map(|one| (&*one.name, &*one.shape, one.is_frozen));
    assert!(listed.eq([("w", &[2, 2][..], false), ("b", &[2], true)]));
    let mut session = training_session(&model)?;
    let mut optimizer = Optimizer::new(session.plan(), OptimizerKind::Sgd)?;
    optimizer.set(OptimizerOption::LearningRate, 0.1)?;
    let (mut y, mut losses) = ([0f32; 2], Vec::new());
    for _ in 0..30 {
        let bindings = session.bind().input("x", &[1f32, 2.0], &[1, 2])?;
        bindings
            .output("y", &mut y, &[1, 2])?
            .run(CallFlags::NONE)?;
        losses.push(session.mean_squared_error_in_place(&mut y, &[0.0; 2])?);
        let bindings = session.bind().output_gradient("y", &y, &[1, 2])?;
        bindings.backward(None, CallFlags::NONE)?;
        optimizer.step(&mut session)?;
    }
    assert!(losses[29] < losses[0] / 100.0, "{losses:?}");
    session.plan().read_weights(&mut model)?;
    let mut b = Tensor::new(&Engine::cpu()?, ElementType::F32, &[2])?;
    model.read_named_weights("b", &mut b)?;
    assert_eq!(b.as_slice::<f32>()?, [0.5, -1.0]);
    Ok(())
}

#[test]
fn a_residual_goes_round_a_mamba_block() -> Result<()> {
    let mut model = Model::new(2)?;
    model.add_recurrent(Cell::Mamba, 2, Direction::Forward)?;
    model.set_layer_option(0, Directions::All, LayerOption::StateSize, 5.0)?;
    model.initialize_weights(1)?;
    let input = [1.0, 2.0, 3.0, 4.0];
    let block = session_with(&model, Options::new())?.run(2, 1, &input, CallFlags::NONE)?;
    let expected: Vec<_> = block.iter().zip(input).map(|(y, x)| y + x).collect();

    model.add_residual(1)?;
    let layer = model.layer(1)?;
    assert_eq!((layer.kind, layer.span), (LayerKind::Residual, 1));
    let mut session = training_session(&model)?;
    assert_near(&session.run(2, 1, &input, CallFlags::NONE)?, &expected);
    // Four channels each keep three inputs, and a state of five.
    let width = |which| session.state(0, which).map(|state| state.len());
    assert_eq!((width(State::Hidden)?, width(State::Cell)?), (12, 20));
    session.backward(&[1.0; 4], None, CallFlags::NONE)?;
    assert_eq!(session.state(0, State::InitialHiddenGradient)?.len(), 12);
    Ok(())
}
