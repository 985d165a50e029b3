import numpy as np
import pytest
import rnn_c
import safetensors.torch
import torch
from support import DEMO, assert_close, create_model, create_session, uniform


def test_a_state_dict_with_a_selection_equals_pytorch(tmp_path):
    network = torch.nn.ModuleDict(
        {
            "embed": torch.nn.Embedding(9, 4),
            "gru": torch.nn.GRU(4, 6, bidirectional=True),
            "head": torch.nn.Linear(12, 2),
        }
    )
    safetensors.torch.save_file(network.state_dict(), tmp_path / "é.safetensors")
    model = rnn_c.Model.load(tmp_path / "é.safetensors", "embed,gru,head:sigmoid")
    tokens = torch.randint(9, (5, 3))
    network.double()
    right = network["head"](network["gru"](network["embed"](tokens))[0]).sigmoid()
    assert_close(create_session(model).execute(tokens.numpy()), right)
    assert [str(layer.kind) for layer in model.layers] == ["embedding", "recurrent", "dense"]
    assert model.layers[1].cell is rnn_c.Cell.LBR_GRU
    assert (model.input_size, model.output_size, model.vocabulary_size) == (1, 2, 9)
    assert (model.forward_only, model.uses_attention) == (False, False)
    assert model.parameter_count == sum(each.numel() for each in network.parameters())
    assert model.weight_bytes == 4 * model.parameter_count


def test_saving_keeps_results_and_metadata(tmp_path):
    model, x = create_model(), uniform(4, 2, 3)
    model.metadata.update({"b": "ünï 🎵", "a": "", "gone": "soon"})
    del model.metadata["gone"]
    model.save(tmp_path / "saved")
    again = rnn_c.Model.from_bytes((tmp_path / "saved").read_bytes())
    assert list(again.metadata.items()) == [("a", ""), ("b", "ünï 🎵")]
    assert np.array_equal(create_session(again).execute(x), create_session(model).execute(x))
    with pytest.raises(KeyError):
        del again.metadata["gone"]


@pytest.mark.parametrize("convention", rnn_c.Convention)
@pytest.mark.parametrize("cell", rnn_c.Cell)
def test_every_role_has_the_librarys_shape(cell, convention):
    model = rnn_c.Model(1)
    model.add_embedding(11, 3)
    model.add_recurrent(cell, 5, "bidirectional_sum", projection_size=2 * (str(cell) == "lstm"))
    model.add_dense(7)
    assert model.add_activation("softmax") == 3
    for index, layer in enumerate(model.layers):
        for role in rnn_c.Role:
            if model.weight_count(index, role) == 0:
                with pytest.raises(rnn_c.InvalidArgumentError, match=f"has no {role}"):
                    layer.weights_shape(role)
                continue
            place = {"direction_index": layer.direction_count - 1, "convention": convention}
            weights = uniform(*layer.weights_shape(role, convention))
            # The library checks the shape of a tensor itself.
            model.set_weights(index, role, rnn_c.Tensor.wrap(weights), **place)
            assert model.has_weights(index, role, direction_index=place["direction_index"])
            assert np.array_equal(model.get_weights(index, role, **place), weights)
    assert not model.has_weights(1, "input_weights")


def test_a_transposed_matrix_is_refused_though_its_count_is_right():
    model = create_model()
    keras = model.get_weights(0, "input_weights", convention="keras")
    assert np.array_equal(keras.T, model.get_weights(0, "input_weights"))
    with pytest.raises(ValueError, match=r"input_weights of layer 0 .*\(3, 20\).*\(20, 3\)"):
        model.set_weights(0, "input_weights", keras)


def test_layer_options():
    model = create_model("vanilla", direction="bidirectional_concat")
    model.set_layer_option(0, "output_activation", "leaky_relu")
    model.set_layer_option(0, rnn_c.LayerOption.OUTPUT_ALPHA, 0.5, direction_index=1)
    assert model.get_layer_option(0, "output_activation") is rnn_c.Activation.LEAKY_RELU
    assert model.get_layer_option(0, "output_alpha", direction_index=1) == 0.5
    biases = (model.get_weights(0, f"{of}_bias", direction_index=1) for of in ("input", "hidden"))
    z = sum(biases)
    output = create_session(model).execute(np.zeros((1, 1, 3)))
    assert_close(output[0, 0, 5:], np.where(z > 0, z, 0.5 * z))


@pytest.mark.parametrize(
    ("precision", "tolerance"), [("bf16", 1e-2), ("f16", 1e-3), ("int8", 2e-2), ("int16", 1e-3)]
)
def test_narrow_precisions(precision, tolerance):
    model, x = create_model(), uniform(4, 2, 3)
    plan = rnn_c.Plan(model, precision=precision, force_precision=True)
    assert str(plan.precision) == str(plan.layers[0].precision) == precision
    narrow, exact = rnn_c.Session(plan).execute(x), create_session(model).execute(x)
    assert 0 < np.abs(narrow - exact).max() < tolerance
    model.precision = precision
    assert rnn_c.Plan(model).precision is model.precision is plan.precision


def test_static_int8():
    model, x = create_model(), uniform(4, 2, 3)
    exact = create_session(model).execute(x)
    model.calibrate(x.astype(np.float64), "s8")
    assert model.precision is rnn_c.Precision.STATIC_INT8
    assert model.data_quantization.type is rnn_c.ElementType.S8
    assert 0 < np.abs(create_session(model).execute(x) - exact).max() < 2e-2
    model.data_quantization = "u8", 64, 128
    assert model.data_quantization == (rnn_c.ElementType.U8, 64, 128)
    model.set_weight_scales(0, "input_weights", 100)
    assert model.get_weight_scales(0, "input_weights").tolist() == [100] * 20
    codes = model.get_weights(0, "input_weights", out=rnn_c.Tensor((20, 3), "s8")).numpy()
    assert np.array_equal(codes, np.round(100 * model.get_weights(0, "input_weights")))


def test_engines_and_plans_describe_themselves():
    engine = rnn_c.Engine()
    assert rnn_c.Engine.count("cpu") == 1 and engine.kind is rnn_c.EngineKind.CPU
    assert engine.default_isa <= engine.max_isa and engine.threads >= 1
    plan = rnn_c.Plan(create_model(), engine, threads=1, max_isa="portable")
    assert (plan.isa, plan.threads) == (rnn_c.Isa.PORTABLE, 1)
    assert (plan.input_size, plan.output_size, plan.forward_only) == (3, 5, True)
    assert plan.nbytes >= 4 * plan.parameter_count > 0
    assert "portable" in plan.describe() and engine.describe()
    with pytest.raises(AttributeError, match="Plan.threads is read-only"):
        plan.threads = 2


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: rnn_c.Model.load(DEMO.with_name("absent")), OSError, "rnn_model_load: .*absent"),
        (lambda: rnn_c.Model.from_bytes(b""), rnn_c.BadFileError, "empty"),
        (lambda: rnn_c.Model.from_bytes("text"), TypeError, "bytes is a str"),
        (lambda: rnn_c.Model.load(f"{DEMO}\0x"), ValueError, "path holds a NUL"),
        (lambda: rnn_c.Model(2**40), rnn_c.LimitExceededError, "input_size"),
        (lambda: rnn_c.Model(2**64 + 1), ValueError, "input_size is .* does not fit in int64"),
        (lambda: rnn_c.Model(2.0), TypeError, "input_size is a float; expected an integer"),
        (lambda: create_model().get_weights(2**32, "input_bias"), ValueError, "fit in int32"),
        (lambda: create_model().get_weights(1, "input_bias"), ValueError, "layer is 1"),
        (lambda: create_model(rnn_c.Direction.FORWARD), ValueError, "is no Cell"),
        (lambda: rnn_c.Plan(rnn_c.Model(1)), rnn_c.InvalidStateError, "no layers"),
        (lambda: rnn_c.Plan("model.safetensors"), TypeError, "model is a str"),
        (lambda: rnn_c.Plan(create_model(), create_model()), TypeError, "engine is no Engine"),
        (lambda: rnn_c.Session(create_model()), TypeError, "plan is a Model"),
        (
            lambda: create_session(precision="int8", training=True),
            rnn_c.UnsupportedError,
            "for inference",
        ),
    ],
)
def test_refusals_name_their_cause(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize("takes_tokens", [False, True])
def test_a_sample_has_the_layout_of_the_model(takes_tokens):
    model = rnn_c.Model(1)
    if takes_tokens:
        model.add_embedding(3, 1)
        model.set_weights(0, "embedding_weights", [[0], [1], [2]])
    summing = model.add_recurrent("vanilla", 1)
    model.set_layer_option(summing, "output_activation", "identity")
    for role in "input_weights", "hidden_weights":
        model.set_weights(summing, role, [[1]])
    model.set_call_flags(batch_first=True)
    rows = np.array([[2, 2, 2], [1, 0, 0]])
    sample = rows if takes_tokens else rows[..., None]
    model.calibrate(sample, "s8")
    assert model.data_quantization.scale == pytest.approx(127 / 6)
    model.calibrate(sample, "s8", batch_first=False)
    assert model.data_quantization.scale == pytest.approx(127 / 3)
    with pytest.raises(rnn_c.InvalidArgumentError, match=r"expected \[steps, batch"):
        model.calibrate(rows[..., None] if takes_tokens else rows)
