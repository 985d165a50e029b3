//! `Debug` for the types that hold a handle: their sizes and settings, in place of its address.

use crate::{Engine, Layer, Model, Optimizer, OptimizerOption, Plan, Record, Result};
use crate::{Session, Tensor};
use std::fmt::{self, Debug, Formatter};

/// A property's value, or the reason that it has none, as when a later library has a new constant.
struct Answer<T>(Result<T>);

impl<T: Debug> Debug for Answer<T> {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Ok(value) => value.fmt(formatter),
            Err(error) => write!(formatter, "<{error}>"),
        }
    }
}

/// A layer on one line, such as `lstm 40 -> 128`.
struct Brief(Layer);

impl Debug for Brief {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        let layer = self.0;
        match layer.cell.zip(layer.direction) {
            Some((cell, crate::Direction::Forward)) => write!(formatter, "{cell}"),
            Some((cell, direction)) => write!(formatter, "{cell} {direction}"),
            None => write!(formatter, "{}", layer.kind),
        }?;
        write!(formatter, " {} -> {}", layer.input_size, layer.output_size)
    }
}

fn layers(count: usize, layer: impl Fn(usize) -> Result<Layer>) -> Vec<Answer<Brief>> {
    (0..count).map(|at| Answer(layer(at).map(Brief))).collect()
}

impl Debug for Engine {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        formatter
            .debug_tuple("Engine")
            .field(&self.describe())
            .finish()
    }
}

impl Debug for Model {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Model")
            .field("layers", &layers(self.layer_count(), |at| self.layer(at)))
            .field("precision", &Answer(self.precision()))
            .field("call_flags", &self.call_flags())
            .finish_non_exhaustive()
    }
}

impl Debug for Plan {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Plan")
            .field("layers", &layers(self.layer_count(), |at| self.layer(at)))
            .field("precision", &Answer(self.precision()))
            .field("call_flags", &self.call_flags())
            .field("threads", &self.threads())
            .field("is_training", &self.is_training())
            .finish_non_exhaustive()
    }
}

impl Debug for Session {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Session")
            .field("plan", self.plan())
            .field("batch", &self.batch())
            .field("loans", &self.loans)
            .finish_non_exhaustive()
    }
}

impl Debug for Record {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Record")
            .field("steps", &self.steps())
            .field("batch", &self.batch())
            .finish_non_exhaustive()
    }
}

impl Debug for Optimizer {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Optimizer")
            .field(
                "learning_rate",
                &Answer(self.get(OptimizerOption::LearningRate)),
            )
            .field("step_count", &self.step_count())
            .finish_non_exhaustive()
    }
}

impl Debug for Tensor<'_> {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Tensor")
            .field("element_type", &self.element_type())
            .field("shape", &self.shape())
            .field("strides", &self.strides())
            .finish_non_exhaustive()
    }
}
