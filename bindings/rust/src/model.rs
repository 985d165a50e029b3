use crate::error::check;
use crate::ffi::{self, c_text, count, index, size, Handle};
use crate::{sys, Activation, CallFlags, Cell, Direction, Error, ErrorKind, Layer, Result};
use std::ffi::{c_char, CStr, CString, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr;

/// A chain of layers or a graph of nodes, with its weights, on no device.
/// Layers are numbered from 0 as they are added.
///
/// ```
/// use rnn::{Activation, Cell, Direction, Model};
///
/// let mut model = Model::new(40)?;
/// model.add_recurrent(Cell::Lstm, 128, Direction::BidirectionalConcat)?;
/// model.add_dense(10, Activation::LogSoftmax)?;
/// model.initialize_weights(1)?;
/// assert_eq!(model.layer(1)?.input_size, 256);
/// # Ok::<(), rnn::Error>(())
/// ```
pub struct Model(pub(crate) Handle<sys::rnn_model>);

// SAFETY: a model belongs to no thread.
unsafe impl Send for Model {}
// SAFETY: any number of threads may read a model, and every change takes `&mut`.
unsafe impl Sync for Model {}

impl Model {
    /// A model with no layers yet. One that takes token ids has an input size of 1.
    pub fn new(input_size: usize) -> Result<Self> {
        // SAFETY: a plain call, which makes a model.
        unsafe {
            Handle::new(sys::rnn_model_destroy, |out| {
                sys::rnn_model_create(size(input_size), out)
            })
        }
        .map(Self)
    }

    /// Reads a whole file: ONNX, safetensors, or an audio model's JSON.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::load_file(path.as_ref(), None)
    }

    /// Chains some modules of a state dict, such as `"embed,lstm,head:sigmoid"`, or an ONNX file's
    /// recurrent nodes, such as `"#0,#1"`.
    pub fn load_selection(path: impl AsRef<Path>, selection: &str) -> Result<Self> {
        Self::load_file(path.as_ref(), Some(&c_text("the selection", selection)?))
    }

    /// As [`load`](Self::load), from a file's bytes.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::load_memory(bytes, None)
    }

    /// As [`load_selection`](Self::load_selection), from a file's bytes.
    pub fn from_bytes_selection(bytes: &[u8], selection: &str) -> Result<Self> {
        Self::load_memory(bytes, Some(&c_text("the selection", selection)?))
    }

    /// Replaces the file atomically: on failure the old one is whole.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = c_path(path.as_ref())?;
        // SAFETY: a plain call.
        check(unsafe { sys::rnn_model_save(self.as_raw(), path.as_ptr()) })
    }

    /// The files that [`load`](Self::load) read: the one named, then an ONNX file's external data.
    pub fn sources(&self) -> Result<Vec<&Path>> {
        let source_at = |at| {
            // SAFETY: a plain call, which gives text that lasts as long as this model.
            let path = unsafe {
                CStr::from_ptr(ffi::output(ptr::null(), |out| {
                    sys::rnn_model_get_source(self.as_raw(), size(at), out)
                })?)
            };
            Ok(Path::new(OsStr::from_bytes(path.to_bytes())))
        };
        (0..self.query(sys::RNN_MODEL_SOURCE_COUNT))
            .map(source_at)
            .collect()
    }

    /// Adds a recurrent layer.
    pub fn add_recurrent(
        &mut self,
        cell: Cell,
        hidden_size: usize,
        direction: Direction,
    ) -> Result<()> {
        self.add_cell(cell, hidden_size, 0, direction)
    }

    /// Adds an LSTM whose hidden state is projected to a width of its own.
    pub fn add_projected_lstm(
        &mut self,
        hidden_size: usize,
        projection_size: usize,
        direction: Direction,
    ) -> Result<()> {
        self.add_cell(Cell::Lstm, hidden_size, projection_size, direction)
    }

    /// Adds a matrix, a bias and an activation.
    pub fn add_dense(&mut self, output_size: usize, activation: Activation) -> Result<()> {
        // SAFETY: a plain call.
        check(unsafe {
            sys::rnn_model_add_dense(self.as_raw(), size(output_size), activation as i32)
        })
    }

    /// Adds an activation as a layer of its own.
    pub fn add_activation(&mut self, activation: Activation) -> Result<()> {
        // SAFETY: a plain call.
        check(unsafe { sys::rnn_model_add_activation(self.as_raw(), activation as i32) })
    }

    /// Adds a scale and shift for each unit, in a normalization's roles, which training leaves alone.
    pub fn add_scaling(&mut self, activation: Activation) -> Result<()> {
        // SAFETY: a plain call.
        check(unsafe { sys::rnn_model_add_scaling(self.as_raw(), activation as i32) })
    }

    /// Adds the first layer of a model that takes token ids.
    pub fn add_embedding(&mut self, vocabulary_size: usize, output_size: usize) -> Result<()> {
        // SAFETY: a plain call.
        check(unsafe {
            sys::rnn_model_add_embedding(self.as_raw(), size(vocabulary_size), size(output_size))
        })
    }

    /// Adds a layer normalization. PyTorch's epsilon is 1e-5, and Keras's 1e-3.
    pub fn add_normalization(&mut self, epsilon: f64) -> Result<()> {
        // SAFETY: a plain call.
        check(unsafe { sys::rnn_model_add_normalization(self.as_raw(), epsilon) })
    }

    /// Adds to the last layer's output what went into the last `span` layers, which must be as wide.
    pub fn add_residual(&mut self, span: usize) -> Result<()> {
        // SAFETY: a plain call.
        check(unsafe { sys::rnn_model_add_residual(self.as_raw(), size(span)) })
    }

    /// [`CallFlags::BATCH_FIRST`], and [`CallFlags::LAST_STEP`] or [`CallFlags::FINAL_STATE`], as
    /// from an ONNX file. A call follows them, unless it names a layout or steps of its own.
    pub fn call_flags(&self) -> CallFlags {
        CallFlags::from_query(self.query(sys::RNN_MODEL_CALL_FLAGS))
    }

    /// Replaces the [`call_flags`](Self::call_flags), for later plans and for saved files.
    pub fn set_call_flags(&mut self, flags: CallFlags) -> Result<()> {
        // SAFETY: a plain call.
        check(unsafe { sys::rnn_model_set_call_flags(self.as_raw(), flags.bits()) })
    }

    /// The width of each step of the input.
    pub fn input_size(&self) -> usize {
        self.query(sys::RNN_MODEL_INPUT_SIZE)
    }

    /// The width of each step of the output.
    pub fn output_size(&self) -> usize {
        self.query(sys::RNN_MODEL_OUTPUT_SIZE)
    }

    /// The number of layers, of all kinds; 0 for a graph that is no chain.
    pub fn layer_count(&self) -> usize {
        self.query(sys::RNN_MODEL_LAYER_COUNT)
    }

    /// The number of token ids, if the model takes those.
    pub fn vocabulary_size(&self) -> Option<usize> {
        Some(self.query(sys::RNN_MODEL_VOCABULARY_SIZE)).filter(|&size| size != 0)
    }

    /// Whether calls need [`Session::set_attention`](crate::Session::set_attention).
    pub fn uses_attention(&self) -> bool {
        self.query(sys::RNN_MODEL_USES_ATTENTION) != 0
    }

    /// Whether a sequence may be fed in chunks.
    pub fn is_forward_only(&self) -> bool {
        self.query(sys::RNN_MODEL_FORWARD_ONLY) != 0
    }

    /// The number of weights that are set.
    pub fn parameter_count(&self) -> usize {
        self.query(sys::RNN_MODEL_PARAMETER_COUNT)
    }

    /// What the weights take in a saved file.
    pub fn weight_bytes(&self) -> usize {
        self.query(sys::RNN_MODEL_WEIGHT_BYTES)
    }

    /// Describes a layer.
    pub fn layer(&self, layer: usize) -> Result<Layer> {
        Layer::from_queries(|key| {
            // SAFETY: a plain call.
            ffi::output(0, |out| unsafe {
                sys::rnn_model_query_layer(self.as_raw(), index(layer), key, out)
            })
        })
    }

    /// Keeps text of your own with the model, such as a vocabulary.
    pub fn set_metadata(&mut self, key: &str, value: &str) -> Result<()> {
        self.store_metadata(key, Some(&c_text("the value", value)?))
    }

    /// Removes a key, if it is there.
    pub fn remove_metadata(&mut self, key: &str) -> Result<()> {
        self.store_metadata(key, None)
    }

    /// The text under a key. It is the model's own, so the model cannot change meanwhile:
    ///
    /// ```compile_fail,E0502
    /// let mut model = rnn::Model::new(1)?;
    /// let labels = model.metadata("labels")?;
    /// model.remove_metadata("labels")?;
    /// println!("{labels:?}");
    /// # Ok::<(), rnn::Error>(())
    /// ```
    pub fn metadata(&self, key: &str) -> Result<Option<&str>> {
        let key = c_text("the key", key)?;
        // SAFETY: a plain call, which gives null or text of this model's.
        unsafe {
            let value = ffi::output(ptr::null(), |out| {
                sys::rnn_model_get_metadata(self.as_raw(), key.as_ptr(), out)
            })?;
            (!value.is_null())
                .then(|| self.borrowed_text(value))
                .transpose()
        }
    }

    /// All the keys, in byte order.
    pub fn metadata_keys(&self) -> Result<Vec<&str>> {
        // SAFETY: a plain call, which gives text of this model's.
        let key_at = |at| unsafe {
            self.borrowed_text(ffi::output(ptr::null(), |out| {
                sys::rnn_model_get_metadata_key(self.as_raw(), size(at), out)
            })?)
        };
        (0..self.query(sys::RNN_MODEL_METADATA_COUNT))
            .map(key_at)
            .collect()
    }

    /// The C API's handle, which stays this value's.
    pub fn as_raw(&self) -> *mut sys::rnn_model {
        self.0.raw()
    }

    pub(crate) fn query(&self, key: i32) -> usize {
        // SAFETY: a plain call.
        ffi::property(|out| unsafe { sys::rnn_model_query(self.as_raw(), key, out) })
    }

    fn load_file(path: &Path, selection: Option<&CStr>) -> Result<Self> {
        let path = c_path(path)?;
        // SAFETY: a plain call, which makes a model.
        unsafe {
            Handle::new(sys::rnn_model_destroy, |out| {
                sys::rnn_model_load(path.as_ptr(), or_null(selection), out)
            })
        }
        .map(Self)
    }

    fn load_memory(bytes: &[u8], selection: Option<&CStr>) -> Result<Self> {
        // SAFETY: a plain call, which makes a model and keeps nothing of the bytes.
        unsafe {
            Handle::new(sys::rnn_model_destroy, |out| {
                sys::rnn_model_load_memory(
                    bytes.as_ptr().cast(),
                    count(bytes),
                    or_null(selection),
                    out,
                )
            })
        }
        .map(Self)
    }

    fn add_cell(
        &mut self,
        cell: Cell,
        hidden_size: usize,
        projection_size: usize,
        direction: Direction,
    ) -> Result<()> {
        // SAFETY: a plain call.
        check(unsafe {
            sys::rnn_model_add_recurrent(
                self.as_raw(),
                cell as i32,
                size(hidden_size),
                size(projection_size),
                direction as i32,
            )
        })
    }

    fn store_metadata(&mut self, key: &str, value: Option<&CStr>) -> Result<()> {
        let key = c_text("the key", key)?;
        // SAFETY: a plain call.
        check(unsafe { sys::rnn_model_set_metadata(self.as_raw(), key.as_ptr(), or_null(value)) })
    }

    /// # Safety
    /// `text` is a C string that lasts until this model changes.
    unsafe fn borrowed_text(&self, text: *const c_char) -> Result<&str> {
        // SAFETY: the caller's promise; the model cannot change while the result borrows it.
        unsafe { CStr::from_ptr(text) }.to_str().map_err(|error| {
            Error::new(
                ErrorKind::BadFile,
                format!("the metadata is not UTF-8: {error}"),
            )
        })
    }
}

fn c_path(path: &Path) -> Result<CString> {
    c_text("the path", path.as_os_str().as_encoded_bytes())
}

fn or_null(text: Option<&CStr>) -> *const c_char {
    text.map_or(ptr::null(), CStr::as_ptr)
}
