//! A model's weights and their precision.

use crate::error::check;
use crate::ffi::{self, count, index};
use crate::{sys, CallFlags, Convention, ElementType, Model, Precision, Quantization};
use crate::{Result, Role, Tensor};

/// # Weights
/// `direction_index` is 0, or 1 for the reverse half of a bidirectional layer.
impl Model {
    /// Copies weights in. They come back out unchanged, in any convention.
    pub fn set_weights(
        &mut self,
        layer: usize,
        direction_index: usize,
        role: Role,
        convention: Convention,
        weights: &[f32],
    ) -> Result<()> {
        // SAFETY: a plain call.
        check(unsafe {
            sys::rnn_model_set_weights(
                self.as_raw(),
                index(layer),
                index(direction_index),
                role as i32,
                convention as i32,
                weights.as_ptr(),
                count(weights),
            )
        })
    }

    /// As [`set_weights`](Self::set_weights), from any type and layout. In a static int8 model, an
    /// s8 tensor with no quantization holds a matrix's codes under its weight scales.
    pub fn set_weights_tensor(
        &mut self,
        layer: usize,
        direction_index: usize,
        role: Role,
        convention: Convention,
        weights: &Tensor<'_>,
    ) -> Result<()> {
        // SAFETY: a plain call.
        check(unsafe {
            sys::rnn_model_set_weights_tensor(
                self.as_raw(),
                index(layer),
                index(direction_index),
                role as i32,
                convention as i32,
                weights.as_raw(),
            )
        })
    }

    /// A copy of some weights. A vector never set is zeros, and a matrix never set is refused.
    pub fn weights(
        &self,
        layer: usize,
        direction_index: usize,
        role: Role,
        convention: Convention,
    ) -> Result<Vec<f32>> {
        ffi::filled(
            &[self.weight_count(layer, direction_index, role)?],
            |weights| self.read_weights(layer, direction_index, role, convention, weights),
        )
    }

    /// As [`weights`](Self::weights), into a slice.
    pub fn read_weights(
        &self,
        layer: usize,
        direction_index: usize,
        role: Role,
        convention: Convention,
        weights: &mut [f32],
    ) -> Result<()> {
        let count = count(weights);
        // SAFETY: a plain call.
        check(unsafe {
            sys::rnn_model_get_weights(
                self.as_raw(),
                index(layer),
                index(direction_index),
                role as i32,
                convention as i32,
                weights.as_mut_ptr(),
                count,
            )
        })
    }

    /// As [`weights`](Self::weights), into a tensor.
    pub fn read_weights_tensor(
        &self,
        layer: usize,
        direction_index: usize,
        role: Role,
        convention: Convention,
        weights: &mut Tensor<'_>,
    ) -> Result<()> {
        // SAFETY: a plain call.
        check(unsafe {
            sys::rnn_model_get_weights_tensor(
                self.as_raw(),
                index(layer),
                index(direction_index),
                role as i32,
                convention as i32,
                weights.as_raw(),
            )
        })
    }

    /// How many weights the role takes; 0 if the layer has no such role.
    pub fn weight_count(&self, layer: usize, direction_index: usize, role: Role) -> Result<usize> {
        Ok(self.query_weights(layer, direction_index, role, sys::RNN_WEIGHTS_COUNT)? as usize)
    }

    /// Whether these weights are set. Only those are trained.
    pub fn has_weights(&self, layer: usize, direction_index: usize, role: Role) -> Result<bool> {
        Ok(self.query_weights(layer, direction_index, role, sys::RNN_WEIGHTS_ARE_SET)? != 0)
    }

    /// Draws every matrix and bias as PyTorch does for a new module.
    pub fn initialize_weights(&mut self, seed: u64) -> Result<()> {
        // SAFETY: a plain call.
        check(unsafe { sys::rnn_model_initialize_weights(self.as_raw(), seed as i64) })
    }

    fn query_weights(
        &self,
        layer: usize,
        direction_index: usize,
        role: Role,
        key: i32,
    ) -> Result<i64> {
        // SAFETY: a plain call.
        ffi::output(0, |out| unsafe {
            sys::rnn_model_query_weights(
                self.as_raw(),
                index(layer),
                index(direction_index),
                role as i32,
                key,
                out,
            )
        })
    }
}

/// # Precisions
impl Model {
    /// The precision in which the model is saved, and planned unless an option names another.
    pub fn precision(&self) -> Result<Precision> {
        Precision::from_raw(self.query(sys::RNN_MODEL_PRECISION) as i32)
    }

    /// The weights stay as given. Leaving [`Precision::StaticInt8`] drops its scales.
    pub fn set_precision(&mut self, precision: Precision) -> Result<()> {
        // SAFETY: a plain call.
        check(unsafe { sys::rnn_model_set_precision(self.as_raw(), precision as i32) })
    }

    /// Makes the precision [`Precision::StaticInt8`]. Every hidden state, and the input of every
    /// product, is rounded to codes of this type: u8 or s8.
    pub fn set_data_quantization(
        &mut self,
        element_type: ElementType,
        quantization: Quantization,
    ) -> Result<()> {
        let Quantization { scale, shift } = quantization;
        // SAFETY: a plain call.
        check(unsafe {
            sys::rnn_model_set_data_quantization(self.as_raw(), element_type as i32, scale, shift)
        })
    }

    /// The codes of a static int8 model's data.
    pub fn data_quantization(&self) -> Result<(ElementType, Quantization)> {
        let (mut scale, mut shift) = (0.0, 0.0);
        // SAFETY: a plain call.
        let element_type = ffi::output(0, |out| unsafe {
            sys::rnn_model_get_data_quantization(self.as_raw(), out, &mut scale, &mut shift)
        })?;
        Ok((
            ElementType::from_raw(element_type)?,
            Quantization { scale, shift },
        ))
    }

    /// Sets the data's quantization to cover all that the model meets on an input in its own layout.
    pub fn calibrate(&mut self, element_type: ElementType, sample: &Tensor<'_>) -> Result<()> {
        // The library refuses any other rank.
        let rank = self.vocabulary_size().map_or(3, |_| 2);
        let swaps = self.call_flags().contains(CallFlags::BATCH_FIRST) && sample.rank() == rank;
        let swapped = swaps.then(|| sample.to_steps_first()).transpose()?;
        let sample = swapped.as_ref().unwrap_or(sample);
        // SAFETY: a plain call.
        check(unsafe {
            sys::rnn_model_calibrate(self.as_raw(), element_type as i32, sample.as_raw())
        })
    }

    /// Sets a static int8 matrix's scales: one for each output channel, or one for all.
    pub fn set_weight_scales(
        &mut self,
        layer: usize,
        direction_index: usize,
        role: Role,
        convention: Convention,
        scales: &[f32],
    ) -> Result<()> {
        // SAFETY: a plain call.
        check(unsafe {
            sys::rnn_model_set_weight_scales(
                self.as_raw(),
                index(layer),
                index(direction_index),
                role as i32,
                convention as i32,
                scales.as_ptr(),
                count(scales),
            )
        })
    }

    /// Reads a static int8 matrix's scales, one for each output channel.
    pub fn read_weight_scales(
        &self,
        layer: usize,
        direction_index: usize,
        role: Role,
        convention: Convention,
        scales: &mut [f32],
    ) -> Result<()> {
        let count = count(scales);
        // SAFETY: a plain call.
        check(unsafe {
            sys::rnn_model_get_weight_scales(
                self.as_raw(),
                index(layer),
                index(direction_index),
                role as i32,
                convention as i32,
                scales.as_mut_ptr(),
                count,
            )
        })
    }
}
