"""The operators that make and read spectra, against NumPy and PyTorch in float64."""

import numpy as np
import pytest
import torch
from library import RNN, assert_close
from onnx_files import Graph, in_onnx_runtime, uniform
from ports import Ported, Refused, instruction_sets

# One pass, two and more; primes with a matrix of their own; and those that need a convolution.
LENGTHS = [1, 2, 3, 5, 16, 31, 32, 33, 64, 74, 127, 131, 254, 262, 320, 400, 480, 512, 960, 1009]
LENGTHS += [1024, 2048, 17 * 19 * 23, 3**9, 44100, 65537]


def file_of(operator, inputs, *others, opset=20, **attributes):
    graph = Graph(opset)
    ports = [graph.input(name, None) for name in inputs]
    return graph.model(getattr(graph, operator)(*ports, *others, **attributes)).SerializeToString()


def only_output(session, **inputs):
    (result,) = session.run(inputs).values()
    return result


def check(data, wanted, **inputs):
    for isa in instruction_sets():
        got = only_output(Ported(data, max_isa=isa), **inputs)
        assert got.shape == wanted.shape
        assert_close(got, wanted)


def as_complex(parts):
    return parts.astype(np.float64) @ np.array([1, 1j])[: parts.shape[-1]]


def as_parts(numbers):
    return np.stack([numbers.real, numbers.imag][: 1 + np.iscomplexobj(numbers)], -1)


# The parts of the input, inverse, onesided, and NumPy's function.
KINDS = {
    "complex": (2, 0, 0, np.fft.fft),
    "real": (1, 0, 0, np.fft.fft),
    "half": (1, 0, 1, lambda x, *rest: np.fft.rfft(x.real, *rest)),
    "inverse": (2, 1, 0, np.fft.ifft),
    "inverse of real": (1, 1, 0, np.fft.ifft),
    "inverse of half": (2, 1, 1, np.fft.irfft),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("length", LENGTHS)
def test_a_transform(length, kind):
    np.random.seed(length)
    parts, inverse, onesided, function = KINDS[kind]
    # An inverse's results are then near 1 too, so that the tolerance is a relative one.
    x = uniform(2, length // 2 + 1 if inverse and onesided else length, parts)
    x *= length if inverse else 1
    data = file_of("DFT", ["x"], length, inverse=inverse, onesided=onesided)
    check(data, as_parts(function(as_complex(x), length)), x=x)


@pytest.mark.parametrize("seed", range(90))
def test_any_axis_and_a_length_that_pads_or_cuts(seed):
    np.random.seed(seed)
    parts, inverse, onesided, function = list(KINDS.values())[seed % len(KINDS)]
    shape = list(np.random.randint(1, 4, np.random.randint(1, 8)))
    axis = np.random.randint(len(shape))
    shape[axis] = np.random.randint(2, 300)
    length = np.random.choice([None, np.random.randint(1, 300)])
    x = uniform(*shape, parts)
    named = axis - np.random.choice([0, x.ndim])
    inputs, attributes = ([], {"axis": named}) if seed % 4 == 0 else ([named], {})
    attributes |= {"inverse": inverse, "onesided": onesided, "opset": 20 if inputs else 17}
    data = file_of("DFT", ["x"], length or "", *inputs, **attributes)
    check(data, as_parts(function(as_complex(x), length, axis)), x=x)


@pytest.mark.parametrize(("opset", "axis"), [(17, 1), (20, 2)])
def test_the_default_axis_follows_the_opset(opset, axis):
    x = uniform(2, 5, 6, 2)
    check(file_of("DFT", ["x"], opset=opset), as_parts(np.fft.fft(as_complex(x), axis=axis)), x=x)


def test_one_session_takes_lengths_in_turn():
    session = Ported(file_of("DFT", ["x"]))
    for rows, length in [(1, 64), (1, 131), (3, 64), (3, 131), (0, 64), (1, 64)]:
        x = uniform(rows, length, 2)
        assert_close(only_output(session, x=x), as_parts(np.fft.fft(as_complex(x))))


@pytest.mark.parametrize("length", [2**20, 1_000_003])
def test_a_long_transform(length):
    x = uniform(1, length, 1)
    got = only_output(Ported(file_of("DFT", ["x"], onesided=1)), x=x)
    assert_close(got, as_parts(np.fft.rfft(as_complex(x).real)))


@pytest.mark.parametrize("precision", ["F16", "BF16", "INT16", "INT8"])
@pytest.mark.parametrize("length", [32, 127, 512])
def test_no_precision_narrows_a_transform(length, precision):
    x = uniform(3, length, 2)
    session = Ported(file_of("DFT", ["x"]), precision=RNN[precision], force_precision=1)
    assert_close(only_output(session, x=x), as_parts(np.fft.fft(as_complex(x))))


FRAMES = [(512, 256), (400, 160), (960, 480), (16, 1), (20, 33), (263, 100), (1, 1)]


@pytest.mark.parametrize("parts", [1, 2])
@pytest.mark.parametrize("has_window", [False, True])
@pytest.mark.parametrize(("length", "step"), FRAMES)
def test_a_short_time_transform(length, step, has_window, parts):
    x = uniform(2, length + 5 * step + step // 2, parts)
    window = uniform(length) if has_window else np.ones(length, np.float32)
    signal = torch.from_numpy(as_complex(x) if parts == 2 else as_complex(x).real)
    wanted = torch.stft(
        signal, length, step, None, torch.tensor(window).double(), False, return_complex=True
    )
    others = [window] if has_window else ["", length]
    data = file_of("STFT", ["x"], step, *others, onesided=2 - parts)
    check(data, as_parts(wanted.numpy().swapaxes(1, 2)), x=x)


def overlap_added(frames, step):
    count, length = frames.shape[-2:]
    total = np.zeros((*frames.shape[:-2], max((count - 1) * step + length, 0)))
    for frame in range(count):
        total[..., frame * step : frame * step + length] += frames[..., frame, :]
    return total


@pytest.mark.parametrize("leading", [(0,), (1,), (7,), (2, 3, 4)])
@pytest.mark.parametrize(("length", "step"), [*FRAMES, (100, 3)])
def test_overlap_add(length, step, leading):
    x = uniform(*leading, length)
    check(file_of("OverlapAdd", ["x"], frame_step=step), overlap_added(x, step), x=x)


@pytest.mark.parametrize(("length", "step"), FRAMES[:-1])
def test_a_frames_bits_do_not_depend_on_the_other_frames_or_rows(length, step):
    x = uniform(9, length + 69 * step, 1)
    for isa in instruction_sets():
        forward, inverse, adding = (
            Ported(data, max_isa=isa)
            for data in [
                file_of("STFT", ["x"], step, uniform(length)),
                file_of("DFT", ["x"], length, inverse=1, onesided=1),
                file_of("OverlapAdd", ["x"], frame_step=step),
            ]
        )
        spectra = only_output(forward, x=x)
        frames = only_output(inverse, x=spectra)
        samples = only_output(adding, x=frames[..., 0])
        for rows, first, count in [(1, 0, 1), (1, 40, 1), (2, 30, 3), (1, 20, 50), (9, 69, 1)]:
            last = first + count
            part = x[:rows, first * step : (last - 1) * step + length]
            some = np.s_[:rows, first:last]
            assert only_output(forward, x=part).tobytes() == spectra[some].tobytes()
            assert only_output(inverse, x=spectra[some]).tobytes() == frames[some].tobytes()
            past = min(first, (length - 1) // step)
            added = only_output(adding, x=frames[:rows, first - past : last, :, 0])
            size = (count - 1) * step + min(step, length)
            wanted = samples[:rows, first * step :][:, :size]
            assert added[:, past * step :][:, :size].tobytes() == wanted.tobytes()


@pytest.mark.parametrize("seed", range(40))
def test_col2im_is_pytorchs_fold(seed):
    np.random.seed(seed)
    block, strides, dilations, pads = np.random.randint([[1], [1], [1], [0]], 5, (4, 2)).tolist()
    image = [(block[at] - 1) * dilations[at] + np.random.randint(1, 12) for at in range(2)]
    settings = block, dilations, pads, strides
    x = uniform(*torch.nn.functional.unfold(torch.zeros(2, 3, *image), *settings).shape)
    wanted = torch.nn.functional.fold(torch.tensor(x).double(), image, *settings).numpy()
    data = file_of(
        "Col2Im", ["x"], image, block, strides=strides, dilations=dilations, pads=pads * 2
    )
    check(data, wanted, x=x)


@pytest.mark.parametrize("periodic", [0, 1])
@pytest.mark.parametrize("size", [2, 7, 512])
def test_the_windows(size, periodic):
    options = {"periodic": bool(periodic), "dtype": torch.float64}
    for operator, wanted in {
        "HannWindow": torch.hann_window(size, **options),
        "HammingWindow": torch.hamming_window(size, alpha=25 / 46, beta=21 / 46, **options),
        "BlackmanWindow": torch.blackman_window(size, **options),
    }.items():
        got = only_output(Ported(file_of(operator, [], size, periodic=periodic)))
        assert_close(got, wanted.numpy(), 1e-7)
        assert got.min() >= 0


@pytest.mark.parametrize(
    "sizes",
    [(80, 400, 16000, 0.0, 8000.0), (40, 512, 16000, 20.0, 7600.0), (128, 64, 8000, 0.0, 4e3)],
)
def test_a_log_mel_front_end_before_a_recurrent_layer(sizes):
    np.random.seed(0)
    bands, length = sizes[:2]
    graph = Graph()
    spectra = graph.STFT(graph.input("x", ["N", "T", 1]), 160, graph.HannWindow(length))
    power = graph.ReduceSumSquare(spectra, axes=[-1], keepdims=0)
    matrix = graph.MelWeightMatrix(*sizes)
    features = graph.Transpose(
        graph.Log(graph.Add(graph.MatMul(power, matrix), 1.0)), perm=[1, 0, 2]
    )
    file = graph.model(graph.recurrent("GRU", features, bands, 8)[0], features)
    x = uniform(2, 2000, 1)
    got = Ported(file.SerializeToString()).run({"x": x})[features]

    # ONNX Runtime's STFT is not exact enough for the rest, at a length that is no power of two.
    (weights,) = in_onnx_runtime(file_of("MelWeightMatrix", [], *sizes), {})
    frames = np.lib.stride_tricks.sliding_window_view(x[..., 0], length, 1)[:, ::160]
    wanted = np.abs(np.fft.rfft(frames * np.hanning(length + 1)[:-1])) ** 2 @ weights
    assert_close(got, np.log(wanted + 1).swapaxes(0, 1))


@pytest.mark.parametrize("length", [1, 2, 4, 40])
@pytest.mark.parametrize("axis", [0, 1])
def test_a_transform_across_the_steps_or_rows_is_no_chain(axis, length):
    graph = Graph()
    spectra = graph.DFT(graph.input("x", ["T", "N", 2]), length, axis=axis)
    file = graph.model(graph.recurrent("GRU", spectra, 2, 3)[0])
    assert not Ported(file.SerializeToString()).is_chain


class Denoiser(torch.nn.Module):
    def forward(self, x):
        window = torch.hann_window(64)
        spectra = torch.stft(x, 64, 16, window=window, return_complex=False)
        return torch.nn.functional.fold(spectra[:, :32, :, 0], (1, 192 + 32), (1, 32), stride=16)


@pytest.mark.filterwarnings("ignore")
def test_pytorchs_export_of_stft_and_fold(tmp_path):
    x, path = torch.randn(2, 192), tmp_path / "model.onnx"
    torch.onnx.export(Denoiser(), (x,), path, input_names=["x"], opset_version=18, dynamo=False)
    check(path.read_bytes(), Denoiser()(x).numpy(), x=x.numpy())


@pytest.mark.parametrize(
    ("data", "shape", "message"),
    [
        (file_of("Col2Im", ["x"], [4, 4], [5, 1]), (1, 5, 4), "does not fit"),
        (file_of("Col2Im", ["x"], [4, 4], [2, 2]), (1, 4, 8), "and 9 blocks"),
        (file_of("Col2Im", ["x"], [4, 4], [2]), (1, 4, 9), "block_shape has 1 values"),
        (file_of("Col2Im", ["x"], [4, 4], [2, 2], strides=[0, 1]), (1, 4, 9), "strides is 0"),
        (file_of("Col2Im", ["x"], [2**28] * 2, [1, 1]), (1, 1, 1), "past the limit"),
        (file_of("HannWindow", [], -1), None, "size is -1"),
        (file_of("HannWindow", [], 2**40), None, "the limit is"),
        (file_of("MelWeightMatrix", [], 8, 16, 8000, 0.0, 9000.0), None, "half the sample rate"),
        (file_of("MelWeightMatrix", [], 8, 16, 8000, np.nan, 10.0), None, "its edges"),
        (file_of("MelWeightMatrix", [], 8, 16, 0, 0.0, 10.0), None, "sample_rate is 0"),
        (file_of("MelWeightMatrix", [], 2**20, 2**20, 8, 0.0, 4.0), None, "past the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_refused(data, shape, message):
    with pytest.raises(Refused, match=message):
        Ported(data).run({"x": uniform(*shape)} if shape else {})
