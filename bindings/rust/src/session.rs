use crate::bindings::Slots;
use crate::error::check;
use crate::ffi::{self, count, index, size, Handle};
use crate::loans::Loans;
use crate::text::owned_text;
use crate::{sys, CallFlags, Plan, Result, State, Tensor};

/// The states of a batch of sequences on one plan, with scratch memory and gradients.
///
/// A session may move to another thread, but two threads cannot share it:
///
/// ```compile_fail,E0277
/// fn share(session: &rnn::Session) {
///     std::thread::scope(|scope| scope.spawn(|| session.batch()).join().unwrap());
/// }
/// ```
pub struct Session {
    pub(crate) handle: Handle<sys::rnn_session>,
    pub(crate) plan: Plan,
    pub(crate) model_flags: CallFlags,
    pub(crate) loans: Loans,
    pub(crate) slots: Slots,
}

// SAFETY: a session serves one thread at a time, whichever that is.
unsafe impl Send for Session {}

impl Session {
    /// A session in the model's initial state.
    pub fn new(plan: &Plan) -> Result<Self> {
        // SAFETY: a plain call, which makes a session.
        let handle = unsafe {
            Handle::new(sys::rnn_session_destroy, |out| {
                sys::rnn_session_create(plan.as_raw(), out)
            })
        }?;
        Ok(Self::around(handle, plan))
    }

    pub(crate) fn around(handle: Handle<sys::rnn_session>, plan: &Plan) -> Self {
        Self {
            handle,
            plan: plan.clone(),
            model_flags: plan.call_flags(),
            loans: Loans::default(),
            slots: Slots::default(),
        }
    }

    /// Runs `[steps, batch, input_size]`, and returns `[steps, batch, output_size]` unless the
    /// flags name another shape. A graph with a step axis gives [`Plan::output_steps`] for each
    /// [`Plan::step_multiple`].
    pub fn run(
        &mut self,
        steps: usize,
        batch: usize,
        input: &[f32],
        flags: CallFlags,
    ) -> Result<Vec<f32>> {
        let shape = self.output_shape(steps, batch, input.len(), flags);
        ffi::filled(&shape, |output| {
            self.execute(steps, batch, input, output, flags)
        })
    }

    /// As [`run`](Self::run), for a model that takes token ids: `[steps, batch]`.
    pub fn run_tokens(
        &mut self,
        steps: usize,
        batch: usize,
        tokens: &[i32],
        flags: CallFlags,
    ) -> Result<Vec<f32>> {
        let shape = self.output_shape(steps, batch, tokens.len(), flags);
        ffi::filled(&shape, |output| {
            self.execute_tokens(steps, batch, tokens, output, flags)
        })
    }

    /// As [`run`](Self::run), into a slice of exactly the output's size.
    #[inline]
    pub fn execute(
        &mut self,
        steps: usize,
        batch: usize,
        input: &[f32],
        output: &mut [f32],
        flags: CallFlags,
    ) -> Result<()> {
        let output_count = count(output);
        // SAFETY: a plain call.
        check(unsafe {
            sys::rnn_execute(
                self.as_raw(),
                size(steps),
                size(batch),
                input.as_ptr(),
                count(input),
                output.as_mut_ptr(),
                output_count,
                flags.with_models(self.model_flags).bits(),
            )
        })
    }

    /// As [`execute`](Self::execute), where the output has the input's size, and replaces it.
    #[inline]
    pub fn execute_in_place(
        &mut self,
        steps: usize,
        batch: usize,
        data: &mut [f32],
        flags: CallFlags,
    ) -> Result<()> {
        let (count, data) = (count(data), data.as_mut_ptr());
        // SAFETY: a plain call, and the library allows this overlap.
        check(unsafe {
            sys::rnn_execute(
                self.as_raw(),
                size(steps),
                size(batch),
                data,
                count,
                data,
                count,
                flags.with_models(self.model_flags).bits(),
            )
        })
    }

    /// As [`run_tokens`](Self::run_tokens), into a slice of exactly the output's size.
    #[inline]
    pub fn execute_tokens(
        &mut self,
        steps: usize,
        batch: usize,
        tokens: &[i32],
        output: &mut [f32],
        flags: CallFlags,
    ) -> Result<()> {
        let output_count = count(output);
        // SAFETY: a plain call.
        check(unsafe {
            sys::rnn_execute_tokens(
                self.as_raw(),
                size(steps),
                size(batch),
                tokens.as_ptr(),
                count(tokens),
                output.as_mut_ptr(),
                output_count,
                flags.with_models(self.model_flags).bits(),
            )
        })
    }

    /// As [`execute`](Self::execute), in any types and layouts. The input's shape gives the steps
    /// and the batch. Token ids are a dense s32 `[steps, batch]`.
    pub fn execute_tensors(
        &mut self,
        input: &Tensor<'_>,
        output: &mut Tensor<'_>,
        flags: CallFlags,
    ) -> Result<()> {
        // SAFETY: a plain call.
        check(unsafe {
            sys::rnn_execute_tensors(
                self.as_raw(),
                input.as_raw(),
                output.as_raw(),
                flags.with_models(self.model_flags).bits(),
            )
        })
    }

    /// As [`execute_in_place`](Self::execute_in_place), in any type and layout.
    pub fn execute_tensor_in_place(
        &mut self,
        data: &mut Tensor<'_>,
        flags: CallFlags,
    ) -> Result<()> {
        let flags = flags.with_models(self.model_flags).bits();
        // SAFETY: a plain call, and the library allows this overlap.
        check(unsafe {
            sys::rnn_execute_tensors(self.as_raw(), data.as_raw(), data.as_raw(), flags)
        })
    }

    /// After this, `execute` calls up to these sizes allocate nothing, unless they record. On a
    /// CPU plan with one thread they also take no lock and make no system call.
    pub fn reserve(&mut self, max_steps: usize, max_batch: usize) -> Result<()> {
        // SAFETY: a plain call.
        check(unsafe { sys::rnn_session_reserve(self.as_raw(), size(max_steps), size(max_batch)) })
    }

    /// Sets each row's length, for calls with [`CallFlags::USE_LENGTHS`]. Past its length a row's
    /// output is 0 and its state stands still.
    pub fn set_lengths(&mut self, lengths: &[i32]) -> Result<()> {
        // SAFETY: a plain call, which copies the lengths.
        check(unsafe {
            sys::rnn_session_set_lengths(self.as_raw(), lengths.as_ptr(), count(lengths))
        })
    }

    /// Sets a value for each step and row, in the input's layout, for the attention cells.
    pub fn set_attention(&mut self, attention: &[f32]) -> Result<()> {
        // SAFETY: a plain call, which copies the attention.
        check(unsafe {
            sys::rnn_session_set_attention(self.as_raw(), attention.as_ptr(), count(attention))
        })
    }

    /// The plan that the session runs.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// The states' number of rows; 0 until a call, a reset or a setter fixes it.
    pub fn batch(&self) -> usize {
        self.query(sys::RNN_SESSION_BATCH)
    }

    /// The memory of the states, the scratch, the gradients and the record.
    pub fn bytes(&self) -> usize {
        self.query(sys::RNN_SESSION_BYTES)
    }

    /// The memory of the record; 0 while the session holds none.
    pub fn record_bytes(&self) -> usize {
        self.query(sys::RNN_SESSION_RECORD_BYTES)
    }

    /// How many threads the last call ran on.
    pub fn last_threads(&self) -> usize {
        self.query(sys::RNN_SESSION_LAST_THREADS)
    }

    /// With [`Options::profile`](crate::Options::profile), a table of each kernel's time since
    /// the last table.
    pub fn take_profile(&mut self) -> Result<String> {
        // SAFETY: the text is valid until the next such call, and is copied before.
        unsafe {
            Ok(owned_text(ffi::output(std::ptr::null(), |out| {
                sys::rnn_session_take_profile(self.as_raw(), out)
            })?))
        }
    }

    /// The C API's handle, which stays this value's.
    #[inline]
    pub fn as_raw(&self) -> *mut sys::rnn_session {
        self.handle.raw()
    }

    fn query(&self, key: i32) -> usize {
        // SAFETY: a plain call.
        ffi::property(|out| unsafe { sys::rnn_session_query(self.as_raw(), key, out) })
    }

    fn output_shape(
        &self,
        steps: usize,
        batch: usize,
        input_count: usize,
        flags: CallFlags,
    ) -> [usize; 3] {
        // The library is about to refuse these sizes by name, so spend no memory on them.
        let positions = steps.saturating_mul(batch);
        let expected = positions.saturating_mul(self.plan.input_size());
        if input_count != expected || i32::try_from(batch).is_err() {
            return [0; 3];
        }
        let output_steps = self.output_steps(steps, flags).unwrap_or(1);
        [output_steps, batch, self.plan.output_size()]
    }

    /// `None` for an output without an axis of steps.
    pub(crate) fn output_steps(&self, steps: usize, flags: CallFlags) -> Option<usize> {
        if self.plan.layer_count() != 0 {
            return (!flags.with_models(self.model_flags).returns_one_step()).then_some(steps);
        }
        // A plan that does not know its multiple runs only through its ports, and the call says so.
        let multiples = steps / self.plan.step_multiple().unwrap_or(1);
        Some(multiples.saturating_mul(self.plan.output_steps()?))
    }
}

/// # States
/// A layer's state is `[directions, batch, width]`, and one row's is `[directions, width]`.
/// After a setter, the next call must have [`CallFlags::CONTINUE`].
impl Session {
    /// Returns every state to the model's initial one, for this many rows; 0 leaves that open.
    pub fn reset(&mut self, batch: usize) -> Result<()> {
        // SAFETY: a plain call.
        check(unsafe { sys::rnn_session_reset(self.as_raw(), size(batch)) })
    }

    /// Returns one row's states to the model's initial ones, in every layer.
    pub fn reset_row(&mut self, row: usize) -> Result<()> {
        // SAFETY: a plain call.
        check(unsafe { sys::rnn_session_reset_row(self.as_raw(), size(row)) })
    }

    /// A copy of a state, for the session's batch, or for one row while that is open. For the
    /// gradients of a record with another batch, use [`read_state`](Self::read_state).
    pub fn state(&self, layer: usize, which: State) -> Result<Vec<f32>> {
        let sizes = self.plan.layer(layer)?;
        let width = match which {
            State::Hidden | State::FinalHiddenGradient | State::InitialHiddenGradient => {
                sizes.hidden_state_size
            }
            State::Cell | State::FinalCellGradient | State::InitialCellGradient => {
                sizes.cell_state_size
            }
        };
        let shape = [sizes.direction_count, self.batch().max(1), width];
        ffi::filled(&shape, |state| self.read_state(layer, which, state))
    }

    /// Reads a state into a slice.
    pub fn read_state(&self, layer: usize, which: State, state: &mut [f32]) -> Result<()> {
        let count = count(state);
        // SAFETY: a plain call.
        check(unsafe {
            sys::rnn_session_get_state(
                self.as_raw(),
                index(layer),
                which as i32,
                state.as_mut_ptr(),
                count,
            )
        })
    }

    /// Reads a state into a tensor.
    pub fn read_state_tensor(
        &self,
        layer: usize,
        which: State,
        state: &mut Tensor<'_>,
    ) -> Result<()> {
        // SAFETY: a plain call.
        check(unsafe {
            sys::rnn_session_get_state_tensor(
                self.as_raw(),
                index(layer),
                which as i32,
                state.as_raw(),
            )
        })
    }

    /// Reads one row of a state.
    pub fn read_row_state(
        &self,
        layer: usize,
        which: State,
        row: usize,
        state: &mut [f32],
    ) -> Result<()> {
        let count = count(state);
        // SAFETY: a plain call.
        check(unsafe {
            sys::rnn_session_get_row_state(
                self.as_raw(),
                index(layer),
                which as i32,
                size(row),
                state.as_mut_ptr(),
                count,
            )
        })
    }

    /// Sets a state from a slice.
    pub fn set_state(&mut self, layer: usize, which: State, state: &[f32]) -> Result<()> {
        // SAFETY: a plain call.
        check(unsafe {
            sys::rnn_session_set_state(
                self.as_raw(),
                index(layer),
                which as i32,
                state.as_ptr(),
                count(state),
            )
        })
    }

    /// Sets a state from a tensor.
    pub fn set_state_tensor(
        &mut self,
        layer: usize,
        which: State,
        state: &Tensor<'_>,
    ) -> Result<()> {
        // SAFETY: a plain call.
        check(unsafe {
            sys::rnn_session_set_state_tensor(
                self.as_raw(),
                index(layer),
                which as i32,
                state.as_raw(),
            )
        })
    }

    /// Sets one row of a state.
    pub fn set_row_state(
        &mut self,
        layer: usize,
        which: State,
        row: usize,
        state: &[f32],
    ) -> Result<()> {
        // SAFETY: a plain call.
        check(unsafe {
            sys::rnn_session_set_row_state(
                self.as_raw(),
                index(layer),
                which as i32,
                size(row),
                state.as_ptr(),
                count(state),
            )
        })
    }
}
