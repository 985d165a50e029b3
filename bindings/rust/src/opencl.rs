//! For a program that has OpenCL objects of its own. Other programs need only
//! [`EngineKind::OpenCl`](crate::EngineKind::OpenCl).
//!
//! The handles are raw, so any OpenCL crate will do. The library retains each object that it is
//! given. An object that a function here gives is borrowed, for as long as its holder lives.

use crate::ffi::{self, count, size, Handle};
use crate::tensor::Layout;
use crate::{sys, CallFlags, ElementType, Engine, Plan, Record, Result, Session, Tensor};
use std::ptr;
pub use sys::{cl_command_queue, cl_context, cl_device_id, cl_event, cl_mem};

/// An engine on one of a context's devices.
///
/// # Safety
/// `context` and `device` are live OpenCL objects.
pub unsafe fn create_engine(context: cl_context, device: cl_device_id) -> Result<Engine> {
    // SAFETY: the caller's promise.
    unsafe {
        Handle::new(sys::rnn_engine_destroy, |out| {
            sys::rnn_opencl_engine_create(context, device, out)
        })
    }
    .map(Engine)
}

/// An OpenCL engine's context.
pub fn context(engine: &Engine) -> Result<cl_context> {
    // SAFETY: a plain call.
    ffi::output(ptr::null_mut(), |out| unsafe {
        sys::rnn_opencl_engine_get_context(engine.as_raw(), out)
    })
}

/// An OpenCL engine's device.
pub fn device(engine: &Engine) -> Result<cl_device_id> {
    // SAFETY: a plain call.
    ffi::output(ptr::null_mut(), |out| unsafe {
        sys::rnn_opencl_engine_get_device(engine.as_raw(), out)
    })
}

/// A session on an in-order queue, of the context and the device of the plan's engine.
///
/// # Safety
/// `queue` is a live OpenCL object.
pub unsafe fn create_session(plan: &Plan, queue: cl_command_queue) -> Result<Session> {
    // SAFETY: the caller's promise.
    let handle = unsafe {
        Handle::new(sys::rnn_session_destroy, |out| {
            sys::rnn_opencl_session_create(plan.as_raw(), queue, out)
        })
    }?;
    Ok(Session::around(handle, plan))
}

/// The queue of a session on an OpenCL plan.
pub fn queue(session: &Session) -> Result<cl_command_queue> {
    // SAFETY: a plain call.
    ffi::output(ptr::null_mut(), |out| unsafe {
        sys::rnn_opencl_session_get_queue(session.as_raw(), out)
    })
}

/// A tensor in a buffer of the engine's context, `offset` elements from its start.
/// Without strides it is dense.
///
/// # Safety
/// `buffer` is a live OpenCL object that kernels may read and write. Nothing else writes to the
/// tensor's elements during a call that uses it, nor reads them during one that writes to it. Host
/// memory behind the buffer lasts for `'memory`.
pub unsafe fn wrap_tensor<'memory>(
    engine: &Engine,
    element_type: ElementType,
    shape: &[usize],
    strides: Option<&[usize]>,
    buffer: cl_mem,
    offset: usize,
) -> Result<Tensor<'memory>> {
    let layout = Layout::new(shape, strides)?;
    // SAFETY: the caller's promise.
    unsafe {
        Tensor::create(|out| {
            sys::rnn_opencl_tensor_wrap(
                engine.as_raw(),
                element_type as i32,
                layout.shape(),
                layout.strides(),
                layout.rank(),
                buffer,
                size(offset),
                out,
            )
        })
    }
}

/// The buffer of a tensor in device memory, and the number of elements before the tensor's first.
pub fn buffer(tensor: &Tensor<'_>) -> Result<(cl_mem, usize)> {
    let mut offset = 0;
    // SAFETY: a plain call.
    let buffer = ffi::output(ptr::null_mut(), |out| unsafe {
        sys::rnn_opencl_tensor_get_buffer(tensor.as_raw(), out, &mut offset)
    })?;
    Ok((buffer, offset as usize))
}

/// As [`Session::execute_tensors`], on tensors in the device's memory, but returns once the work
/// is queued. It starts after the events of `wait`. The result marks its end; the caller releases it.
///
/// # Safety
/// The events are live. Until the work ends, nothing that is not ordered after it writes to the
/// input or uses the output.
pub unsafe fn execute(
    session: &mut Session,
    input: &Tensor<'_>,
    output: &mut Tensor<'_>,
    flags: CallFlags,
    wait: &[cl_event],
) -> Result<cl_event> {
    // SAFETY: the caller's promise.
    ffi::output(ptr::null_mut(), |done| unsafe {
        sys::rnn_opencl_execute(
            session.as_raw(),
            input.as_raw(),
            output.as_raw(),
            flags.with_models(session.model_flags).bits(),
            wait.as_ptr(),
            count(wait),
            done,
        )
    })
}

/// Is to [`Session::backward_tensors`] what [`execute`] is to its namesake.
///
/// # Safety
/// As for [`execute`], with the two gradients as its input and output.
pub unsafe fn backward(
    session: &mut Session,
    record: Option<&Record>,
    output_gradient: &Tensor<'_>,
    input_gradient: Option<&mut Tensor<'_>>,
    flags: CallFlags,
    wait: &[cl_event],
) -> Result<cl_event> {
    let record = record.map_or(ptr::null_mut(), Record::as_raw);
    let input_gradient = input_gradient.map_or(ptr::null_mut(), |tensor| tensor.as_raw());
    // SAFETY: the caller's promise.
    ffi::output(ptr::null_mut(), |done| unsafe {
        sys::rnn_opencl_backward(
            session.as_raw(),
            record,
            output_gradient.as_raw(),
            input_gradient,
            flags.bits(),
            wait.as_ptr(),
            count(wait),
            done,
        )
    })
}
