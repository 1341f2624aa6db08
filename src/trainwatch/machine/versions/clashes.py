"""Pairs of library versions that do not work together, although pip installs them side by side."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace

from trainwatch.machine.versions.installed import named, release


@dataclass(frozen=True)
class Clash:
    library: str
    fixed_in: str  # its first release that works
    other: str
    since: str  # the other's first release that does not
    breaks: str  # what fails
    loaded_by: str  # the module whose import makes it matter
    message: str  # a pattern for the error
    source: str
    line: str = ""  # a pattern for the library's failing line, which a cut traceback may show without its file

    def holds(self, version_of: Callable[[str], str | None]) -> bool:
        ours, others = version_of(self.library), version_of(self.other)
        return bool(ours and others) and self.allows(ours, others)

    def allows(self, ours: str | None, others: str | None) -> bool:
        """Whether these versions could be the clash. None is a version that is not known."""
        is_old = not ours or () < release(ours) < release(self.fixed_in)
        return is_old and (not others or release(others) >= release(self.since))

    def account(self, version_of: Callable[[str], str | None]) -> str:
        ours = version_of(self.library) or f"before {self.fixed_in}"
        others = version_of(self.other) or f"{self.since} or later"
        return f"{self.breaks} of {named(self.library, ours)} does not work with {named(self.other, others)}"

    @property
    def cure(self) -> str:
        return f"Upgrade to {named(self.library, self.fixed_in)} or later, or pin `{self.other}<{self.since}`."


_TORCH = "https://github.com/pytorch/pytorch/"
_BUILT_FOR_NUMPY_1 = r"numpy\.dtype size changed|numpy\.core\.multiarray failed to import|_ARRAY_API not found"

_NUMPY_2 = Clash(
    *("torch", "2.3", "numpy", "2.0", "The conversion to and from arrays", "torch"),
    message=f"Numpy is not available|Could not infer dtype of numpy|{_BUILT_FOR_NUMPY_1}",
    source=_TORCH + "issues/132179",
)
# Its wheels for Windows were built against NumPy 1 for longer.
_NUMPY_2_ON_WINDOWS = replace(
    _NUMPY_2, fixed_in="2.4.1", breaks="On Windows, the conversion to and from arrays", source=_TORCH + "issues/131668"
)

_CLASHES = (
    Clash(
        *("torch", "2.0", "numpy", "1.24", "`SummaryWriter.add_histogram`", "torch.utils.tensorboard"),
        message="No loop matching the specified signature",
        line=r"np\.cumsum\(np\.greater\(counts, ?0, ?dtype",
        source=_TORCH + "issues/91516",
    ),
    _NUMPY_2,
    Clash(
        *("torch", "1.13", "pillow", "10.0", "`SummaryWriter.add_image`", "torch.utils.tensorboard"),
        message="no attribute .?ANTIALIAS",
        source=_TORCH + "pull/85679",
    ),
    Clash(
        *("tensorboard", "2.12", "protobuf", "4.21", "The import", "tensorboard"),
        message="Descriptors cannot (?:not )?be created directly",
        source="tensorboard/compat/proto/tensor_shape_pb2.py in TensorBoard 2.11.2 and 2.12.0",
    ),
    Clash(
        *("tensorboard", "2.17.1", "protobuf", "5.26", "The hyperparameter dashboard", "tensorboard"),
        message="keyword argument .?including_default_value_fields",
        source="tensorboard/plugins/hparams/hparams_plugin.py in TensorBoard 2.17.0 and 2.17.1",
    ),
    Clash(
        *("tensorboard", "2.17.1", "numpy", "2.0", "The summary writer", "tensorboard"),
        message=r"np\.(?:string|unicode)_?.? was removed",
        source="tensorboard/compat/tensorflow_stub/dtypes.py in TensorBoard 2.17.0 and 2.17.1",
    ),
    Clash(
        *("pandas", "2.2.2", "numpy", "2.0", "The compiled code", "pandas"),
        message=_BUILT_FOR_NUMPY_1,
        source="the requirements of pandas 2.2.1 and 2.2.2",
    ),
    Clash(
        *("scikit-learn", "1.4.2", "numpy", "2.0", "The compiled code", "sklearn"),
        message=f"{_BUILT_FOR_NUMPY_1}|cannot import name .?ComplexWarning",
        source="https://scikit-learn.org/stable/whats_new/v1.4.html",
    ),
    Clash(
        *("scikit-learn", "1.1.2", "scipy", "1.11", "`Ridge`", "sklearn.linear_model"),
        message="keyword argument .?sym_pos",
        source="sklearn/linear_model/_ridge.py in scikit-learn 1.1.1 and 1.1.2",
    ),
)


def clashes_on(platform: str) -> tuple[Clash, ...]:
    return tuple(_NUMPY_2_ON_WINDOWS if clash is _NUMPY_2 and platform == "win32" else clash for clash in _CLASHES)


CLASHES = clashes_on(sys.platform)


def clashes_with_message(message: str, among: tuple[Clash, ...] = CLASHES) -> list[Clash]:
    return [clash for clash in among if re.search(clash.message, message)]
