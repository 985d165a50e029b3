//! What every enumeration of the library offers. rnn-sys writes the calls of this macro from rnn_c.h.

/// The caller has `Error`, `ErrorKind` and `Result` in scope.
macro_rules! enumeration {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $raw:path,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        #[repr(i32)]
        pub enum $name {
            $($(#[$variant_doc])* $variant = $raw,)*
        }

        impl $name {
            /// The variant for a constant of the C API. A later library may have more of them.
            pub fn from_raw(raw: i32) -> Result<Self> {
                match raw {
                    $($raw => Ok(Self::$variant),)*
                    _ => Err(Error::new(
                        ErrorKind::Unsupported,
                        format!("{raw} is no {} that this crate knows", stringify!($name)),
                    )),
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                formatter.pad(&crate::text::name_of(*self as i32))
            }
        }
    };
}
pub(crate) use enumeration;
