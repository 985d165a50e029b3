use crate::enumeration::enumeration;
use crate::{sys, text};
use std::fmt;

/// The result of a call that the library may refuse. A refused call changes nothing.
pub type Result<T> = std::result::Result<T, Error>;

include!(concat!(env!("RNN_GENERATED"), "/error_kind.rs"));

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
        let message = unsafe { text::owned_text(sys::rnn_last_error()) };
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
