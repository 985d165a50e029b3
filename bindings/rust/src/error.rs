use crate::constants::constants;
use crate::{ffi, sys};
use std::fmt;

/// The result of a call that the library may refuse. A refused call changes nothing.
pub type Result<T> = std::result::Result<T, Error>;

constants! {
    /// Why a call was refused.
    ErrorKind {
        /// An argument has the wrong size or value.
        InvalidArgument = sys::RNN_INVALID_ARGUMENT,
        /// The library or the engine does not do this.
        Unsupported = sys::RNN_UNSUPPORTED,
        /// An allocation failed.
        OutOfMemory = sys::RNN_OUT_OF_MEMORY,
        /// A size is past one of the library's limits.
        LimitExceeded = sys::RNN_LIMIT_EXCEEDED,
        /// The file is not a model that the library reads.
        BadFile = sys::RNN_BAD_FILE,
        /// A file could not be read or written.
        Io = sys::RNN_IO_ERROR,
        /// The device failed.
        Device = sys::RNN_DEVICE_ERROR,
        /// A fault in the library.
        Internal = sys::RNN_INTERNAL_ERROR,
        /// The calls before this one have not prepared for it.
        InvalidState = sys::RNN_INVALID_STATE,
        /// A training plan's weights were to change while another thread used them.
        Busy = sys::RNN_BUSY,
        /// Gradients, a loss or weights are NaN or infinite, or would be.
        NotFinite = sys::RNN_NOT_FINITE,
    }
}

/// A refusal. Its text names the argument, what was given and what was expected.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: String) -> Self {
        Self { kind, message }
    }

    pub(crate) fn invalid_argument(message: String) -> Self {
        Self::new(ErrorKind::InvalidArgument, message)
    }

    #[cold]
    fn last(status: sys::rnn_status) -> Self {
        // SAFETY: the text is this thread's, and is copied before its next call.
        let message = unsafe { ffi::owned_text(sys::rnn_last_error()) };
        let kind = ErrorKind::from_raw(status).unwrap_or(ErrorKind::Internal);
        Self::new(kind, message)
    }

    /// Why the call was refused.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

#[inline]
pub(crate) fn check(status: sys::rnn_status) -> Result<()> {
    match status {
        sys::RNN_OK => Ok(()),
        _ => Err(Error::last(status)),
    }
}
