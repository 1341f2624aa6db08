"""The standard library, NumPy, pandas, scikit-learn, Matplotlib and Pillow."""

from __future__ import annotations

import io
import logging
import sys
from typing import Any

from trainwatch.libraries.static import UNKNOWN, attributes, class_dict, fields, type_name

# Classes, for `is_a`.
FILE = "_io._IOBase"  # `io.IOBase` is only a virtual base of the real files
IMMUTABLES = ("dataclasses._DataclassParams", "typing._Final", "collections._tuplegetter", "_struct.Struct")
ARRAY_FUNCTION = "numpy._core._multiarray_umath._ArrayFunctionDispatcher"
VECTORIZER = "sklearn.feature_extraction.text._VectorizerMixin"
SEARCH = "sklearn.model_selection._search.BaseSearchCV"

# Classes, by their bare names.
TUPLE_FIELD = "_tuplegetter"
CACHED_FUNCTION = "_lru_cache_wrapper"
ARRAY_FUNCTION_NAME = "_ArrayFunctionDispatcher"
ARRAY_MEMORY_ERROR = "_ArrayMemoryError"

# Functions, by the names that their frames have.
START_PROGRAM = "_execute_child"  # subprocess
DUMMIES_OF_COLUMN = "_get_dummies_1d"  # pandas
ENCODE_COLUMNS = "_transform"  # scikit-learn's encoders

# What the sandbox shares, replaces or forbids.
GLOBAL_GENERATORS = ("random._inst", "numpy.random.mtrand._rand")
OPEN_FIGURES = "matplotlib._pylab_helpers.Gcf.figs"
OPEN = ("io.open", "_io.open")
CAPTURED_OPEN = ("bz2._builtin_open", "tarfile.bltn_open")  # bound at import, so past any later wrapper
PICKLE_DUMP = "_pickle.dump"
PICKLE_DUMPS = "_pickle.dumps"
UNPICKLERS = ("_pickle.load", "_pickle.loads")
THREAD_LOCAL = "_thread._local"
MAKE_LOCK = "_thread.allocate_lock"
CONNECT_TO_SQLITE = "_sqlite3.connect"
PANDAS_OPTIONS = "pandas._config"
ABC_REGISTRY = "_abc_impl"

# What a click has to see, to keep a file before it is overwritten.
OPENERS = ("builtins.open", "io.open", "IPython.core.interactiveshell.io_open")
NATIVE_WRITERS = ("torch.serialization._open_zipfile_writer", "cv2.imwrite")


def reopen(file: Any, mode: str, newline: str | None = None) -> None:
    """Opens a closed file again as the very same object, which a `csv.writer` or another frame may have too."""
    raw = io.FileIO(file.name, mode)
    if isinstance(file, io.TextIOWrapper):
        buffer = io.BufferedReader(raw) if mode == "r" else io.BufferedWriter(raw)
        type(file).__init__(file, buffer, file.encoding, file.errors, newline)
    else:
        type(file).__init__(file, raw)


def log_files() -> list[Any]:
    """The files that loggers hold open."""
    loggers = [logging.root, *logging.root.manager.loggerDict.values()]
    handlers = (handler for logger in loggers for handler in getattr(logger, "handlers", ()))
    return [handler.stream for handler in handlers if isinstance(handler, logging.FileHandler) and handler.stream]


def put_back_table(table: Any, copy: Any) -> None:
    """Gives a frame or a series the content of another, in place."""
    table._update_inplace(copy)


def parser_actions(parser: Any) -> list[Any]:
    """What `add_argument` has added to an `ArgumentParser`."""
    return list(fields(parser).get("_actions", ()))


def pandas_options() -> dict[str, Any]:
    """By their full names."""
    return dict(fields(sys.modules.get(f"{PANDAS_OPTIONS}.config")).get("_registered_options", {}))


def pandas_settings() -> dict[str, Any]:
    """The values of the options. To ask for a deprecated one would warn."""
    settings, groups = {}, [("", fields(sys.modules.get(f"{PANDAS_OPTIONS}.config")).get("_global_config", {}))]
    for prefix, group in groups:
        for name, value in group.items():
            if type(value) is dict:
                groups.append((f"{prefix}{name}.", value))
            else:
                settings[prefix + name] = value
    return settings


def bare_table(table: Any) -> Any:
    """The data of a frame or a series in one of pandas' own class, without `attrs`.

    Nearly every operation deep-copies those, which runs the code of the objects in them.
    """
    pandas, own = sys.modules["pandas"], fields(table)
    kind = pandas.DataFrame if issubclass(type(table), pandas.DataFrame) else pandas.Series
    if type(table) is kind and not own.get("_attrs"):
        return table
    bare = object.__new__(kind)
    pandas.core.generic.NDFrame.__init__(bare, own["_mgr"])
    if kind is pandas.Series:
        fields(bare)["_name"] = own.get("_name")
    return bare


def is_named_tuple(cls: type) -> bool:
    """Whether Python wrote this very class."""
    return "_fields" in class_dict(cls)


def path_accessor() -> Any:
    """Up to Python 3.10, `pathlib` reaches the system through this object, which has bound the functions of `os`."""
    return fields(sys.modules.get("pathlib")).get("_normal_accessor", UNKNOWN)


def loaded_pixels(image: Any) -> Any:
    """The memory behind a Pillow image; None while that is still on disk."""
    own = attributes(image)
    pixels = own.get("_im", own.get("im"))
    return pixels if type_name(pixels) == "ImagingCore" else None
