use crate::*;
use ndarray::{array, s, Array3, Axis};

#[test]
fn arrays_in_any_order_give_shaped_results() -> Result<()> {
    let mut session = halving_session()?;
    let input = array![[4.0, 8.0, 0.0], [2.0, 1.0, 0.0]].insert_axis(Axis(2));
    let expected = array![[4.0, 8.0, 0.0], [4.0, 5.0, 0.0]].insert_axis(Axis(2));
    assert_eq!(
        session.run_array(input.view(), CallFlags::NONE)?,
        expected.view().into_dyn()
    );

    let by_row = input.view().permuted_axes([1, 0, 2]);
    let output = session.run_array(by_row, CallFlags::BATCH_FIRST)?;
    assert_eq!(output, expected.permuted_axes([1, 0, 2]).into_dyn());
    let last = session.run_array(by_row, CallFlags::BATCH_FIRST | CallFlags::LAST_STEP)?;
    assert_eq!(last, array![[4.0], [5.0], [0.0]].into_dyn());

    let wide = Array3::zeros((2, 0, 3));
    assert_invalid(
        session.run_array(wide.view(), CallFlags::NONE),
        "input size is 1",
    );
    Ok(())
}

#[test]
fn tokens_come_as_a_matrix() -> Result<()> {
    let mut session = session_with(&Model::load(DEMO)?, Options::new())?;
    let scores = session.run_token_array(array![[2], [0], [19]].view(), CallFlags::NONE)?;
    assert_eq!(scores.shape(), [3, 1, session.plan().output_size()]);
    assert_eq!(
        scores.as_slice().unwrap(),
        session.run_tokens(3, 1, &[2, 0, 19], CallFlags::NONE)?
    );
    Ok(())
}

#[test]
fn tensors_borrow_views_and_leave_their_gaps() -> Result<()> {
    let engine = Engine::cpu()?;
    let source = array![[1f32, 2.0], [3.0, 4.0]];
    let mut target = array![[0f32, 9.0, 0.0], [0.0, 9.0, 0.0]];
    let transposed = TensorView::from_array(&engine, source.t())?;
    assert_eq!(transposed.data()?.cast_const(), source.as_ptr().cast());
    Tensor::from_array(&engine, target.slice_mut(s![.., ..;2]))?.copy_from(&transposed)?;
    assert_eq!(target, array![[1.0, 9.0, 3.0], [2.0, 9.0, 4.0]]);

    let reversed = source.slice(s![.., ..;-1]);
    assert_invalid(
        TensorView::from_array(&engine, reversed),
        "axis 1 of the array is reversed",
    );
    let broadcast = source.broadcast((3, 2, 2)).unwrap();
    assert_invalid(TensorView::from_array(&engine, broadcast), "overlap");
    Ok(())
}

#[test]
fn an_array_call_sets_the_models_flags_aside() -> Result<()> {
    let mut model = halving_model()?;
    model.set_call_flags(CallFlags::BATCH_FIRST | CallFlags::LAST_STEP)?;
    let input = ndarray::array![[[4.0]], [[8.0]]];
    let plain = CallFlags::STEPS_FIRST | CallFlags::EVERY_STEP;
    let output = session_with(&model, Options::new())?.run_array(input.view(), plain)?;
    assert_eq!(output, ndarray::array![[[4.0]], [[10.0]]].into_dyn());
    Ok(())
}
