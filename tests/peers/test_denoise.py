"""examples/denoise.c with GTCRN's published file, against NumPy and ONNX Runtime."""

import os
import struct
import subprocess
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from library import BUILD

ZOO = os.environ.get("RNN_TEST_ZOO")
GTCRN = f"{ZOO}/gtcrn/gtcrn_simple.onnx"
pytestmark = pytest.mark.skipif(not ZOO, reason="it needs RNN_TEST_ZOO")


def header(samples):
    """For [steps, channels] of int16 or float32."""
    channels, size = samples.shape[1], samples.itemsize
    coding, block = (1 if size == 2 else 3), channels * size
    fields = [b"RIFF", 36 + samples.nbytes, b"WAVEfmt ", 16, coding, channels, 16000, 16000 * block]
    return struct.pack("<4sI8sIHHIIHH4sI", *fields, block, 8 * size, b"data", samples.nbytes)


def denoise(folder: Path, samples):
    (folder / "noisy.wav").write_bytes(header(samples) + samples.tobytes())
    program = BUILD / "examples/denoise"
    subprocess.run([program, GTCRN, "noisy.wav", "clean.wav"], cwd=folder, check=True)
    clean = (folder / "clean.wav").read_bytes()
    assert clean[:44] == header(samples)
    return np.frombuffer(clean[44:], samples.dtype).reshape(samples.shape)


def in_onnx_runtime(x):
    session = onnxruntime.InferenceSession(GTCRN)
    caches = {port.name: np.zeros(port.shape, np.float32) for port in session.get_inputs()[1:]}
    padded = np.pad(x, (256, 256 + -x.size % 256))
    window, added = np.sqrt(np.hanning(513)[:-1]), np.zeros(padded.size)
    for first in range(0, padded.size - 256, 256):
        spectrum = np.fft.rfft(padded[first : first + 512] * window)
        mix = np.float32(np.stack([spectrum.real, spectrum.imag], -1)).reshape(1, 257, 1, 2)
        enhanced, *states = session.run(None, {"mix": mix, **caches})
        caches = dict(zip(caches, states, strict=True))
        added[first : first + 512] += np.fft.irfft(enhanced[0, :, 0] @ [1, 1j]) * window
    return added[256 : 256 + x.size]


def vowels(count):
    """Syllables with a gliding pitch and three formants, and pauses between them."""
    time = np.arange(count) / 16000
    pitch = 140 + 30 * np.sin(2 * np.pi * 0.9 * time)
    phase = 2 * np.pi * np.cumsum(pitch) / 16000
    voice = sum(
        np.sin(k * phase) / k / (1 + ((k * pitch - formant) / 150) ** 2)
        for k in range(1, 30)
        for formant in (600, 1200, 2600)
    )
    return 0.3 * voice * np.maximum(np.sin(2 * np.pi * 2 * time), 0)


def noise(*shape):
    return 0.03 * np.random.default_rng(0).normal(size=shape)


@pytest.mark.parametrize(("dtype", "scale"), [(np.float32, 1), (np.int16, 32768)])
def test_each_channel_is_as_in_onnx_runtime(tmp_path, dtype, scale):
    noisy = ((vowels(9001)[:, None] * [1, -0.5] + noise(9001, 2)) * scale).astype(dtype)
    wanted = np.stack([in_onnx_runtime(channel / scale) for channel in noisy.T], axis=1)
    assert np.abs(wanted).max() > 0.05
    np.testing.assert_allclose(denoise(tmp_path, noisy) / scale, wanted, rtol=0, atol=2e-5)


def test_noise_drops_and_the_voice_stays(tmp_path):
    voice = vowels(48000)
    noisy = np.float32(voice + noise(voice.size))
    clean = denoise(tmp_path, noisy[:, None])[:, 0]

    def gain_in_decibels(where):
        return 20 * np.log10(np.std((noisy - voice)[where]) / np.std((clean - voice)[where]))

    assert gain_in_decibels(slice(None)) > 6
    assert gain_in_decibels(voice == 0) > 15
