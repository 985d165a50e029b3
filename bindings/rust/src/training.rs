//! Backward calls, gradients and records.

use crate::error::check;
use crate::ffi::{self, count, index, optional_buffer, Handle};
use crate::{sys, CallFlags, Convention, Result, Role, Session, Tensor};
use std::ptr;

/// One call on a training plan, kept to be differentiated by any of the plan's sessions.
pub struct Record(Handle<sys::rnn_record>);

// SAFETY: a record never changes, and any number of threads may use it.
unsafe impl Send for Record {}
// SAFETY: as above.
unsafe impl Sync for Record {}

impl Record {
    /// The call's number of steps.
    pub fn steps(&self) -> usize {
        self.query(sys::RNN_RECORD_STEPS)
    }

    /// The call's number of rows.
    pub fn batch(&self) -> usize {
        self.query(sys::RNN_RECORD_BATCH)
    }

    /// The memory that the record holds.
    pub fn bytes(&self) -> usize {
        self.query(sys::RNN_RECORD_BYTES)
    }

    /// The C API's handle, which stays this value's.
    pub fn as_raw(&self) -> *mut sys::rnn_record {
        self.0.raw()
    }

    fn query(&self, key: i32) -> usize {
        // SAFETY: a plain call.
        ffi::property(|out| unsafe { sys::rnn_record_query(self.as_raw(), key, out) })
    }
}

/// # Training
/// All of this needs a plan with [`Options::training`](crate::Options::training).
impl Session {
    /// From now on, calls that record zero each output of a recurrent layer that feeds another
    /// with this probability, and scale up the rest.
    pub fn set_dropout(&mut self, probability: f64, seed: u64) -> Result<()> {
        // SAFETY: a plain call.
        check(unsafe { sys::rnn_session_set_dropout(self.as_raw(), probability, seed as i64) })
    }

    /// Differentiates the last recorded call, with its layout, lengths and attention. The flags
    /// are [`CallFlags::NONE`] or [`CallFlags::ACCUMULATE`]. Token ids have no `input_gradient`.
    pub fn backward(
        &mut self,
        output_gradient: &[f32],
        input_gradient: Option<&mut [f32]>,
        flags: CallFlags,
    ) -> Result<()> {
        let (input_gradient, input_count) = optional_buffer(input_gradient);
        // SAFETY: a plain call.
        check(unsafe {
            sys::rnn_backward(
                self.as_raw(),
                output_gradient.as_ptr(),
                count(output_gradient),
                input_gradient,
                input_count,
                flags.bits(),
            )
        })
    }

    /// Takes the last recorded call out of the session, so that later calls do not replace it.
    pub fn take_record(&mut self) -> Result<Record> {
        // SAFETY: a plain call, which makes a record.
        unsafe {
            Handle::new(sys::rnn_record_destroy, |out| {
                sys::rnn_session_take_record(self.as_raw(), out)
            })
        }
        .map(Record)
    }

    /// As [`backward`](Self::backward), for a record from any session on the same plan.
    pub fn backward_record(
        &mut self,
        record: &Record,
        output_gradient: &[f32],
        input_gradient: Option<&mut [f32]>,
        flags: CallFlags,
    ) -> Result<()> {
        let (input_gradient, input_count) = optional_buffer(input_gradient);
        // SAFETY: a plain call.
        check(unsafe {
            sys::rnn_backward_record(
                self.as_raw(),
                record.as_raw(),
                output_gradient.as_ptr(),
                count(output_gradient),
                input_gradient,
                input_count,
                flags.bits(),
            )
        })
    }

    /// As [`backward`](Self::backward), with tensors. Without a record it takes the session's own.
    pub fn backward_tensors(
        &mut self,
        record: Option<&Record>,
        output_gradient: &Tensor<'_>,
        input_gradient: Option<&mut Tensor<'_>>,
        flags: CallFlags,
    ) -> Result<()> {
        let record = record.map_or(ptr::null_mut(), Record::as_raw);
        let input_gradient = input_gradient.map_or(ptr::null_mut(), |tensor| tensor.as_raw());
        // SAFETY: a plain call.
        check(unsafe {
            sys::rnn_backward_tensors(
                self.as_raw(),
                record,
                output_gradient.as_raw(),
                input_gradient,
                flags.bits(),
            )
        })
    }

    /// Reads the gradient of some weights that are set in the model.
    pub fn read_gradient(
        &self,
        layer: usize,
        direction_index: usize,
        role: Role,
        convention: Convention,
        gradient: &mut [f32],
    ) -> Result<()> {
        let count = count(gradient);
        // SAFETY: a plain call.
        check(unsafe {
            sys::rnn_session_get_gradient(
                self.as_raw(),
                index(layer),
                index(direction_index),
                role as i32,
                convention as i32,
                gradient.as_mut_ptr(),
                count,
            )
        })
    }

    /// As [`read_gradient`](Self::read_gradient), into a tensor.
    pub fn read_gradient_tensor(
        &self,
        layer: usize,
        direction_index: usize,
        role: Role,
        convention: Convention,
        gradient: &mut Tensor<'_>,
    ) -> Result<()> {
        // SAFETY: a plain call.
        check(unsafe {
            sys::rnn_session_get_gradient_tensor(
                self.as_raw(),
                index(layer),
                index(direction_index),
                role as i32,
                convention as i32,
                gradient.as_raw(),
            )
        })
    }

    /// Reads the attention's gradient, in the attention's layout.
    pub fn read_attention_gradient(&self, gradient: &mut [f32]) -> Result<()> {
        let count = count(gradient);
        // SAFETY: a plain call.
        check(unsafe {
            sys::rnn_session_get_attention_gradient(self.as_raw(), gradient.as_mut_ptr(), count)
        })
    }

    /// All the weights' gradients in PyTorch's convention, in the order of
    /// [`Model::named_weights`](crate::Model::named_weights).
    pub fn flat_gradient(&self) -> Result<Vec<f32>> {
        ffi::filled(&[self.plan.parameter_count()], |gradient| {
            self.read_flat_gradient(gradient)
        })
    }

    /// As [`flat_gradient`](Self::flat_gradient), into a slice.
    pub fn read_flat_gradient(&self, gradient: &mut [f32]) -> Result<()> {
        let count = count(gradient);
        // SAFETY: a plain call.
        check(unsafe {
            sys::rnn_session_get_flat_gradient(self.as_raw(), gradient.as_mut_ptr(), count)
        })
    }

    /// Replaces all the weights' gradients, for example after an all-reduce.
    pub fn set_flat_gradient(&mut self, gradient: &[f32]) -> Result<()> {
        // SAFETY: a plain call.
        check(unsafe {
            sys::rnn_session_set_flat_gradient(self.as_raw(), gradient.as_ptr(), count(gradient))
        })
    }
}
