//! What every call into the library shares.
//!
//! The library checks each argument, and a buffer's count against the one that it expects. A call
//! is therefore sound if its handles are alive, each pointer comes with its own slice's length,
//! and `&mut` guards whatever it writes. Comments say "a plain call" where nothing more is needed.

use crate::error::check;
use crate::{sys, Error, ErrorKind, Result};
use std::ffi::CString;
use std::ptr;

/// Owns one of the library's handles. It is neither `Send` nor `Sync`: each holder says which it is.
pub(crate) struct Handle<Raw> {
    raw: *mut Raw,
    destroy: unsafe extern "C" fn(*mut Raw),
}

impl<Raw> Handle<Raw> {
    /// # Safety
    /// On success `create` stores a new handle of the kind that `destroy` takes.
    pub(crate) unsafe fn new(
        destroy: unsafe extern "C" fn(*mut Raw),
        create: impl FnOnce(*mut *mut Raw) -> sys::rnn_status,
    ) -> Result<Self> {
        let raw = output(ptr::null_mut(), create)?;
        Ok(Self { raw, destroy })
    }

    pub(crate) fn raw(&self) -> *mut Raw {
        self.raw
    }
}

impl<Raw> Drop for Handle<Raw> {
    fn drop(&mut self) {
        // SAFETY: this is the handle's only owner, and handles may go in any order.
        unsafe { (self.destroy)(self.raw) }
    }
}

/// The value that `call` stores over `initial`.
pub(crate) fn output<T>(mut initial: T, call: impl FnOnce(*mut T) -> sys::rnn_status) -> Result<T> {
    check(call(&mut initial))?;
    Ok(initial)
}

/// The answer to a query for a count.
pub(crate) fn answer(query: impl FnOnce(*mut i64) -> sys::rnn_status) -> Result<usize> {
    Ok(output(0, query)? as usize)
}

/// The answer to a query that only a dead or busy handle could refuse.
pub(crate) fn property(query: impl FnOnce(*mut i64) -> sys::rnn_status) -> usize {
    answer(query).expect("a live handle answers")
}

// These two saturate, so that the library refuses a value that would have wrapped to a valid one.
#[inline]
pub(crate) fn size(value: usize) -> i64 {
    value.try_into().unwrap_or(i64::MAX)
}

#[inline]
pub(crate) fn index(value: usize) -> i32 {
    value.try_into().unwrap_or(i32::MAX)
}

pub(crate) fn count<T>(slice: &[T]) -> i64 {
    size(slice.len())
}

pub(crate) fn optional_buffer(buffer: Option<&mut [f32]>) -> (*mut f32, i64) {
    buffer.map_or((ptr::null_mut(), 0), |data| {
        let count = count(data);
        (data.as_mut_ptr(), count)
    })
}

/// A new array of this shape, which `fill` writes. Unlike `vec!`, this survives a lack of memory.
pub(crate) fn filled<T: Clone + Default>(
    shape: &[usize],
    fill: impl FnOnce(&mut [T]) -> Result<()>,
) -> Result<Vec<T>> {
    let count = shape.iter().copied().fold(1, usize::saturating_mul);
    let mut values = Vec::new();
    values.try_reserve_exact(count).map_err(|_| {
        let message = format!("no memory for a result of the shape {shape:?}");
        Error::new(ErrorKind::OutOfMemory, message)
    })?;
    values.resize(count, T::default());
    fill(&mut values)?;
    Ok(values)
}

pub(crate) fn c_text(name: &str, text: impl Into<Vec<u8>>) -> Result<CString> {
    CString::new(text).map_err(|error| {
        let at = error.nul_position();
        Error::invalid_argument(format!("{name} has a NUL character at byte {at}"))
    })
}
