"""The container: a ZIP file of one JSON manifest, and of the arrays and QPY that it names."""

from __future__ import annotations

import json
import math
from collections import defaultdict
from collections.abc import Callable
from typing import Any, TypeAlias
from zipfile import ZipFile

import numpy as np
from numpy.lib import format as npy

from ..operators.arrays import Array, frozen

FORMAT, VERSION = "qiskit-alphagamma", 2
_MANIFEST = "manifest.json"

#: A JSON object.
Record: TypeAlias = dict[str, Any]


class Writer:
    """Writes members as they come, and each shared object once."""

    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        self._tables: dict[str, list[Record]] = defaultdict(list)
        # The objects are held, so that no id is used again.
        self._seen: dict[int, tuple[Any, Any]] = {}

    def _once(self, value: Any, write: Callable[[], Any]) -> Any:
        if id(value) not in self._seen:
            self._seen[id(value)] = value, write()
        return self._seen[id(value)][1]

    def _new_name(self, suffix: str) -> str:
        return f"{len(self._archive.filelist)}.{suffix}"

    def array(self, array: Array | None) -> str | None:
        """The name of the member that holds `array`, which is streamed and not copied."""

        def write() -> str:
            name = self._new_name("npy")
            with self._archive.open(name, "w", force_zip64=True) as member:
                npy.write_array(member, np.asarray(array), version=(1, 0), allow_pickle=False)
            return name

        return None if array is None else str(self._once(array, write))

    def qpy(self, data: bytes) -> str:
        """The name of the member that holds `data`."""
        name = self._new_name("qpy")
        self._archive.writestr(name, data)
        return name

    def entry(self, table: str, value: Any, describe: Callable[[Writer, Any], Record]) -> int:
        """The index of `value`'s record in one of the manifest's tables."""

        def write() -> int:
            record = describe(self, value)
            self._tables[table].append(record)
            return len(self._tables[table]) - 1

        return int(self._once(value, write))

    def finish(self, content: Record) -> None:
        manifest = {"format": FORMAT, "version": VERSION, **content, **self._tables}
        # NumPy's scalars are all that JSON does not know.
        self._archive.writestr(_MANIFEST, json.dumps(manifest, default=np.generic.item))


class Reader:
    """Reads what a `Writer` wrote. What was shared is shared again."""

    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        self._arrays: dict[str, Array] = {}
        self._entries: dict[tuple[str, int], Any] = {}
        self.manifest: Record = json.loads(archive.read(_MANIFEST))

    def array(self, name: str) -> Array:
        if name not in self._arrays:
            with self._archive.open(name) as member:
                # The checksum is tested at a member's end, so reading must stop exactly there.
                npy.read_magic(member)
                shape, _, dtype = npy.read_array_header_1_0(member)
                size = member.tell() + math.prod(shape) * dtype.itemsize
                if size != self._archive.getinfo(name).file_size:
                    raise ValueError(f"{name} does not have the size of an array of shape {shape}")
                member.seek(0)
                self._arrays[name] = frozen(npy.read_array(member, allow_pickle=False))
        return self._arrays[name]

    def optional_array(self, name: str | None) -> Array | None:
        return None if name is None else self.array(name)

    def qpy(self, name: str) -> bytes:
        return self._archive.read(name)

    def entry(self, table: str, index: int, build: Callable[[Reader, Record], Any]) -> Any:
        if (table, index) not in self._entries:
            self._entries[table, index] = build(self, self.manifest[table][index])
        return self._entries[table, index]
