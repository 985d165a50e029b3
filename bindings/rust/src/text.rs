//! Text that the library gives out.

use crate::sys;
use std::ffi::{c_char, CStr};

/// # Safety
/// `text` points to a C string.
pub(crate) unsafe fn owned_text(text: *const c_char) -> String {
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into()
}

pub(crate) fn name_of(constant: i32) -> String {
    // SAFETY: any value may be asked for.
    let name = unsafe { sys::rnn_constant_name(constant) };
    if name.is_null() {
        return constant.to_string();
    }
    // SAFETY: the text is static.
    unsafe { owned_text(name) }
}
