//! Runs through ports.
//!
//! The library keeps a tensor bound until it is told otherwise, which no borrow can follow. So only
//! [`Bindings`] can start a run or a backward run, and each begins with nothing bound. One that is
//! leaked leaves pointers in the library that are dropped before anything could read them.
//! Generating, and saving or restoring a row, may use what is bound, as a run does.

use crate::error::check;
use crate::ffi::{c_text, count, size};
use crate::streams::row_or_all;
use crate::{
    sys, CallFlags, Element, ElementType, Engine, PortSide, Record, Result, Session, Tensor,
};
use std::ffi::CString;
use std::{fmt, ptr};

/// What a session keeps of the ports that have been bound, so that doing it again allocates nothing.
#[derive(Default)]
pub(crate) struct Slots {
    slots: Vec<Slot>,
    host: Option<Engine>,
}

/// What a bound tensor is to its name.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Input,
    Output,
    Gradient(PortSide),
}

struct Slot {
    place: Place,
    name: CString,
    is_bound: bool,
    wrapper: Option<Wrapper>,
}

/// The tensor around a port's last slice. It dangles between runs.
struct Wrapper {
    tensor: Tensor<'static>,
    element_type: ElementType,
    shape: Vec<usize>,
}

impl Slot {
    /// # Safety
    /// `session` is alive. `tensor` is null, or is valid in any run before it is unbound.
    unsafe fn bind(
        &mut self,
        session: *mut sys::rnn_session,
        tensor: *mut sys::rnn_tensor,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        check(unsafe {
            match self.place {
                Place::Input => sys::rnn_session_bind_input(session, self.name.as_ptr(), tensor),
                Place::Output => sys::rnn_session_bind_output(session, self.name.as_ptr(), tensor),
                Place::Gradient(side) => {
                    sys::rnn_session_bind_gradient(session, side as i32, self.name.as_ptr(), tensor)
                }
            }
        })?;
        self.is_bound = !tensor.is_null();
        Ok(())
    }
}

/// The memory of one run, from [`Session::bind`]. It borrows all of it until the run is over:
///
/// ```compile_fail,E0505
/// # fn step(session: &mut rnn::Session) -> rnn::Result<()> {
/// let frame = vec![0.0f32; 4];
/// let bindings = session.bind().input("x", &frame, &[4])?;
/// drop(frame);
/// bindings.run(rnn::CallFlags::NONE)
/// # }
/// ```
///
/// Nor can an output's memory be bound twice, except by [`in_place`](Self::in_place):
///
/// ```compile_fail,E0502
/// # fn step(session: &mut rnn::Session, frame: &mut [f32]) -> rnn::Result<()> {
/// let bindings = session.bind().input("x", frame, &[4])?.output("y", frame, &[4])?;
/// bindings.run(rnn::CallFlags::NONE)
/// # }
/// ```
#[must_use = "nothing happens before run or prepare"]
pub struct Bindings<'run> {
    pub(crate) session: &'run mut Session,
}

impl<'run> Bindings<'run> {
    /// Binds the dense elements at the start of a slice.
    pub fn input<T: Element>(self, name: &str, data: &'run [T], shape: &[usize]) -> Result<Self> {
        let data = ptr::from_ref(data).cast_mut();
        // SAFETY: the slice is borrowed for `'run`, and an input is only read.
        unsafe { self.bind_slice(Place::Input, name, data, shape) }
    }

    /// Likewise, in the shape that the run gives. An output need not be bound.
    pub fn output<T: Element>(
        self,
        name: &str,
        data: &'run mut [T],
        shape: &[usize],
    ) -> Result<Self> {
        // SAFETY: the slice is borrowed mutably for `'run`.
        unsafe { self.bind_slice(Place::Output, name, data, shape) }
    }

    /// As [`input`](Self::input), in any layout, quantized, or on a device.
    pub fn input_tensor(self, name: &str, tensor: &'run Tensor<'_>) -> Result<Self> {
        // SAFETY: the tensor is borrowed for `'run`, and an input is only read.
        unsafe { self.bind_tensor(Place::Input, name, tensor.as_raw()) }
    }

    /// As [`output`](Self::output), in any layout, quantized, or on a device.
    pub fn output_tensor(self, name: &str, tensor: &'run mut Tensor<'_>) -> Result<Self> {
        // SAFETY: the tensor is borrowed mutably for `'run`.
        unsafe { self.bind_tensor(Place::Output, name, tensor.as_raw()) }
    }

    /// Binds one tensor as an input and as an output, which then replaces it.
    pub fn in_place(self, input: &str, output: &str, tensor: &'run mut Tensor<'_>) -> Result<Self> {
        // SAFETY: the tensor is borrowed mutably for `'run`, and the library allows this overlap.
        unsafe {
            self.bind_tensor(Place::Input, input, tensor.as_raw())?
                .bind_tensor(Place::Output, output, tensor.as_raw())
        }
    }

    /// Binds what [`backward`](Self::backward) reads. An output without one counts as zeros.
    pub fn output_gradient<T: Element>(
        self,
        name: &str,
        data: &'run [T],
        shape: &[usize],
    ) -> Result<Self> {
        let data = ptr::from_ref(data).cast_mut();
        // SAFETY: the slice is borrowed for `'run`, and an output's gradient is only read.
        unsafe { self.bind_slice(Place::Gradient(PortSide::OutputPort), name, data, shape) }
    }

    /// Binds where [`backward`](Self::backward) writes an input's gradient, even a carried one's.
    pub fn input_gradient<T: Element>(
        self,
        name: &str,
        data: &'run mut [T],
        shape: &[usize],
    ) -> Result<Self> {
        // SAFETY: the slice is borrowed mutably for `'run`.
        unsafe { self.bind_slice(Place::Gradient(PortSide::InputPort), name, data, shape) }
    }

    /// Likewise, for one of the [`named_weights`](crate::Model::named_weights). An optimizer needs
    /// none bound.
    pub fn weight_gradient<T: Element>(
        self,
        name: &str,
        data: &'run mut [T],
        shape: &[usize],
    ) -> Result<Self> {
        // SAFETY: the slice is borrowed mutably for `'run`.
        unsafe { self.bind_slice(Place::Gradient(PortSide::WeightPort), name, data, shape) }
    }

    /// As [`output_gradient`](Self::output_gradient), in any type and layout.
    pub fn output_gradient_tensor(self, name: &str, tensor: &'run Tensor<'_>) -> Result<Self> {
        // SAFETY: the tensor is borrowed for `'run`, and an output's gradient is only read.
        unsafe { self.bind_tensor(Place::Gradient(PortSide::OutputPort), name, tensor.as_raw()) }
    }

    /// As [`input_gradient`](Self::input_gradient), in any type and layout.
    pub fn input_gradient_tensor(self, name: &str, tensor: &'run mut Tensor<'_>) -> Result<Self> {
        // SAFETY: the tensor is borrowed mutably for `'run`.
        unsafe { self.bind_tensor(Place::Gradient(PortSide::InputPort), name, tensor.as_raw()) }
    }

    /// As [`weight_gradient`](Self::weight_gradient), in any type and layout.
    pub fn weight_gradient_tensor(self, name: &str, tensor: &'run mut Tensor<'_>) -> Result<Self> {
        // SAFETY: the tensor is borrowed mutably for `'run`.
        unsafe { self.bind_tensor(Place::Gradient(PortSide::WeightPort), name, tensor.as_raw()) }
    }

    /// Does now what the first run would have to, and changes no state. Binding the same ports in
    /// the same types and shapes is then real time, and so is the run, as after
    /// [`Session::reserve`], while the values on which a shape or a branch depends stay too.
    pub fn prepare(self) -> Result<()> {
        // SAFETY: all that is bound is borrowed by `self`.
        check(unsafe { sys::rnn_session_prepare(self.session.as_raw()) })
    }

    /// The flags are [`CallFlags::CONTINUE`], [`CallFlags::USE_LENGTHS`], [`CallFlags::FLUSH`] and
    /// [`CallFlags::NO_RECORD`]. A run that fails leaves the states as they were.
    pub fn run(self, flags: CallFlags) -> Result<()> {
        // SAFETY: all that is bound is borrowed by `self`.
        check(unsafe { sys::rnn_session_run(self.session.as_raw(), flags.bits()) })
    }

    /// Differentiates a run of a graph that is no chain: a record's, or the session's last recorded
    /// one. Only gradients need be bound. The flags are [`CallFlags::NONE`] or
    /// [`CallFlags::ACCUMULATE`]. Copy the outputs that were not bound first.
    pub fn backward(self, record: Option<&Record>, flags: CallFlags) -> Result<()> {
        let record = record.map_or(ptr::null_mut(), Record::as_raw);
        // SAFETY: all that is bound is borrowed by `self`, and a record has copies of its inputs.
        check(unsafe { sys::rnn_session_run_backward(self.session.as_raw(), record, flags.bits()) })
    }

    /// As [`Session::restore_state`]. A row needs the inputs to enter a stream that has not begun, if
    /// the model leaves other sizes open than steps and rows, or a shape follows their values.
    pub fn restore_state(self, saved: &[u8], row: Option<usize>) -> Result<()> {
        let (count, saved) = (count(saved), saved.as_ptr().cast());
        // SAFETY: all that is bound is borrowed by `self`.
        check(unsafe {
            sys::rnn_session_restore_state(self.session.as_raw(), row_or_all(row), saved, count)
        })
    }

    /// # Safety
    /// The library may read `data` for `'run`, and write to it if the place is one that it fills.
    unsafe fn bind_slice<T: Element>(
        mut self,
        place: Place,
        name: &str,
        data: *mut [T],
        shape: &[usize],
    ) -> Result<Self> {
        let at = self.slot(place, name)?;
        let Slots { slots, host } = &mut self.session.slots;
        let tensor = match &mut slots[at].wrapper {
            Some(last) if last.element_type == T::TYPE && last.shape == shape => {
                let tensor = last.tensor.as_raw();
                // SAFETY: the caller's promise; the type is the tensor's, and the count is checked.
                check(unsafe { sys::rnn_tensor_set_data(tensor, data.cast(), size(data.len())) })?;
                tensor
            }
            other => {
                let host = match host {
                    Some(host) => host,
                    None => host.insert(Engine::cpu()?),
                };
                let wrapper = Wrapper {
                    // SAFETY: the caller's promise, since the tensor is only used while it is bound.
                    tensor: unsafe { Tensor::wrap_raw(host, data, shape, None) }?,
                    element_type: T::TYPE,
                    shape: shape.to_vec(),
                };
                other.insert(wrapper).tensor.as_raw()
            }
        };
        // SAFETY: the caller's promise.
        unsafe { self.bind_tensor(place, name, tensor) }
    }

    /// # Safety
    /// The library may read the tensor's elements for `'run`, and write to them if the place is one
    /// that it fills.
    unsafe fn bind_tensor(
        mut self,
        place: Place,
        name: &str,
        tensor: *mut sys::rnn_tensor,
    ) -> Result<Self> {
        let (at, session) = (self.slot(place, name)?, self.session.as_raw());
        // SAFETY: the caller's promise; no run after `'run` finds the tensor bound.
        unsafe { self.session.slots.slots[at].bind(session, tensor) }?;
        Ok(self)
    }

    fn slot(&mut self, place: Place, name: &str) -> Result<usize> {
        let session = self.session.as_raw();
        let slots = &mut self.session.slots.slots;
        let is_meant = |slot: &Slot| slot.place == place && slot.name.as_bytes() == name.as_bytes();
        if let Some(at) = slots.iter().position(is_meant) {
            return Ok(at);
        }
        let mut slot = Slot {
            place,
            name: c_text("the name", name)?,
            is_bound: false,
            wrapper: None,
        };
        // SAFETY: nothing is bound. The call refuses a name that is no port's.
        unsafe { slot.bind(session, ptr::null_mut()) }?;
        slots.push(slot);
        Ok(slots.len() - 1)
    }

    fn unbind_all(&mut self) {
        let session = self.session.as_raw();
        let slots = self.session.slots.slots.iter_mut();
        for slot in slots.filter(|slot| slot.is_bound) {
            // SAFETY: nothing is bound.
            unsafe { slot.bind(session, ptr::null_mut()) }.expect("the port was bound");
        }
    }
}

// Otherwise the next run's thread would be the one to free a tensor that has been dropped.
impl Drop for Bindings<'_> {
    fn drop(&mut self) {
        self.unbind_all();
    }
}

impl fmt::Debug for Bindings<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bound = self.session.slots.slots.iter().filter(|slot| slot.is_bound);
        let names: Vec<_> = bound.map(|slot| &slot.name).collect();
        formatter.debug_tuple("Bindings").field(&names).finish()
    }
}

/// # Ports
impl Session {
    /// Begins a run through the model's ports, with none of them bound.
    pub fn bind(&mut self) -> Bindings<'_> {
        let mut bindings = Bindings { session: self };
        bindings.unbind_all(); // the last one may have been leaked
        bindings
    }

    pub(crate) fn unbind_all(&mut self) {
        drop(self.bind());
    }

    /// A new tensor on the host, with what the last run gave an output that was not bound. After
    /// [`Bindings::prepare`] it has the shape that the next run will give, and holds zeros.
    pub fn copy_output(&self, name: &str) -> Result<Tensor<'static>> {
        let name = c_text("the name", name)?;
        // SAFETY: a plain call, which makes a tensor with memory of its own and reads no bound one.
        unsafe {
            Tensor::create(|out| sys::rnn_session_copy_output(self.as_raw(), name.as_ptr(), out))
        }
    }

    /// Sets a carried state, by its input's name. The next run must have [`CallFlags::CONTINUE`].
    pub fn set_carried(&mut self, input: &str, value: &Tensor<'_>) -> Result<()> {
        let input = c_text("the input", input)?;
        // SAFETY: a plain call, which copies the value.
        check(unsafe {
            sys::rnn_session_set_carried(self.as_raw(), input.as_ptr(), value.as_raw())
        })
    }

    /// Reads a carried state, by its input's name, into a tensor of its shape.
    pub fn read_carried(&self, input: &str, value: &mut Tensor<'_>) -> Result<()> {
        let input = c_text("the input", input)?;
        // SAFETY: a plain call.
        check(unsafe {
            sys::rnn_session_get_carried(self.as_raw(), input.as_ptr(), value.as_raw())
        })
    }
}
