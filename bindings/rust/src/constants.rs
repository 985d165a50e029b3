//! The library's enumerations. Each displays as the library's short name, such as `log_softmax`.

use crate::enumeration::enumeration;
use crate::{sys, Error, ErrorKind, Result};

include!(concat!(env!("RNN_GENERATED"), "/enumerations.rs"));
