"""Damaged and hostile files get an error that names the cause, in little time and memory."""

import io
import pickle
import random
import resource
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest
import rnn_c
import torch
from both_hosts import PROGRAM, assert_refused, rnn_refusal

KERAS = Path(__file__).parent / "keras/keras-3.16.0/chain_of_cells"
KERNEL = "model_weights/dense/sequential/dense/kernel"


def in_little_memory():
    resource.setrlimit(resource.RLIMIT_DATA, (512 << 20, 512 << 20))


def assert_cheaply_refused(cause, selection=None):
    assert_refused("file", cause, selection)
    assert "out of memory" not in rnn_refusal("info", "file", preexec_fn=in_little_memory)


def write_zip(members):
    with zipfile.ZipFile("file", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def members_of(file):
    with zipfile.ZipFile(file) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def doubling_modules():
    module = torch.nn.Linear(1, 1)
    for _ in range(60):
        module = torch.nn.Sequential(module, module)
    return module


def module_within_itself():
    module = torch.nn.Linear(1, 1)
    module._modules["itself"] = module
    return module


def dict_within_itself():
    outer = {}
    outer["inner"] = [outer, outer]
    return outer


PICKLES = {
    "deep": (b"]" * 10**6 + b"a" * (10**6 - 1) + b".", "no module's weights"),
    "many objects": (b"]" * 10**7, "number of the pickle's objects"),
    "many marks": (b"(" * 10**7, "depth of the pickle's stack"),
    "endless": (b"N0" * 10**7, "number of the pickle's instructions"),
    "a huge memo": (b"Nr\xff\xff\xff\x7f.", "out of turn"),
    "a huge text": (b"\x8d" + b"\xff" * 8, "cut off"),
    "no object": (b"h\x00.", "refers to no object"),
    "an empty stack": (b"(a.", "stack is empty"),
    "a cycle": (pickle.dumps(dict_within_itself()), "no module's weights"),
}


@pytest.mark.parametrize("kind", PICKLES)
def test_a_pickle(kind):
    content, cause = PICKLES[kind]
    write_zip({"archive/data.pkl": content})
    assert_cheaply_refused(cause)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (doubling_modules, "number of (modules|tensors)"),
        (module_within_itself, "depth of its modules"),
        (lambda: {"weight": torch.zeros(1).expand(2**18, 2**18)}, "32 times its size"),
    ],
)
def test_little_that_stands_for_much(make, cause):
    torch.save(make(), "file")
    assert_cheaply_refused(cause)


def test_storages_that_do_not_fit_their_tensors():
    torch.save({"weight": torch.zeros(7, 11), "bias": torch.zeros(7)}, "saved")
    members = members_of("saved")
    write_zip(members | {"saved/data/0": bytes(8)})
    assert_cheaply_refused('"weight": its storage has 8 bytes, but the pickle says 308')
    longer_stride = members["saved/data.pkl"].replace(b"K\x0bK\x01\x86", b"K\x0cK\x01\x86")
    write_zip(members | {"saved/data.pkl": longer_stride})
    assert_cheaply_refused("reaches element 82 of a storage that has 77")
    del members["saved/data/1"]
    write_zip(members)
    assert_cheaply_refused('lacks "saved/data/1"')


def test_zip_archives_that_lie():
    write_zip({"archive/data.pkl": bytes(2**27)})
    assert_cheaply_refused("32 times its size")
    bomb = Path("file").read_bytes()
    Path("file").write_bytes(bomb.replace((2**27).to_bytes(4, "little"), bytes([9, 0, 0, 0])))
    assert_cheaply_refused("member .archive/data.pkl")
    Path("file").write_bytes(bomb[:-30])
    assert_cheaply_refused("zip archive is cut off")
    write_zip({"model.onnx": b"1"})
    assert_cheaply_refused("unpack it first")


def test_a_changed_weight_fails_its_checksum():
    torch.save({"weight": torch.full((7, 11), 3.0), "bias": torch.zeros(7)}, "file")
    Path("file").write_bytes(Path("file").read_bytes().replace(b"\0\0@@" * 77, b"\0\0@A" * 77))
    assert_cheaply_refused("member .file/data/0")


def as_link(file):
    file[KERNEL] = h5py.ExternalLink("secret.h5", "numbers")


def as_external(file):
    file.create_dataset(KERNEL, (3, 2), "f4", external=[("secret.h5", 0, 24)])


def as_virtual(file):
    layout = h5py.VirtualLayout((3, 2), "f4")
    layout[:] = h5py.VirtualSource("secret.h5", "numbers", (3, 2))
    file.create_virtual_dataset(KERNEL, layout)


@pytest.mark.parametrize(
    ("put", "cause"),
    [
        (as_link, "link .*kernel.*another file"),
        (as_external, "kernel. in another file"),
        (as_virtual, "kernel. in another file"),
        (lambda file: file.create_dataset(KERNEL, (2**30, 2**30), "f4", chunks=(1, 1)), "32 times"),
        (lambda file: file.create_dataset(KERNEL, (3, 2), "f4"), "no values"),
        (lambda file: file.create_dataset(KERNEL, data=np.ones((2, 3))), r"kernel is \[2, 3\]"),
        (lambda file: file.__setitem__(KERNEL, file["/"]), "kernel. is missing"),
    ],
)
def test_a_weight_that_is_not_in_the_file(put, cause):
    with h5py.File("secret.h5", "w") as secret:
        secret["numbers"] = np.ones((3, 2), "f4")
    shutil.copyfile(KERAS / "model.h5", "file")
    with h5py.File("file", "r+") as file:
        del file[KERNEL]
        put(file)
    assert_cheaply_refused(cause)
    write_zip(members_of(KERAS / "model.keras") | {"model.weights.h5": Path("file").read_bytes()})
    assert_cheaply_refused("another file" if "another" in cause else "")


def test_a_heap_on_which_hdf5_would_loop_for_ever():
    content = bytearray((KERAS / "model.h5").read_bytes())
    start = content.index(b"GCOL") + 16
    content[start : start + 16] = bytes(16)
    Path("file").write_bytes(content)
    assert_cheaply_refused("HDF5 is cut off or damaged")


def saved_by_torch(**options):
    buffer = io.BytesIO()
    torch.save({"model": torch.nn.GRU(2, 2).state_dict()}, buffer, **options)
    return buffer.getvalue()


WHOLE_FILES = {
    "h5": (KERAS / "model.h5").read_bytes(),
    "keras": (KERAS / "model.keras").read_bytes(),
    "zip": saved_by_torch(),
    "old": saved_by_torch(_use_new_zipfile_serialization=False),
}


@pytest.mark.parametrize("kind", WHOLE_FILES)
def test_a_file_that_is_cut_off(kind):
    for share in 0.05, 0.5, 0.99:
        Path("file").write_bytes(WHOLE_FILES[kind][: int(share * len(WHOLE_FILES[kind]))])
        assert_refused("file", "cut off")


@pytest.mark.parametrize("kind", WHOLE_FILES)
def test_changed_bytes_give_a_model_or_an_error(kind):
    chosen = random.Random(kind)
    for _ in range(15):
        content = bytearray(WHOLE_FILES[kind])
        for _ in range(4):
            content[chosen.randrange(min(len(content), 8000))] = chosen.choice([0, 1, 127, 255])
        Path("file").write_bytes(content)
        done = subprocess.run([PROGRAM, "info", "file"], capture_output=True, timeout=20)
        assert done.returncode == 0 or done.stderr.startswith(b'rnn: "file": ')
        try:
            rnn_c.Model.load("file")
        except rnn_c.Error as error:
            assert isinstance(error, ValueError | rnn_c.UnsupportedError)


def test_python_without_h5py_says_so():
    code = f"import sys; sys.modules['h5py'] = None; import rnn_c; rnn_c.Model.load({str(KERAS / 'model.h5')!r})"
    done = subprocess.run([sys.executable, "-B", "-c", code], capture_output=True, text=True)
    assert "UnsupportedError" in done.stderr and "pip install h5py" in done.stderr
