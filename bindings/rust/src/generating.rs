//! A token model on its own output.
//!
//! A graph may generate through its ports, so only [`Bindings`] makes these calls.

use crate::error::check;
use crate::ffi::{self, count, size};
use crate::hypothesis::Found;
use crate::{sys, Bindings, CallFlags, Hypothesis, Result, Session};

const NO_TOKEN: i32 = -1;

/// How [`Session::generate`] draws a token.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Sampling {
    temperature: f64,
    top_k: usize,
    top_p: f64,
    seed: u64,
}

impl Default for Sampling {
    fn default() -> Self {
        Self {
            temperature: 1.0,
            top_k: 0,
            top_p: 1.0,
            seed: 0,
        }
    }
}

impl Sampling {
    /// The defaults: the model's own distribution over all its tokens, with the seed 0.
    pub fn new() -> Self {
        Self::default()
    }

    /// Divides the scores. 0 takes the likeliest token.
    pub fn temperature(mut self, temperature: f64) -> Self {
        self.temperature = temperature;
        self
    }

    /// Keeps only this many of the likeliest tokens, or all for 0.
    pub fn top_k(mut self, top_k: usize) -> Self {
        self.top_k = top_k;
        self
    }

    /// Of those, keeps the fewest that reach this share of their probability.
    pub fn top_p(mut self, top_p: f64) -> Self {
        self.top_p = top_p;
        self
    }

    /// The draws follow from the seed and their number since it was set.
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = seed;
        self
    }
}

/// How [`Session::beam_search`] searches.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct BeamSearch {
    width: usize,
    results: usize,
    stop_token: i32,
    length_penalty: f64,
}

impl BeamSearch {
    /// Keeps `width` sequences, and gives the likeliest. It has no stop token.
    pub fn new(width: usize) -> Self {
        Self {
            width,
            results: 1,
            stop_token: NO_TOKEN,
            length_penalty: 0.0,
        }
    }

    /// Gives this many sequences, which is at most the width.
    pub fn results(mut self, results: usize) -> Self {
        self.results = results;
        self
    }

    /// A sequence ends after this token.
    pub fn stop_token(mut self, token: i32) -> Self {
        self.stop_token = token;
        self
    }

    /// The ranking divides a sequence's log-probability by its length to this power.
    pub fn length_penalty(mut self, power: f64) -> Self {
        self.length_penalty = power;
        self
    }
}

/// # Generating
/// These run a token model on its own output, after a prompt of at least one token. The flags are
/// [`CallFlags::NONE`], or [`CallFlags::CONTINUE`] to start from the session's states, of one row.
/// A graph with other inputs than the tokens needs the same methods of [`Bindings`].
impl Session {
    /// How [`generate`](Self::generate) draws from now on.
    pub fn set_sampling(&mut self, sampling: Sampling) -> Result<()> {
        // SAFETY: a plain call, which reads no bound tensor.
        check(unsafe {
            sys::rnn_session_set_sampling(
                self.as_raw(),
                sampling.temperature,
                size(sampling.top_k),
                sampling.top_p,
                sampling.seed as i64,
            )
        })
    }

    /// Draws up to `max_tokens`, and ends after the stop token. The last token has not been run,
    /// so it is the prompt with which [`CallFlags::CONTINUE`] goes on.
    pub fn generate(
        &mut self,
        prompt: &[i32],
        max_tokens: usize,
        stop_token: Option<i32>,
        flags: CallFlags,
    ) -> Result<Vec<i32>> {
        self.bind().generate(prompt, max_tokens, stop_token, flags)
    }

    /// As [`generate`](Self::generate), into a slice. Returns how many tokens it drew, and fills
    /// the rest with -1. After [`reserve`](Self::reserve), it is as real time as
    /// [`execute`](Self::execute).
    pub fn generate_into(
        &mut self,
        prompt: &[i32],
        tokens: &mut [i32],
        stop_token: Option<i32>,
        flags: CallFlags,
    ) -> Result<usize> {
        self.bind().generate_into(prompt, tokens, stop_token, flags)
    }

    /// The best sequences of up to `max_tokens`, from the best on. There are fewer than were asked
    /// for if no more are possible. The session is left as after a [`reset`](Self::reset).
    pub fn beam_search(
        &mut self,
        prompt: &[i32],
        max_tokens: usize,
        search: BeamSearch,
        flags: CallFlags,
    ) -> Result<Vec<Hypothesis>> {
        self.bind().beam_search(prompt, max_tokens, search, flags)
    }
}

/// # Generating
/// Every step reads what is bound. The tokens go to the input of integers that is not bound.
impl Bindings<'_> {
    /// As [`Session::generate`].
    pub fn generate(
        self,
        prompt: &[i32],
        max_tokens: usize,
        stop_token: Option<i32>,
        flags: CallFlags,
    ) -> Result<Vec<i32>> {
        let mut drawn = 0;
        let mut tokens = ffi::filled(&[max_tokens], |tokens| {
            drawn = self.generate_into(prompt, tokens, stop_token, flags)?;
            Ok(())
        })?;
        tokens.truncate(drawn);
        Ok(tokens)
    }

    /// As [`Session::generate_into`].
    pub fn generate_into(
        self,
        prompt: &[i32],
        tokens: &mut [i32],
        stop_token: Option<i32>,
        flags: CallFlags,
    ) -> Result<usize> {
        let token_count = count(tokens);
        // SAFETY: a plain call, and all that is bound is borrowed by `self`.
        ffi::answer(|drawn| unsafe {
            sys::rnn_generate(
                self.session.as_raw(),
                prompt.as_ptr(),
                count(prompt),
                stop_token.unwrap_or(NO_TOKEN),
                tokens.as_mut_ptr(),
                token_count,
                drawn,
                flags.without_model().bits(),
            )
        })
    }

    /// As [`Session::beam_search`].
    pub fn beam_search(
        self,
        prompt: &[i32],
        max_tokens: usize,
        search: BeamSearch,
        flags: CallFlags,
    ) -> Result<Vec<Hypothesis>> {
        let mut found = Found::new(search.results, max_tokens)?;
        // SAFETY: a plain call, and all that is bound is borrowed by `self`.
        check(unsafe {
            sys::rnn_beam_search(
                self.session.as_raw(),
                prompt.as_ptr(),
                count(prompt),
                search.stop_token,
                size(search.width),
                search.length_penalty,
                found.tokens.as_mut_ptr(),
                size(found.tokens.len()),
                found.log_probabilities.as_mut_ptr(),
                size(found.log_probabilities.len()),
                flags.without_model().bits(),
            )
        })?;
        let mut best = found.hypotheses(true);
        best.retain(|hypothesis| hypothesis.log_probability != f32::NEG_INFINITY);
        Ok(best)
    }
}
