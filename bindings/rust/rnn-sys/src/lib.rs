//! Raw declarations of `rnn_c.h` and `rnn_c_opencl.h`, which document them.
//! The `rnn` crate is the safe layer above this one.

#![no_std]
#![allow(non_camel_case_types)]

use core::ffi::{c_char, c_void};

// As the OpenCL crates declare them, so that their handles need no cast.
pub type cl_context = *mut c_void;
pub type cl_device_id = *mut c_void;
pub type cl_command_queue = *mut c_void;
pub type cl_mem = *mut c_void;
pub type cl_event = *mut c_void;

include!("generated.rs");
include!(concat!(env!("OUT_DIR"), "/constants.rs"));
