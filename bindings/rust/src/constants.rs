//! The library's enumerations. Each displays as the library's short name, such as `log_softmax`.

use crate::sys;

macro_rules! constants {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $raw:path,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        #[repr(i32)]
        pub enum $name {
            $($(#[$variant_doc])* $variant = $raw,)*
        }

        impl $name {
            /// The variant for a constant of the C API. A later library may have more of them.
            pub fn from_raw(raw: i32) -> crate::Result<Self> {
                match raw {
                    $($raw => Ok(Self::$variant),)*
                    _ => Err(crate::Error::new(
                        crate::ErrorKind::Unsupported,
                        format!("{raw} is no {} that this crate knows", stringify!($name)),
                    )),
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                formatter.pad(&crate::constants::name_of(*self as i32))
            }
        }
    };
}
pub(crate) use constants;

pub(crate) fn name_of(constant: i32) -> String {
    // SAFETY: any value may be asked for.
    let name = unsafe { sys::rnn_constant_name(constant) };
    if name.is_null() {
        return constant.to_string();
    }
    // SAFETY: the text is static.
    unsafe { crate::ffi::owned_text(name) }
}

constants! {
    /// A kind of device.
    EngineKind {
        /// The machine's processors.
        Cpu = sys::RNN_ENGINE_CPU,
        /// An OpenCL device.
        OpenCl = sys::RNN_ENGINE_OPENCL,
    }
}

constants! {
    /// A family of instruction sets, with whichever of its extensions the CPU has.
    Isa {
        /// The widest that the CPU has and the library has been tested on.
        Best = sys::RNN_ISA_BEST,
        /// No generated code.
        Portable = sys::RNN_ISA_PORTABLE,
        /// AVX2 with FMA.
        Avx2 = sys::RNN_ISA_AVX2,
        /// AVX-512.
        Avx512 = sys::RNN_ISA_AVX512,
        /// AMX, for inference in bf16 and int8. Beside Rust's small signal stacks, a plan takes
        /// it only when it is named.
        Amx = sys::RNN_ISA_AMX,
    }
}

constants! {
    /// What a layer does.
    LayerKind {
        /// Runs a [`Cell`] along the steps.
        Recurrent = sys::RNN_RECURRENT_LAYER,
        /// A matrix, a bias and an activation.
        Dense = sys::RNN_DENSE_LAYER,
        /// An activation alone.
        Activation = sys::RNN_ACTIVATION_LAYER,
        /// Looks up a vector for each token id.
        Embedding = sys::RNN_EMBEDDING_LAYER,
        /// Layer normalization, across each step's numbers.
        Normalization = sys::RNN_NORMALIZATION_LAYER,
    }
}

constants! {
    /// The equations of a recurrent layer.
    Cell {
        /// One gate, with tanh unless [`ActivationSlot::Output`] says otherwise.
        Vanilla = sys::RNN_CELL_VANILLA,
        /// Long short-term memory.
        Lstm = sys::RNN_CELL_LSTM,
        /// Resets before the product; ONNX's default GRU.
        Gru = sys::RNN_CELL_GRU,
        /// "Linear before reset": PyTorch's GRU, and Keras's default.
        LbrGru = sys::RNN_CELL_LBR_GRU,
        /// [`Cell::Gru`] with attention.
        Augru = sys::RNN_CELL_AUGRU,
        /// [`Cell::LbrGru`] with attention.
        LbrAugru = sys::RNN_CELL_LBR_AUGRU,
        /// The minimal gated unit.
        Mgu = sys::RNN_CELL_MGU,
    }
}

constants! {
    /// The way in which a recurrent layer walks the steps.
    Direction {
        /// From the first step to the last.
        Forward = sys::RNN_FORWARD,
        /// From the last step to the first.
        Reverse = sys::RNN_REVERSE,
        /// Both, with the outputs side by side: forward, then reverse.
        BidirectionalConcat = sys::RNN_BIDIRECTIONAL_CONCAT,
        /// Both, with the outputs added.
        BidirectionalSum = sys::RNN_BIDIRECTIONAL_SUM,
    }
}

constants! {
    /// An activation. Its alpha `a` and beta `b` are [`LayerOption`]s.
    Activation {
        /// `x`
        Identity = sys::RNN_IDENTITY,
        /// `x > 0 ? x : a x`, with `a` = 0 by default.
        Relu = sys::RNN_RELU,
        /// `tanh(x)`
        Tanh = sys::RNN_TANH,
        /// `1 / (1 + exp(-x))`
        Sigmoid = sys::RNN_SIGMOID,
        /// For dense and activation layers only.
        Softmax = sys::RNN_SOFTMAX,
        /// For dense and activation layers only.
        LogSoftmax = sys::RNN_LOG_SOFTMAX,
        /// `x > 0 ? x : a x`, with `a` = 0.01 by default.
        LeakyRelu = sys::RNN_LEAKY_RELU,
        /// `x > a ? x : 0`, with `a` = 1 by default.
        ThresholdedRelu = sys::RNN_THRESHOLDED_RELU,
        /// `x > 0 ? x : a (exp(x) - 1)`, with `a` = 1 by default.
        Elu = sys::RNN_ELU,
        /// `a x + b`, clamped between 0 and 1, with 0.2 and 0.5 by default.
        HardSigmoid = sys::RNN_HARD_SIGMOID,
        /// `a tanh(b x)`, with 1 and 1 by default.
        ScaledTanh = sys::RNN_SCALED_TANH,
        /// `a x + b`, with 1 and 0 by default.
        Affine = sys::RNN_AFFINE,
        /// `x / (1 + |x|)`
        Softsign = sys::RNN_SOFTSIGN,
        /// `log(1 + exp(x))`
        Softplus = sys::RNN_SOFTPLUS,
    }
}

constants! {
    /// A place in a layer that takes an [`Activation`].
    ActivationSlot {
        /// The gates of an LSTM or a GRU; sigmoid by default.
        Gate = sys::RNN_LAYER_GATE_ACTIVATION,
        /// The candidate of an LSTM or a GRU; tanh by default.
        Candidate = sys::RNN_LAYER_CANDIDATE_ACTIVATION,
        /// An LSTM's cell state, or the output of a vanilla cell, a dense or an activation layer.
        Output = sys::RNN_LAYER_OUTPUT_ACTIVATION,
    }
}

constants! {
    /// A number that tunes a layer.
    LayerOption {
        /// Alpha of [`ActivationSlot::Gate`].
        GateAlpha = sys::RNN_LAYER_GATE_ALPHA,
        /// Beta of [`ActivationSlot::Gate`].
        GateBeta = sys::RNN_LAYER_GATE_BETA,
        /// Alpha of [`ActivationSlot::Candidate`].
        CandidateAlpha = sys::RNN_LAYER_CANDIDATE_ALPHA,
        /// Beta of [`ActivationSlot::Candidate`].
        CandidateBeta = sys::RNN_LAYER_CANDIDATE_BETA,
        /// Alpha of [`ActivationSlot::Output`].
        OutputAlpha = sys::RNN_LAYER_OUTPUT_ALPHA,
        /// Beta of [`ActivationSlot::Output`].
        OutputBeta = sys::RNN_LAYER_OUTPUT_BETA,
        /// Bounds each gate's pre-activation; infinity by default.
        Clip = sys::RNN_LAYER_CLIP,
        /// What a normalization adds to the variance.
        Epsilon = sys::RNN_LAYER_EPSILON,
    }
}

constants! {
    /// A framework's order of gates and orientation of matrices.
    Convention {
        /// A matrix is `[outputs, inputs]`.
        PyTorch = sys::RNN_PYTORCH,
        /// A matrix is `[outputs, inputs]`.
        Onnx = sys::RNN_ONNX,
        /// A matrix is `[inputs, outputs]`.
        Keras = sys::RNN_KERAS,
        /// A matrix is `[inputs, outputs]`.
        OneDnn = sys::RNN_ONEDNN,
    }
}

constants! {
    /// One of a layer's arrays of weights.
    Role {
        /// The matrix that multiplies the input.
        InputWeights = sys::RNN_INPUT_WEIGHTS,
        /// The matrix that multiplies the hidden state.
        HiddenWeights = sys::RNN_HIDDEN_WEIGHTS,
        /// `[gates * hidden_size]`, zero until set.
        InputBias = sys::RNN_INPUT_BIAS,
        /// `[gates * hidden_size]`, zero until set.
        HiddenBias = sys::RNN_HIDDEN_BIAS,
        /// An LSTM's `[3 * hidden_size]`, absent until set.
        PeepholeWeights = sys::RNN_PEEPHOLE_WEIGHTS,
        /// The matrix of an LSTM's projection.
        ProjectionWeights = sys::RNN_PROJECTION_WEIGHTS,
        /// `[vocabulary_size, output_size]` in every convention.
        EmbeddingWeights = sys::RNN_EMBEDDING_WEIGHTS,
        /// The hidden state in which every row starts; zero until set.
        InitialHidden = sys::RNN_INITIAL_HIDDEN,
        /// The cell state in which every row starts; zero until set.
        InitialCell = sys::RNN_INITIAL_CELL,
        /// A normalization's factors; one until set.
        NormalizationWeights = sys::RNN_NORMALIZATION_WEIGHTS,
        /// A normalization's bias; zero until set.
        NormalizationBias = sys::RNN_NORMALIZATION_BIAS,
    }
}

constants! {
    /// The numbers of matrices and their products. Biases, activations and cell states stay f32.
    Precision {
        /// Single precision.
        F32 = sys::RNN_F32,
        /// Also trains, with f32 master weights and gradients.
        Bf16 = sys::RNN_BF16,
        /// Also trains, with f32 master weights and gradients.
        F16 = sys::RNN_F16,
        /// Finds its own scales: one for each output channel and each row.
        Int8 = sys::RNN_INT8,
        /// Finds its own scales: one for each output channel and each row.
        Int16 = sys::RNN_INT16,
        /// oneDNN's scheme, with scales that are set or calibrated.
        StaticInt8 = sys::RNN_STATIC_INT8,
    }
}

constants! {
    /// What a tensor holds.
    ElementType {
        /// `f32`
        F32 = sys::RNN_TYPE_F32,
        /// [`Bf16`](crate::Bf16)
        Bf16 = sys::RNN_TYPE_BF16,
        /// [`F16`](crate::F16)
        F16 = sys::RNN_TYPE_F16,
        /// `u8` codes.
        U8 = sys::RNN_TYPE_U8,
        /// `i8` codes.
        S8 = sys::RNN_TYPE_S8,
        /// `i16` codes.
        S16 = sys::RNN_TYPE_S16,
        /// `i32` token ids.
        S32 = sys::RNN_TYPE_S32,
    }
}

constants! {
    /// One of a recurrent layer's states, or its gradient: `[directions, batch, width]`.
    State {
        /// The hidden state.
        Hidden = sys::RNN_HIDDEN,
        /// An LSTM's cell state.
        Cell = sys::RNN_CELL,
        /// Set before a backward call, which leaves it zero again.
        FinalHiddenGradient = sys::RNN_FINAL_HIDDEN_GRADIENT,
        /// Set before a backward call, which leaves it zero again.
        FinalCellGradient = sys::RNN_FINAL_CELL_GRADIENT,
        /// Read after a backward call.
        InitialHiddenGradient = sys::RNN_INITIAL_HIDDEN_GRADIENT,
        /// Read after a backward call.
        InitialCellGradient = sys::RNN_INITIAL_CELL_GRADIENT,
    }
}

constants! {
    /// A rule for changing weights. Both follow PyTorch's.
    OptimizerKind {
        /// Gradient descent with momentum.
        Sgd = sys::RNN_SGD,
        /// Adam with decoupled weight decay.
        AdamW = sys::RNN_ADAMW,
    }
}

constants! {
    /// A number that tunes an optimizer.
    OptimizerOption {
        /// 0.001 by default.
        LearningRate = sys::RNN_OPTIMIZER_LEARNING_RATE,
        /// By default 0 for SGD, and 0.01 for AdamW.
        WeightDecay = sys::RNN_OPTIMIZER_WEIGHT_DECAY,
        /// A longer gradient is scaled to this; infinity by default.
        MaxGradientNorm = sys::RNN_OPTIMIZER_MAX_GRADIENT_NORM,
        /// SGD's; 0 by default.
        Momentum = sys::RNN_OPTIMIZER_MOMENTUM,
        /// AdamW's; 0.9 by default.
        Beta1 = sys::RNN_OPTIMIZER_BETA1,
        /// AdamW's; 0.999 by default.
        Beta2 = sys::RNN_OPTIMIZER_BETA2,
        /// AdamW's; 1e-8 by default.
        Epsilon = sys::RNN_OPTIMIZER_EPSILON,
    }
}
