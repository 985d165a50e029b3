use crate::error::check;
use crate::ffi::{self, count, Handle};
use crate::{sys, OptimizerKind, OptimizerOption, Plan, Result, Session};

/// Changes a training plan's weights by a session's gradients. Like a session, it is `Send` alone.
///
/// ```
/// use rnn::*;
///
/// let mut model = Model::new(1)?;
/// model.add_recurrent(Cell::Lstm, 8, Direction::Forward)?;
/// model.add_dense(1, Activation::Identity)?;
/// model.initialize_weights(1)?;
///
/// let plan = Plan::with_options(&Engine::cpu()?, &model, Options::new().training(true))?;
/// let mut session = Session::new(&plan)?;
/// let mut optimizer = Optimizer::new(&plan, OptimizerKind::AdamW)?;
/// optimizer.set(OptimizerOption::LearningRate, 0.02)?;
///
/// let (input, target) = ([1.0, 0.0, -1.0, 0.0], [0.0, 1.0, 0.0, -1.0]);
/// let mut loss = f64::INFINITY;
/// for _ in 0..200 {
///     let mut output = session.run(4, 1, &input, CallFlags::NONE)?;
///     loss = session.mean_squared_error_in_place(&mut output, &target)?;
///     session.backward(&output, None, CallFlags::NONE)?;
///     optimizer.step(&mut session)?;
/// }
/// assert!(loss < 1e-3);
/// plan.read_weights(&mut model)?;
/// # Ok::<(), Error>(())
/// ```
pub struct Optimizer(Handle<sys::rnn_optimizer>);

// SAFETY: an optimizer serves one thread at a time, whichever that is.
unsafe impl Send for Optimizer {}

impl Optimizer {
    /// An optimizer with its kind's default options.
    pub fn new(plan: &Plan, kind: OptimizerKind) -> Result<Self> {
        // SAFETY: a plain call, which makes an optimizer.
        unsafe {
            Handle::new(sys::rnn_optimizer_destroy, |out| {
                sys::rnn_optimizer_create(plan.as_raw(), kind as i32, out)
            })
        }
        .map(Self)
    }

    /// Sets an option. One of the other kind of optimizer is refused.
    pub fn set(&mut self, option: OptimizerOption, value: f64) -> Result<()> {
        self.store(option as i32, value)
    }

    /// An option's value.
    pub fn get(&self, option: OptimizerOption) -> Result<f64> {
        self.query(option as i32)
    }

    /// Takes one step, and leaves the gradients as they are. It is refused if they are not finite,
    /// and [`Busy`](crate::ErrorKind::Busy) while another thread runs a call on the plan.
    pub fn step(&mut self, session: &mut Session) -> Result<()> {
        // SAFETY: a plain call, under the plan's own lock.
        check(unsafe { sys::rnn_optimizer_step(self.as_raw(), session.as_raw()) })
    }

    /// The number of steps taken.
    pub fn step_count(&self) -> u64 {
        self.property(sys::RNN_OPTIMIZER_STEP_COUNT) as u64
    }

    /// To resume from a checkpoint, set this and the moments.
    pub fn set_step_count(&mut self, step_count: u64) -> Result<()> {
        self.store(sys::RNN_OPTIMIZER_STEP_COUNT, step_count as f64)
    }

    /// The gradients' norm at the last step, before any scaling.
    pub fn gradient_norm(&self) -> f64 {
        self.property(sys::RNN_OPTIMIZER_GRADIENT_NORM)
    }

    /// The length of the moments.
    pub fn moment_count(&self) -> usize {
        self.property(sys::RNN_OPTIMIZER_MOMENT_COUNT) as usize
    }

    /// SGD's momentum, or AdamW's first and then second moments, each laid out as the flat gradient.
    pub fn moments(&self) -> Result<Vec<f32>> {
        ffi::filled(&[self.moment_count()], |moments| self.read_moments(moments))
    }

    /// As [`moments`](Self::moments), into a slice.
    pub fn read_moments(&self, moments: &mut [f32]) -> Result<()> {
        let count = count(moments);
        // SAFETY: a plain call.
        check(unsafe { sys::rnn_optimizer_get_moments(self.as_raw(), moments.as_mut_ptr(), count) })
    }

    /// Restores what [`moments`](Self::moments) gave.
    pub fn set_moments(&mut self, moments: &[f32]) -> Result<()> {
        // SAFETY: a plain call.
        check(unsafe {
            sys::rnn_optimizer_set_moments(self.as_raw(), moments.as_ptr(), count(moments))
        })
    }

    /// The C API's handle, which stays this value's.
    pub fn as_raw(&self) -> *mut sys::rnn_optimizer {
        self.0.raw()
    }

    fn store(&mut self, key: i32, value: f64) -> Result<()> {
        // SAFETY: a plain call.
        check(unsafe { sys::rnn_optimizer_set(self.as_raw(), key, value) })
    }

    fn query(&self, key: i32) -> Result<f64> {
        // SAFETY: a plain call.
        ffi::output(0.0, |out| unsafe {
            sys::rnn_optimizer_get(self.as_raw(), key, out)
        })
    }

    fn property(&self, key: i32) -> f64 {
        self.query(key)
            .expect("every kind of optimizer has this key")
    }
}
