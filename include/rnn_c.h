/* librnn_c: recurrent networks behind a C ABI.
 *
 *   model    layers and weights; built by hand or loaded from a file
 *   plan     a model packed and compiled for an engine; shared freely between threads
 *   session  the state of a batch of sequences on one plan; one thread at a time
 *   record   what one call on a training plan leaves for rnn_backward
 *
 * Rules that hold wherever a function does not say otherwise:
 *   - A buffer comes with its element count, which must be exactly the expected one. It needs no
 *     alignment or padding, may be NULL when the count is 0, and is borrowed for the call alone.
 *   - A refused call changes nothing, and rnn_last_error() says why it was refused.
 *   - Create sets its output to NULL on failure. Destroy accepts NULL, in any order of handles.
 *   - Each enumeration has a range of its own, so that swapped arguments are refused.
 *
 * An enumeration whose comment opens with a name and a colon is a type in the bindings. */
#ifndef RNN_C_H
#define RNN_C_H
#include <stdint.h>
#ifdef __cplusplus
extern "C" {
#endif
#ifdef __GNUC__
#pragma GCC visibility push(default)
#endif

typedef struct rnn_engine rnn_engine;   /* a device; shareable */
typedef struct rnn_model rnn_model;     /* a stack of layers and their weights; no device */
typedef struct rnn_options rnn_options; /* how to compile a model */
typedef struct rnn_plan rnn_plan;       /* a model packed and compiled for an engine; shareable */
typedef struct rnn_session rnn_session; /* state, scratch and gradients; one thread at a time */
typedef struct rnn_record rnn_record;   /* one call, kept to be differentiated; shareable */
typedef struct rnn_tensor rnn_tensor;   /* an array of any type and layout, on an engine */
typedef struct rnn_optimizer rnn_optimizer; /* changes a plan's weights; one thread at a time */

typedef int32_t rnn_status;
/* Status: How a call ended. */
enum {
    RNN_OK = 0,               /* success */
    RNN_INVALID_ARGUMENT = 1, /* an argument has the wrong size or value */
    RNN_UNSUPPORTED = 2,      /* the library, the engine or the plan does not do this */
    RNN_OUT_OF_MEMORY = 3,    /* an allocation failed */
    RNN_LIMIT_EXCEEDED = 4,   /* past a limit of docs/limits.md */
    RNN_BAD_FILE = 5,         /* the file is not a model that the library reads */
    RNN_IO_ERROR = 6,         /* a file could not be read or written */
    RNN_DEVICE_ERROR = 7,     /* the device or its driver failed */
    RNN_INTERNAL_ERROR = 8,   /* a fault in the library */
    RNN_INVALID_STATE = 9,    /* the calls before this one have not prepared for it */
    RNN_BUSY = 10,            /* another thread is using the handle */
    RNN_NOT_FINITE = 11       /* gradients, weights or results are NaN or too large, or would be */
};
/* This thread's last failure: names the argument, what was given and what was expected.
 * Valid until this thread's next failure; empty before the first. It is UTF-8, with control and
 * invisible characters escaped. */
const char *rnn_last_error(void);
/* "major.minor.patch" */
const char *rnn_version(void);
/* A short name, such as "lstm" or "log_softmax", for a status, engine kind, layer kind, cell,
 * direction, activation, convention, role, layer option, instruction set, precision, state,
 * optimizer, optimizer's key, element type or loss. NULL for any other value. */
const char *rnn_constant_name(int32_t constant);

/* ---- Engines ---- */

/* EngineKind: A kind of device. */
enum {
    RNN_ENGINE_CPU = 100,   /* the machine's processors */
    RNN_ENGINE_OPENCL = 101 /* a device with an OpenCL driver */
};
/* OpenCL's devices are numbered with the GPUs first (docs/opencl.md). */
rnn_status rnn_engine_count(int32_t kind, int32_t *count);
/* Reads the RNN_* environment variables of docs/c-api.md, for all plans made on this engine. */
rnn_status rnn_engine_create(int32_t kind, int32_t index, rnn_engine **engine);
enum {
    RNN_ENGINE_KIND = 1600,
    RNN_ENGINE_DEFAULT_ISA = 1601, /* the widest that RNN_ISA_BEST reaches */
    RNN_ENGINE_MAX_ISA = 1602,     /* the widest that RNN_OPTION_MAX_ISA can reach */
    RNN_ENGINE_THREADS = 1603      /* the most that a plan uses unless told otherwise */
};
rnn_status rnn_engine_query(const rnn_engine *engine, int32_t key, int64_t *value);
/* For people. Valid as long as the handle; empty for NULL. */
const char *rnn_engine_describe(const rnn_engine *engine);
void rnn_engine_destroy(rnn_engine *engine);

/* ---- Models ----
 * Layers are numbered from 0 in the order added. Each reads the whole output of the one before,
 * so bidirectional layers stack as in PyTorch. G gates, I input width, H hidden width,
 * P = projection_size, or H where that is 0. docs/cells.md has the equations.
 * Any number of threads may read a model, while none changes it. */

/* Cell: The equations of a recurrent layer. */
enum {
    RNN_CELL_VANILLA = 200, /* one activation: tanh, unless the layer's output activation is set */
    RNN_CELL_LSTM = 201,    /* long short-term memory */
    RNN_CELL_GRU = 202,     /* resets before the product; ONNX's default */
    RNN_CELL_LBR_GRU = 203, /* "linear before reset"; PyTorch's GRU, and Keras's default */
    RNN_CELL_AUGRU = 204,   /* a GRU whose update gate takes the session's attention */
    RNN_CELL_LBR_AUGRU = 205,         /* a GRU with attention, linear before reset */
    RNN_CELL_MGU = 206,               /* the minimal gated unit */
    RNN_CELL_MIN_GRU = 207,           /* minGRU, whose gate sees only the input */
    RNN_CELL_MIN_LSTM = 208,          /* minLSTM, whose gates see only the input */
    RNN_CELL_LN_LSTM = 209,           /* an LSTM with layer normalization */
    RNN_CELL_LN_GRU = 210,            /* a GRU with layer normalization */
    RNN_CELL_SLSTM = 211,             /* xLSTM's layer with exponential gates */
    RNN_CELL_MAMBA = 212,             /* the Mamba block */
    RNN_CELL_CAUSAL_CONVOLUTION = 213 /* its state is its last inputs */
};
/* Direction: The order in which a recurrent layer reads the steps. */
enum {
    RNN_FORWARD = 300,              /* first to last */
    RNN_REVERSE = 301,              /* last to first */
    RNN_BIDIRECTIONAL_CONCAT = 302, /* both, with the outputs side by side: forward, then reverse */
    RNN_BIDIRECTIONAL_SUM = 303     /* both, with the outputs added */
};
/* Activation: A function of x. Its alpha (a) and beta (b) are layer options. */
enum {
    RNN_IDENTITY = 400,         /* x */
    RNN_RELU = 401,             /* x > 0 ? x : a x, with a = 0 by default */
    RNN_TANH = 402,             /* tanh(x) */
    RNN_SIGMOID = 403,          /* 1 / (1 + exp(-x)) */
    RNN_SOFTMAX = 404,          /* over a whole row; for dense and activation layers only */
    RNN_LOG_SOFTMAX = 405,      /* the softmax's logarithm; for dense and activation layers only */
    RNN_LEAKY_RELU = 406,       /* x > 0 ? x : a x, with a = 0.01 by default */
    RNN_THRESHOLDED_RELU = 407, /* x > a ? x : 0, with a = 1 by default */
    RNN_ELU = 408,              /* x > 0 ? x : a (exp(x) - 1), with a = 1 by default */
    RNN_HARD_SIGMOID = 409,     /* a x + b, clamped to 0..1, with a = 0.2 and b = 0.5 by default */
    RNN_SCALED_TANH = 410,      /* a tanh(b x), with a = 1 and b = 1 by default */
    RNN_AFFINE = 411,           /* a x + b, with a = 1 and b = 0 by default */
    RNN_SOFTSIGN = 412,         /* x / (1 + |x|) */
    RNN_SOFTPLUS = 413          /* log(1 + exp(x)) */
};
rnn_status rnn_model_create(int64_t input_size, rnn_model **model);
/* projection_size is 0, except for an LSTM with projection. */
rnn_status rnn_model_add_recurrent(rnn_model *model, int32_t cell, int64_t hidden_size,
                                   int64_t projection_size, int32_t direction);
rnn_status rnn_model_add_dense(rnn_model *model, int64_t output_size, int32_t activation);
rnn_status rnn_model_add_activation(rnn_model *model, int32_t activation);
/* Only as the first layer of a model whose input_size is 1: one token id per step and row.
 * Such a model runs with rnn_execute_tokens. */
rnn_status rnn_model_add_embedding(rnn_model *model, int64_t vocabulary_size, int64_t output_size);
/* Layer normalization, across each step's numbers: (x - mean) / sqrt(variance + epsilon), times
 * RNN_NORMALIZATION_WEIGHTS, plus RNN_NORMALIZATION_BIAS. PyTorch's epsilon is 1e-5, Keras's 1e-3.
 */
rnn_status rnn_model_add_normalization(rnn_model *model, double epsilon);
/* The same without the statistics: x times the weights, plus the bias, and then the activation.
 * Training leaves both as they are, so this is for a constant scale and shift. */
rnn_status rnn_model_add_scaling(rnn_model *model, int32_t activation);
/* Adds to the last layer's output what went into the last `span` layers, which must be as wide. */
rnn_status rnn_model_add_residual(rnn_model *model, int64_t span);

/* LayerOption: A setting of one layer; one that would have no effect on it is refused. Setting an
 * activation returns its alpha and beta to their defaults, so set it first. */
enum {
    RNN_LAYER_GATE_ACTIVATION = 1300,      /* of any cell with gates; the sigmoid by default */
    RNN_LAYER_GATE_ALPHA = 1301,           /* the gate activation's alpha */
    RNN_LAYER_GATE_BETA = 1302,            /* the gate activation's beta */
    RNN_LAYER_CANDIDATE_ACTIVATION = 1303, /* of any cell with gates; tanh by default */
    RNN_LAYER_CANDIDATE_ALPHA = 1304,      /* the candidate activation's alpha */
    RNN_LAYER_CANDIDATE_BETA = 1305,       /* the candidate activation's beta */
    /* An LSTM's, on its cell state, and a vanilla cell's, both tanh by default;
     * also that of a dense or activation layer. */
    RNN_LAYER_OUTPUT_ACTIVATION = 1306,
    RNN_LAYER_OUTPUT_ALPHA = 1307,  /* the output activation's alpha */
    RNN_LAYER_OUTPUT_BETA = 1308,   /* the output activation's beta */
    RNN_LAYER_CLIP = 1309,          /* bounds each gate's pre-activation; infinity by default */
    RNN_LAYER_COUPLED_GATES = 1310, /* 1: an LSTM's forget gate is 1 - its input gate */
    /* 1: each direction reads only the same direction of the bidirectional layer below, as in
     * oneDNN. It changes the input width, so set it before the weights, for all directions. */
    RNN_LAYER_TOWERS = 1311,
    RNN_LAYER_EPSILON = 1312, /* what a normalization layer adds to the variance */
    /* These five give a cell's weights their sizes, so set them before those, for all directions.
     */
    RNN_LAYER_TAPS = 1313,       /* the steps that a cell's convolution sees */
    RNN_LAYER_HEADS = 1314,      /* into which an sLSTM's units fall; 1 by default */
    RNN_LAYER_EXPANSION = 1315,  /* Mamba's channels for each unit; 2 by default */
    RNN_LAYER_STATE_SIZE = 1316, /* of each of Mamba's channels; 16 by default */
    RNN_LAYER_RANK = 1317        /* of Mamba's step sizes; by default a 16th of the units */
};
/* direction_index is 0, or 1 for the reverse half of a bidirectional layer. Options also take: */
enum { RNN_ALL_DIRECTIONS = -1 };
rnn_status rnn_model_set_layer_option(rnn_model *model, int32_t layer, int32_t direction_index,
                                      int32_t key, double value);
/* RNN_ALL_DIRECTIONS is refused where the directions differ. */
rnn_status rnn_model_get_layer_option(const rnn_model *model, int32_t layer,
                                      int32_t direction_index, int32_t key, double *value);

/* Convention: A framework's order of gates (docs/cells.md) and orientation of matrices, for G
 * gates, I inputs, H hidden units and P outputs. */
enum {
    RNN_PYTORCH = 500, /* input [G*H, I], hidden [G*H, P], projection [P, H] */
    RNN_ONNX = 501,    /* oriented as PyTorch's */
    RNN_KERAS = 502,   /* input [I, G*H], hidden [P, G*H], projection [H, P] */
    RNN_ONEDNN = 503   /* oriented as Keras's */
};
/* Role: One of a layer's arrays of weights, for G gates, I inputs, H hidden units and P outputs. A
 * dense layer has input weights and an input bias, with G = 1. A scaling layer has the two of a
 * normalization. */
enum {
    RNN_INPUT_WEIGHTS = 600,  /* the matrix on the input */
    RNN_HIDDEN_WEIGHTS = 601, /* the matrix on the hidden state */
    RNN_INPUT_BIAS = 602,     /* [G*H], zero until set */
    /* [G*H], zero until set; oneDNN's fourth LBR row is its candidate block */
    RNN_HIDDEN_BIAS = 603,
    RNN_PEEPHOLE_WEIGHTS = 604,      /* an LSTM's [3*H], absent until set */
    RNN_PROJECTION_WEIGHTS = 605,    /* the matrix of an LSTM's projection */
    RNN_EMBEDDING_WEIGHTS = 606,     /* [vocabulary_size, output_size] in every convention */
    RNN_INITIAL_HIDDEN = 607,        /* [P], the state in which every row starts; zero until set */
    RNN_INITIAL_CELL = 608,          /* [H], the cell state in which rows start; zero until set */
    RNN_NORMALIZATION_WEIGHTS = 609, /* [I], one until set */
    RNN_NORMALIZATION_BIAS = 610,    /* [I], zero until set */
    RNN_INPUT_SCALE = 611,  /* [G*H], of a layer-normalized cell's input product; one until set */
    RNN_HIDDEN_SCALE = 612, /* [G*H], likewise of its hidden product */
    RNN_CONVOLUTION_WEIGHTS = 613, /* [channels*taps], of an sLSTM or Mamba; zero until set */
    RNN_CONVOLUTION_BIAS = 614,    /* [channels], zero until set */
    RNN_STEP_WEIGHTS = 615,        /* Mamba's matrix dt_proj */
    RNN_STEP_BIAS = 616,           /* [channels], zero until set */
    RNN_DECAY_WEIGHTS = 617,       /* Mamba's A_log, [channels*state_size]; zero until set */
    RNN_SKIP_WEIGHTS = 618         /* Mamba's D, [channels]; zero until set */
};
/* Data is copied, and comes back out unchanged. rnn_plan_create refuses a matrix never set. */
rnn_status rnn_model_set_weights(rnn_model *model, int32_t layer, int32_t direction_index,
                                 int32_t role, int32_t convention, const float *data,
                                 int64_t count);
/* A vector never set reads as zeros, or as the ones above; such a matrix is RNN_INVALID_STATE. */
rnn_status rnn_model_get_weights(const rnn_model *model, int32_t layer, int32_t direction_index,
                                 int32_t role, int32_t convention, float *data, int64_t count);
/* Draws every matrix and bias as PyTorch does for a new module. A layer whose input weights were
 * already set gains no bias. Peepholes are drawn if they are set; initial states are left alone.
 * A normalization layer gets ones and zeros, and a scaling layer stays as it is. */
rnn_status rnn_model_initialize_weights(rnn_model *model, int64_t seed);

/* The layout and the steps that the model is meant to be called with: RNN_BATCH_FIRST, and one of
 * RNN_LAST_STEP and RNN_FINAL_STATE. They are 0 unless a file gave them, and are saved with the
 * model. A call follows them if it has the flag RNN_AS_MODEL. */
rnn_status rnn_model_set_call_flags(rnn_model *model, int32_t flags);

enum {
    RNN_MODEL_INPUT_SIZE = 1500,
    RNN_MODEL_OUTPUT_SIZE = 1501,
    RNN_MODEL_LAYER_COUNT = 1502,     /* 0 for a graph that is no chain */
    RNN_MODEL_VOCABULARY_SIZE = 1503, /* 0 unless the model takes token ids */
    RNN_MODEL_USES_ATTENTION = 1504,
    RNN_MODEL_FORWARD_ONLY = 1505,    /* 1: a sequence may be fed in chunks */
    RNN_MODEL_PARAMETER_COUNT = 1506, /* of the weights that are set */
    RNN_MODEL_METADATA_COUNT = 1507,
    RNN_MODEL_PRECISION = 1508,
    RNN_MODEL_WEIGHT_BYTES = 1509, /* what they take in a saved file */
    RNN_MODEL_CALL_FLAGS = 1510,
    RNN_MODEL_SOURCE_COUNT = 1511, /* of rnn_model_get_source */
    RNN_MODEL_NODE_COUNT = 1512    /* of its graph, without those within branches and loops */
};
rnn_status rnn_model_query(const rnn_model *model, int32_t key, int64_t *value);

/* LayerKind: What a layer does. */
enum {
    RNN_RECURRENT_LAYER = 1200,     /* runs a cell over the steps */
    RNN_DENSE_LAYER = 1201,         /* a matrix, a bias and an activation, at each step */
    RNN_ACTIVATION_LAYER = 1202,    /* an activation alone */
    RNN_EMBEDDING_LAYER = 1203,     /* looks up a vector for each token id */
    RNN_NORMALIZATION_LAYER = 1204, /* layer normalization, across each step's numbers */
    RNN_SCALING_LAYER = 1205,       /* a scale and shift that is not trained, and an activation */
    RNN_RESIDUAL_LAYER = 1206       /* adds an earlier layer's input */
};
enum {
    RNN_LAYER_KIND = 1400,
    RNN_LAYER_INPUT_SIZE = 1401, /* I: what each direction reads */
    RNN_LAYER_OUTPUT_SIZE = 1402,
    RNN_LAYER_DIRECTION_COUNT = 1403, /* 2 for a bidirectional layer, else 1 */
    /* The rest are 0 where the layer has no such thing. */
    RNN_LAYER_CELL = 1404,
    RNN_LAYER_DIRECTION = 1405,
    RNN_LAYER_HIDDEN_SIZE = 1406,
    RNN_LAYER_PROJECTION_SIZE = 1407,
    RNN_LAYER_HIDDEN_STATE_SIZE = 1408, /* per direction and row */
    RNN_LAYER_CELL_STATE_SIZE = 1409,
    RNN_LAYER_PRECISION = 1410, /* a plan's alone: that of the layer's products, else RNN_F32 */
    RNN_LAYER_SPAN = 1411       /* a residual layer's */
};
rnn_status rnn_model_query_layer(const rnn_model *model, int32_t layer, int32_t key,
                                 int64_t *value);

enum { RNN_WEIGHTS_COUNT = 1800 /* 0 if the layer has no such role */, RNN_WEIGHTS_ARE_SET = 1801 };
rnn_status rnn_model_query_weights(const rnn_model *model, int32_t layer, int32_t direction_index,
                                   int32_t role, int32_t key, int64_t *value);

/* The user's own UTF-8 text, such as a vocabulary, saved with the model. A NULL value removes
 * the key, and a key that is absent reads as NULL. Keys are numbered in byte order. Returned
 * text is valid until the model is changed or destroyed. */
rnn_status rnn_model_set_metadata(rnn_model *model, const char *key, const char *value);
rnn_status rnn_model_get_metadata(const rnn_model *model, const char *key, const char **value);
rnn_status rnn_model_get_metadata_key(const rnn_model *model, int64_t index, const char **key);

/* Reads ONNX, an audio model's JSON, or safetensors: a file from rnn_model_save, or a PyTorch state
 * dict. `rnn convert` turns others into those (docs/bring-your-model.md). selection: NULL for the
 * whole file, else a state dict's modules to chain, such as "embed,lstm,head:sigmoid", or an ONNX
 * file's recurrent nodes, such as "#0,#1". A state dict of several modules needs one, and the
 * refusal suggests it. */
rnn_status rnn_model_load(const char *path, const char *selection, rnn_model **model);
rnn_status rnn_model_load_memory(const void *bytes, int64_t byte_count, const char *selection,
                                 rnn_model **model);
/* The files that rnn_model_load read, numbered from 0: the one named, then an ONNX file's external
 * data. The path is valid as long as the model. */
rnn_status rnn_model_get_source(const rnn_model *model, int64_t index, const char **path);
/* Replaces the file atomically, and waits for the disk. On failure the old one is whole, or the new
 * one if only the folder's sync failed. */
rnn_status rnn_model_save(const rnn_model *model, const char *path);
void rnn_model_destroy(rnn_model *model);

/* ---- Precisions ---- docs/precisions.md says how to choose. */

/* Precision: Of matrices and their products. Biases, activations and cell states are always f32. */
enum {
    RNN_F32 = 900,        /* 32-bit floats */
    RNN_BF16 = 901,       /* brain floats; also trains, with f32 master weights and gradients */
    RNN_F16 = 902,        /* half floats; also trains, with f32 master weights and gradients */
    RNN_INT8 = 903,       /* finds its own scales: one for each output channel and each row */
    RNN_INT16 = 904,      /* finds its own scales: one for each output channel and each row */
    RNN_STATIC_INT8 = 905 /* oneDNN's scheme, with scales that are set or calibrated */
};
/* ElementType: What a tensor holds. A code is round(scale x + shift), saturated. */
enum {
    RNN_TYPE_F32 = 2200,  /* 32-bit floats */
    RNN_TYPE_BF16 = 2201, /* brain floats */
    RNN_TYPE_F16 = 2202,  /* half floats */
    RNN_TYPE_U8 = 2203,   /* unsigned 8-bit codes */
    RNN_TYPE_S8 = 2204,   /* signed 8-bit codes */
    RNN_TYPE_S16 = 2205,  /* signed 16-bit codes */
    RNN_TYPE_S32 = 2206,  /* token ids, or a port's 32-bit integers */
    RNN_TYPE_S64 = 2207,  /* a port's 64-bit integers */
    RNN_TYPE_BOOL = 2208  /* a port's truth values, a byte each */
};
/* The precision in which the model is saved, and planned unless an option names another. It is
 * RNN_F32 at first. The weights stay as given. Leaving RNN_STATIC_INT8 drops its scales. */
rnn_status rnn_model_set_precision(rnn_model *model, int32_t precision);

/* Makes the precision RNN_STATIC_INT8, which the next three need. Every hidden state, and the input
 * of every product, is rounded to this one type's codes: RNN_TYPE_U8 or RNN_TYPE_S8. */
rnn_status rnn_model_set_data_quantization(rnn_model *model, int32_t type, double scale,
                                           double shift);
rnn_status rnn_model_get_data_quantization(const rnn_model *model, int32_t *type, double *scale,
                                           double *shift);
/* A matrix's codes are round(scale w), saturated to s8. There is a scale for each output channel,
 * [G*H] or [P] in the convention's gate order; the setter also takes one for all. Until they are
 * set, each channel's largest weight gets the code 127. */
rnn_status rnn_model_set_weight_scales(rnn_model *model, int32_t layer, int32_t direction_index,
                                       int32_t role, int32_t convention, const float *scales,
                                       int64_t count);
rnn_status rnn_model_get_weight_scales(const rnn_model *model, int32_t layer,
                                       int32_t direction_index, int32_t role, int32_t convention,
                                       float *scales, int64_t count);
/* Sets the data's quantization, for this type, to cover all that the model meets on a sample: a
 * time-major input as for rnn_execute_tensors. Attention is taken as 0. */
rnn_status rnn_model_calibrate(rnn_model *model, int32_t type, const rnn_tensor *input);

/* ---- Plans ---- Steps and batch belong to a call, never to a plan. */

enum {
    RNN_OPTION_THREADS = 700,         /* most threads to use; 0, the default: choose */
    RNN_OPTION_MAX_ISA = 701,         /* default RNN_ISA_BEST */
    RNN_OPTION_PRECISION = 702,       /* of weights and products; default: the model's own */
    RNN_OPTION_TRAINING = 703,        /* 1: rnn_execute keeps what rnn_backward needs */
    RNN_OPTION_RECOMPUTE = 704,       /* 1: it keeps far less, and rnn_backward redoes the rest */
    RNN_OPTION_FORCE_PRECISION = 705, /* 1: even in layers that would be faster in f32 */
    RNN_OPTION_MAX_DELAY = 706, /* the steps by which a stream's outputs may be late; default 0 */
    RNN_OPTION_PROFILE = 707,   /* 1: sessions time each kernel, and are then not real time */
    /* 1: sigmoid and tanh are faster, and within 1e-4 in place of 1e-6. For inference. */
    RNN_OPTION_FAST_ACTIVATIONS = 708
};
/* Isa: A family of instruction sets, with whichever of its extensions (VNNI, BF16) the CPU has. */
enum {
    RNN_ISA_BEST = 800,     /* the widest that the CPU has and docs/limits.md lists as tested */
    RNN_ISA_PORTABLE = 801, /* plain compiled code, for any processor */
    RNN_ISA_AVX2 = 802,     /* AVX2 with FMA */
    RNN_ISA_AVX512 = 803,   /* AVX-512 */
    /* For inference in bf16 or either int8; other plans take AVX-512. Beside Rust's small signal
     * stacks, a plan takes it only when it is named. Those of .NET are too small for it. */
    RNN_ISA_AMX = 804
};
rnn_status rnn_options_create(rnn_options **options);
rnn_status rnn_options_set(rnn_options *options, int32_t key, int64_t value);
void rnn_options_destroy(rnn_options *options);

/* options may be NULL. Later changes to the model do not reach the plan. */
rnn_status rnn_plan_create(rnn_engine *engine, const rnn_model *model, const rnn_options *options,
                           rnn_plan **plan);
enum {
    RNN_PLAN_INPUT_SIZE = 1000,
    RNN_PLAN_OUTPUT_SIZE = 1001,
    RNN_PLAN_ISA = 1002,
    RNN_PLAN_LAYER_COUNT = 1003, /* these four as for the model */
    RNN_PLAN_VOCABULARY_SIZE = 1004,
    RNN_PLAN_USES_ATTENTION = 1005,
    RNN_PLAN_FORWARD_ONLY = 1006,
    RNN_PLAN_THREADS = 1007, /* the most that a call uses */
    RNN_PLAN_PRECISION = 1008,
    RNN_PLAN_BYTES = 1009, /* weights and generated code */
    RNN_PLAN_TRAINING = 1010,
    RNN_PLAN_PARAMETER_COUNT = 1011,
    RNN_PLAN_CALL_FLAGS = 1012, /* the model's */
    /* These are of a stream (docs/streaming.md), in steps of its input; else 0, 1 and 1. */
    RNN_PLAN_DELAY = 1013,         /* by which its outputs are late */
    RNN_PLAN_STEP_MULTIPLE = 1014, /* of which every chunk is a multiple */
    RNN_PLAN_OUTPUT_STEPS = 1015   /* that rnn_execute gives for so many; 0: one for the call */
};
rnn_status rnn_plan_query(const rnn_plan *plan, int32_t key, int64_t *value);
/* Takes the keys of rnn_model_query_layer. */
rnn_status rnn_plan_query_layer(const rnn_plan *plan, int32_t layer, int32_t key, int64_t *value);
/* Kernels and schedules, for people. Valid as long as the handle; empty for NULL. */
const char *rnn_plan_describe(const rnn_plan *plan);
void rnn_plan_destroy(rnn_plan *plan);

/* ---- Sessions ---- */

rnn_status rnn_session_create(rnn_plan *plan, rnn_session **session);
/* After this, calls up to these sizes need no more scratch, unless they record. On a CPU plan they
 * allocate nothing, and with one thread take no lock and make no system call. States are kept. */
rnn_status rnn_session_reserve(rnn_session *session, int64_t max_steps, int64_t max_batch);
/* Returns every state to the model's initial one, for this many rows; 0 leaves the number open. */
rnn_status rnn_session_reset(rnn_session *session, int64_t batch);
enum {
    RNN_SESSION_BATCH = 1700,        /* the states' number of rows; 0 while it is open */
    RNN_SESSION_BYTES = 1701,        /* states, its own scratch, gradients and the record */
    RNN_SESSION_LAST_THREADS = 1702, /* how many threads the last call ran on */
    RNN_SESSION_RECORD_BYTES = 1703, /* 0 while it holds no record */
    /* As for the plan, which cannot tell where they depend on what is bound. */
    RNN_SESSION_DELAY = 1704,
    RNN_SESSION_STEP_MULTIPLE = 1705
};
rnn_status rnn_session_query(const rnn_session *session, int32_t key, int64_t *value);
/* With RNN_OPTION_PROFILE, a table for people: each kernel's time, multiply-adds and bytes, as
 * means over the calls since the last table, or since the last new shape of a graph. Valid until
 * the next table. */
rnn_status rnn_session_take_profile(rnn_session *session, const char **table);
void rnn_session_destroy(rnn_session *session);

/* A pool calls task(argument) `count` times, on as many threads as it has free, the calling one
 * among them if it likes, and returns when those calls have returned. It may make them one after
 * another, or leave out any that has not begun. It does not throw or jump out. */
typedef void (*rnn_task_function)(void *argument);
typedef void (*rnn_pool_function)(void *context, int32_t count, rnn_task_function task,
                                  void *argument);
/* From now on a CPU session's calls, and optimizer steps with it, take their threads from this pool
 * and not from OpenMP: at most `threads`, and at most RNN_PLAN_THREADS, which OMP_NUM_THREADS
 * lowers unless RNN_OPTION_THREADS is set. context is kept until the pool is replaced or the
 * session destroyed. A NULL pool, with 0 threads, goes back to OpenMP; in a build without it, to
 * one thread.
 */
rnn_status rnn_session_set_thread_pool(rnn_session *session, rnn_pool_function pool, void *context,
                                       int32_t threads);

/* What a CPU plan's sessions need for any call up to these sizes, forward or backward. */
rnn_status rnn_plan_get_scratch_bytes(const rnn_plan *plan, int64_t max_steps, int64_t max_batch,
                                      int64_t *byte_count);
/* From now on the session works in this memory, which is kept until it is replaced or the session
 * destroyed. It holds nothing between calls, so sessions that never run at once may share it. A
 * call that needs more is RNN_INVALID_STATE, and one whose arrays overlap it is refused. NULL, with
 * 0 bytes, goes back to the session's own. For real time, call rnn_session_reserve after this. */
rnn_status rnn_session_set_scratch(rnn_session *session, void *memory, int64_t byte_count);

/* State: One of a recurrent layer's states, or a gradient of one. A gradient is a training plan's,
 * has the batch of the call that is differentiated, and is never set or read row by row. */
enum {
    RNN_HIDDEN = 1100,                /* the hidden state, [directions, batch, width] */
    RNN_CELL = 1101,                  /* an LSTM's cell state, [directions, batch, width] */
    RNN_FINAL_HIDDEN_GRADIENT = 1102, /* set before a backward call; that, or a reset, zeroes it */
    RNN_FINAL_CELL_GRADIENT = 1103,   /* set before a backward call; that, or a reset, zeroes it */
    RNN_INITIAL_HIDDEN_GRADIENT = 1104, /* read after a backward call */
    RNN_INITIAL_CELL_GRADIENT = 1105    /* read after a backward call */
};
/* A state is [directions, batch, P] (hidden) or [directions, batch, H] (cell). All of a session's
 * states have one batch size: while it is open, the first setter or rnn_execute fixes it; a reset
 * or a call without RNN_CONTINUE chooses it anew. After rnn_execute they are the final states.
 * While the batch is open, the getter gives the initial state for any number of rows. */
rnn_status rnn_session_set_state(rnn_session *session, int32_t layer, int32_t which,
                                 const float *data, int64_t count);
rnn_status rnn_session_get_state(const rnn_session *session, int32_t layer, int32_t which,
                                 float *data, int64_t count);

/* One row, so that streams can join and leave a batch whose size is fixed. A row's state is
 * [directions, P] or [directions, H]. The reset covers all of the row's states, in every layer. */
rnn_status rnn_session_set_row_state(rnn_session *session, int32_t layer, int32_t which,
                                     int64_t row, const float *data, int64_t count);
rnn_status rnn_session_get_row_state(const rnn_session *session, int32_t layer, int32_t which,
                                     int64_t row, float *data, int64_t count);
rnn_status rnn_session_reset_row(rnn_session *session, int64_t row);

/* All the states of one row, or of the whole session, as bytes: those of its layers, its carried
 * ports and its stream. Any session on a plan of the same model, precision and axes restores them,
 * a row into any of its rows; another plan refuses them. They count as states that were set. */
enum { RNN_ALL_ROWS = -1 };
rnn_status rnn_session_get_saved_bytes(rnn_session *session, int64_t row, int64_t *byte_count);
rnn_status rnn_session_save_state(rnn_session *session, int64_t row, void *bytes,
                                  int64_t byte_count);
rnn_status rnn_session_restore_state(rnn_session *session, int64_t row, const void *bytes,
                                     int64_t byte_count);

/* These two are copied, stay until replaced, and are checked against each call that uses them. */
/* [batch], any order. Past its length a row's output is 0 and its state stands still. */
rnn_status rnn_session_set_lengths(rnn_session *session, const int32_t *lengths, int64_t count);
/* One value per step and row, in the input's layout, for the attention cells. */
rnn_status rnn_session_set_attention(rnn_session *session, const float *attention, int64_t count);

enum {
    /* Start from the session's states, not the model's initial ones. Leaving it out when a state
     * has been set since the last call is RNN_INVALID_STATE: the state would be lost unseen. */
    RNN_CONTINUE = 1,
    RNN_BATCH_FIRST = 2, /* [batch, steps, width] in place of [steps, batch, width] */
    RNN_USE_LENGTHS = 4,
    /* With either of these the output is [batch, width]. They differ for a reverse direction. */
    RNN_LAST_STEP = 8,    /* the full output at each row's last valid step; 0 for an empty row */
    RNN_FINAL_STATE = 16, /* the last recurrent layer passes on its final hidden states (Keras) */
    RNN_NO_RECORD = 32,   /* a training plan runs as for inference; no effect on other plans */
    RNN_ACCUMULATE = 64,  /* for rnn_backward: add to the weight gradients, not replace them */
    /* Adds the model's own flags, RNN_PLAN_CALL_FLAGS, so that the arrays are those of the file's
     * author. RNN_LAST_STEP or RNN_FINAL_STATE beside it replaces the model's choice of steps. */
    RNN_AS_MODEL = 128,
    /* A stream's input has ended, and its outputs that were late follow. The input's steps are
     * counted, but not read. A row that was flushed takes no other steps until it is reset. */
    RNN_FLUSH = 256,
    /* For CTC and CRF: the array holds probabilities, as from a softmax, in place of scores. */
    RNN_PROBABILITIES = 512
};
/* input is [steps, batch, RNN_PLAN_INPUT_SIZE] and output [steps, batch, RNN_PLAN_OUTPUT_SIZE].
 * They may be one array; any other overlap is refused, as are unknown flags. A batch of 0 does
 * nothing. A graph with a step axis, one input and one output runs so too: a size is that of all
 * its other axes, and it gives RNN_PLAN_OUTPUT_STEPS steps for each RNN_PLAN_STEP_MULTIPLE. */
rnn_status rnn_execute(rnn_session *session, int64_t steps, int64_t batch, const float *input,
                       int64_t input_count, float *output, int64_t output_count, int32_t flags);
/* For a model that starts with an embedding; tokens is [steps, batch]. An id outside the
 * vocabulary is refused, but ids past a row's length are never looked at. */
rnn_status rnn_execute_tokens(rnn_session *session, int64_t steps, int64_t batch,
                              const int32_t *tokens, int64_t token_count, float *output,
                              int64_t output_count, int32_t flags);

/* ---- Generating ---- These run a token model on its own output (docs/generating.md). It gives a
 * score or a probability for each token that may come next. It is a forward chain that starts with
 * an embedding or takes one-hot vectors, or a graph with one integer input that is not bound.
 *
 * They first run the prompt, of at least one token. flags is 0 or RNN_CONTINUE, which starts from
 * the session's states, of one row. A sequence ends after stop_token, unless that is -1. */

/* How rnn_generate draws from now on. A temperature of 0 takes the likeliest token. Only the top_k
 * likeliest are kept, or all for 0, and of those the fewest that reach the share top_p. The draws
 * follow from the seed and their number since it was given. The defaults are 1, 0, 1 and 0. */
rnn_status rnn_session_set_sampling(rnn_session *session, double temperature, int64_t top_k,
                                    double top_p, int64_t seed);
/* Draws up to token_count tokens, says how many, and fills the rest with -1. The last one has not
 * been run, so it is the prompt with which RNN_CONTINUE goes on. After rnn_session_reserve, this is
 * as real time as rnn_execute. */
rnn_status rnn_generate(rnn_session *session, const int32_t *prompt, int64_t prompt_count,
                        int32_t stop_token, int32_t *tokens, int64_t token_count,
                        int64_t *generated_count, int32_t flags);
/* Keeps beam_width sequences, and gives the best result_count, which is at most that. They are
 * ranked by their log-probability over their length to the power length_penalty, which is 0 or
 * more. tokens is [result_count, most tokens], filled up with -1. The session is left as after a
 * reset. */
rnn_status rnn_beam_search(rnn_session *session, const int32_t *prompt, int64_t prompt_count,
                           int32_t stop_token, int64_t beam_width, double length_penalty,
                           int32_t *tokens, int64_t token_count, float *log_probabilities,
                           int64_t result_count, int32_t flags);

/* ---- CTC and CRF ---- These take any model's output, and need no session (docs/labelling.md).
 * scores is [steps, batch, classes]. lengths is [batch], or has a count of 0 if every row has all
 * the steps. The flags are RNN_BATCH_FIRST and RNN_PROBABILITIES. A gradient is left out with a
 * count of 0, as are log_probabilities, which are [batch]. That of the scores may be the scores. */

/* labels is [batch, most labels], each row filled up with negative numbers. The loss is PyTorch's:
 * the mean over the rows of minus the log-likelihood over the number of labels, or over 1 for none.
 * A row whose labels do not fit into its steps makes it infinite, and has a gradient of 0. */
rnn_status rnn_ctc_loss(int64_t steps, int64_t batch, int64_t classes, const float *scores,
                        int64_t score_count, const int32_t *lengths, int64_t length_count,
                        int32_t blank, const int32_t *labels, int64_t label_count, float *gradient,
                        int64_t gradient_count, double *loss, int32_t flags);
/* With a beam_width of 0, the labels of the likeliest path, and that path's log-probability. Else
 * the best of a prefix beam search, and that of all its paths that the beam kept. labels is
 * [batch, steps] in either layout, each row filled up with -1. */
rnn_status rnn_ctc_decode(int64_t steps, int64_t batch, int64_t classes, const float *scores,
                          int64_t score_count, const int32_t *lengths, int64_t length_count,
                          int32_t blank, int64_t beam_width, int32_t *labels, int64_t label_count,
                          float *log_probabilities, int64_t log_probability_count, int32_t flags);

/* A linear-chain CRF. transitions is [classes + 2, classes]: the scores from each tag to the next,
 * then those for starting, then those for ending. Minus infinity forbids one. tags has the scores'
 * layout, with one for each step. The loss is the mean over the rows of minus the log-likelihood.
 * A row whose tags are forbidden makes it infinite, and adds nothing to the gradients. */
rnn_status rnn_crf_loss(int64_t steps, int64_t batch, int64_t classes, const float *scores,
                        int64_t score_count, const int32_t *lengths, int64_t length_count,
                        const float *transitions, int64_t transition_count, const int32_t *tags,
                        int64_t tag_count, float *gradient, int64_t gradient_count,
                        float *transition_gradient, int64_t transition_gradient_count, double *loss,
                        int32_t flags);
/* Viterbi's search for each row's likeliest tags. They are -1 past its length, and throughout a row
 * in which every sequence is forbidden. */
rnn_status rnn_crf_decode(int64_t steps, int64_t batch, int64_t classes, const float *scores,
                          int64_t score_count, const int32_t *lengths, int64_t length_count,
                          const float *transitions, int64_t transition_count, int32_t *tags,
                          int64_t tag_count, float *log_probabilities,
                          int64_t log_probability_count, int32_t flags);

/* ---- Training ---- All of this needs a plan with RNN_OPTION_TRAINING (docs/training.md). */

/* From now on, calls that record zero each output of a recurrent layer that feeds another with
 * this probability, and scale up the rest. The masks follow from the seed and the number of such
 * calls since it was given. */
rnn_status rnn_session_set_dropout(rnn_session *session, double probability, int64_t seed);

/* The mean loss of the session's last call, recorded or not, over the steps within its lengths,
 * and the loss's gradient for rnn_backward. The arrays have the layout of that call's output.
 * gradient may be NULL with a count of 0, or be the output itself. */
rnn_status rnn_mean_squared_error(const rnn_session *session, const float *output,
                                  int64_t output_count, const float *target, int64_t target_count,
                                  float *gradient, int64_t gradient_count, double *loss);
/* A label is the index of the right output; a negative one leaves its step out. The output is
 * taken through a softmax, unless the model ends in one. The loss, and what rnn_backward makes of
 * the gradient, are then those of the scores before it, even where a probability has underflowed.
 */
rnn_status rnn_cross_entropy(const rnn_session *session, const float *output, int64_t output_count,
                             const int32_t *labels, int64_t label_count, float *gradient,
                             int64_t gradient_count, double *loss);
/* The same with a weight for each label, or none, and label smoothing from 0 to 1, both as in
 * PyTorch. So the mean is a sum divided by the weights of the labels that occur. */
rnn_status rnn_weighted_cross_entropy(const rnn_session *session, const float *output,
                                      int64_t output_count, const int32_t *labels,
                                      int64_t label_count, const float *weights,
                                      int64_t weight_count, double smoothing, float *gradient,
                                      int64_t gradient_count, double *loss);
/* Loss: A loss that compares each output with a target. Some take a parameter. */
enum {
    RNN_LOSS_MSE = 2700,      /* the squared error */
    RNN_LOSS_L1 = 2701,       /* the absolute error */
    RNN_LOSS_HUBER = 2702,    /* half the squared error up to the parameter, 1 by default */
    RNN_LOSS_QUANTILE = 2703, /* the pinball loss of the parameter's quantile, 0.5 by default */
    /* Of a score, or of a probability if the model ends in a sigmoid, against a target from 0 to 1.
     * The parameter is the label smoothing, 0 by default. */
    RNN_LOSS_BINARY_CROSS_ENTROPY = 2704
};
/* As rnn_mean_squared_error, for any of these. There may be no parameter, one for all of a step's
 * outputs, or one for each; and likewise weights. A weight multiplies its output's loss, but in the
 * binary cross-entropy only that of the positive class, as PyTorch's pos_weight does. */
rnn_status rnn_loss(const rnn_session *session, int32_t kind, const float *output,
                    int64_t output_count, const float *target, int64_t target_count,
                    const float *parameters, int64_t parameter_count, const float *weights,
                    int64_t weight_count, float *gradient, int64_t gradient_count, double *loss);

/* Differentiates the last recorded rnn_execute, with that call's layout, lengths and attention.
 * It may be repeated, and needs none of that call's buffers. input_gradient may be NULL, with a
 * count of 0, and must be for token ids. Every gradient is complete when it returns. */
rnn_status rnn_backward(rnn_session *session, const float *output_gradient, int64_t output_count,
                        float *input_gradient, int64_t input_count, int32_t flags);
/* Of weights that are set in the model; the others are not trained. */
rnn_status rnn_session_get_gradient(const rnn_session *session, int32_t layer,
                                    int32_t direction_index, int32_t role, int32_t convention,
                                    float *data, int64_t count);
/* In the layout of the attention. */
rnn_status rnn_session_get_attention_gradient(const rnn_session *session, float *data,
                                              int64_t count);
/* All the weight gradients, RNN_PLAN_PARAMETER_COUNT numbers, in PyTorch's convention: by layer,
 * then by direction, then by role. */
rnn_status rnn_session_get_flat_gradient(const rnn_session *session, float *data, int64_t count);
rnn_status rnn_session_set_flat_gradient(rnn_session *session, const float *data, int64_t count);

/* Moves the session's record into a handle, so that later calls do not replace it. */
rnn_status rnn_session_take_record(rnn_session *session, rnn_record **record);
/* As rnn_backward, for a record from any session on the same plan. */
rnn_status rnn_backward_record(rnn_session *session, const rnn_record *record,
                               const float *output_gradient, int64_t output_count,
                               float *input_gradient, int64_t input_count, int32_t flags);
enum { RNN_RECORD_BYTES = 1900, RNN_RECORD_STEPS = 1901, RNN_RECORD_BATCH = 1902 };
rnn_status rnn_record_query(const rnn_record *record, int32_t key, int64_t *value);
void rnn_record_destroy(rnn_record *record);

/* Copy all the weights into the plan, or out of it. The model has the plan's layers and options,
 * and the same weights set. Changing a plan's weights is RNN_BUSY while a session of it is being
 * created, reset or run, as are those calls meanwhile, and reading or setting a state just after a
 * reset. Records made before the change can no longer be differentiated. */
rnn_status rnn_plan_set_weights(rnn_plan *plan, const rnn_model *model);
rnn_status rnn_plan_get_weights(const rnn_plan *plan, rnn_model *model);

/* OptimizerKind: A rule for changing weights. Both follow PyTorch's. */
enum {
    RNN_SGD = 2000,  /* stochastic gradient descent, with optional momentum */
    RNN_ADAMW = 2001 /* Adam with decoupled weight decay */
};
/* OptimizerOption: A number that tunes an optimizer. One of the other kind is refused. */
enum {
    RNN_OPTIMIZER_LEARNING_RATE = 2100,     /* 0.001 by default */
    RNN_OPTIMIZER_WEIGHT_DECAY = 2101,      /* by default 0 for SGD, and 0.01 for AdamW */
    RNN_OPTIMIZER_MAX_GRADIENT_NORM = 2102, /* scales a longer gradient; infinity by default */
    RNN_OPTIMIZER_MOMENTUM = 2103,          /* SGD's; 0 by default */
    RNN_OPTIMIZER_BETA1 = 2104,             /* AdamW's; 0.9 by default */
    RNN_OPTIMIZER_BETA2 = 2105,             /* AdamW's; 0.999 by default */
    RNN_OPTIMIZER_EPSILON = 2106,           /* AdamW's; 1e-8 by default */
    RNN_OPTIMIZER_STEP_COUNT = 2107,        /* steps taken; set it to resume */
    RNN_OPTIMIZER_GRADIENT_NORM = 2108,     /* only read: at the last step, before any scaling */
    RNN_OPTIMIZER_MOMENT_COUNT = 2109       /* only read: how many numbers the moments are */
};
rnn_status rnn_optimizer_create(rnn_plan *plan, int32_t kind, rnn_optimizer **optimizer);
rnn_status rnn_optimizer_set(rnn_optimizer *optimizer, int32_t key, double value);
rnn_status rnn_optimizer_get(const rnn_optimizer *optimizer, int32_t key, double *value);
/* Changes the plan's weights by the session's gradients, which it leaves as they are. Gradients
 * that hold a NaN or an infinity, or whose norm is over 1e19 after scaling, are RNN_NOT_FINITE. So
 * is a step that would take a weight past what the plan's precision holds, such as f16's 65,504. */
rnn_status rnn_optimizer_step(rnn_optimizer *optimizer, rnn_session *session);
/* For checkpoints: SGD's momentum, or AdamW's first and then second moments, each laid out as the
 * flat gradient. Keep RNN_OPTIMIZER_STEP_COUNT with them. */
rnn_status rnn_optimizer_get_moments(const rnn_optimizer *optimizer, float *data, int64_t count);
rnn_status rnn_optimizer_set_moments(rnn_optimizer *optimizer, const float *data, int64_t count);
void rnn_optimizer_destroy(rnn_optimizer *optimizer);

/* ---- Tensors ---- Any type and layout works with any plan. The rank is 0 to 8, and strides count
 * elements. Threads may share a tensor while none writes to it. */

/* Dense, and filled with zero bits. On an OpenCL engine it is in the device's memory, and only that
 * engine's plans can use it. */
rnn_status rnn_tensor_create(rnn_engine *engine, int32_t type, const int64_t *shape, int64_t rank,
                             rnn_tensor **tensor);
/* Around the caller's memory on the host, which must outlive it, and has at least `count` elements.
 * strides is NULL for a dense tensor. Its axes may lie in any order and have gaps, but not overlap.
 */
rnn_status rnn_tensor_wrap(rnn_engine *engine, int32_t type, const int64_t *shape,
                           const int64_t *strides, int64_t rank, void *data, int64_t count,
                           rnn_tensor **tensor);
/* Says that a code stands for (code - shift) / scale. Codes are not used as numbers without it.
 * None stands for NaN: a call that has one to write runs to its end, writes 0 in its place, and
 * gives RNN_NOT_FINITE. From one place on a device to another, the host cannot see that. */
rnn_status rnn_tensor_set_quantization(rnn_tensor *tensor, double scale, double shift);
rnn_status rnn_tensor_get_quantization(const rnn_tensor *tensor, double *scale, double *shift);
enum { RNN_TENSOR_TYPE = 2300, RNN_TENSOR_RANK = 2301, RNN_TENSOR_COUNT = 2302 };
rnn_status rnn_tensor_query(const rnn_tensor *tensor, int32_t key, int64_t *value);
rnn_status rnn_tensor_get_shape(const rnn_tensor *tensor, int64_t *shape, int64_t rank);
rnn_status rnn_tensor_get_strides(const rnn_tensor *tensor, int64_t *strides, int64_t rank);
/* Its first element; refused for a tensor on a device. */
rnn_status rnn_tensor_get_data(const rnn_tensor *tensor, void **data);
/* Points a tensor from rnn_tensor_wrap at other memory, also where it is bound. It is real time. */
rnn_status rnn_tensor_set_data(rnn_tensor *tensor, void *data, int64_t count);
/* Between tensors of one shape. Numbers are rounded to the nearest that the target can hold. */
rnn_status rnn_tensor_copy(const rnn_tensor *source, rnn_tensor *target);
void rnn_tensor_destroy(rnn_tensor *tensor);

/* Each of these is its namesake, with tensors of the very shapes that stand in its description.
 * The input's shape gives the steps and the batch. Token ids are a dense s32 [steps, batch]. */
rnn_status rnn_execute_tensors(rnn_session *session, const rnn_tensor *input, rnn_tensor *output,
                               int32_t flags);
/* record is NULL for the session's own, and input_gradient if it is not wanted. */
rnn_status rnn_backward_tensors(rnn_session *session, const rnn_record *record,
                                const rnn_tensor *output_gradient, rnn_tensor *input_gradient,
                                int32_t flags);
rnn_status rnn_session_set_state_tensor(rnn_session *session, int32_t layer, int32_t which,
                                        const rnn_tensor *state);
rnn_status rnn_session_get_state_tensor(const rnn_session *session, int32_t layer, int32_t which,
                                        rnn_tensor *state);
rnn_status rnn_session_get_gradient_tensor(const rnn_session *session, int32_t layer,
                                           int32_t direction_index, int32_t role,
                                           int32_t convention, rnn_tensor *gradient);
/* In a static int8 model, an s8 tensor with no quantization of its own holds a matrix's codes,
 * under its weight scales. Set those first. */
rnn_status rnn_model_set_weights_tensor(rnn_model *model, int32_t layer, int32_t direction_index,
                                        int32_t role, int32_t convention,
                                        const rnn_tensor *weights);
rnn_status rnn_model_get_weights_tensor(const rnn_model *model, int32_t layer,
                                        int32_t direction_index, int32_t role, int32_t convention,
                                        rnn_tensor *weights);

/* ---- Ports ----
 * A model's named inputs and outputs (docs/ports.md). Those of an ONNX file have the file's own
 * names, order, shapes and meaning, whether or not the model is also a chain that rnn_execute can
 * run. An input that has an initializer is no port. Any other chain has "input" and "output". An
 * integer port takes plain integers of its type. A float port, f64 ones too, converts any float or
 * quantized tensor. A name is valid while the model lives. */

/* PortSide: Which of a model's lists of named tensors is meant. */
enum {
    RNN_INPUT_PORT = 2400,  /* what a run reads */
    RNN_OUTPUT_PORT = 2401, /* what a run writes */
    /* Its weights, in the order of the flat gradient: a graph's floating-point initializers, or
     * those that are set in a chain, with names such as "layers.0.0.input_weights". */
    RNN_WEIGHT_PORT = 2402
};
rnn_status rnn_model_get_port_count(const rnn_model *model, int32_t side, int64_t *count);
rnn_status rnn_model_get_port_name(const rnn_model *model, int32_t side, int64_t index,
                                   const char **name);
enum {
    RNN_PORT_TYPE = 2500,         /* the RNN_TYPE_* that holds it; f32 for an f64 port */
    RNN_PORT_RANK = 2501,         /* -1 if the model does not say */
    RNN_PORT_CARRIED_WITH = 2502, /* the index of its partner on the other side, or -1 */
    RNN_PORT_STEP_AXIS = 2503,    /* that was set for an input, or -1 */
    RNN_PORT_ROW_AXIS = 2504,     /* likewise */
    RNN_PORT_IS_FROZEN = 2505     /* 1 for weights that are not trained */
};
rnn_status rnn_model_query_port(const rnn_model *model, int32_t side, int64_t index, int32_t key,
                                int64_t *value);
/* As the model declares it, with -1 for a size that it leaves open. An input must have that shape,
 * but an output has the one that is computed. */
rnn_status rnn_model_get_port_shape(const rnn_model *model, int32_t side, int64_t index,
                                    int64_t *shape, int64_t rank);
/* Makes the pair a state: the session keeps it, and each run reads what the last one wrote. Neither
 * port is bound then. It starts as zeros. A size of it that the file leaves open comes from
 * rnn_session_set_carried, else from the rows, else is 1. */
rnn_status rnn_model_carry(rnn_model *model, const char *output, const char *input);
/* Says that this axis of this input is time. Once that is said of every input that has one, runs
 * with RNN_CONTINUE are chunks of one long run: the session keeps the recurrent states and what the
 * convolutions have seen. A chunk is a multiple of the strides' product. rnn_plan_create refuses a
 * model whose output needs input from a later call, unless RNN_OPTION_MAX_DELAY allows a delay. */
rnn_status rnn_model_set_step_axis(rnn_model *model, const char *input, int32_t axis);
/* Says that this axis of this input, carried or not, counts independent rows. The calls that reset
 * or move a row then apply, and with RNN_USE_LENGTHS a row can stand still in rnn_session_run. */
rnn_status rnn_model_set_row_axis(rnn_model *model, const char *input, int32_t axis);

/* The session uses the tensor in every run until another, or NULL, is bound. It keeps the handle
 * alive; wrapped memory must stay valid while it is bound. Binding is real time. The inputs' shapes
 * fix the sizes that the file leaves open. An output need not be bound. It may be the very tensor
 * of an input, but overlaps no other. */
rnn_status rnn_session_bind_input(rnn_session *session, const char *name, const rnn_tensor *tensor);
rnn_status rnn_session_bind_output(rnn_session *session, const char *name, rnn_tensor *tensor);
/* A carried state, by its input's name, in the file's layout. Both copy. */
rnn_status rnn_session_set_carried(rnn_session *session, const char *input,
                                   const rnn_tensor *value);
rnn_status rnn_session_get_carried(const rnn_session *session, const char *input,
                                   rnn_tensor *value);
/* Does now what the first run on the bound inputs would have to: sizes, memory and code. Runs are
 * then real time, as after rnn_session_reserve, while the shapes stay, and with them the values
 * of any input on which a shape or a branch depends. A stream's chunks may also be shorter.
 * No state changes. */
rnn_status rnn_session_prepare(rnn_session *session);
/* RNN_CONTINUE, RNN_USE_LENGTHS, RNN_FLUSH and RNN_NO_RECORD mean what they do for rnn_execute.
 * Without a step axis, a run is one step. A run that fails leaves the states as they were. */
rnn_status rnn_session_run(rnn_session *session, int32_t flags);
/* A new tensor on the host, with what the last run gave an output that was not bound.
 * After rnn_session_prepare it has the shape that the next run will give, and holds zeros. */
rnn_status rnn_session_copy_output(const rnn_session *session, const char *name,
                                   rnn_tensor **tensor);
/* Of a stream's output, once the session has been prepared or has run. */
enum {
    RNN_OUTPUT_STEP_AXIS = 2600,  /* or -1: it is of the whole stream so far, as a final state is */
    RNN_OUTPUT_ROW_AXIS = 2601,   /* or -1 */
    RNN_OUTPUT_STEPS = 2602,      /* that it has for each RNN_SESSION_STEP_MULTIPLE of the inputs */
    RNN_OUTPUT_EXTRA_STEPS = 2603 /* that a whole run has beyond those; negative for fewer */
};
rnn_status rnn_session_query_output(const rnn_session *session, const char *name, int32_t key,
                                    int64_t *value);

/* ---- Weights by name, and training through ports ---- (docs/training.md) */

/* Both copy, in the weights' own shape. A chain's are in PyTorch's convention. */
rnn_status rnn_model_set_named_weights(rnn_model *model, const char *name,
                                       const rnn_tensor *weights);
rnn_status rnn_model_get_named_weights(const rnn_model *model, const char *name,
                                       rnn_tensor *weights);
/* With 1, plans made from now on neither compute these weights' gradient nor change them. A graph's
 * scalars, statistics and settings are frozen until they are given 0. This is not saved. */
rnn_status rnn_model_freeze(rnn_model *model, const char *name, int32_t is_frozen);
/* On a training plan of a graph that is no chain. rnn_session_run_backward reads an output's
 * gradient, and writes that of an input or of weights, until another or NULL is bound. Carried
 * ports have gradients too. An output without one counts as zeros. */
rnn_status rnn_session_bind_gradient(rnn_session *session, int32_t side, const char *name,
                                     rnn_tensor *gradient);
/* Differentiates a run of rnn_session_run, as rnn_backward does a call. record is NULL for the
 * session's own, and flags is 0 or RNN_ACCUMULATE. Copy the outputs that were not bound before it.
 */
rnn_status rnn_session_run_backward(rnn_session *session, const rnn_record *record, int32_t flags);

/* ---- Graphs by hand ----
 * Nodes read and write tensors by name, and are ONNX's operators in their newest form. They may be
 * added in any order; rnn_plan_create checks that each name is defined once. */
rnn_status rnn_model_create_graph(rnn_model **model);
/* An input defines its name, and an output reads it. A size of -1 is left open, and a rank of -1
 * leaves the whole shape open. */
rnn_status rnn_model_add_port(rnn_model *model, int32_t side, const char *name, int32_t type,
                              const int64_t *shape, int64_t rank);
/* It is copied. A quantized tensor gives the f32 numbers that it stands for. */
rnn_status rnn_model_add_constant(rnn_model *model, const char *name, const rnn_tensor *value);
/* inputs and outputs are names with commas between, where an empty one is left out. attributes may
 * be NULL, or is such as "group=2, pads=[1, 1], auto_pad=NOTSET" or "equation=[ij,jk->ik]". */
rnn_status rnn_model_add_node(rnn_model *model, const char *operator_name, const char *inputs,
                              const char *outputs, const char *attributes);
/* Copies a graph or a chain into the model as if it were one node, and puts "name/" before its
 * names. inputs and outputs name a tensor of the model for each port of the part that is not
 * carried, in order; an empty output is left out. With each_step 0, the part's carried pairs become
 * the model's. With 1, it runs once for each index of a further first axis of those tensors, and
 * carries its pairs from each to the next. They start from zeros, unless inputs names every port,
 * and so their first values. Likewise outputs may name their last ones. */
rnn_status rnn_model_add_model(rnn_model *model, const rnn_model *part, const char *name,
                               const char *inputs, const char *outputs, int32_t each_step);

#ifdef __GNUC__
#pragma GCC visibility pop
#endif
#ifdef __cplusplus
}
#endif
#endif
