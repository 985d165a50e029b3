//! The feature `ndarray`.

use crate::{CallFlags, Element, Engine, Error, Result, Session, Tensor, TensorView};
use ndarray::{ArrayD, ArrayView, ArrayView2, ArrayView3, ArrayViewMut, Dimension};
use std::ptr;

/// # With `ndarray`
/// An input that is not in standard layout is copied first; [`TensorView::from_array`] avoids that.
/// The result has three axes, or two with [`CallFlags::LAST_STEP`] or [`CallFlags::FINAL_STATE`],
/// and from a graph that gives one step for the call.
impl Session {
    /// As [`run`](Self::run), with the steps and the batch from the input's shape.
    pub fn run_array(
        &mut self,
        input: ArrayView3<'_, f32>,
        flags: CallFlags,
    ) -> Result<ArrayD<f32>> {
        let (first, second, width) = input.dim();
        let expected = self.plan.input_size();
        if width != expected {
            return Err(Error::invalid_argument(format!(
                "the input is {:?}, but the plan's input size is {expected}",
                input.shape()
            )));
        }
        self.run_shaped([first, second], input, flags, Self::run)
    }

    /// As [`run_tokens`](Self::run_tokens), with the steps and the batch from the tokens' shape.
    pub fn run_token_array(
        &mut self,
        tokens: ArrayView2<'_, i32>,
        flags: CallFlags,
    ) -> Result<ArrayD<f32>> {
        self.run_shaped(tokens.dim().into(), tokens, flags, Self::run_tokens)
    }

    fn run_shaped<T: Element>(
        &mut self,
        [first, second]: [usize; 2],
        input: ArrayView<'_, T, impl Dimension>,
        flags: CallFlags,
        run: impl FnOnce(&mut Self, usize, usize, &[T], CallFlags) -> Result<Vec<f32>>,
    ) -> Result<ArrayD<f32>> {
        let batch_first = flags
            .with_models(self.model_flags)
            .contains(CallFlags::BATCH_FIRST);
        let (steps, batch) = if batch_first {
            (second, first)
        } else {
            (first, second)
        };
        let input = input.as_standard_layout();
        let output = run(
            self,
            steps,
            batch,
            input.as_slice().expect("it is in standard layout"),
            flags,
        )?;
        let width = self.plan.output_size();
        let shape = match self.output_steps(steps, flags) {
            None => vec![batch, width],
            Some(steps) if batch_first => vec![batch, steps, width],
            Some(steps) => vec![steps, batch, width],
        };
        Ok(ArrayD::from_shape_vec(shape, output).expect("the library checked the count"))
    }
}

impl<'memory> Tensor<'memory> {
    /// Borrows an array without copying it. A reversed axis is refused.
    pub fn from_array<T: Element>(
        engine: &Engine,
        mut array: ArrayViewMut<'memory, T, impl Dimension>,
    ) -> Result<Self> {
        let first = array.as_mut_ptr();
        // SAFETY: the array borrows its elements mutably for `'memory`.
        unsafe { wrap_array(engine, first, array.shape(), array.strides()) }
    }
}

impl<'memory> TensorView<'memory> {
    /// Borrows an array without copying it. A reversed or a broadcast axis is refused.
    pub fn from_array<T: Element>(
        engine: &Engine,
        array: ArrayView<'memory, T, impl Dimension>,
    ) -> Result<Self> {
        // SAFETY: the array borrows its elements for `'memory`, and goes into a view.
        unsafe {
            wrap_array(
                engine,
                array.as_ptr().cast_mut(),
                array.shape(),
                array.strides(),
            )
        }
        .map(Self)
    }
}

/// # Safety
/// As for [`Tensor::wrap_raw`]. No slice is ever made, since the gaps may be another view's.
unsafe fn wrap_array<'memory, T: Element>(
    engine: &Engine,
    first: *mut T,
    shape: &[usize],
    strides: &[isize],
) -> Result<Tensor<'memory>> {
    let mut extent = 1;
    let mut forward_strides = Vec::new();
    for (axis, (&size, &stride)) in shape.iter().zip(strides).enumerate() {
        if size > 1 && stride < 0 {
            return Err(Error::invalid_argument(format!(
                "axis {axis} of the array is reversed; copy it with as_standard_layout"
            )));
        }
        forward_strides.push(stride.unsigned_abs());
        extent += size.saturating_sub(1) * stride.unsigned_abs();
    }
    let data = ptr::slice_from_raw_parts_mut(first, extent);
    // SAFETY: the caller's promise.
    unsafe { Tensor::wrap_raw(engine, data, shape, Some(&forward_strides)) }
}
