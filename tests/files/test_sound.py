"""WAV through `rnn run`."""

import resource
import struct
import wave
from pathlib import Path

import numpy as np
import pytest
import rnn_c
from amplifiers import guitar_ml, nam, write
from both_hosts import assert_close, rnn, rnn_refusal, session_of

SOUND = np.random.default_rng(0).integers(-(2**15), 2**15, (10_001, 2)) / 2**15


def write_wav(samples, rate=48000, width=2, path="in.wav"):
    codes = (samples * 2**31).astype("<i4").view("u1").reshape(-1, 4)[:, 4 - width :]
    with wave.open(path, "wb") as file:
        file.setparams((samples.shape[1], width, rate, 0, "NONE", ""))
        file.writeframes(codes.tobytes())


def read_wav(path="out.wav"):
    content = Path(path).read_bytes()
    size, coding, channels, rate, bits = struct.unpack("<4xI12xHHI6xH", content[:36])
    start = content.index(b"data") + 8
    assert (size, coding, bits) == (len(content) - 8, 3, 32)
    assert int.from_bytes(content[start - 4 : start], "little") == len(content) - start
    return np.frombuffer(content[start:], "<f4").reshape(-1, channels), rate


def with_knobs(audio, *knobs):
    return np.column_stack([audio, np.tile(knobs, (len(audio), 1))])


@pytest.mark.parametrize("width", [2, 3, 4])
@pytest.mark.parametrize("make", [nam, guitar_ml])
def test_each_channel_is_a_stream_with_the_knobs(make, width):
    content, function = make(knobs=2)
    write_wav(SOUND, 44100, width)
    rnn("run", write(content), "in.wav", "--knob", 0.25, "--knob", -1, "-o", "out.wav")
    got, rate = read_wav()
    assert rate == 44100
    assert_close(got, np.hstack([function(with_knobs(each, 0.25, -1)) for each in SOUND.T]))


def test_every_way_in_and_out_gives_the_same_numbers():
    content, function = guitar_ml(knobs=1, sample_rate=48000)
    run = "run", write(content), "--knob", 0.5
    write_wav(SOUND[:, :1])
    np.save("in.npy", SOUND[:, 0])
    rnn(*run, "in.wav", "-o", "out.wav")
    first, _ = read_wav()
    assert_close(first, function(with_knobs(SOUND[:, 0], 0.5)))
    assert abs(first).max() > 1, "which is not clipped"

    piped = Path("in.wav").read_bytes()
    for arguments in [
        ("in.npy",),
        ("in.wav", "--chunk", 7),
        ("-",),
    ]:
        rnn(*run, *arguments, "-o", "out.wav", input=piped[:40] + b"\xff" * 4 + piped[44:])
        assert (read_wav()[0] == first).all()
    rnn(*run, "in.wav", "-o", "out.npy")
    assert (np.load("out.npy") == first).all()
    assert (np.array(rnn(*run, "in.wav").split(), "f4") == first[:, 0]).all()
    rnn(*run, "out.wav", "-o", "AGAIN.WAV")
    assert_close(read_wav("AGAIN.WAV")[0], function(with_knobs(first[:, 0], 0.5)))


@pytest.mark.parametrize("frames", [0, 1, 5000])
def test_a_stream_that_looks_ahead_has_its_delay_taken_out(frames):
    model = rnn_c.Model.graph()
    model.add_input("x", [1, 1, None])
    model.add_constant("taps", np.arange(5, dtype="f4").reshape(1, 1, 5))
    model.add_node("Conv", ["x", "taps"], "y", pads=[2, 2])
    model.add_output("y")
    model.save("filter")
    write_wav(SOUND[:frames, :1])
    assert "--step-axis" in rnn_refusal("run", "filter", "in.wav", "-o", "out.wav")
    rnn("run", "filter", "in.wav", "--step-axis", 2, "-o", "out.wav")
    x = SOUND[:frames, 0].reshape(1, 1, -1)
    wanted = session_of(model).run({"x": x})["y"].reshape(-1, 1) if frames else np.zeros((0, 1))
    assert_close(read_wav()[0], wanted)


def test_memory_does_not_grow_with_the_length():
    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (24 << 20, 24 << 20))

    write_wav(np.zeros((16_000_000, 1)))
    rnn("run", write(nam()[0]), "in.wav", "-o", "out.wav", "--threads", 1, preexec_fn=limit)
    assert Path("out.wav").stat().st_size > 64_000_000


def test_refusals_leave_the_old_output():
    def refusal(*arguments):
        return rnn_refusal("run", *arguments, "-o", "out.wav")

    write(nam(knobs=1, sample_rate=48000)[0], "amp")
    write(nam()[0], "plain")
    write_wav(SOUND, 44100, path="out.wav")
    old = Path("out.wav").read_bytes()
    write_wav(SOUND, 44100)
    assert "44100 Hz, but the model is for 48000 Hz" in refusal("amp", "in.wav", "--knob", 1)
    write_wav(SOUND)
    assert "takes 1 knob, and 0 are given" in refusal("amp", "in.wav")
    assert "has no knobs" in refusal("plain", "in.wav", "--knob", 1)
    assert "--last-step" in refusal("plain", "in.wav", "--last-step")
    assert "which this command reads" in refusal("plain", "out.wav")
    np.save("in.npy", SOUND[:, 0])
    assert "sample_rate=48000" in refusal("plain", "in.npy")
    rnn("create", "both", "--input-size", 1, "bi-gru:2")
    assert "reverse direction" in refusal("both", "in.wav")
    whole = Path("in.wav").read_bytes()
    sizes = struct.pack("<4sIQQQI", b"ds64", 28, len(whole) + 28, len(whole) - 44, len(SOUND), 0)
    rf64 = b"RF64\xff\xff\xff\xffWAVE" + sizes + whole[12:40] + b"\xff" * 4 + whole[44:]
    for content, cause in [
        (whole[:-100], "100 bytes of its samples"),
        (rf64[:-100], "100 bytes of its samples"),
        (whole[:40] + bytes(4) + whole[44:], "recording is interrupted"),
        (whole[:30], "WAV file"),
    ]:
        Path("in.wav").write_bytes(content)
        assert cause in refusal("plain", "in.wav")
    assert Path("out.wav").read_bytes() == old
    assert "`rnn run` takes WAV" in rnn_refusal("compare", "both", "in.wav")
    write_wav(SOUND)
    assert "would replace" in rnn_refusal("run", "plain", "in.wav", "-o", "amp")
