use crate::error::check;
use crate::ffi::{self, index, size, Handle};
use crate::text::owned_text;
use crate::{sys, CallFlags, Engine, Isa, Layer, Model, Precision, Result};
use std::sync::Arc;

/// How to compile a model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Options {
    threads: Option<usize>,
    max_isa: Option<Isa>,
    precision: Option<Precision>,
    force_precision: Option<bool>,
    training: Option<bool>,
    recompute: Option<bool>,
    max_delay: Option<usize>,
    fast_activations: Option<bool>,
    profile: Option<bool>,
}

impl Options {
    /// The defaults: inference in the model's own precision, on threads of the library's choice.
    pub fn new() -> Self {
        Self::default()
    }

    /// The most threads that a call uses; 0 leaves it to the library.
    pub fn threads(mut self, threads: usize) -> Self {
        self.threads = Some(threads);
        self
    }

    /// The widest instruction set to use.
    pub fn max_isa(mut self, isa: Isa) -> Self {
        self.max_isa = Some(isa);
        self
    }

    /// The precision of weights and products, in place of the model's own.
    pub fn precision(mut self, precision: Precision) -> Self {
        self.precision = Some(precision);
        self
    }

    /// Uses the precision even in layers that would be faster in f32.
    pub fn force_precision(mut self, force: bool) -> Self {
        self.force_precision = Some(force);
        self
    }

    /// Makes calls keep what a backward call needs.
    pub fn training(mut self, training: bool) -> Self {
        self.training = Some(training);
        self
    }

    /// Makes training calls keep far less, and backward calls redo the rest.
    pub fn recompute(mut self, recompute: bool) -> Self {
        self.recompute = Some(recompute);
        self
    }

    /// The steps by which the outputs of a stream that looks ahead may be late.
    pub fn max_delay(mut self, steps: usize) -> Self {
        self.max_delay = Some(steps);
        self
    }

    /// Makes sigmoid and tanh faster, and within 1e-4 in place of 1e-6.
    pub fn fast_activations(mut self, fast: bool) -> Self {
        self.fast_activations = Some(fast);
        self
    }

    /// Makes sessions time each kernel, for [`Session::take_profile`](crate::Session::take_profile).
    pub fn profile(mut self, profile: bool) -> Self {
        self.profile = Some(profile);
        self
    }

    fn to_handle(self) -> Result<Handle<sys::rnn_options>> {
        let values = [
            (sys::RNN_OPTION_THREADS, self.threads.map(size)),
            (sys::RNN_OPTION_MAX_ISA, self.max_isa.map(|isa| isa as i64)),
            (
                sys::RNN_OPTION_PRECISION,
                self.precision.map(|precision| precision as i64),
            ),
            (
                sys::RNN_OPTION_FORCE_PRECISION,
                self.force_precision.map(i64::from),
            ),
            (sys::RNN_OPTION_TRAINING, self.training.map(i64::from)),
            (sys::RNN_OPTION_RECOMPUTE, self.recompute.map(i64::from)),
            (sys::RNN_OPTION_MAX_DELAY, self.max_delay.map(size)),
            (
                sys::RNN_OPTION_FAST_ACTIVATIONS,
                self.fast_activations.map(i64::from),
            ),
            (sys::RNN_OPTION_PROFILE, self.profile.map(i64::from)),
        ];
        // SAFETY: a plain call, which makes options.
        let handle =
            unsafe { Handle::new(sys::rnn_options_destroy, |out| sys::rnn_options_create(out)) }?;
        for (key, value) in values {
            if let Some(value) = value {
                // SAFETY: a plain call.
                check(unsafe { sys::rnn_options_set(handle.raw(), key, value) })?;
            }
        }
        Ok(handle)
    }
}

/// A model packed and compiled for an engine. It needs neither of them afterwards.
///
/// Any number of threads may use a plan, each with a [`Session`](crate::Session) of its own.
/// A clone is another reference to the same plan.
#[derive(Clone)]
pub struct Plan(Arc<Shared>);

struct Shared(Handle<sys::rnn_plan>);

// SAFETY: a plan belongs to no thread.
unsafe impl Send for Shared {}
// SAFETY: only a training plan's weights ever change, and the library keeps that change apart from
// every call that reads them, with RNN_BUSY.
unsafe impl Sync for Shared {}

impl Plan {
    /// Compiles a model with the default options.
    pub fn new(engine: &Engine, model: &Model) -> Result<Self> {
        Self::with_options(engine, model, Options::new())
    }

    /// Compiles a model.
    pub fn with_options(engine: &Engine, model: &Model, options: Options) -> Result<Self> {
        let options = options.to_handle()?;
        // SAFETY: a plain call, which makes a plan.
        let handle = unsafe {
            Handle::new(sys::rnn_plan_destroy, |out| {
                sys::rnn_plan_create(engine.as_raw(), model.as_raw(), options.raw(), out)
            })
        }?;
        Ok(Self(Arc::new(Shared(handle))))
    }

    /// The width of each step of the input.
    pub fn input_size(&self) -> usize {
        self.query(sys::RNN_PLAN_INPUT_SIZE)
    }

    /// The width of each step of the output.
    pub fn output_size(&self) -> usize {
        self.query(sys::RNN_PLAN_OUTPUT_SIZE)
    }

    /// The number of layers, of all kinds.
    pub fn layer_count(&self) -> usize {
        self.query(sys::RNN_PLAN_LAYER_COUNT)
    }

    /// The number of token ids, if the plan takes those.
    pub fn vocabulary_size(&self) -> Option<usize> {
        Some(self.query(sys::RNN_PLAN_VOCABULARY_SIZE)).filter(|&size| size != 0)
    }

    /// Whether calls need [`Session::set_attention`](crate::Session::set_attention).
    pub fn uses_attention(&self) -> bool {
        self.query(sys::RNN_PLAN_USES_ATTENTION) != 0
    }

    /// Whether a sequence may be fed in chunks.
    pub fn is_forward_only(&self) -> bool {
        self.query(sys::RNN_PLAN_FORWARD_ONLY) != 0
    }

    /// The steps of its input by which a stream's outputs are late, or else 0. It is
    /// [`InvalidState`](crate::ErrorKind::InvalidState) where only a prepared session can know.
    pub fn delay(&self) -> Result<usize> {
        self.try_query(sys::RNN_PLAN_DELAY)
    }

    /// The steps of which every chunk is a multiple. It fails where [`delay`](Self::delay) does.
    pub fn step_multiple(&self) -> Result<usize> {
        self.try_query(sys::RNN_PLAN_STEP_MULTIPLE)
    }

    /// The steps that [`Session::execute`](crate::Session::execute) gives for each
    /// [`step_multiple`](Self::step_multiple); `None` for a graph that gives one for the call.
    pub fn output_steps(&self) -> Option<usize> {
        Some(self.query(sys::RNN_PLAN_OUTPUT_STEPS)).filter(|&steps| steps != 0)
    }

    /// Whether the plan was made with [`Options::training`].
    pub fn is_training(&self) -> bool {
        self.query(sys::RNN_PLAN_TRAINING) != 0
    }

    /// The most threads that a call uses.
    pub fn threads(&self) -> usize {
        self.query(sys::RNN_PLAN_THREADS)
    }

    /// The memory of the weights and the generated code.
    pub fn bytes(&self) -> usize {
        self.query(sys::RNN_PLAN_BYTES)
    }

    /// The bytes that [`Session::set_scratch`](crate::Session::set_scratch) needs for any call up
    /// to these sizes, forward or backward, on the CPU.
    pub fn scratch_bytes(&self, max_steps: usize, max_batch: usize) -> Result<usize> {
        // SAFETY: a plain call.
        let bytes = ffi::output(0, |out| unsafe {
            sys::rnn_plan_get_scratch_bytes(self.as_raw(), size(max_steps), size(max_batch), out)
        })?;
        Ok(bytes as usize)
    }

    /// The model's [`call_flags`](Model::call_flags).
    pub fn call_flags(&self) -> CallFlags {
        CallFlags::from_query(self.query(sys::RNN_PLAN_CALL_FLAGS))
    }

    /// The number of weights, which is the length of the flat gradient.
    pub fn parameter_count(&self) -> usize {
        self.query(sys::RNN_PLAN_PARAMETER_COUNT)
    }

    /// The instruction set in use.
    pub fn isa(&self) -> Result<Isa> {
        Isa::from_raw(self.query(sys::RNN_PLAN_ISA) as i32)
    }

    /// The precision that was asked for; see also [`layer_precision`](Self::layer_precision).
    pub fn precision(&self) -> Result<Precision> {
        Precision::from_raw(self.query(sys::RNN_PLAN_PRECISION) as i32)
    }

    /// Describes a layer.
    pub fn layer(&self, layer: usize) -> Result<Layer> {
        Layer::from_queries(|key| self.query_layer(layer, key))
    }

    /// The precision of a layer's products.
    pub fn layer_precision(&self, layer: usize) -> Result<Precision> {
        Precision::from_raw(self.query_layer(layer, sys::RNN_LAYER_PRECISION)? as i32)
    }

    /// Kernels and schedules, for people.
    pub fn describe(&self) -> String {
        // SAFETY: the text lives as long as the handle.
        unsafe { owned_text(sys::rnn_plan_describe(self.as_raw())) }
    }

    /// Copies all the weights of a model of the same design into a training plan. Records made
    /// before can no longer be differentiated. It is [`Busy`](crate::ErrorKind::Busy) while
    /// another thread runs a call on the plan, as is such a call meanwhile.
    pub fn set_weights(&self, model: &Model) -> Result<()> {
        // SAFETY: a plain call, under the plan's own lock.
        check(unsafe { sys::rnn_plan_set_weights(self.as_raw(), model.as_raw()) })
    }

    /// Copies all of a training plan's weights into a model of the same design.
    pub fn read_weights(&self, model: &mut Model) -> Result<()> {
        // SAFETY: a plain call, under the plan's own lock.
        check(unsafe { sys::rnn_plan_get_weights(self.as_raw(), model.as_raw()) })
    }

    /// The C API's handle, which stays this value's.
    pub fn as_raw(&self) -> *mut sys::rnn_plan {
        self.0 .0.raw()
    }

    fn query(&self, key: i32) -> usize {
        // SAFETY: a plain call.
        ffi::property(|out| unsafe { sys::rnn_plan_query(self.as_raw(), key, out) })
    }

    fn try_query(&self, key: i32) -> Result<usize> {
        // SAFETY: a plain call.
        ffi::answer(|out| unsafe { sys::rnn_plan_query(self.as_raw(), key, out) })
    }

    fn query_layer(&self, layer: usize, key: i32) -> Result<i64> {
        // SAFETY: a plain call.
        ffi::output(0, |out| unsafe {
            sys::rnn_plan_query_layer(self.as_raw(), index(layer), key, out)
        })
    }
}
