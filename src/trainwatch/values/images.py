"""What is wrong with an image file, told from its bytes. No image library is needed, and nothing is decoded."""

from __future__ import annotations

import os
import stat
import struct
import zlib
from dataclasses import dataclass
from typing import Literal

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp")
LARGEST_CHECKED = 64 << 20

_ENDS = {"JPEG": b"\xff\xd9", "PNG": b"IEND\xaeB`\x82", "GIF": b";"}
_SIGNATURES = {
    b"\x89PNG\r\n\x1a\n": "PNG",
    b"\xff\xd8\xff": "JPEG",
    b"GIF8": "GIF",
    b"BM": "BMP",
    b"II*\0": "TIFF",
    b"MM\0*": "TIFF",
}
_OTHER_CONTENT = {
    b"version https://git-lfs": "a Git LFS pointer",
    b"<!doctype html": "a web page",
    b"<html": "a web page",
    b"<?xml": "XML text",
    b"<svg": "an SVG drawing",
    b"%pdf": "a PDF document",
    b"pk\x03\x04": "a ZIP archive",
    b"par1": "a Parquet file",
    b"\x1f\x8b": "gzip data",
    b"\x93numpy": "a NumPy array",
    **dict.fromkeys((b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"), "a pickle"),
    b"\0\x05\x16\x07": "macOS metadata",
    b"\0\0\0\x01bud1": "macOS metadata",
    b"\xd0\xcf\x11\xe0": "a Windows thumbnail cache or Office file",
}


@dataclass(frozen=True)
class Defect:
    kind: Literal["missing", "folder", "unreadable", "not-an-image", "damaged"]
    account: str  # completes "The file ...", as in "is a truncated PNG: ..."


UNDECODABLE = Defect("damaged", "has image data that breaks off or is corrupt")


def image_defect(path: str) -> Defect | None:
    """None where the file looks whole, or has a format that is not checked."""
    try:
        status = os.stat(path)
        if stat.S_ISDIR(status.st_mode):
            return Defect("folder", "is a folder")
        if not stat.S_ISREG(status.st_mode):  # reading a pipe or a device could block
            return Defect("unreadable", "is not a regular file")
        with open(path, "rb") as file:
            data = file.read(status.st_size if status.st_size <= LARGEST_CHECKED else 256)
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return Defect("missing", "is a broken link" if os.path.islink(path) else "does not exist")
    except OSError as error:
        return Defect("unreadable", f"cannot be opened: {error.strerror}")
    return content_defect(data, is_all=len(data) == status.st_size)


def content_defect(data: bytes, is_all: bool = True) -> Defect | None:
    """Of a file's bytes, or of its first ones."""
    if not data:
        return Defect("damaged", "is empty (0 bytes)")
    kind = image_format(data)
    if kind is None:
        return _other_content(data)
    check = {"PNG": _png, "JPEG": _jpeg, "GIF": _gif, "BMP": _bmp, "WebP": _webp}.get(kind)
    account = check(data) if check and is_all else None
    return Defect("damaged", account) if account else None


def has_both_ends(path: str) -> bool:
    """Whether a file starts and ends as a JPEG, a PNG or a GIF does. It reads only a few bytes."""
    if not os.path.isfile(path):
        return False
    try:
        with open(path, "rb", buffering=0) as file:
            end = _ENDS.get(image_format(file.read(12)) or "")
            file.seek(-12, os.SEEK_END)
            return end is not None and file.read(12).endswith(end)
    except OSError:
        return False


def image_format(data: bytes) -> str | None:
    if data[:4] == b"RIFF" and data[8:12] == b"WEBP":
        return "WebP"
    return next((name for signature, name in _SIGNATURES.items() if data.startswith(signature)), None)


def other_format(data: bytes) -> str | None:
    """What a file that is no image holds, such as `a web page`."""
    head = data[:256].lstrip().lower()
    return next((name for start, name in _OTHER_CONTENT.items() if head.startswith(start)), None)


def _other_content(data: bytes) -> Defect | None:
    head = data[:256]
    content = other_format(head)
    if data[128:132] == b"DICM":
        content = "a DICOM scan"
    elif data[4:11] == b"ftyphei":
        content = "a HEIC photo"
    elif not any(head):
        return Defect("damaged", "is corrupt: it begins with zeros where its header belongs")
    is_netpbm = head[:1] == b"P" and head[2:3].isspace()
    if content is None and not is_netpbm and all(32 <= byte < 127 or byte in b"\t\r\n" for byte in head):
        content = "plain text"
    return Defect("not-an-image", f"holds {content}, not an image in a common format") if content else None


def _truncated(kind: str, data: bytes, detail: str) -> str:
    return f"is a truncated {kind}: it stops after {len(data)} bytes, {detail}"


def _png(data: bytes) -> str | None:
    at = 8
    while at + 8 <= len(data):
        size, tag = struct.unpack_from(">I4s", data, at)
        if not tag.isalpha():
            return f"is a corrupt PNG: there is no valid chunk at byte {at}"
        end = at + 8 + size
        if end + 4 > len(data):
            return _truncated("PNG", data, f"inside its {tag.decode()} chunk")
        is_critical = tag[:1].isupper()  # decoders skip a bad chunk of any other kind
        if is_critical and zlib.crc32(data[at + 4 : end]) != int.from_bytes(data[end : end + 4], "big"):
            return f"is a corrupt PNG: its {tag.decode()} chunk at byte {at} fails its checksum"
        if tag == b"IEND":
            return None
        at = end + 4
    return _truncated("PNG", data, "without its end chunk")


def _jpeg(data: bytes) -> str | None:
    at = 2  # the segments are skipped, as a thumbnail in one has markers of its own
    while at + 4 <= len(data) and data[at] == 0xFF and data[at + 1] != 0xDA:
        at += 1 if data[at + 1] == 0xFF else 2 + int.from_bytes(data[at + 2 : at + 4], "big")
    return None if data.find(b"\xff\xd9", at) >= 0 else _truncated("JPEG", data, "without its end marker")


def _gif(data: bytes) -> str | None:
    return None if data.rstrip(b"\0\r\n").endswith(b";") else _truncated("GIF", data, "without its end marker")


def _bmp(data: bytes) -> str | None:
    size = int.from_bytes(data[2:6], "little")
    return _truncated("BMP", data, f"and its header says {size}") if size > len(data) else None


def _webp(data: bytes) -> str | None:
    size = int.from_bytes(data[4:8], "little") + 8
    return _truncated("WebP", data, f"and its header says {size}") if size > len(data) else None
