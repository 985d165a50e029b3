//! What the searches return.

use crate::{ffi, Result};

/// A sequence that a search has found.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Hypothesis {
    /// The tokens, labels or tags, without padding.
    pub tokens: Vec<i32>,
    /// The natural logarithm of their probability.
    pub log_probability: f32,
}

/// The arrays that a search fills. Each row of tokens is filled up with -1.
pub(crate) struct Found {
    pub(crate) tokens: Vec<i32>,
    pub(crate) log_probabilities: Vec<f32>,
}

impl Found {
    pub(crate) fn new(rows: usize, most_tokens: usize) -> Result<Self> {
        Ok(Self {
            tokens: ffi::filled(&[rows, most_tokens], |_| Ok(()))?,
            log_probabilities: ffi::filled(&[rows], |_| Ok(()))?,
        })
    }

    /// The tokens are `[rows, most tokens]` if `is_rows_first`, and otherwise the transpose.
    pub(crate) fn hypotheses(&self, is_rows_first: bool) -> Vec<Hypothesis> {
        let rows = self.log_probabilities.len();
        let most_tokens = self.tokens.len().checked_div(rows).unwrap_or(0);
        let (row_stride, step_stride) = if is_rows_first {
            (most_tokens, 1)
        } else {
            (1, rows)
        };
        let of_row = |row| Hypothesis {
            tokens: (0..most_tokens)
                .map(|step| self.tokens[row * row_stride + step * step_stride])
                .take_while(|&token| token >= 0)
                .collect(),
            log_probability: self.log_probabilities[row],
        };
        (0..rows).map(of_row).collect()
    }
}
