//! A model's named inputs, outputs and weights, and graphs by hand.

use crate::error::check;
use crate::ffi::{self, c_text, count, size, Handle};
use crate::text::owned_text;
use crate::{sys, ElementType, Error, Model, PortSide, Result, Tensor};
use std::ffi::CString;
use std::ptr;

/// One of a model's named inputs or outputs.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Port {
    /// An ONNX file's own. Any other chain has `input` and `output`.
    pub name: String,
    /// An integer port takes only this type. A float port converts any float or quantized tensor.
    pub element_type: ElementType,
    /// As the model declares it. `None` is a size that it leaves open, or the whole shape.
    pub shape: Option<Vec<Option<usize>>>,
    /// The name of its partner on the other side, if the two are a state.
    pub carried_with: Option<String>,
    /// From [`Model::set_step_axis`].
    pub step_axis: Option<usize>,
    /// From [`Model::set_row_axis`].
    pub row_axis: Option<usize>,
}

/// One of a model's arrays of weights.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct NamedWeights {
    /// A graph's own. A chain's are such as `layers.0.0.input_weights`.
    pub name: String,
    /// A chain's are in PyTorch's convention.
    pub shape: Vec<usize>,
    /// Whether training leaves them alone; see [`Model::freeze`].
    pub is_frozen: bool,
}

/// How often a model runs within the one to which it was added.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PartRuns {
    /// Its carried pairs become the model's.
    Once,
    /// For each index of a further first axis, along which it carries its pairs.
    EachStep,
}

/// # Ports
impl Model {
    /// What a run reads.
    pub fn inputs(&self) -> Result<Vec<Port>> {
        self.ports(PortSide::InputPort, PortSide::OutputPort)
    }

    /// What a run writes.
    pub fn outputs(&self) -> Result<Vec<Port>> {
        self.ports(PortSide::OutputPort, PortSide::InputPort)
    }

    /// Makes the pair a state, which starts as zeros. A session keeps it, and each run reads what
    /// the last one wrote. Neither port is bound then.
    pub fn carry(&mut self, output: &str, input: &str) -> Result<()> {
        let (output, input) = (c_text("the output", output)?, c_text("the input", input)?);
        // SAFETY: a plain call.
        check(unsafe { sys::rnn_model_carry(self.as_raw(), output.as_ptr(), input.as_ptr()) })
    }

    /// The nodes of its graph, without those within branches and loops.
    pub fn node_count(&self) -> usize {
        self.query(sys::RNN_MODEL_NODE_COUNT)
    }

    fn ports(&self, side: PortSide, other_side: PortSide) -> Result<Vec<Port>> {
        let port_at = |at| {
            let partner = self.query_port(side, at, sys::RNN_PORT_CARRIED_WITH)?;
            let element_type = self.query_port(side, at, sys::RNN_PORT_TYPE)?;
            let axis = |key| {
                self.query_port(side, at, key)
                    .map(|axis| axis.try_into().ok())
            };
            Ok(Port {
                name: self.port_name(side, at)?,
                element_type: ElementType::from_raw(element_type as i32)?,
                shape: self.port_shape(side, at)?,
                carried_with: (partner >= 0)
                    .then(|| self.port_name(other_side, partner))
                    .transpose()?,
                step_axis: axis(sys::RNN_PORT_STEP_AXIS)?,
                row_axis: axis(sys::RNN_PORT_ROW_AXIS)?,
            })
        };
        (0..self.port_count(side)?).map(port_at).collect()
    }

    fn port_count(&self, side: PortSide) -> Result<i64> {
        // SAFETY: a plain call.
        ffi::output(0, |out| unsafe {
            sys::rnn_model_get_port_count(self.as_raw(), side as i32, out)
        })
    }

    fn query_port(&self, side: PortSide, at: i64, key: i32) -> Result<i64> {
        // SAFETY: a plain call.
        ffi::output(0, |out| unsafe {
            sys::rnn_model_query_port(self.as_raw(), side as i32, at, key, out)
        })
    }

    fn port_name(&self, side: PortSide, at: i64) -> Result<String> {
        // SAFETY: a plain call, which gives text that lasts as long as this model.
        unsafe {
            Ok(owned_text(ffi::output(ptr::null(), |out| {
                sys::rnn_model_get_port_name(self.as_raw(), side as i32, at, out)
            })?))
        }
    }

    fn port_shape(&self, side: PortSide, at: i64) -> Result<Option<Vec<Option<usize>>>> {
        let Ok(rank) = usize::try_from(self.query_port(side, at, sys::RNN_PORT_RANK)?) else {
            return Ok(None);
        };
        let mut shape = vec![0; rank];
        // SAFETY: a plain call.
        check(unsafe {
            let sizes = shape.as_mut_ptr();
            sys::rnn_model_get_port_shape(self.as_raw(), side as i32, at, sizes, size(rank))
        })?;
        let sizes = shape.into_iter().map(|size| size.try_into().ok());
        Ok(Some(sizes.collect()))
    }
}

/// # Weights by name
impl Model {
    /// A graph's floating-point constants, or the weights that are set in a chain, in the order of
    /// the flat gradient.
    pub fn named_weights(&self) -> Result<Vec<NamedWeights>> {
        let side = PortSide::WeightPort;
        let weights_at = |at| {
            let sizes = self.port_shape(side, at)?.unwrap_or_default();
            Ok(NamedWeights {
                name: self.port_name(side, at)?,
                shape: sizes.into_iter().flatten().collect(),
                is_frozen: self.query_port(side, at, sys::RNN_PORT_IS_FROZEN)? != 0,
            })
        };
        (0..self.port_count(side)?).map(weights_at).collect()
    }

    /// Copies weights in, from a tensor of their shape.
    pub fn set_named_weights(&mut self, name: &str, weights: &Tensor<'_>) -> Result<()> {
        let name = c_text("the name", name)?;
        // SAFETY: a plain call.
        check(unsafe {
            sys::rnn_model_set_named_weights(self.as_raw(), name.as_ptr(), weights.as_raw())
        })
    }

    /// Copies weights out, into a tensor of their shape.
    pub fn read_named_weights(&self, name: &str, weights: &mut Tensor<'_>) -> Result<()> {
        let name = c_text("the name", name)?;
        // SAFETY: a plain call.
        check(unsafe {
            sys::rnn_model_get_named_weights(self.as_raw(), name.as_ptr(), weights.as_raw())
        })
    }

    /// Later plans neither compute frozen weights' gradient nor change them. A graph's scalars,
    /// statistics and settings are frozen until they are given `false`. This is not saved.
    pub fn freeze(&mut self, name: &str, is_frozen: bool) -> Result<()> {
        let name = c_text("the name", name)?;
        // SAFETY: a plain call.
        check(unsafe { sys::rnn_model_freeze(self.as_raw(), name.as_ptr(), is_frozen.into()) })
    }
}

/// # Graphs by hand
/// Nodes read and write tensors by name, and may be added in any order. A plan checks that each
/// name is defined once.
impl Model {
    /// A graph with nothing in it yet.
    pub fn new_graph() -> Result<Self> {
        // SAFETY: a plain call, which makes a model.
        unsafe {
            Handle::new(sys::rnn_model_destroy, |out| {
                sys::rnn_model_create_graph(out)
            })
        }
        .map(Self)
    }

    /// Adds a port that defines its name. The shape is as in [`Port::shape`].
    pub fn add_input(
        &mut self,
        name: &str,
        element_type: ElementType,
        shape: Option<&[Option<usize>]>,
    ) -> Result<()> {
        self.add_port(PortSide::InputPort, name, element_type, shape)
    }

    /// Adds a port that reads its name.
    pub fn add_output(
        &mut self,
        name: &str,
        element_type: ElementType,
        shape: Option<&[Option<usize>]>,
    ) -> Result<()> {
        self.add_port(PortSide::OutputPort, name, element_type, shape)
    }

    /// Copies the tensor. A quantized one gives the f32 numbers that it stands for.
    pub fn add_constant(&mut self, name: &str, value: &Tensor<'_>) -> Result<()> {
        let name = c_text("the name", name)?;
        // SAFETY: a plain call.
        check(unsafe { sys::rnn_model_add_constant(self.as_raw(), name.as_ptr(), value.as_raw()) })
    }

    /// Adds one of ONNX's operators, in its newest form. An empty name leaves an input or an output
    /// out. The attributes are such as `"group=2, pads=[1, 1]"` or `"equation=[ij,jk->ik]"`.
    pub fn add_node(
        &mut self,
        operator: &str,
        inputs: &[&str],
        outputs: &[&str],
        attributes: &str,
    ) -> Result<()> {
        let operator = c_text("the operator", operator)?;
        let inputs = name_list("an input", inputs)?;
        let outputs = name_list("an output", outputs)?;
        let attributes = c_text("an attribute", attributes)?;
        // SAFETY: a plain call.
        check(unsafe {
            sys::rnn_model_add_node(
                self.as_raw(),
                operator.as_ptr(),
                inputs.as_ptr(),
                outputs.as_ptr(),
                attributes.as_ptr(),
            )
        })
    }

    /// Copies a graph or a chain as if it were one node, and puts `name/` before its names. The
    /// lists name a tensor for each of its ports that is not carried; an empty output is left out.
    pub fn add_model(
        &mut self,
        part: &Model,
        name: &str,
        inputs: &[&str],
        outputs: &[&str],
        runs: PartRuns,
    ) -> Result<()> {
        let name = c_text("the name", name)?;
        let inputs = name_list("an input", inputs)?;
        let outputs = name_list("an output", outputs)?;
        // SAFETY: a plain call, which only reads the part.
        check(unsafe {
            sys::rnn_model_add_model(
                self.as_raw(),
                part.as_raw(),
                name.as_ptr(),
                inputs.as_ptr(),
                outputs.as_ptr(),
                (runs == PartRuns::EachStep).into(),
            )
        })
    }

    fn add_port(
        &mut self,
        side: PortSide,
        name: &str,
        element_type: ElementType,
        shape: Option<&[Option<usize>]>,
    ) -> Result<()> {
        let name = c_text("the name", name)?;
        let axes = shape.unwrap_or_default().iter();
        let sizes: Vec<_> = axes.map(|axis| axis.map_or(-1, size)).collect();
        // SAFETY: a plain call.
        check(unsafe {
            sys::rnn_model_add_port(
                self.as_raw(),
                side as i32,
                name.as_ptr(),
                element_type as i32,
                sizes.as_ptr(),
                shape.map_or(-1, count),
            )
        })
    }
}

/// The library splits the list at commas, and drops the blanks around them.
fn name_list(what: &str, names: &[&str]) -> Result<CString> {
    let would_change = |name: &&&str| name.contains(',') || name.trim() != **name;
    match names.iter().find(would_change) {
        Some(name) => Err(Error::invalid_argument(format!(
            "{what} is {name:?}; expected a name without commas or blanks around it"
        ))),
        None => c_text(what, names.join(",")),
    }
}
