use crate::ElementType;

/// The bits of a bfloat16. [`Tensor::copy_from`](crate::Tensor::copy_from) converts them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct Bf16(pub u16);

/// The bits of an IEEE half. [`Tensor::copy_from`](crate::Tensor::copy_from) converts them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct F16(pub u16);

/// A truth value, true unless it is 0. A `bool` would not do, since it may not hold other bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct Bool(pub u8);

impl From<bool> for Bool {
    fn from(value: bool) -> Self {
        Self(value.into())
    }
}

impl From<Bool> for bool {
    fn from(value: Bool) -> Self {
        value.0 != 0
    }
}

/// A type that a tensor can hold.
///
/// The library trusts the type's size and writes any bits to it, so no other type can join:
///
/// ```compile_fail,E0277
/// #[derive(Clone, Copy)]
/// struct Small(u8);
/// impl rnn::Element for Small {
///     const TYPE: rnn::ElementType = rnn::ElementType::F32;
/// }
/// ```
pub trait Element: Copy + sealed::Sealed {
    /// The library's name for the type.
    const TYPE: ElementType;
}

mod sealed {
    pub trait Sealed {}
}

macro_rules! elements {
    ($($element:ty => $name:ident),*) => {$(
        impl sealed::Sealed for $element {}
        impl Element for $element {
            const TYPE: ElementType = ElementType::$name;
        }
    )*};
}
elements!(f32 => F32, Bf16 => Bf16, F16 => F16, Bool => Bool);
elements!(u8 => U8, i8 => S8, i16 => S16, i32 => S32, i64 => S64);
