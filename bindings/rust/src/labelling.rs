//! CTC and CRF.

use crate::error::check;
use crate::ffi::{self, count, optional_buffer, size};
use crate::hypothesis::Found;
use crate::losses::LossArrays;
use crate::{sys, CallFlags, Hypothesis, Result};

/// Any model's output, `[steps, batch, classes]`, for CTC and for a linear-chain CRF. The values are
/// a slice, an array or a `Vec`, owned or borrowed. The `_in_place` losses need them mutable.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Scores<'a, Values = &'a [f32]> {
    values: Values,
    layout: Layout<'a>,
}

#[derive(Clone, Copy, Debug)]
struct Layout<'a> {
    steps: usize,
    batch: usize,
    classes: usize,
    lengths: &'a [i32],
    flags: CallFlags,
}

impl<'a, Values: AsRef<[f32]>> Scores<'a, Values> {
    /// Scores, which are taken through a softmax for CTC. Every row has all the steps.
    pub fn new(steps: usize, batch: usize, classes: usize, values: Values) -> Self {
        let layout = Layout {
            steps,
            batch,
            classes,
            lengths: &[],
            flags: CallFlags::NONE,
        };
        Self { values, layout }
    }

    /// Each row's number of steps.
    pub fn lengths(mut self, lengths: &'a [i32]) -> Self {
        self.layout.lengths = lengths;
        self
    }

    /// The flags are [`CallFlags::BATCH_FIRST`] and [`CallFlags::PROBABILITIES`]. No model's
    /// [`call_flags`](crate::Model::call_flags) apply here, so name the layout that its output has.
    pub fn flags(mut self, flags: CallFlags) -> Self {
        self.layout.flags = flags.without_model();
        self
    }

    /// Gives the values back, or the gradient that has replaced them.
    pub fn into_values(self) -> Values {
        self.values
    }

    /// PyTorch's loss: the mean over the rows of minus the log-likelihood over the number of labels.
    /// `labels` is `[batch, most labels]`, each row filled up with negative numbers. A row whose
    /// labels do not fit into its steps makes the loss infinite, and has a gradient of 0.
    pub fn ctc_loss(
        &self,
        blank: i32,
        labels: &[i32],
        gradient: Option<&mut [f32]>,
    ) -> Result<f64> {
        let arrays = LossArrays::apart(self.values.as_ref(), gradient);
        self.layout.ctc_loss(arrays, blank, labels)
    }

    /// Each row's labels. Without a `beam_width` they are those of the likeliest path, with that
    /// path's log-probability. Otherwise they are the best of a prefix beam search, with that of
    /// all their paths that the beam kept.
    pub fn ctc_decode(&self, blank: i32, beam_width: Option<usize>) -> Result<Vec<Hypothesis>> {
        let (values, layout) = (self.values.as_ref(), self.layout);
        let mut found = layout.room_for_results(values)?;
        // SAFETY: a plain call.
        check(unsafe {
            sys::rnn_ctc_decode(
                size(layout.steps),
                size(layout.batch),
                size(layout.classes),
                values.as_ptr(),
                count(values),
                layout.lengths.as_ptr(),
                count(layout.lengths),
                blank,
                beam_width.map_or(0, size),
                found.tokens.as_mut_ptr(),
                size(found.tokens.len()),
                found.log_probabilities.as_mut_ptr(),
                size(found.log_probabilities.len()),
                layout.flags.bits(),
            )
        })?;
        Ok(found.hypotheses(true))
    }

    /// The mean over the rows of minus the log-likelihood of `tags`, which has the scores' layout
    /// and one tag for each step. `transitions` is `[classes + 2, classes]`: the scores from each
    /// tag to the next, then those for starting, then those for ending. Minus infinity forbids one.
    /// A row whose tags are forbidden makes the loss infinite, and adds nothing to the gradients.
    pub fn crf_loss(
        &self,
        transitions: &[f32],
        tags: &[i32],
        gradient: Option<&mut [f32]>,
        transition_gradient: Option<&mut [f32]>,
    ) -> Result<f64> {
        let arrays = LossArrays::apart(self.values.as_ref(), gradient);
        self.layout
            .crf_loss(arrays, transitions, tags, transition_gradient)
    }

    /// Each row's likeliest tags, for the transitions of [`crf_loss`](Self::crf_loss). A row in
    /// which every sequence is forbidden has none.
    pub fn crf_decode(&self, transitions: &[f32]) -> Result<Vec<Vec<i32>>> {
        let rows = self.viterbi(transitions, false)?;
        Ok(rows.into_iter().map(|row| row.tokens).collect())
    }

    /// As [`crf_decode`](Self::crf_decode), with a further pass for the log-probabilities.
    pub fn crf_decode_with_log_probabilities(
        &self,
        transitions: &[f32],
    ) -> Result<Vec<Hypothesis>> {
        self.viterbi(transitions, true)
    }

    fn viterbi(
        &self,
        transitions: &[f32],
        wants_log_probabilities: bool,
    ) -> Result<Vec<Hypothesis>> {
        let (values, layout) = (self.values.as_ref(), self.layout);
        let mut found = layout.room_for_results(values)?;
        let (log_probabilities, log_probability_count) =
            optional_buffer(wants_log_probabilities.then_some(&mut found.log_probabilities));
        // SAFETY: a plain call.
        check(unsafe {
            sys::rnn_crf_decode(
                size(layout.steps),
                size(layout.batch),
                size(layout.classes),
                values.as_ptr(),
                count(values),
                layout.lengths.as_ptr(),
                count(layout.lengths),
                transitions.as_ptr(),
                count(transitions),
                found.tokens.as_mut_ptr(),
                size(found.tokens.len()),
                log_probabilities,
                log_probability_count,
                layout.flags.bits(),
            )
        })?;
        Ok(found.hypotheses(layout.flags.contains(CallFlags::BATCH_FIRST)))
    }
}

impl<Values: AsMut<[f32]>> Scores<'_, Values> {
    /// As [`ctc_loss`](Self::ctc_loss); the gradient replaces the values.
    pub fn ctc_loss_in_place(&mut self, blank: i32, labels: &[i32]) -> Result<f64> {
        let arrays = LossArrays::in_place(self.values.as_mut());
        self.layout.ctc_loss(arrays, blank, labels)
    }

    /// As [`crf_loss`](Self::crf_loss); the scores' gradient replaces the values.
    pub fn crf_loss_in_place(
        &mut self,
        transitions: &[f32],
        tags: &[i32],
        transition_gradient: Option<&mut [f32]>,
    ) -> Result<f64> {
        let arrays = LossArrays::in_place(self.values.as_mut());
        self.layout
            .crf_loss(arrays, transitions, tags, transition_gradient)
    }
}

impl Layout<'_> {
    fn room_for_results(&self, values: &[f32]) -> Result<Found> {
        // The library is about to refuse these sizes by name, so spend no memory on them.
        let expected = self
            .steps
            .saturating_mul(self.batch)
            .saturating_mul(self.classes);
        if values.len() != expected || self.classes == 0 || i32::try_from(self.batch).is_err() {
            return Found::new(0, 0);
        }
        Found::new(self.batch, self.steps)
    }

    fn ctc_loss(&self, arrays: LossArrays<'_>, blank: i32, labels: &[i32]) -> Result<f64> {
        // SAFETY: a plain call, whose gradient may be the scores themselves.
        ffi::output(0.0, |loss| unsafe {
            sys::rnn_ctc_loss(
                size(self.steps),
                size(self.batch),
                size(self.classes),
                arrays.output,
                arrays.output_count,
                self.lengths.as_ptr(),
                count(self.lengths),
                blank,
                labels.as_ptr(),
                count(labels),
                arrays.gradient,
                arrays.gradient_count,
                loss,
                self.flags.bits(),
            )
        })
    }

    fn crf_loss(
        &self,
        arrays: LossArrays<'_>,
        transitions: &[f32],
        tags: &[i32],
        transition_gradient: Option<&mut [f32]>,
    ) -> Result<f64> {
        let (transition_gradient, transition_gradient_count) = optional_buffer(transition_gradient);
        // SAFETY: a plain call, whose gradient may be the scores themselves.
        ffi::output(0.0, |loss| unsafe {
            sys::rnn_crf_loss(
                size(self.steps),
                size(self.batch),
                size(self.classes),
                arrays.output,
                arrays.output_count,
                self.lengths.as_ptr(),
                count(self.lengths),
                transitions.as_ptr(),
                count(transitions),
                tags.as_ptr(),
                count(tags),
                arrays.gradient,
                arrays.gradient_count,
                transition_gradient,
                transition_gradient_count,
                loss,
                self.flags.bits(),
            )
        })
    }
}
