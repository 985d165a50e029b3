use crate::sys;
use std::fmt;
use std::ops::{BitOr, BitOrAssign};

/// How a call runs. Join flags with `|`. A call also has its model's
/// [`call_flags`](crate::Model::call_flags), unless it names a layout or steps of its own.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct CallFlags(i32);

impl CallFlags {
    /// Each row starts from the model's initial state, and arrays are `[steps, batch, width]`.
    pub const NONE: Self = Self(0);
    /// Each row starts from the session's state. A call after a state was set must have this.
    pub const CONTINUE: Self = Self(sys::RNN_CONTINUE);
    /// Arrays are `[batch, steps, width]`.
    pub const BATCH_FIRST: Self = Self(sys::RNN_BATCH_FIRST);
    /// Each row ends at its own length, from [`set_lengths`](crate::Session::set_lengths).
    pub const USE_LENGTHS: Self = Self(sys::RNN_USE_LENGTHS);
    /// The output is `[batch, width]`, from each row's last valid step.
    pub const LAST_STEP: Self = Self(sys::RNN_LAST_STEP);
    /// The output is `[batch, width]`, from the last recurrent layer's final hidden states.
    pub const FINAL_STATE: Self = Self(sys::RNN_FINAL_STATE);
    /// A training plan runs as for inference.
    pub const NO_RECORD: Self = Self(sys::RNN_NO_RECORD);
    /// A backward call adds to the weights' gradients instead of replacing them.
    pub const ACCUMULATE: Self = Self(sys::RNN_ACCUMULATE);
    /// Changes nothing, since every call follows its model here. In C, a call must ask for that.
    pub const AS_MODEL: Self = Self(sys::RNN_AS_MODEL);
    /// A stream's input has ended, and its late outputs follow. The input's steps are counted, but
    /// not read. A row that was flushed takes no other steps until it is reset.
    pub const FLUSH: Self = Self(sys::RNN_FLUSH);
    /// [`Scores`](crate::Scores) holds probabilities, as from a softmax.
    pub const PROBABILITIES: Self = Self(sys::RNN_PROBABILITIES);
    /// Arrays are `[steps, batch, width]`, even if the model has [`Self::BATCH_FIRST`].
    pub const STEPS_FIRST: Self = Self(1 << 29);
    /// The output has every step, even if the model has [`Self::LAST_STEP`] or
    /// [`Self::FINAL_STATE`].
    pub const EVERY_STEP: Self = Self(1 << 30);

    /// The C API's value. It has no [`Self::STEPS_FIRST`] or [`Self::EVERY_STEP`], and refuses them.
    pub const fn bits(self) -> i32 {
        self.0
    }

    /// Whether all of `other` are among these.
    pub const fn contains(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    pub(crate) fn from_query(value: usize) -> Self {
        Self(i32::try_from(value).expect("flags are 32 bits wide"))
    }

    /// What the C API gets. The model's flags fill in what the call's leave open.
    #[inline]
    pub(crate) fn with_models(self, models: Self) -> Self {
        Self(self.0 & !Self::AS_MODEL.0)
            .settle(Self::BATCH_FIRST, Self::STEPS_FIRST, models)
            .settle(
                Self::LAST_STEP | Self::FINAL_STATE,
                Self::EVERY_STEP,
                models,
            )
    }

    /// What the C API gets in a call to which no model's flags apply.
    #[inline]
    pub(crate) fn without_model(self) -> Self {
        self.with_models(Self::NONE)
    }

    #[inline]
    fn settle(self, choices: Self, plain: Self, models: Self) -> Self {
        if self.0 & choices.0 != 0 {
            self // with `plain` as well, the library refuses the call
        } else if self.contains(plain) {
            Self(self.0 & !plain.0)
        } else {
            Self(self.0 | (models.0 & choices.0))
        }
    }

    pub(crate) fn returns_one_step(self) -> bool {
        self.contains(Self::LAST_STEP) || self.contains(Self::FINAL_STATE)
    }
}

impl fmt::Debug for CallFlags {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let all = [
            (Self::CONTINUE, "CONTINUE"),
            (Self::BATCH_FIRST, "BATCH_FIRST"),
            (Self::USE_LENGTHS, "USE_LENGTHS"),
            (Self::LAST_STEP, "LAST_STEP"),
            (Self::FINAL_STATE, "FINAL_STATE"),
            (Self::NO_RECORD, "NO_RECORD"),
            (Self::ACCUMULATE, "ACCUMULATE"),
            (Self::AS_MODEL, "AS_MODEL"),
            (Self::FLUSH, "FLUSH"),
            (Self::PROBABILITIES, "PROBABILITIES"),
            (Self::STEPS_FIRST, "STEPS_FIRST"),
            (Self::EVERY_STEP, "EVERY_STEP"),
        ];
        let names: Vec<_> = all
            .into_iter()
            .filter_map(|(flag, name)| self.contains(flag).then_some(name))
            .collect();
        if names.is_empty() {
            return formatter.write_str("NONE");
        }
        formatter.write_str(&names.join(" | "))
    }
}

impl BitOr for CallFlags {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for CallFlags {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}
