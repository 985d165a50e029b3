"""Zip archives and HDF5 for the importer, as its class Unpacker describes them."""

import io
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager

from ._child_process import result_of_child
from ._errors import BadFileError, Error, UnsupportedError


class Unpacker:
    def __init__(self, file: str | bytes | bytearray | memoryview) -> None:
        """Takes a path as str, or else the file's contents."""
        self._file = file
        self._name = f"{file!r}: " if isinstance(file, str) else ""
        self._archive: zipfile.ZipFile | None = None

    def close(self) -> None:
        if self._archive is not None:
            self._archive.close()

    @contextmanager
    def _reading(self, part: str) -> Iterator[None]:
        """Both libraries raise exceptions of many classes for a damaged file."""
        try:
            yield
        except Error as error:
            raise type(error)(f"{self._name}{error}") from None
        except Exception as error:
            raise BadFileError(
                f"{self._name}{part} is cut off or damaged; copy or download it again"
            ) from error

    def list_zip(self) -> list[tuple[str, int]]:
        with self._reading("the zip archive"):
            file = self._file
            self._archive = zipfile.ZipFile(file if isinstance(file, str) else io.BytesIO(file))
            return [(each.filename, min(each.file_size, 2**62)) for each in self._archive.filelist]

    def read_zip(self, index: int) -> bytes:
        assert self._archive is not None
        member = self._archive.filelist[index]
        with self._reading(f"the member {member.filename!r}"):
            # zipfile unpacks the other methods without a bound.
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise UnsupportedError(
                    f"the member {member.filename!r} is packed, and not by deflate"
                )
            if member.CRC == 0:  # PyTorch may leave it out
                member.CRC = None  # type: ignore[assignment]
            with self._archive.open(member) as file:
                data = file.read(member.file_size)
            if len(data) != member.file_size:
                raise EOFError
            return data

    def flatten_hdf5(self, file: bytes, most_bytes: int) -> bytes:
        try:
            from ._hdf5 import flatten
        except ImportError as error:
            raise UnsupportedError(
                f"{self._name}a Keras file needs h5py; `pip install h5py` adds it"
            ) from error
        # A damaged file can make the HDF5 library crash, loop or take all memory.
        seconds = 3 + len(file) // 2**24
        with self._reading("its HDF5"):
            return result_of_child(lambda: flatten(file, most_bytes), seconds, 4 * most_bytes)
