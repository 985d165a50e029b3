"""Writes valid inputs of tests/fuzz for these formats. usage: make_fuzz_seeds.py FOLDER"""

import io
import os
import sys
import zipfile
from pathlib import Path

import h5py
import torch
from amplifiers import write
from test_audio_models import MODELS
from test_torch_files import CHECKPOINTS, FORMATS, WHOLE, Tagger


def joined(signature, members):
    return signature + b"".join(
        b"\n#member %s\0%s" % (key.encode(), members[key]) for key in members
    )


def members_of_hdf5(file):
    members = {}

    def add(path, item):
        if isinstance(item, h5py.Dataset):
            members[path] = bytes(item.shape)
        for name in {"model_config", "keras_version", "weight_names"} & set(item.attrs):
            value = item.attrs[name]
            lines = [value] if isinstance(value, str | bytes) else value
            lines = [line.encode() if isinstance(line, str) else line for line in lines]
            members[f"{path}@{name}"] = b"\n".join(lines)

    with h5py.File(file) as opened:
        add("", opened)
        opened.visititems(add)
    return members


def as_seed(path):
    if h5py.is_hdf5(path):
        return joined(b"\x89HDF\r\n\x1a\n", members_of_hdf5(path))
    if not zipfile.is_zipfile(path):
        return Path(path).read_bytes()
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist() if "/code/" not in name}
    if "model.weights.h5" in members:
        members |= members_of_hdf5(io.BytesIO(members["model.weights.h5"]))
        members["model.weights.h5"] = b"elsewhere"
    return joined(b"PK\3\4", members)


def main(root):
    for name in ("audio", "keras", "torch"):
        (root / name).mkdir(parents=True, exist_ok=True)
    for index, (content, _) in enumerate(MODELS.values()):
        write(content, root / f"audio/{index}")
    keras = Path(os.environ.get("RNN_TEST_KERAS", Path(__file__).parent / "keras"))
    for index, path in enumerate(sorted(keras.glob("*/*/model.*"))):
        (root / f"keras/{index}").write_bytes(as_seed(path))
    os.chdir(root / "torch")
    savers = [*WHOLE.values(), lambda module: torch.jit.script(module).save("file")]
    savers += [
        lambda module, form=form, wrap=wrap: torch.save(wrap(module), "file", **form)
        for form in FORMATS.values()
        for wrap in CHECKPOINTS.values()
    ]
    for index, save in enumerate(savers):
        save(Tagger(2))
        Path(str(index)).write_bytes(as_seed("file"))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
