"""The file that holds the data of a header file, as `.raw` does for `.mhd`, and whether it is all there."""

from __future__ import annotations

import math
import os
import re
import struct
import zlib
from dataclasses import dataclass

_LONGEST_HEADER = 1 << 16
_MOST_UNPACKED = 64 << 20  # a larger file takes too long to check
_FIELD = re.compile(r"(?m)^[ \t!]*([A-Za-z][\w ]*?)[ \t]*(?::=|[=:])[ \t]*(.*?)\s*$")
_DATA_FILE = re.compile(r"(element|nameof)?datafile(name)?")
_END_OF_HEADER = re.compile(rb"(?m)^ElementDataFile = LOCAL\r?\n")  # the data follows in the same file
_BITS = {"char": 8, "short": 16, "longlong": 64, "int": 32, "long": 32, "float": 32, "double": 64}
_ENVI_BYTES = {"1": 1, "2": 2, "3": 4, "4": 4, "5": 8, "12": 2, "13": 4, "14": 8, "15": 8}
_ANALYZE = 348  # such a header begins with its own length
_BESIDE_ENVI = (".img", "", ".dat", ".raw", ".bsq", ".bil", ".bip")


@dataclass(frozen=True)
class Companion:
    header: str
    path: str
    needed: int | None  # bytes, where the header tells

    @property
    def size(self) -> int | None:
        return os.path.getsize(self.path) if os.path.isfile(self.path) else None

    @property
    def defect(self) -> str | None:
        """It completes "The file ..."."""
        if self.size is None:
            return "does not exist"
        if self.needed and self.size < self.needed:
            return f"has {self.size} of the {self.needed} bytes that its header calls for"
        if self.size == 0:
            return "is empty (0 bytes)"
        return "ends in the middle of its compressed data" if _is_packed_and_cut(self.path) else None


def companion_of(header: str) -> Companion | None:
    """None for a file that is no such header."""
    try:
        with open(header, "rb") as file:
            start = file.read(_LONGEST_HEADER)
    except (OSError, ValueError):
        return None
    if header.lower().endswith(".hdr") and (found := _of_analyze(header, start)):
        return found
    if end := _END_OF_HEADER.search(start):
        needed = _bytes_stated(_fields_in(start[: end.end()].decode(errors="replace")))
        return Companion(header, header, needed and needed + end.end())
    is_utf16 = start.startswith((b"\xff\xfe", b"\xfe\xff"))
    text = start.decode("utf-16" if is_utf16 else "utf-8-sig", "replace")
    if "\0" in text or len(start) == _LONGEST_HEADER:
        return None
    fields = _fields_in(text)
    if text.startswith("ENVI"):
        return _of_envi(header, fields)
    name = next((value for key, value in fields.items() if _DATA_FILE.fullmatch(key)), "")
    # `LIST` names no file, and `%03d` names many. Without sizes it is a file of settings.
    is_header = any(re.match("dimsize|sizes|matrixsize", key) for key in fields) or "matrix size" in text
    if not is_header or "." not in name or "%" in name:
        return None
    return Companion(header, os.path.join(os.path.dirname(header), name), _bytes_stated(fields))


def _fields_in(text: str) -> dict[str, str]:
    return {re.sub(r"[ _]", "", key).lower(): value for key, value in _FIELD.findall(text)}


def _bytes_stated(fields: dict[str, str]) -> int | None:
    """In the words of MetaImage and NRRD."""
    if fields.get("compresseddata", "").lower() == "true":
        return _product(fields.get("compresseddatasize", ""))
    if fields.get("encoding", "raw") != "raw" or fields.get("binarydata", "").lower() == "false":
        return None
    kind = re.sub(r"[ _]", "", fields.get("elementtype") or fields.get("type", "")).lower()
    stated = re.search(r"\d+", kind)
    bits = int(stated[0]) if stated else next((bits for name, bits in _BITS.items() if name in kind), 0)
    values = _product(fields.get("dimsize") or fields.get("sizes", ""), fields.get("elementnumberofchannels", "1"))
    return values * bits // 8 if values and bits else None


def _product(*texts: str) -> int | None:
    numbers = [text.split() for text in texts]
    are_known = all(each and all(map(str.isdecimal, each)) for each in numbers)
    return math.prod(int(number) for each in numbers for number in each) if are_known else None


def _of_analyze(header: str, start: bytes) -> Companion | None:
    order = next((order for order in "<>" if start[:4] == struct.pack(f"{order}i", _ANALYZE)), None)
    if order is None or len(start) < _ANALYZE:
        return None
    axes, *sizes = struct.unpack_from(f"{order}8h", start, 40)
    (bits,) = struct.unpack_from(f"{order}h", start, 72)
    path = _beside(header, (".img", ".img.gz", ".IMG"))
    return Companion(header, path, None if path.endswith(".gz") else math.prod(sizes[:axes]) * bits // 8)


def _of_envi(header: str, fields: dict[str, str]) -> Companion:
    values = _product(*(fields.get(key, "") for key in ("samples", "lines", "bands"))) or 0
    return Companion(header, _beside(header, _BESIDE_ENVI), values * _ENVI_BYTES.get(fields.get("datatype", ""), 0))


def _beside(header: str, ends: tuple[str, ...]) -> str:
    """The file of the same stem that is there, or else the usual one."""
    paths = [os.path.splitext(header)[0] + end for end in ends]
    return next(filter(os.path.isfile, paths), paths[0])


def _is_packed_and_cut(path: str) -> bool:
    if not path.endswith((".gz", ".zraw")) or os.path.getsize(path) > _MOST_UNPACKED:
        return False
    stream, unpacked = zlib.decompressobj(zlib.MAX_WBITS | 32), 0
    try:
        with open(path, "rb") as file:
            while not stream.eof and (block := file.read(1 << 14)):
                unpacked += len(stream.decompress(block))
                if unpacked > _MOST_UNPACKED:
                    return False
    except (OSError, zlib.error):
        return False
    return not stream.eof
