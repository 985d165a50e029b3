"""Random stacks of ONNX nodes with every attribute, against ONNX Runtime."""

import random

import numpy as np
import onnxruntime
import pytest
from library import RNN, assert_close, assert_state, call, create, sessions
from onnx import TensorProto, helper, numpy_helper

# ONNX's name: ours, and the alpha and beta that it takes.
ACTIVATIONS = {
    "Relu": ("RELU", []),
    "Tanh": ("TANH", []),
    "Sigmoid": ("SIGMOID", []),
    "Softsign": ("SOFTSIGN", []),
    "Softplus": ("SOFTPLUS", []),
    "LeakyRelu": ("LEAKY_RELU", [0.25]),
    "ThresholdedRelu": ("THRESHOLDED_RELU", [0.125]),
    "Elu": ("ELU", [0.75]),
    "Affine": ("AFFINE", [0.5, 0.125]),
    "ScaledTanh": ("SCALED_TANH", [0.75, 1.5]),
    "HardSigmoid": ("HARD_SIGMOID", [0.25, 0.375]),
}
PLACES = {"RNN": ["OUTPUT"], "GRU": ["GATE", "CANDIDATE"], "LSTM": ["GATE", "CANDIDATE", "OUTPUT"]}
DIRECTIONS = {"forward": "FORWARD", "reverse": "REVERSE", "bidirectional": "BIDIRECTIONAL_CONCAT"}


def uniform(*shape):
    return np.random.uniform(-1, 1, shape).astype(np.float32) / np.float32(np.sqrt(shape[-1] + 3))


def choose_activations(model, layer, operator, sides):
    attributes = {"activations": [], "activation_alpha": [], "activation_beta": []}
    # ONNX Runtime indexes an RNN's parameters by direction, so its directions must be alike.
    shared = random.choice(list(ACTIVATIONS))
    for side in range(sides):
        for place in PLACES[operator]:
            choices = (
                ["Sigmoid", "HardSigmoid", "Softsign"] if place == "GATE" else list(ACTIVATIONS)
            )
            name = shared if operator == "RNN" else random.choice(choices)
            ours, parameters = ACTIVATIONS[name]
            attributes["activations"].append(name)
            call(
                "model_set_layer_option",
                model,
                layer,
                side,
                f"LAYER_{place}_ACTIVATION",
                float(RNN[ours]),
            )
            for field, value in zip(["alpha", "beta"], parameters, strict=False):
                attributes[f"activation_{field}"].append(value)
                call(
                    "model_set_layer_option",
                    model,
                    layer,
                    side,
                    f"LAYER_{place}_{field.upper()}",
                    value,
                )
    return {name: values for name, values in attributes.items() if values}


def add_random_layer(model, layer, x, lengths):
    """Returns ONNX Runtime's output for it, then its initial and its final states."""
    operator, direction = random.choice(list(PLACES)), random.choice(list(DIRECTIONS))
    hidden, sides = random.randint(1, 40), 1 + (direction == "bidirectional")
    rows = hidden * {"RNN": 1, "GRU": 3, "LSTM": 4}[operator]
    attributes = {"hidden_size": hidden, "direction": direction}
    cell = "VANILLA" if operator == "RNN" else operator
    if operator == "GRU" and random.random() < 0.5:
        attributes["linear_before_reset"], cell = 1, "LBR_GRU"
    call("model_add_recurrent", model, f"CELL_{cell}", hidden, 0, DIRECTIONS[direction])
    if random.random() < 0.7:
        attributes |= choose_activations(model, layer, operator, sides)
    if random.random() < 0.4:
        attributes["clip"] = 0.4375
        call("model_set_layer_option", model, layer, "ALL_DIRECTIONS", "LAYER_CLIP", 0.4375)
    if operator == "LSTM" and random.random() < 0.4:
        attributes["input_forget"] = 1
        call("model_set_layer_option", model, layer, "ALL_DIRECTIONS", "LAYER_COUPLED_GATES", 1.0)

    initial = {
        which: uniform(sides, len(lengths), hidden)
        for which in ["HIDDEN", "CELL"][: 1 + (operator == "LSTM")]
    }
    w, r, b = (
        uniform(sides, rows, x.shape[2]),
        uniform(sides, rows, hidden),
        4 * uniform(sides, 2 * rows),
    )
    weights = {
        "INPUT_WEIGHTS": w,
        "HIDDEN_WEIGHTS": r,
        "INPUT_BIAS": b[:, :rows],
        "HIDDEN_BIAS": b[:, rows:],
    }
    inputs = {"x": x, "w": w, "r": r, "b": b, "lengths": lengths, **initial}
    if operator == "LSTM":
        weights["PEEPHOLE_WEIGHTS"] = inputs["p"] = 4 * uniform(sides, 3 * hidden)
    for role, values in weights.items():
        for side in range(sides):
            call("model_set_weights", model, layer, side, role, "ONNX", values[side])

    outputs = ["y", *(f"final_{which}" for which in initial)]
    graph = helper.make_graph(
        [helper.make_node(operator, inputs, outputs, **attributes)],
        "layer",
        [],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
        [numpy_helper.from_array(values, name) for name, values in inputs.items()],
    )
    onnx = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    y, *final = onnxruntime.InferenceSession(onnx.SerializeToString()).run(None, {})
    y = y.transpose(0, 2, 1, 3).reshape(len(x), len(lengths), -1)
    return y, initial, dict(zip(initial, final, strict=True))


@pytest.mark.parametrize("seed", range(150))
def test_a_random_stack(seed):
    random.seed(seed)
    np.random.seed(seed)
    steps, batch, inputs = random.randint(1, 8), random.randint(1, 14), random.randint(1, 30)
    x = wanted = 4 * uniform(steps, batch, inputs)
    lengths = np.random.randint(1, steps + 1, batch, np.int32)
    model = create("model_create", inputs)
    states = []
    for layer in range(random.randint(1, 3)):
        wanted, *layer_states = add_random_layer(model, layer, wanted, lengths)
        states.append(layer_states)

    for session in sessions(model):
        for layer, (initial, _) in enumerate(states):
            for which, values in initial.items():
                call("session_set_state", session, layer, which, values)
        got = np.full(wanted.shape, np.nan, np.float32)
        call("session_set_lengths", session, lengths)
        call("execute", session, steps, batch, x, got, RNN["USE_LENGTHS"] | RNN["CONTINUE"])
        assert_close(got, wanted)
        for layer, (_, final) in enumerate(states):
            for which, values in final.items():
                assert_state(session, layer, which, values)
