use crate::sessions::ALLOCATIONS;
use crate::*;

/// total += x, and y = -total.
fn summing_model() -> Result<Model> {
    let mut model = Model::new_graph()?;
    model.add_input("x", ElementType::F32, Some(&[None, Some(2)]))?;
    model.add_input("total", ElementType::F32, Some(&[Some(1), Some(2)]))?;
    let axes = TensorView::wrap(&Engine::cpu()?, &[0i64], &[1])?;
    model.add_constant("axes", &axes)?;
    model.add_node("ReduceSum", &["x", "axes"], &["sum"], "keepdims=1")?;
    model.add_node("Add", &["total", "sum"], &["next"], "")?;
    model.add_node("Neg", &["next"], &["y"], "")?;
    model.add_output("y", ElementType::F32, None)?;
    model.add_output("next", ElementType::F32, None)?;
    model.carry("next", "total")?;
    Ok(model)
}

fn summing_session() -> Result<Session> {
    session_with(&summing_model()?, Options::new().threads(1))
}

fn step(session: &mut Session, x: &[f32]) -> Result<[f32; 2]> {
    let mut y = [0.0; 2];
    let bindings = session.bind().input("x", x, &[x.len() / 2, 2])?;
    bindings
        .output("y", &mut y, &[1, 2])?
        .run(CallFlags::CONTINUE)?;
    Ok(y)
}

#[test]
fn ports_are_described() -> Result<()> {
    let mut model = summing_model()?;
    let (inputs, outputs) = (model.inputs()?, model.outputs()?);
    let all = || inputs.iter().chain(&outputs);
    assert!(all().map(|port| &port.name).eq(["x", "total", "y", "next"]));
    let partners = all().map(|port| port.carried_with.as_deref());
    assert!(partners.eq([None, Some("next"), None, Some("total")]));
    assert_eq!(inputs[0].shape, Some(vec![None, Some(2)]));
    assert_eq!(outputs[0].shape, None);

    assert_invalid(model.add_node("Add", &["x,x"], &["z"], ""), "commas");
    assert_invalid(model.add_node("Neg", &["x"], &["z\0"], ""), "NUL");
    assert_eq!((model.node_count(), model.layer_count()), (3, 0));
    let tokens = &Model::load(DEMO)?.inputs()?[0];
    assert_eq!(
        (&*tokens.name, tokens.element_type),
        ("input", ElementType::S32)
    );
    Ok(())
}

#[test]
fn a_chain_runs_through_its_ports() -> Result<()> {
    let mut session = halving_session()?;
    let bindings = session.bind().input("input", &[4f32, 8.0], &[2, 1, 1])?;
    bindings.run(CallFlags::NONE)?;
    let output = session.copy_output("output")?;
    assert_eq!(output.shape(), [2, 1, 1]);
    assert_eq!(output.as_slice::<f32>()?, [4.0, 10.0]);
    Ok(())
}

#[test]
fn carried_states_are_read_set_and_reset() -> Result<()> {
    let mut session = summing_session()?;
    assert_eq!(step(&mut session, &[1.0, 2.0])?, [-1.0, -2.0]);
    assert_eq!(step(&mut session, &[3.0, 4.0, 5.0, 6.0])?, [-9.0, -12.0]);
    let mut total = Tensor::new(&Engine::cpu()?, ElementType::F32, &[1, 2])?;
    session.read_carried("total", &mut total)?;
    assert_eq!(total.as_slice::<f32>()?, [9.0, 12.0]);
    session.reset(0)?;
    assert_eq!(step(&mut session, &[1.0, 1.0])?, [-1.0, -1.0]);
    session.set_carried("total", &total)?;
    let bindings = session.bind().in_place("x", "y", &mut total)?;
    bindings.run(CallFlags::CONTINUE)?;
    assert_eq!(total.as_slice::<f32>()?, [-18.0, -24.0]);
    Ok(())
}

#[test]
fn scalars_integers_and_truth_values_pass() -> Result<()> {
    let mut model = Model::new_graph()?;
    model.add_input("x", ElementType::S64, None)?;
    model.add_input("least", ElementType::S64, Some(&[]))?;
    model.add_node("Greater", &["x", "least"], &["y"], "")?;
    model.add_output("y", ElementType::Bool, None)?;
    let mut session = session_with(&model, Options::new())?;
    let (x, least) = ([1i64 << 62, (1 << 62) + 1], [1i64 << 62]);
    let shape = [1, 1, 1, 2, 1, 1, 1, 1];
    let bindings = session.bind().input("x", &x, &shape)?;
    bindings.input("least", &least, &[])?.run(CallFlags::NONE)?;
    let y = session.copy_output("y")?;
    assert_eq!(y.shape(), shape);
    assert_eq!(y.as_slice::<Bool>()?, [Bool::from(false), Bool::from(true)]);
    assert!(bool::from(Bool(2)));
    Ok(())
}

#[test]
fn nothing_stays_bound_even_if_it_is_leaked() -> Result<()> {
    let mut session = summing_session()?;
    let (x, mut y) = (vec![1f32, 2.0], [7f32; 2]);
    let bindings = session.bind().input("x", &x, &[1, 2])?;
    std::mem::forget(bindings.output("y", &mut y, &[1, 2])?);
    drop(x);
    let unbound = session.bind().run(CallFlags::NONE);
    assert_refused(unbound, ErrorKind::InvalidState, "is not bound");
    let bindings = session.bind().input("x", &[3f32, 4.0], &[1, 2])?;
    bindings.run(CallFlags::NONE)?;
    assert_eq!(y, [7.0; 2]);
    Ok(())
}

#[test]
fn no_port_reaches_past_its_slice() -> Result<()> {
    let mut session = summing_session()?;
    step(&mut session, &[1.0, 2.0])?;
    assert_invalid(session.bind().input("x", &[1f32], &[1, 2]), "spans 2");
    assert_invalid(session.bind().output("y", &mut [0f32], &[1, 2]), "spans 2");
    assert_invalid(session.bind().input("x", &[1u8; 2], &[1, 2]), "is u8");
    assert_invalid(session.bind().input("y", &[1f32], &[1]), "no input");
    assert_invalid(session.bind().input("total", &[1f32], &[1]), "is carried");
    assert_eq!(step(&mut session, &[1.0, 2.0])?, [-2.0, -4.0]);
    Ok(())
}

#[test]
fn a_prepared_loop_allocates_nothing() -> Result<()> {
    let mut session = summing_session()?;
    let frames = [[1f32, 2.0], [3.0, 4.0], [5.0, 6.0]];
    let mut zeros = [0f32; 2];
    let bindings = session.bind().input("x", &frames[0], &[1, 2])?;
    bindings.output("y", &mut zeros, &[1, 2])?.prepare()?;
    let mut x = TensorView::wrap(&Engine::cpu()?, &frames[0], &[1, 2])?;
    let mut y = session.copy_output("y")?;

    let before = ALLOCATIONS.get();
    for frame in &frames {
        step(&mut session, frame)?;
        x.set_data(frame)?;
        let bindings = session.bind().input_tensor("x", &x)?;
        bindings
            .output_tensor("y", &mut y)?
            .run(CallFlags::CONTINUE)?;
    }
    assert_eq!(y.as_slice::<f32>()?, [-18.0, -24.0]);
    assert!(before > 0 && ALLOCATIONS.get() == before);
    Ok(())
}
