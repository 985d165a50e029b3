//! Axes of steps and rows, and saved states.

use crate::error::check;
use crate::ffi::{self, c_text, count, index, size};
use crate::{sys, Model, Result, Session};

/// Where a stream's output has its steps and its rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StreamOutput {
    /// `None` if it is of the whole stream so far, as a final state is.
    pub step_axis: Option<usize>,
    /// `None` if it has no axis of rows.
    pub row_axis: Option<usize>,
    /// Those that it has for each [`Session::step_multiple`] of the inputs.
    pub steps: usize,
    /// Those that a whole run has beyond them; negative for fewer.
    pub extra_steps: isize,
}

/// # Streams
impl Model {
    /// Says that this axis is time, so that calls with
    /// [`CallFlags::CONTINUE`](crate::CallFlags::CONTINUE) are chunks of one long run.
    pub fn set_step_axis(&mut self, input: &str, axis: usize) -> Result<()> {
        let input = c_text("the input", input)?;
        // SAFETY: a plain call.
        check(unsafe { sys::rnn_model_set_step_axis(self.as_raw(), input.as_ptr(), index(axis)) })
    }

    /// Says that this axis counts independent streams, which can then rest, be reset or move.
    pub fn set_row_axis(&mut self, input: &str, axis: usize) -> Result<()> {
        let input = c_text("the input", input)?;
        // SAFETY: a plain call.
        check(unsafe { sys::rnn_model_set_row_axis(self.as_raw(), input.as_ptr(), index(axis)) })
    }
}

/// # Streams
impl Session {
    /// As [`Plan::delay`](crate::Plan::delay), even where that depends on what was bound.
    pub fn delay(&self) -> Result<usize> {
        // SAFETY: a plain call.
        ffi::answer(|out| unsafe {
            sys::rnn_session_query(self.as_raw(), sys::RNN_SESSION_DELAY, out)
        })
    }

    /// Likewise for [`Plan::step_multiple`](crate::Plan::step_multiple).
    pub fn step_multiple(&self) -> Result<usize> {
        // SAFETY: a plain call.
        ffi::answer(|out| unsafe {
            sys::rnn_session_query(self.as_raw(), sys::RNN_SESSION_STEP_MULTIPLE, out)
        })
    }

    /// Describes an output, once the session has been prepared or has run.
    pub fn stream_output(&self, name: &str) -> Result<StreamOutput> {
        let name = c_text("the name", name)?;
        let query = |key| {
            // SAFETY: a plain call, which reads no bound tensor.
            ffi::output(0, |out| unsafe {
                sys::rnn_session_query_output(self.as_raw(), name.as_ptr(), key, out)
            })
        };
        Ok(StreamOutput {
            step_axis: query(sys::RNN_OUTPUT_STEP_AXIS)?.try_into().ok(),
            row_axis: query(sys::RNN_OUTPUT_ROW_AXIS)?.try_into().ok(),
            steps: query(sys::RNN_OUTPUT_STEPS)? as usize,
            extra_steps: query(sys::RNN_OUTPUT_EXTRA_STEPS)? as isize,
        })
    }
}

/// # Saved states
/// All the states of one row, or with `None` of the whole session: those of its layers, its carried
/// ports and its stream.
impl Session {
    /// The states, as new bytes.
    pub fn save_state(&mut self, row: Option<usize>) -> Result<Vec<u8>> {
        let shape = [self.saved_bytes(row)?];
        ffi::filled(&shape, |saved| self.save_state_into(saved, row))
    }

    /// As [`save_state`](Self::save_state), into exactly [`saved_bytes`](Self::saved_bytes).
    pub fn save_state_into(&mut self, saved: &mut [u8], row: Option<usize>) -> Result<()> {
        self.unbind_all();
        let (count, saved) = (count(saved), saved.as_mut_ptr().cast());
        // SAFETY: a plain call, and nothing is bound.
        check(unsafe { sys::rnn_session_save_state(self.as_raw(), row_or_all(row), saved, count) })
    }

    /// The size of a saved state.
    pub fn saved_bytes(&mut self, row: Option<usize>) -> Result<usize> {
        self.unbind_all();
        // SAFETY: a plain call, and nothing is bound.
        ffi::answer(|out| unsafe {
            sys::rnn_session_get_saved_bytes(self.as_raw(), row_or_all(row), out)
        })
    }

    /// Takes what any session on a plan of the same model, precision and axes has saved, a row into
    /// any row. The next call must have [`CallFlags::CONTINUE`](crate::CallFlags::CONTINUE).
    /// Some streams need [`Bindings::restore_state`](crate::Bindings::restore_state).
    pub fn restore_state(&mut self, saved: &[u8], row: Option<usize>) -> Result<()> {
        self.bind().restore_state(saved, row)
    }
}

pub(crate) fn row_or_all(row: Option<usize>) -> i64 {
    row.map_or(sys::RNN_ALL_ROWS.into(), size)
}
