//! A layer's description and options.

use crate::error::check;
use crate::ffi::{self, index};
use crate::{sys, Activation, ActivationSlot, Cell, Direction, LayerKind, LayerOption};
use crate::{Model, Result};

/// The kind and the sizes of a layer. A size is 0 where the layer has no such thing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Layer {
    /// What the layer does.
    pub kind: LayerKind,
    /// The width that each direction reads.
    pub input_size: usize,
    /// The width that the next layer reads.
    pub output_size: usize,
    /// 2 for a bidirectional layer, else 1.
    pub direction_count: usize,
    /// A recurrent layer's.
    pub cell: Option<Cell>,
    /// A recurrent layer's.
    pub direction: Option<Direction>,
    /// The width of each gate.
    pub hidden_size: usize,
    /// The width to which an LSTM projects its hidden state.
    pub projection_size: usize,
    /// For each direction and row.
    pub hidden_state_size: usize,
    /// For each direction and row.
    pub cell_state_size: usize,
    /// The number of layers that a residual one goes round.
    pub span: usize,
}

impl Layer {
    pub(crate) fn from_queries(query: impl Fn(i32) -> Result<i64>) -> Result<Self> {
        let size = |key| query(key).map(|value| value as usize);
        let constant = |key| query(key).map(|value| (value != 0).then_some(value as i32));
        Ok(Self {
            kind: LayerKind::from_raw(query(sys::RNN_LAYER_KIND)? as i32)?,
            input_size: size(sys::RNN_LAYER_INPUT_SIZE)?,
            output_size: size(sys::RNN_LAYER_OUTPUT_SIZE)?,
            direction_count: size(sys::RNN_LAYER_DIRECTION_COUNT)?,
            cell: constant(sys::RNN_LAYER_CELL)?
                .map(Cell::from_raw)
                .transpose()?,
            direction: constant(sys::RNN_LAYER_DIRECTION)?
                .map(Direction::from_raw)
                .transpose()?,
            hidden_size: size(sys::RNN_LAYER_HIDDEN_SIZE)?,
            projection_size: size(sys::RNN_LAYER_PROJECTION_SIZE)?,
            hidden_state_size: size(sys::RNN_LAYER_HIDDEN_STATE_SIZE)?,
            cell_state_size: size(sys::RNN_LAYER_CELL_STATE_SIZE)?,
            span: size(sys::RNN_LAYER_SPAN)?,
        })
    }
}

/// The directions of a layer that an option is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Directions {
    /// Every direction. Reading is refused where they differ.
    All,
    /// One direction's index: 0, or 1 for the reverse half of a bidirectional layer.
    Only(usize),
}

impl Directions {
    fn raw(self) -> i32 {
        match self {
            Self::All => sys::RNN_ALL_DIRECTIONS,
            Self::Only(direction_index) => index(direction_index),
        }
    }
}

/// # Layer options
/// An option that would have no effect on the layer is refused.
impl Model {
    /// Also returns the activation's alpha and beta to their defaults, so set those afterwards.
    pub fn set_activation(
        &mut self,
        layer: usize,
        directions: Directions,
        slot: ActivationSlot,
        activation: Activation,
    ) -> Result<()> {
        self.set_option(layer, directions, slot as i32, (activation as i32).into())
    }

    /// The activation in one of a layer's slots.
    pub fn activation(
        &self,
        layer: usize,
        directions: Directions,
        slot: ActivationSlot,
    ) -> Result<Activation> {
        Activation::from_raw(self.option(layer, directions, slot as i32)? as i32)
    }

    /// Sets an option that is a number. One that gives weights their sizes comes before them.
    pub fn set_layer_option(
        &mut self,
        layer: usize,
        directions: Directions,
        option: LayerOption,
        value: f64,
    ) -> Result<()> {
        self.set_option(layer, directions, option as i32, value)
    }

    /// An option that is a number.
    pub fn layer_option(
        &self,
        layer: usize,
        directions: Directions,
        option: LayerOption,
    ) -> Result<f64> {
        self.option(layer, directions, option as i32)
    }

    /// Makes an LSTM's forget gate 1 minus its input gate.
    pub fn set_coupled_gates(
        &mut self,
        layer: usize,
        directions: Directions,
        coupled: bool,
    ) -> Result<()> {
        self.set_option(
            layer,
            directions,
            sys::RNN_LAYER_COUPLED_GATES,
            coupled.into(),
        )
    }

    /// Whether an LSTM's forget gate is 1 minus its input gate.
    pub fn has_coupled_gates(&self, layer: usize, directions: Directions) -> Result<bool> {
        Ok(self.option(layer, directions, sys::RNN_LAYER_COUPLED_GATES)? != 0.0)
    }

    /// Makes each direction read only the same direction of the bidirectional layer below, as in
    /// oneDNN. That changes the layer's input size, so it comes before its input weights.
    pub fn set_towers(&mut self, layer: usize, towers: bool) -> Result<()> {
        self.set_option(layer, Directions::All, sys::RNN_LAYER_TOWERS, towers.into())
    }

    /// Whether each direction reads only the same direction of the layer below.
    pub fn has_towers(&self, layer: usize) -> Result<bool> {
        Ok(self.option(layer, Directions::All, sys::RNN_LAYER_TOWERS)? != 0.0)
    }

    fn set_option(
        &mut self,
        layer: usize,
        directions: Directions,
        key: i32,
        value: f64,
    ) -> Result<()> {
        // SAFETY: a plain call.
        check(unsafe {
            sys::rnn_model_set_layer_option(
                self.as_raw(),
                index(layer),
                directions.raw(),
                key,
                value,
            )
        })
    }

    fn option(&self, layer: usize, directions: Directions, key: i32) -> Result<f64> {
        // SAFETY: a plain call.
        ffi::output(0.0, |out| unsafe {
            sys::rnn_model_get_layer_option(self.as_raw(), index(layer), directions.raw(), key, out)
        })
    }
}
