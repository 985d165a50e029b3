//! The losses of a session's last call.

use crate::ffi::{self, count, optional_buffer};
use crate::{sys, Loss, Result, Session};
use std::marker::PhantomData;

/// # Losses
/// These need a plan with [`Options::training`](crate::Options::training). CTC and CRF are methods
/// of [`Scores`](crate::Scores).
impl Session {
    /// The mean loss of the last call over the steps within its lengths, and its gradient for
    /// [`backward`](Self::backward). The slices have the layout of that call's output.
    pub fn mean_squared_error(
        &self,
        output: &[f32],
        target: &[f32],
        gradient: Option<&mut [f32]>,
    ) -> Result<f64> {
        self.plain_loss(
            sys::rnn_mean_squared_error,
            LossArrays::apart(output, gradient),
            target,
        )
    }

    /// As [`mean_squared_error`](Self::mean_squared_error); the gradient replaces the output.
    pub fn mean_squared_error_in_place(&self, output: &mut [f32], target: &[f32]) -> Result<f64> {
        self.plain_loss(
            sys::rnn_mean_squared_error,
            LossArrays::in_place(output),
            target,
        )
    }

    /// As [`mean_squared_error`](Self::mean_squared_error), for labels: the index of the right
    /// output, or a negative one to leave the step out. The output is taken through a softmax,
    /// unless the model ends in one.
    pub fn cross_entropy(
        &self,
        output: &[f32],
        labels: &[i32],
        gradient: Option<&mut [f32]>,
    ) -> Result<f64> {
        self.plain_loss(
            sys::rnn_cross_entropy,
            LossArrays::apart(output, gradient),
            labels,
        )
    }

    /// As [`cross_entropy`](Self::cross_entropy); the gradient replaces the output.
    pub fn cross_entropy_in_place(&self, output: &mut [f32], labels: &[i32]) -> Result<f64> {
        self.plain_loss(sys::rnn_cross_entropy, LossArrays::in_place(output), labels)
    }

    /// As [`cross_entropy`](Self::cross_entropy), with a weight for each label, or none, and label
    /// smoothing from 0 to 1, both as in PyTorch.
    pub fn weighted_cross_entropy(
        &self,
        output: &[f32],
        labels: &[i32],
        weights: &[f32],
        smoothing: f64,
        gradient: Option<&mut [f32]>,
    ) -> Result<f64> {
        self.weighted_loss(
            LossArrays::apart(output, gradient),
            labels,
            weights,
            smoothing,
        )
    }

    /// As [`weighted_cross_entropy`](Self::weighted_cross_entropy); the gradient replaces the output.
    pub fn weighted_cross_entropy_in_place(
        &self,
        output: &mut [f32],
        labels: &[i32],
        weights: &[f32],
        smoothing: f64,
    ) -> Result<f64> {
        self.weighted_loss(LossArrays::in_place(output), labels, weights, smoothing)
    }

    /// As [`mean_squared_error`](Self::mean_squared_error), for any [`Loss`]. There may be no
    /// parameter, one for all of a step's outputs, or one for each; and likewise weights. A weight
    /// multiplies its output's loss, but in the binary cross-entropy only that of the positive class.
    pub fn loss(
        &self,
        kind: Loss,
        output: &[f32],
        target: &[f32],
        parameters: &[f32],
        weights: &[f32],
        gradient: Option<&mut [f32]>,
    ) -> Result<f64> {
        self.target_loss(
            kind,
            LossArrays::apart(output, gradient),
            target,
            parameters,
            weights,
        )
    }

    /// As [`loss`](Self::loss); the gradient replaces the output.
    pub fn loss_in_place(
        &self,
        kind: Loss,
        output: &mut [f32],
        target: &[f32],
        parameters: &[f32],
        weights: &[f32],
    ) -> Result<f64> {
        self.target_loss(
            kind,
            LossArrays::in_place(output),
            target,
            parameters,
            weights,
        )
    }

    fn plain_loss<T>(
        &self,
        function: LossFunction<T>,
        arrays: LossArrays<'_>,
        targets: &[T],
    ) -> Result<f64> {
        // SAFETY: a plain call, whose gradient may be the output itself.
        ffi::output(0.0, |loss| unsafe {
            function(
                self.as_raw(),
                arrays.output,
                arrays.output_count,
                targets.as_ptr(),
                count(targets),
                arrays.gradient,
                arrays.gradient_count,
                loss,
            )
        })
    }

    fn weighted_loss(
        &self,
        arrays: LossArrays<'_>,
        labels: &[i32],
        weights: &[f32],
        smoothing: f64,
    ) -> Result<f64> {
        // SAFETY: a plain call, whose gradient may be the output itself.
        ffi::output(0.0, |loss| unsafe {
            sys::rnn_weighted_cross_entropy(
                self.as_raw(),
                arrays.output,
                arrays.output_count,
                labels.as_ptr(),
                count(labels),
                weights.as_ptr(),
                count(weights),
                smoothing,
                arrays.gradient,
                arrays.gradient_count,
                loss,
            )
        })
    }

    fn target_loss(
        &self,
        kind: Loss,
        arrays: LossArrays<'_>,
        target: &[f32],
        parameters: &[f32],
        weights: &[f32],
    ) -> Result<f64> {
        // SAFETY: a plain call, whose gradient may be the output itself.
        ffi::output(0.0, |loss| unsafe {
            sys::rnn_loss(
                self.as_raw(),
                kind as i32,
                arrays.output,
                arrays.output_count,
                target.as_ptr(),
                count(target),
                parameters.as_ptr(),
                count(parameters),
                weights.as_ptr(),
                count(weights),
                arrays.gradient,
                arrays.gradient_count,
                loss,
            )
        })
    }
}

/// A borrowed output, and where its gradient goes. They are pointers because they may be one array.
pub(crate) struct LossArrays<'a> {
    pub(crate) output: *const f32,
    pub(crate) output_count: i64,
    pub(crate) gradient: *mut f32,
    pub(crate) gradient_count: i64,
    borrow: PhantomData<&'a mut [f32]>,
}

impl<'a> LossArrays<'a> {
    pub(crate) fn apart(output: &'a [f32], gradient: Option<&'a mut [f32]>) -> Self {
        let (gradient, gradient_count) = optional_buffer(gradient);
        Self {
            output: output.as_ptr(),
            output_count: count(output),
            gradient,
            gradient_count,
            borrow: PhantomData,
        }
    }

    pub(crate) fn in_place(output: &'a mut [f32]) -> Self {
        let (gradient, gradient_count) = optional_buffer(Some(output));
        Self {
            output: gradient,
            output_count: gradient_count,
            gradient,
            gradient_count,
            borrow: PhantomData,
        }
    }
}

type LossFunction<T> = unsafe extern "C" fn(
    *const sys::rnn_session,
    *const f32,
    i64,
    *const T,
    i64,
    *mut f32,
    i64,
    *mut f64,
) -> sys::rnn_status;
