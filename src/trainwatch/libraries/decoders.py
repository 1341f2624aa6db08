"""What the image decoders of Pillow, torchvision, `datasets` and TensorFlow were given, and what they refuse."""

from __future__ import annotations

import contextlib
import io
import re
import sys
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

from trainwatch.libraries.hugging_face import chosen_rows, table_of
from trainwatch.libraries.static import fields, library_of, lineage, type_name
from trainwatch.libraries.wrapping import NOTE

STORED_IMAGE = "decode_example"  # the method of the `Image` feature of `datasets`

_PILLOW_READS = ("open", "load", "verify")
_MOST_BYTES = 8 << 20
_MOST_STEPS = 200  # of one pipeline


def decoder_of(module: str, function: str) -> str | None:
    """The library's name, if this is the frame of its decoder."""
    if module.startswith("PIL.") and function in _PILLOW_READS:
        return "Pillow"
    return "torchvision" if module == "torchvision.io.image" and function.startswith("decode_") else None


def input_of(variables: Mapping[str, Any]) -> str | bytes | None:
    """From the frame of a decoder: the path of its file, or else the bytes that it was given."""
    if NOTE in variables:  # a worker has read it, as no open file can travel
        return variables[NOTE] if type(variables[NOTE]) in (str, bytes) else None
    image = fields(variables.get("self"))
    file = image.get("fp") or image.get("_fp") or variables.get("fp")
    names = image.get("filename"), variables.get("filename"), file.name if type(file) is io.BufferedReader else None
    if path := next((name for name in names if type(name) is str and name), None):
        return path
    if type(file) is io.BytesIO and not file.closed:
        data = file.getvalue()
        return data if len(data) <= _MOST_BYTES else None
    given: Any = variables.get("input")
    is_tensor = lineage(type(given))[0] == "torch.Tensor" and given.device.type == "cpu"
    is_content = is_tensor and str(given.dtype) == "torch.uint8" and given.dim() == 1 and len(given) <= _MOST_BYTES
    return given.numpy().tobytes() if is_content else None


def stored_image(module: str, function: str, variables: Mapping[str, Any]) -> dict[str, Any] | None:
    """From a frame of `datasets`: the cell that it was decoding, with its `path` and its `bytes`."""
    cell = variables.get("value") if (module, function) == ("datasets.features.image", STORED_IMAGE) else None
    return cell if type(cell) is dict and cell.keys() >= {"path", "bytes"} else None


def row_of(dataset: Any, cell: Mapping[str, Any]) -> int | None:
    """The first row of a `datasets.Dataset` that has this image."""
    compute, chosen = sys.modules["pyarrow.compute"], chosen_rows(dataset)
    for start, images in _image_chunks(dataset):
        if cell["bytes"] is None:
            is_alike = compute.equal(images.field("path"), cell["path"])
        else:  # the lengths are at hand, and the images may be on the disk
            is_alike = compute.equal(compute.binary_length(images.field("bytes")), len(cell["bytes"]))
        for at in compute.indices_nonzero(is_alike).to_pylist():
            if images[at].as_py() == cell:
                row: int = start + at if chosen is None else compute.index(chosen, start + at).as_py()
                if row >= 0:
                    return row
    return None


def linked_images(dataset: Any) -> list[str]:
    """The files of the images that a `datasets.Dataset` does not hold itself."""
    chosen = chosen_rows(dataset)
    rows = None if chosen is None else set(chosen.to_pylist())
    return [
        path
        for start, images in _image_chunks(dataset)
        if images.field("bytes").null_count == len(images)
        for row, path in enumerate(images.field("path").to_pylist(), start)
        if path and (rows is None or row in rows)
    ]


def _image_chunks(dataset: Any) -> Iterator[tuple[int, Any]]:
    """Each with the number of its first row."""
    table, features = table_of(dataset), fields(fields(dataset).get("_info")).get("features") or {}
    for name in (name for name, feature in features.items() if type_name(feature) == "Image"):
        start = 0
        for chunk in table.column(name).chunks:
            yield start, chunk
            start += len(chunk)


def text_columns(pipeline: Any) -> Iterator[list[str]]:
    """The lists of texts that the sources of a `tf.data` pipeline give. That of `list_files` is one."""
    steps = [pipeline]
    for step in steps:
        if library_of(type(step)) != "tensorflow" or len(steps) > _MOST_STEPS:
            continue
        steps += [each for each in step._inputs() if all(each is not known for known in steps)]
        for tensor in fields(step).get("_tensors", ()):
            if type_name(tensor) == "EagerTensor" and tensor.dtype.name == "string" and tensor.shape.rank:
                yield [text.decode(errors="surrogateescape") for text in tensor.numpy().ravel()]


def tensorflow_complaint(data: bytes) -> str | None:
    """Why it does not decode this file, without the names of the operation and its device."""
    tensorflow = sys.modules["tensorflow"]
    try:
        tensorflow.raw_ops.DecodeImage(contents=data)
    except tensorflow.errors.InvalidArgumentError as error:
        return re.sub(r"\{\{.*?\}\}|\[Op:.*", "", error.message, flags=re.DOTALL).strip()
    return None


def pillow_complaint(data: bytes) -> str | None:
    """Why it does not decode this file, without the file's name."""
    with warnings.catch_warnings(), contextlib.suppress(sys.modules["PIL.Image"].DecompressionBombError):
        warnings.simplefilter("ignore")
        try:
            sys.modules["PIL.Image"].open(io.BytesIO(data)).load()
        except (OSError, SyntaxError) as error:
            return str(error).partition(" <")[0]
    return None
