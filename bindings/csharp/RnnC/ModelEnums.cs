namespace RnnC;

/// <summary>What a layer does.</summary>
public enum LayerKind
{
    /// <summary>Runs a cell over the steps.</summary>
    Recurrent = Native.RNN_RECURRENT_LAYER,
    /// <summary>A matrix, a bias and an activation, at each step.</summary>
    Dense = Native.RNN_DENSE_LAYER,
    /// <summary>An activation alone.</summary>
    Activation = Native.RNN_ACTIVATION_LAYER,
    /// <summary>Looks up a vector for each token id.</summary>
    Embedding = Native.RNN_EMBEDDING_LAYER,
    /// <summary>Layer normalization, across each step's numbers.</summary>
    Normalization = Native.RNN_NORMALIZATION_LAYER,
}

/// <summary>The equations of a recurrent layer.</summary>
public enum Cell
{
    /// <summary>One activation, tanh unless an option names another.</summary>
    Vanilla = Native.RNN_CELL_VANILLA,
    /// <summary>Long short-term memory.</summary>
    Lstm = Native.RNN_CELL_LSTM,
    /// <summary>A GRU that resets before the product: ONNX's default.</summary>
    Gru = Native.RNN_CELL_GRU,
    /// <summary>"Linear before reset": PyTorch's GRU, and Keras's default.</summary>
    LbrGru = Native.RNN_CELL_LBR_GRU,
    /// <summary>A GRU whose update gate takes the session's attention.</summary>
    Augru = Native.RNN_CELL_AUGRU,
    /// <summary>The same, linear before reset.</summary>
    LbrAugru = Native.RNN_CELL_LBR_AUGRU,
    /// <summary>The minimal gated unit.</summary>
    Mgu = Native.RNN_CELL_MGU,
}

/// <summary>The order in which a recurrent layer reads the steps.</summary>
public enum Direction
{
    /// <summary>First to last.</summary>
    Forward = Native.RNN_FORWARD,
    /// <summary>Last to first.</summary>
    Reverse = Native.RNN_REVERSE,
    /// <summary>Both; the output is the forward half, then the reverse half.</summary>
    BidirectionalConcat = Native.RNN_BIDIRECTIONAL_CONCAT,
    /// <summary>Both; the output is their sum.</summary>
    BidirectionalSum = Native.RNN_BIDIRECTIONAL_SUM,
}

/// <summary>A function of x. Its alpha (a) and beta (b) are layer options.</summary>
public enum Activation
{
    /// <summary>x.</summary>
    Identity = Native.RNN_IDENTITY,
    /// <summary>x if positive, else a x; a is 0 by default.</summary>
    Relu = Native.RNN_RELU,
    /// <summary>The hyperbolic tangent.</summary>
    Tanh = Native.RNN_TANH,
    /// <summary>1 / (1 + exp(-x)).</summary>
    Sigmoid = Native.RNN_SIGMOID,
    /// <summary>Over a whole row; for dense and activation layers only.</summary>
    Softmax = Native.RNN_SOFTMAX,
    /// <summary>The softmax's logarithm; for dense and activation layers only.</summary>
    LogSoftmax = Native.RNN_LOG_SOFTMAX,
    /// <summary>x if positive, else a x; a is 0.01 by default.</summary>
    LeakyRelu = Native.RNN_LEAKY_RELU,
    /// <summary>x if above a, else 0; a is 1 by default.</summary>
    ThresholdedRelu = Native.RNN_THRESHOLDED_RELU,
    /// <summary>x if positive, else a (exp(x) - 1); a is 1 by default.</summary>
    Elu = Native.RNN_ELU,
    /// <summary>a x + b, clamped to 0..1; a is 0.2 and b 0.5 by default.</summary>
    HardSigmoid = Native.RNN_HARD_SIGMOID,
    /// <summary>a tanh(b x); both are 1 by default.</summary>
    ScaledTanh = Native.RNN_SCALED_TANH,
    /// <summary>a x + b; a is 1 and b 0 by default.</summary>
    Affine = Native.RNN_AFFINE,
    /// <summary>x / (1 + abs(x)).</summary>
    Softsign = Native.RNN_SOFTSIGN,
    /// <summary>log(1 + exp(x)).</summary>
    Softplus = Native.RNN_SOFTPLUS,
}

/// <summary>A setting of one layer. Setting an activation resets its alpha and beta, so set it first.</summary>
public enum LayerOption
{
    /// <summary>Of an LSTM or a GRU; the sigmoid by default.</summary>
    GateActivation = Native.RNN_LAYER_GATE_ACTIVATION,
    /// <summary>The gate activation's alpha.</summary>
    GateAlpha = Native.RNN_LAYER_GATE_ALPHA,
    /// <summary>The gate activation's beta.</summary>
    GateBeta = Native.RNN_LAYER_GATE_BETA,
    /// <summary>Of an LSTM or a GRU; tanh by default.</summary>
    CandidateActivation = Native.RNN_LAYER_CANDIDATE_ACTIVATION,
    /// <summary>The candidate activation's alpha.</summary>
    CandidateAlpha = Native.RNN_LAYER_CANDIDATE_ALPHA,
    /// <summary>The candidate activation's beta.</summary>
    CandidateBeta = Native.RNN_LAYER_CANDIDATE_BETA,
    /// <summary>Of an LSTM's cell state, a vanilla cell, or a dense or activation layer.</summary>
    OutputActivation = Native.RNN_LAYER_OUTPUT_ACTIVATION,
    /// <summary>The output activation's alpha.</summary>
    OutputAlpha = Native.RNN_LAYER_OUTPUT_ALPHA,
    /// <summary>The output activation's beta.</summary>
    OutputBeta = Native.RNN_LAYER_OUTPUT_BETA,
    /// <summary>Bounds each gate's pre-activation; infinity by default.</summary>
    Clip = Native.RNN_LAYER_CLIP,
    /// <summary>1: an LSTM's forget gate is 1 - its input gate.</summary>
    CoupledGates = Native.RNN_LAYER_COUPLED_GATES,
    /// <summary>1: each direction reads only the same direction below. Set it before the weights.</summary>
    Towers = Native.RNN_LAYER_TOWERS,
    /// <summary>What a normalization adds to the variance.</summary>
    Epsilon = Native.RNN_LAYER_EPSILON,
}

/// <summary>A gate order and an orientation, for G gates, I inputs, H hidden units and P outputs.</summary>
public enum Convention
{
    /// <summary>PyTorch's gate order; input [G*H, I], hidden [G*H, P], projection [P, H].</summary>
    PyTorch = Native.RNN_PYTORCH,
    /// <summary>ONNX's gate order; oriented as PyTorch's.</summary>
    Onnx = Native.RNN_ONNX,
    /// <summary>Keras's gate order; input [I, G*H], hidden [P, G*H], projection [H, P].</summary>
    Keras = Native.RNN_KERAS,
    /// <summary>oneDNN's gate order; oriented as Keras's.</summary>
    OneDnn = Native.RNN_ONEDNN,
}

/// <summary>One of a layer's arrays of weights.</summary>
public enum Role
{
    /// <summary>The matrix on the input; a dense layer has one too.</summary>
    InputWeights = Native.RNN_INPUT_WEIGHTS,
    /// <summary>The matrix on the hidden state.</summary>
    HiddenWeights = Native.RNN_HIDDEN_WEIGHTS,
    /// <summary>[G*H], zero until set; a dense layer has one too.</summary>
    InputBias = Native.RNN_INPUT_BIAS,
    /// <summary>[G*H], zero until set.</summary>
    HiddenBias = Native.RNN_HIDDEN_BIAS,
    /// <summary>An LSTM's [3*H], absent until set.</summary>
    PeepholeWeights = Native.RNN_PEEPHOLE_WEIGHTS,
    /// <summary>The matrix of an LSTM with projection.</summary>
    ProjectionWeights = Native.RNN_PROJECTION_WEIGHTS,
    /// <summary>[vocabulary size, output size] in every convention.</summary>
    EmbeddingWeights = Native.RNN_EMBEDDING_WEIGHTS,
    /// <summary>[P], the hidden state in which every row starts; zero until set.</summary>
    InitialHidden = Native.RNN_INITIAL_HIDDEN,
    /// <summary>[H], the cell state in which every row starts; zero until set.</summary>
    InitialCell = Native.RNN_INITIAL_CELL,
    /// <summary>[I], a normalization's factors; one until set.</summary>
    NormalizationWeights = Native.RNN_NORMALIZATION_WEIGHTS,
    /// <summary>[I], a normalization's bias; zero until set.</summary>
    NormalizationBias = Native.RNN_NORMALIZATION_BIAS,
}
