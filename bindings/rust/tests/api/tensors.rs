use crate::*;

#[test]
fn calls_take_any_type_and_layout() -> Result<()> {
    let engine = Engine::cpu()?;
    let mut session = halving_session()?;
    let mut input = TensorView::wrap(&engine, &[18u8, 26, 14, 12], &[2, 2, 1])?;
    let quantization = Quantization {
        scale: 2.0,
        shift: 10.0,
    };
    input.set_quantization(quantization)?;
    assert_eq!(input.quantization()?, quantization);

    let mut memory = [-1f32; 7];
    let mut output = Tensor::wrap_strided(&engine, &mut memory, &[2, 2, 1], &[2, 4, 1])?;
    session.execute_tensors(&input, &mut output, CallFlags::NONE)?;
    assert_eq!(
        (output.shape(), output.strides()),
        (vec![2, 2, 1], vec![2, 4, 1])
    );
    assert_eq!(
        (output.rank(), output.len(), output.element_type()),
        (3, 4, ElementType::F32)
    );
    drop(output);
    assert_eq!(memory, [4.0, -1.0, 4.0, -1.0, 8.0, -1.0, 5.0]);

    let mut state = Tensor::new(&engine, ElementType::F16, &[1, 2, 1])?;
    session.read_state_tensor(0, State::Hidden, &mut state)?;
    assert_eq!(state.as_slice::<F16>()?, [F16(0x4400), F16(0x4500)]);
    state.as_mut_slice()?[1] = F16(0x3c00);
    session.set_state_tensor(0, State::Hidden, &state)?;
    assert_eq!(session.state(0, State::Hidden)?, [4.0, 1.0]);
    Ok(())
}

#[test]
fn wrapping_copies_nothing_and_copying_converts() -> Result<()> {
    let engine = Engine::cpu()?;
    let values = [1f32, -2.0];
    let view = TensorView::wrap(&engine, &values, &[2])?;
    assert_eq!(view.as_slice::<f32>()?.as_ptr(), values.as_ptr());

    let mut narrow = [Bf16(0); 2];
    Tensor::wrap(&engine, &mut narrow, &[2])?.copy_from(&view)?;
    assert_eq!(narrow, [Bf16(0x3f80), Bf16(0xc000)]);
    Ok(())
}

#[test]
fn a_wrapped_tensor_is_pointed_at_other_memory() -> Result<()> {
    let engine = Engine::cpu()?;
    let ([mut first, mut second], mut short, mut bytes) = ([[0f32; 2]; 2], [0f32], [0u8; 2]);
    let mut tensor = Tensor::wrap(&engine, &mut first, &[2])?;
    tensor.set_data(&mut second)?;
    assert_invalid(tensor.set_data(&mut short), "spans 2 elements");
    assert_invalid(tensor.set_data(&mut bytes), "holds f32, not u8");
    tensor.as_mut_slice()?[1] = 1f32;
    drop(tensor);
    assert_eq!([first, second], [[0.0, 0.0], [0.0, 1.0]]);
    let owning = Tensor::new(&engine, ElementType::F32, &[2])?.set_data(&mut first);
    assert_refused(owning, ErrorKind::InvalidState, "memory of its own");
    Ok(())
}

#[test]
fn no_tensor_reaches_past_its_memory() -> Result<()> {
    let engine = Engine::cpu()?;
    let values = [0f32; 6];
    let strided = |shape, strides| TensorView::wrap_strided(&engine, &values, shape, strides);
    assert_invalid(TensorView::wrap(&engine, &values, &[7]), "spans 7 elements");
    assert_invalid(strided(&[2, 3], &[4, 1]), "spans 7 elements");
    assert_invalid(strided(&[2, 3], &[1]), "differ in rank");
    assert_invalid(strided(&[2, 3], &[]), "differ in rank");
    assert_invalid(strided(&[2, 3], &[0, 1]), "overlap");
    assert_eq!(strided(&[], &[])?.as_slice::<f32>()?, [0.0]);
    assert_refused(strided(&[1; 9], &[1; 9]), ErrorKind::LimitExceeded, "rank");
    assert_refused(
        strided(&[2], &[usize::MAX]),
        ErrorKind::LimitExceeded,
        "stride",
    );

    assert_invalid(strided(&[3], &[2])?.as_slice::<f32>(), "not dense");
    assert_eq!(strided(&[1, 3], &[5, 1])?.as_slice::<f32>()?.len(), 3);
    let bytes = Tensor::new(&engine, ElementType::U8, &[4])?;
    assert_invalid(bytes.as_slice::<f32>(), "holds u8, not f32");
    assert_eq!(bytes.as_slice::<u8>()?, [0; 4]);
    assert_eq!(
        Tensor::new(&engine, ElementType::F32, &[3, 0])?.as_mut_slice::<f32>()?,
        []
    );
    Ok(())
}
