"""Saves seeded Keras models in each format, with inputs and Keras's own outputs.

usage: write_keras_files.py PACKAGE FOLDER RANDOM_MODELS [CASE...]
PACKAGE is such as keras, tf_keras or tensorflow.keras. This runs on the Python 3.7 of old versions.
"""

import functools
import importlib
import random
import re
import sys
from pathlib import Path

import numpy as np

keras = importlib.import_module(sys.argv[1])
L = keras.layers
VERSION = tuple(
    int(part)
    for part in re.findall(r"\d+", getattr(keras, "__version__", None) or keras.version())[:3]
)
IS_TF = sys.argv[1] != "keras" or VERSION >= (2, 4)
IS_3 = VERSION >= (3,)
ROWS, STEPS, WIDTH, WORDS = 5, 7, 3, 11
CASES = {}
TWINS = {}  # which run in the place of a model


def case(works=True):
    def note(function):
        if works:
            CASES[function.__name__] = function

    return note


def has(*names):
    return all(hasattr(L, name) for name in names)


def numbers(*shape, **options):
    return L.Input(shape=shape or (STEPS, WIDTH), **options)


def words(*shape):
    return L.Input(shape=shape or (STEPS,), name=f"words{random.getrandbits(24)}")


def model(inputs, outputs):
    return keras.models.Model(inputs, outputs)


def sequential(*layers, shape=(STEPS, WIDTH), name=None):
    start = L.InputLayer(**{"shape" if IS_3 else "input_shape": shape}, name=name)
    if not IS_TF:  # which leaves an InputLayer out of its file
        layers[0].batch_input_shape = (None, *shape)
    return keras.models.Sequential([start, *layers])


def through(x, *layers):
    for layer in layers:
        x = layer(x)
    return x


def each_of(x, *layers):
    return [layer(x) for layer in layers]


def flattened(nested):
    is_list = isinstance(nested, (list, tuple))  # noqa: UP038
    return [item for part in nested for item in flattened(part)] if is_list else [nested]


def lstm(units=4, **options):
    return L.LSTM(units, return_sequences=True, **options)


@case()
def chain_of_cells():
    first = L.LSTM(4, return_sequences=True, input_shape=(STEPS, WIDTH))
    rest = L.Dropout(0.5), L.GRU(5, return_sequences=True), L.SimpleRNN(3), L.Dense(2)
    return keras.models.Sequential([first, *rest])


@case()
def chain_of_one_step():
    return sequential(L.LSTM(4), L.Dense(1), shape=(1, WIDTH))


@case()
def chain_of_both_directions():
    return sequential(
        L.Embedding(WORDS, 4),
        L.Bidirectional(lstm(), merge_mode="sum"),
        L.BatchNormalization(),
        L.Bidirectional(L.GRU(3)),
        L.Dense(3, activation="softmax"),
        shape=(STEPS,),
        name="words",
    )


@case()
def chain_with_a_head_at_every_step():
    norm = [L.LayerNormalization()] if has("LayerNormalization") else []
    head = L.TimeDistributed(L.Dense(2, activation="relu"))
    return sequential(lstm(), *norm, head, L.Activation("tanh"), shape=(None, WIDTH))


@case()
def chain_backwards():
    return sequential(L.GRU(4, go_backwards=True), L.Dense(2))


@case(VERSION >= (2, 2, 4))
def built_by_its_first_call():
    built = keras.models.Sequential([L.LSTM(4), L.Dense(2)])
    built.predict(np.zeros((2, STEPS, WIDTH), "f4"), verbose=0)
    return built


@case()
def cell_options():
    x = numbers()
    layers = [
        lstm(recurrent_activation="hard_sigmoid", activation="relu", use_bias=False),
        lstm(activation="linear", go_backwards=True),
        L.GRU(3, activation="softsign", recurrent_activation="sigmoid", use_bias=False),
        L.SimpleRNN(3, activation="elu", go_backwards=True, return_sequences=True),
    ]
    if VERSION >= (2, 1, 5):
        layers += [L.GRU(3, reset_after=after, return_sequences=True) for after in (False, True)]
    return model(x, each_of(x, *layers))


def in_all_directions(x):
    outputs = []
    for sequences in (False, True):
        outputs.append(L.LSTM(3, return_sequences=sequences)(x))
        outputs.append(L.GRU(3, return_sequences=sequences, go_backwards=True)(x))
        for mode in ("concat", "sum", "ave", "mul"):
            inner = L.GRU(2, return_sequences=sequences, go_backwards=mode == "ave" and not IS_3)
            outputs.append(L.Bidirectional(inner, merge_mode=mode)(x))
    return outputs


@case()
def directions():
    x = numbers()
    return model(x, [*in_all_directions(x), *L.Bidirectional(lstm(), merge_mode=None)(x)])


@case()
def masked_directions():
    x = numbers()
    return model(x, in_all_directions(L.Masking()(x)))


@case()
def masked_stack():
    layers = L.Embedding(WORDS, 4, mask_zero=True), L.Dropout(0.1), L.Bidirectional(lstm())
    later = L.TimeDistributed(L.Dense(3)), lstm(), L.BatchNormalization(), L.GRU(3)
    return sequential(*layers, *later, shape=(STEPS,), name="words")


@case(VERSION >= (2, 2, 4))
def masked_mean():
    x = words()
    vectors = L.Embedding(WORDS, 4, mask_zero=True)(x)
    return model(x, [L.GlobalAveragePooling1D()(each) for each in (vectors, lstm()(vectors))])


@case(VERSION >= (2, 1, 5))
def encoder_and_decoder():
    source, target = words(), words(4)
    table = L.Embedding(WORDS, 3, mask_zero=True)
    _, *states = L.Bidirectional(L.LSTM(2, return_state=True))(table(source))
    start = [L.Concatenate()(states[at::2]) for at in (0, 1)]
    y, *ends = lstm(return_state=True)(table(target), initial_state=start)
    return model([source, target], [L.Dense(WORDS, activation="softmax")(y), *ends])


@case(VERSION >= (2, 1, 5))
def given_states():
    x, states = numbers(), [numbers(3), numbers(3)]
    both = L.Bidirectional(L.GRU(3, return_state=True))(x, initial_state=states)
    return model([x, *states], [*both, L.LSTM(3)(x, initial_state=states)])


@case(VERSION >= (2, 2, 4))
def cells():
    x = numbers()
    stack = [L.LSTMCell(4), L.GRUCell(2), L.SimpleRNNCell(3)]
    stacked = L.RNN(stack, return_sequences=True, return_state=True, go_backwards=True)
    masked = L.Bidirectional(L.RNN(L.GRUCell(2), return_sequences=True))(L.Masking()(x))
    return model(x, [L.RNN(L.LSTMCell(3))(x), *flattened(stacked(x)), masked])


@case(IS_TF)
def unlike_directions():
    x = numbers()
    backward = L.GRU(2, return_sequences=True, go_backwards=True)
    zeroing = L.RNN(L.GRUCell(2), return_sequences=True, zero_output_for_mask=True)
    return model(x, [L.Bidirectional(lstm(2), backward_layer=backward)(x), zeroing(L.Masking()(x))])


@case(IS_TF and not IS_3)
def time_major():
    x = numbers()
    return model(x, lstm(time_major=True)(x))


@case(VERSION >= (2, 1) and not IS_3)
def cudnn():
    """These run only on a GPU, so Keras moves their weights into layers that run here."""

    def build(lstm_kind, gru_kind):
        both = L.Bidirectional(lstm_kind(4, return_sequences=True))
        return sequential(both, gru_kind(5, return_sequences=True), lstm_kind(2))

    def plain(kind, **options):
        return functools.partial(kind, recurrent_activation="sigmoid", **options)

    if VERSION < (2, 4):  # TensorFlow 1 would look for a device even for nodes that never run
        tf = importlib.import_module("tensorflow")
        options = tf.ConfigProto(graph_options=tf.GraphOptions(place_pruned_graph=True))
        keras.backend.set_session(tf.Session(config=options))
    old = L if has("CuDNNLSTM") else importlib.import_module(f"{sys.argv[1]}.src.layers")
    built = build(old.CuDNNLSTM, old.CuDNNGRU)
    TWINS[built] = build(plain(L.LSTM), plain(L.GRU, reset_after=True))
    return built


@case()
def stateful():
    x = L.Input(batch_shape=(ROWS, STEPS, WIDTH))
    return model(x, through(x, lstm(stateful=True), L.GRU(3, stateful=True), L.Dense(2)))


@case()
def convolutions():
    x = numbers()
    layers = [
        L.Conv1D(4, 3, activation="relu"),
        L.Conv1D(2, 4, padding="same", use_bias=False),
        L.Conv1D(2, 4, padding="same", strides=2),
        L.Conv1D(2, 2, padding="causal", dilation_rate=2),
        L.Conv1D(2, 3, padding="causal", strides=2),
        L.MaxPooling1D(2),
        L.MaxPooling1D(4, 3, "same"),
        L.AveragePooling1D(3, 2, "same"),
        L.AveragePooling1D(2, 1, "same"),
        L.GlobalMaxPooling1D(),
        L.GlobalAveragePooling1D(),
        L.ZeroPadding1D((2, 1)),
    ]
    if VERSION >= (2, 4):
        layers += [L.Conv1D(6, 2, groups=3), L.GlobalMaxPooling1D("channels_first", keepdims=True)]
    return model(x, each_of(x, *layers))


@case()
def pictures_to_text():
    front = L.ZeroPadding2D(((1, 0), (0, 2))), L.Conv2D(3, (3, 2), strides=(1, 2), padding="same")
    pools = L.MaxPooling2D((2, 1)), L.AveragePooling2D((1, 2), padding="same")
    turn = L.Permute((2, 1, 3)), L.Reshape((3, 9))
    return sequential(*front, L.BatchNormalization(), *pools, *turn, lstm(), shape=(6, 9, 2))


@case()
def video():
    inner = L.Conv2D(2, 2), L.BatchNormalization(), L.Activation("relu"), L.MaxPooling2D()
    layers = map(L.TimeDistributed, (*inner, L.Flatten()))
    return sequential(*layers, L.GRU(3), shape=(4, 5, 5, 2))


@case()
def autoencoder():
    return sequential(L.LSTM(4), L.RepeatVector(STEPS), lstm(), L.Flatten(), L.Dense(2))


@case()
def activations():
    names = [
        "linear",
        "relu",
        "tanh",
        "sigmoid",
        "hard_sigmoid",
        "softmax",
        "softplus",
        "softsign",
        "elu",
        "selu",
    ]
    newer = [
        "exponential",
        "swish",
        "gelu",
        "mish",
        "relu6",
        "leaky_relu",
        "log_softmax",
        "hard_silu",
        "celu",
    ]
    names += [name for name in newer if hasattr(keras.activations, name)]
    layers = [L.LeakyReLU(0.1), L.ELU(0.7), L.PReLU(), L.PReLU(shared_axes=[1])]
    if VERSION >= (2, 2, 4):
        layers += [L.ReLU(), L.ReLU(1.5, 0.25, 0.5), L.Softmax(axis=1)]
    if has("ThresholdedReLU"):
        layers.append(L.ThresholdedReLU(0.3))
    x = numbers()
    return model(x, each_of(L.Dense(4)(x), *map(L.Activation, names), *layers))


@case()
def normalizations():
    layers = [L.BatchNormalization(axis=1, scale=False), L.BatchNormalization(center=False)]
    if has("LayerNormalization"):
        layers += [L.LayerNormalization(axis=[1, 2]), L.LayerNormalization(axis=1, center=False)]
    if has("GroupNormalization", "UnitNormalization", "Normalization", "Rescaling"):
        layers += [L.GroupNormalization(2), L.UnitNormalization(), L.Rescaling(0.5, 1)]
        layers += [L.Normalization(), L.Normalization(axis=None, mean=0.5, variance=4, invert=True)]
    if has("RMSNormalization"):
        layers += [L.RMSNormalization(), L.LayerNormalization(rms_scaling=True)]
    x = numbers(STEPS, 4)
    return model(x, each_of(x, *layers))


def merges():
    kinds = ["Add", "Subtract", "Multiply", "Average", "Maximum", "Minimum", "Concatenate"]
    return [getattr(L, kind)() for kind in kinds if has(kind)]


@case()
def merging():
    x, y, vector = numbers(), numbers(), numbers(WIDTH)
    outputs = each_of([x, y], *merges(), L.Concatenate(axis=1), L.Dot(2), L.Dot(1, normalize=True))
    more = L.Add()([x, vector]), L.Dot((2, 1))([x, vector]), L.Dot(-1)([vector, vector])
    return model([x, y, vector], [*outputs, *more, L.Average()([x, y, x])])


@case(not (3, 5) <= VERSION < (3, 12))  # whose Concatenate fails on masks
def masked_merging():
    x, y = numbers(), numbers()
    first, second = L.Masking()(x), L.Masking()(y)
    merged = each_of([first, second], *merges()) + each_of([first, y], *merges())
    return model([x, y], [L.SimpleRNN(2, return_sequences=True)(each) for each in merged])


@case((2, 10) <= VERSION < (3,) or VERSION >= (3, 14))
def attention():
    x, y = numbers(), numbers(4, WIDTH)
    layers = L.Attention(), L.Attention(use_scale=True), L.AdditiveAttention()
    outputs = each_of([y, x], *layers) + [L.Attention()([L.Masking()(y), L.Masking()(x), x])]
    outputs += L.Attention(True, "concat")(
        [x, x], use_causal_mask=True, return_attention_scores=True
    )
    outputs.append(L.MultiHeadAttention(2, 3, 5)(y, x))
    outputs.append(L.MultiHeadAttention(3, 2, use_bias=False)(x, value=x, use_causal_mask=True))
    return model([x, y], outputs)


@case(IS_3)
def arithmetic():
    x = numbers()
    y = lstm(WIDTH)(x)
    return model(x, [keras.ops.sum(y * x, axis=1), keras.ops.mean((2 - y) / 3 + x, axis=[1, 2])])


@case()
def nested_and_shared():
    inner = numbers()
    frozen = L.Dense(4, trainable=False)
    parts = L.Dense(4), L.BatchNormalization(), frozen, L.Dense(4), L.LSTM(3)
    tower = model(inner, through(inner, *parts))
    head = sequential(L.BatchNormalization(), L.Dense(2), shape=(3,))
    x, y = numbers(), numbers()
    return model([x, y], [head(L.Add()([tower(x), tower(y)])), head(tower(x))])


@case(VERSION >= (2, 4))
def nested_dicts():
    first, second, x, y = numbers(), numbers(), numbers(), numbers()
    inner = model({"z": first, "a": second}, {"z": L.LSTM(2)(first), "a": L.GRU(2)(second)})
    results = inner({"z": x, "a": y})
    return model([x, y], [L.Dense(1)(results["z"]), L.Dense(1)(results["a"])])


@case(not (3,) <= VERSION < (3, 5))
def documents():
    sentence = words(4)
    layers = L.Embedding(WORDS, 3, mask_zero=True), L.Bidirectional(L.GRU(2))
    x = words(3, 4)
    return model(
        x, through(x, L.TimeDistributed(model(sentence, through(sentence, *layers))), lstm())
    )


def random_layer(is_masked):
    cell = random.choice([L.LSTM, L.GRU, L.SimpleRNN])
    has_both_directions = random.random() < 0.5
    recurrent = cell(
        random.randint(1, 20),
        return_sequences=True,
        go_backwards=random.random() < 0.3 and not has_both_directions,
        use_bias=random.random() < 0.8,
        activation=random.choice(["tanh", "tanh", "softsign", "sigmoid"]),
    )
    if has_both_directions:
        recurrent = L.Bidirectional(recurrent, random.choice(["concat", "sum", "ave", "mul"]))
    choices = [
        recurrent,
        recurrent,
        L.Dense(random.randint(1, 20), activation=random.choice(["relu", "tanh", "linear"])),
        L.BatchNormalization(),
        L.SpatialDropout1D(0.3),
    ]
    if not is_masked:
        padding = random.choice(["same", "causal"])
        choices.append(L.Conv1D(random.randint(1, 9), random.randint(1, 4), padding=padding))
        choices.append(random.choice([L.MaxPooling1D, L.AveragePooling1D])(2, padding="same"))
    return random.choice(choices)


def random_model():
    is_masked, takes_words = random.random() < 0.4, random.random() < 0.4
    steps = random.choice([STEPS, None])
    layers = [L.Masking()] if is_masked else []
    if takes_words:
        layers = [L.Embedding(WORDS, 5, mask_zero=is_masked)]
    layers += [random_layer(is_masked) for _ in range(random.randint(1, 4))]
    layers += random.choice([[], [L.LSTM(3), L.Dense(2)], [L.Bidirectional(L.GRU(3))]])
    shape = (steps,) if takes_words else (steps, WIDTH)
    if random.random() < 0.5:
        return sequential(*layers, shape=shape, name="words" if takes_words else None)
    x = words(*shape) if takes_words else numbers(*shape)
    return model(x, through(x, *layers))


def random_input(tensor):
    """Steps are empty at the start, in between and at the end, and in the first row all are."""
    shape = [ROWS] + [int(size or STEPS) for size in keras.backend.int_shape(tensor)[1:]]
    if "words" in tensor.name:
        values = np.random.randint(1, WORDS, shape) * (np.random.rand(*shape) < 0.6)
    else:
        values = np.random.randn(*shape) * (np.random.rand(*shape[:-1], 1) < 0.7)
    values[0] = 0
    return values.astype("f4")


def write(folder, name, build):
    random.seed(name)
    np.random.seed(random.getrandbits(30))
    built = build()
    built.set_weights(
        [
            np.random.uniform(0.5 if "variance" in variable.name else -0.7, 0.7, value.shape)
            for variable, value in zip_weights(built)
        ]
    )
    for layer in built.layers:
        getattr(layer, "finalize_state", lambda: None)()
    (folder / name).mkdir(parents=True)
    for ending in ["h5", "keras"] if VERSION >= (2, 13) and built not in TWINS else ["h5"]:
        built.save(str(folder / name / f"model.{ending}"))
    if built in TWINS:
        built = TWINS[built]
        built.load_weights(str(folder / name / "model.h5"))
    arrays = {}
    for call in range(2 if name == "stateful" else 1):
        inputs = [random_input(tensor) for tensor in built.inputs]
        given = inputs if len(inputs) > 1 else inputs[0]
        outputs = built(given) if VERSION >= (2, 4) else built.predict(given, batch_size=ROWS)
        for side, tensors in ("in", inputs), ("out", outputs):
            for at, tensor in enumerate(flattened(tensors)):
                arrays[f"{call}.{side}.{at}"] = as_array(tensor)
    np.savez_compressed(folder / name / "io.npz", **arrays)
    keras.backend.clear_session()


def as_array(tensor):
    return keras.ops.convert_to_numpy(tensor) if IS_3 else np.asarray(tensor)


def zip_weights(built):
    """In the order of get_weights, which is not that of `weights` in every version."""
    by_layers = [each for layer in built.layers for each in layer.weights]
    variables = built.weights if VERSION >= (2, 4) else by_layers
    values = built.get_weights()
    return [(variables[at], values[at]) for at in range(len(values))]


if __name__ == "__main__":
    if IS_3:
        keras.backend.int_shape = lambda tensor: tensor.shape
    CASES.update({f"random_{seed}": random_model for seed in range(int(sys.argv[3]))})
    for chosen in sys.argv[4:] or CASES:
        write(Path(sys.argv[2]), chosen, CASES[chosen])
