"""Turns HDF5 into safetensors, as the importer's class Unpacker describes it."""

import io
import json
import math
from typing import Any

import h5py
import numpy as np

from ._errors import BadFileError, LimitExceededError

# For any other, HDF5 would load a library.
BUILT_IN_FILTERS = {h5py.h5z.FILTER_DEFLATE, h5py.h5z.FILTER_SHUFFLE, h5py.h5z.FILTER_FLETCHER32}


def texts_of(group: Any, path: str) -> dict[str, str]:
    def as_text(value: bytes | str) -> str:
        return value.decode() if isinstance(value, bytes) else value

    return {
        f"{path}@{name}": "\n".join(map(as_text, np.ravel(group.attrs[name]).tolist()))
        for name in group.attrs
        if h5py.check_string_dtype(group.attrs.get_id(name).dtype)
    }


def check_storage(dataset: Any, path: str) -> None:
    storage = dataset.id.get_create_plist()
    if dataset.is_virtual or dataset.external:
        raise BadFileError(f"its HDF5 keeps {path!r} in another file, which is not read")
    if {storage.get_filter(at)[0] for at in range(storage.get_nfilters())} - BUILT_IN_FILTERS:
        raise BadFileError(f"its HDF5 packs {path!r} in a way that Keras does not")


def flatten(image: bytes, most_bytes: int) -> bytes:
    with h5py.File(io.BytesIO(image), "r") as file:
        links: list[tuple[bytes, int]] = []
        file.id.links.visit(lambda name, link: links.append((name, link.type)), info=True)
        texts = texts_of(file, "")
        header: dict[str, Any] = {"__metadata__": texts}
        datasets, size = [], 0
        for name, kind in links:
            path = name.decode()
            if kind != h5py.h5l.TYPE_HARD:
                raise BadFileError(
                    f"its HDF5 has the link {path!r}, which may lead to another file, and which "
                    "Keras does not write"
                )
            member = None if path.startswith("optimizer") else file[path]
            if isinstance(member, h5py.Group):
                texts.update(texts_of(member, path))
            if not isinstance(member, h5py.Dataset):
                continue
            check_storage(member, path)
            if member.dtype.kind not in "fiu" or member.shape is None:
                continue
            start, size = size, size + 4 * math.prod(member.shape)
            if size > most_bytes:
                raise LimitExceededError("its HDF5 claims more than 64 MiB and 32 times its size")
            # What was never written would read as zeros.
            if size != start and member.id.get_storage_size() == 0:
                raise BadFileError(f"its HDF5 has no values for {path!r}")
            header[path] = {"dtype": "F32", "shape": member.shape, "data_offsets": [start, size]}
            datasets.append(member)
        text = json.dumps(header).encode()
        arrays = (np.asarray(each, "<f4").tobytes() for each in datasets)
        return b"".join([len(text).to_bytes(8, "little"), text, *arrays])
