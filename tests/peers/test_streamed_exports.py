"""Models as PyTorch exports them, and files that others have published, streamed."""

import os
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from chunks import CONTINUE, check
from library import CHECKOUT, assert_close, call
from onnx_files import uniform
from onnxruntime import quantization
from ports import Ported, Refused
from torch import nn
from torch.nn import functional

pytestmark = pytest.mark.filterwarnings("ignore")
USES_DYNAMO = "RNN_TEST_DYNAMO" in os.environ  # scripts/test-exports has that exporter
ZOO = os.environ.get("RNN_TEST_ZOO")


class Module(nn.Module):
    def __init__(self, function, **parts):
        super().__init__()
        self.function, self.parts = function, nn.ModuleDict(parts)

    def forward(self, *inputs):
        return self.function(*inputs, **self.parts)


def export(module, path, inputs, axes):
    """`axes` has the open ones of each input, as those of its rows and then of its steps."""
    names = {name: dict(zip(own, ["rows", "steps"], strict=False)) for name, own in axes.items()}
    examples = tuple(torch.from_numpy(each) for each in inputs.values())
    options = {"dynamo": False, "dynamic_axes": names}
    if USES_DYNAMO:
        # This exporter fixes the steps of a recurrent layer.
        if any(isinstance(part, nn.RNNBase) for part in module.modules()):
            axes = {name: own[:1] for name, own in axes.items()}
        open_axes = tuple(dict.fromkeys(own, torch.export.Dim.DYNAMIC) for own in axes.values())
        open_axes += (None,) * (len(inputs) - len(axes))
        is_variadic = isinstance(module, Module)
        options = {"dynamic_shapes": (open_axes,) if is_variadic else open_axes}
    torch.onnx.export(
        module.eval(), examples, path, input_names=list(inputs), external_data=False, **options
    )
    return path.read_bytes()


def check_module(module, tmp_path, shape, axis, **options):
    inputs = {"x": uniform(*shape)}
    data = export(module, tmp_path / "model.onnx", inputs, {"x": [0, axis]})
    wanted = module(torch.from_numpy(inputs["x"])).detach().numpy()
    assert_close(next(iter(Ported(data).run(inputs).values())), wanted, 1e-4)
    return check(data, inputs, {"x": axis}, {"x": 0}, **options)


def test_the_manuals_amplifier(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (CHECKOUT / "docs/streaming.md").read_text()
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {"torch": torch, "nn": nn})
    check(Path("amplifier.onnx").read_bytes(), {"audio": uniform(2, 1, 5000)}, {"audio": 2})


def test_a_convolution_that_is_padded_twice_and_chomped(tmp_path):
    def forward(x, first, norm, second):
        y = norm(first(x)[:, :, :-4].contiguous()).relu()
        return second(y)[..., : x.size(2)] + x

    first, second = nn.Conv1d(4, 8, 3, padding=4, dilation=2), nn.Conv1d(8, 4, 2, padding=1)
    module = Module(forward, first=first, norm=nn.BatchNorm1d(8), second=second)
    check_module(module, tmp_path, (2, 4, 20), 2)


def test_a_file_that_was_exported_for_one_length(tmp_path):
    def forward(x, mix, gru):
        y = mix(functional.pad(x, (0, 0, 2, 0))).permute(2, 0, 1, 3)
        return gru(y.reshape(12, -1, 12))[0].reshape(12, 1, 2, 3)

    inputs = {"x": uniform(1, 2, 12, 4)}
    module = Module(forward, mix=nn.Conv2d(2, 3, (3, 1)), gru=nn.GRU(12, 6))
    check(export(module, tmp_path / "model.onnx", inputs, {"x": []}), inputs, {"x": 2})


def test_a_codec_pads_to_a_multiple_of_each_stride(tmp_path):
    def forward(x, **layers):
        for layer in layers.values():
            (stride,), (taps,) = layer.stride, layer.kernel_size
            x = layer(functional.pad(x, (taps - stride, -x.size(2) % stride))).tanh()
        return x

    module = Module(forward, first=nn.Conv1d(1, 4, 4, 2), second=nn.Conv1d(4, 3, 10, 5))
    check_module(module, tmp_path, (2, 1, 120), 2)


@pytest.mark.skipif(USES_DYNAMO, reason="that exporter puts the length into a constant")
def test_both_paths_of_a_dual_path_network(tmp_path):
    def forward(x, down, across, along, norm, up):
        x = down(functional.pad(x, (0, 0, 1, 0))).permute(0, 2, 3, 1)
        rows, steps, bins, channels = x.shape
        y = across(x.reshape(rows * steps, bins, channels))[0].reshape(rows, steps, bins, channels)
        x = (x + norm(y)).transpose(1, 2)
        y = along(x.reshape(rows * bins, steps, channels))[0].reshape(rows, bins, steps, channels)
        return up((x + y).permute(0, 3, 2, 1))[:, :, :-2]

    module = Module(
        forward,
        down=nn.Conv2d(2, 8, (2, 3), (1, 2), (0, 1)),
        across=nn.GRU(8, 4, batch_first=True, bidirectional=True),
        along=nn.LSTM(8, 8, batch_first=True),
        norm=nn.LayerNorm((5, 8)),
        up=nn.ConvTranspose2d(8, 2, (2, 3), (1, 2), (0, 1), dilation=(2, 1)),
    )
    check_module(module, tmp_path, (3, 2, 12, 9), 2)


def test_a_frame_of_spectra_looks_ahead_by_its_overlap(tmp_path):
    def forward(x, mix):
        window = torch.hann_window(16)
        spectra = torch.stft(x, 16, 4, window=window, center=False, return_complex=False)
        return mix(spectra.square().sum(-1))

    check_module(Module(forward, mix=nn.Conv1d(9, 3, 1)), tmp_path, (2, 64), 1, delay=12)


@pytest.mark.parametrize("picks", [slice(None), -1])
def test_a_file_that_is_a_chain(tmp_path, picks):
    def forward(x, lstm, head):
        first = torch.full((2, 1, 6), 0.5).expand(2, x.size(0), 6).contiguous()
        return head(lstm(x, (first, first))[0][:, picks])

    module = Module(forward, lstm=nn.LSTM(3, 6, 2, batch_first=True), head=nn.Linear(6, 2))
    stream = check_module(module, tmp_path, (2, 10, 3), 1)
    assert stream.is_chain
    with pytest.raises(AssertionError, match="began in rnn_session_run"):
        call("execute", stream.session, 1, 2, uniform(2, 3), uniform(2, 2), CONTINUE)


@pytest.mark.skipif(USES_DYNAMO, reason="that exporter puts the length into a constant")
def test_a_condition_and_a_first_state_are_inputs_without_steps(tmp_path):
    def forward(x, knobs, mix, start, gru):
        spread = knobs[:, :, None].expand(-1, -1, x.size(2))
        y = mix(functional.pad(torch.cat([x, spread], 1), (2, 0)))
        return gru(y.permute(2, 0, 1), start(knobs)[None])

    module = Module(forward, mix=nn.Conv1d(3, 4, 3), start=nn.Linear(2, 5), gru=nn.GRU(4, 5))
    inputs = {"x": uniform(2, 1, 10), "knobs": uniform(2, 2)}
    data = export(module, tmp_path / "model.onnx", inputs, {"x": [0, 2], "knobs": [0]})
    check(data, inputs, {"x": 2}, {"x": 0, "knobs": 0})


def test_tokens_stream_through_an_embedding(tmp_path):
    def forward(x, table, mix):
        return mix(table(functional.pad(x, (2, 0), value=3)).transpose(1, 2)).argmax(1)

    inputs = {"x": np.random.default_rng(0).integers(0, 9, (2, 14))}
    module = Module(forward, table=nn.Embedding(9, 4), mix=nn.Conv1d(4, 9, 3))
    check(export(module, tmp_path / "model.onnx", inputs, {"x": [0, 1]}), inputs, {"x": 1})


@pytest.mark.parametrize("form", ["QDQ", "QOperator"])
def test_a_quantized_convolution_starts_from_its_zero_point(tmp_path, form):
    inputs, original, path = {"x": uniform(2, 4, 20)}, tmp_path / "f32.onnx", tmp_path / "u8.onnx"
    module = Module(lambda x, mix: mix(x)[..., :-2], mix=nn.Conv1d(4, 8, 3, padding=2))
    export(module, original, inputs, {"x": [0, 2]})
    samples = [None, inputs]
    reader = type("Samples", (quantization.CalibrationDataReader,), {"get_next": samples.pop})
    quantization.quantize_static(original, path, reader(), quantization.QuantFormat[form])
    check(path.read_bytes(), inputs, {"x": 2})
    quantization.quantize_dynamic(original, path)
    with pytest.raises(Refused, match="DynamicQuantizeLinear.*all the steps"):
        Ported(path.read_bytes(), steps={"x": 2})


def test_a_model_with_its_own_cache_is_told_so(tmp_path):
    def forward(x, cache, mix):
        joined = torch.cat([cache, x], 2)
        return mix(joined), joined[..., -2:]

    inputs = {"x": uniform(1, 2, 5), "cache": uniform(1, 2, 2)}
    module = Module(forward, mix=nn.Conv1d(2, 2, 3))
    data = export(module, tmp_path / "model.onnx", inputs, {"x": [0, 2]})
    kept = Ported(data).names("OUTPUT_PORT")[1]
    with pytest.raises(Refused, match="Concat.*needs no step axis"):
        Ported(data, {"cache": kept}, {"x": 2})


@pytest.mark.skipif(not ZOO, reason="RNN_TEST_ZOO is not set")
class TestPublished:
    def test_deep_filter_net_has_five_inputs(self):
        data = Path(ZOO, "dfn3_erb_dec/erb_dec.onnx").read_bytes()
        bins = {"e3": 8, "e2": 8, "e1": 16, "e0": 32}
        inputs = {"emb": uniform(1, 9, 512)} | {k: uniform(1, 64, 9, v) for k, v in bins.items()}
        check(data, inputs, {"emb": 1} | dict.fromkeys(bins, 2))

    @pytest.mark.parametrize("carry", [None, {"h": "hn", "c": "cn"}])
    def test_silero_has_its_states_as_ports(self, carry):
        data = Path(ZOO, "silero_sequence/silero_vad_16k_sequence.onnx").read_bytes()
        inputs = {"input": uniform(9, 576)}
        inputs |= {} if carry else {name: uniform(1, 1, 128) for name in "hc"}
        check(data, inputs, {"input": 0}, carry=carry)

    def test_rows_of_silero_are_streams(self):
        data = next(Path(ZOO, "silero_vad").glob("*.onnx")).read_bytes()
        options = {"carry": {"state": "stateN"}, "rows": {"input": 0, "state": 1}}
        batch, alone = Ported(data, **options), Ported(data, **options)
        inputs = {"input": uniform(3, 576), "sr": np.array(16000)}
        batch.run(inputs)
        call("session_reset", alone.session, 1)
        alone.restore(batch.save(2), 0)
        got = alone.run(inputs | {"input": inputs["input"][2:]}, CONTINUE)["output"]
        np.testing.assert_array_equal(got, batch.run(inputs, CONTINUE)["output"][2:])
