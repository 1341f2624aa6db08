"""What a call into a library does, beyond giving a value. The user's own code is read instead, by `dataflow`."""

from __future__ import annotations

import re
from dataclasses import dataclass

from trainwatch.libraries.others import FILE
from trainwatch.plan.dataflow.effects import Kind
from trainwatch.values import ARRAYS, MODULE, OPTIMIZER, Role, is_subclass

DRAWING = {"matplotlib", "seaborn", "mpl_toolkits"}
# They run the methods of a model that they are given.
TRAINERS = {"lightning", "pytorch_lightning", "transformers", "keras", "fastai", "skorch", "ignite", "accelerate"}
# Their results follow from their arguments and the global random state.
_REPRODUCIBLE = {
    *("builtins", "torch", "torchvision", "numpy", "pandas", "scipy", "sklearn", "PIL", "cv2", "einops", "joblib"),
    *("abc", "argparse", "bisect", "collections", "contextlib", "copy", "csv", "dataclasses", "enum", "functools"),
    *("gc", "glob", "heapq", "io", "itertools", "json", "math", "operator", "os", "pathlib", "pickle", "random", "re"),
    *("posix", "posixpath", "nt", "ntpath", "genericpath", "shutil", "statistics", "string", "types", "typing"),
    *("tqdm", "warnings", "logging", "pprint", "IPython", "sys", "importlib", "shlex", "timm", *DRAWING),
}
_COMPUTING = {
    *(*_REPRODUCIBLE, *TRAINERS, "tensorflow", "jax", "datasets", "peft", "torchmetrics", "polars", "time"),
    *("xgboost", "lightgbm", "catboost", "statsmodels", "datetime", "multiprocessing", "concurrent", "asyncio"),
}
_REMOTE = {
    *("subprocess", "socket", "urllib", "http", "requests", "httpx", "smtplib", "sqlite3", "sqlalchemy", "boto3"),
    *("wandb", "mlflow", "comet_ml", "neptune", "openai", "anthropic"),
}
_PRINTING = {"logging", "warnings", "pprint", "IPython", "tqdm"}
_FILE_SYSTEM = {"os", "posix", "nt", "shutil", "pathlib"}
_REMOVING = {"rmtree", "remove", "unlink", "rmdir", "rename", "replace", "move"}
_SENDING = re.compile(r"system|popen|push_to_hub|to_sql|to_gbq|upload.*|add_(scalar|histogram|image|text|figure)s?")
# With `open`, the calls that write a file.
WRITING = {
    *("open", "save", "savez", "savez_compressed", "savetxt", "savefig", "save_pretrained", "save_model", "save_file"),
    *("save_weights", "save_checkpoint", "dump", "imwrite", "imsave", "tofile", "copyfile", "copytree", "copy2"),
    *(f"write_{kind}" for kind in ("text", "bytes", "csv", "parquet")),
    *(f"to_{kind}" for kind in ("csv", "excel", "feather", "hdf", "json", "parquet", "pickle", "stata")),
}
_READING = re.compile(r"load(?!s$|_state_dict).*|read_.*|imread|genfromtxt|fromfile|from_pretrained")
_SEARCHING = re.compile(r"[ir]?glob|(list|scan|iter)dir|walk|exists|is_?(file|dir)|(get)?cwd|(abs|real)path|resolve")
_RANDOM = re.compile(r"rand.*|.*shuffle|sample|permutation|choices?|normal|uniform|multinomial|bernoulli|.*_split")
_UNSEEDED = {"default_rng", "RandomState", "Random", "SystemRandom", "seed", "urandom"}
_CHANGING_FIRST_ARGUMENT = {"shuffle", "next", "heappush", "heappop", "insort", "fill_diagonal", "copyto", "put"}

_SWITCHES = {"eval", "to", "cpu", "cuda", "zero_grad", "requires_grad_", "retain_grad", "backward"}
_MODULE_SWITCHES = {*_SWITCHES, "train", "float", "double", "half", "bfloat16"}
_SETTERS = {"load_state_dict", "load_weights", "set_params", "set_weights", "compile", "manual_seed", "seed"}
_FITTING = {"fit", "fit_transform", "fit_predict", "partial_fit", "train_on_batch", "step", "apply_gradients"}
_MUTATORS = {
    *("append", "extend", "insert", "pop", "popitem", "popleft", "appendleft", "remove", "discard", "clear", "sort"),
    *("reverse", "update", "setdefault", "subtract", "rotate", "send", "put", "read", "readline", "readlines"),
}
_ARRAY_MUTATORS = {"fill", "put", "resize", "partition", "insert", "pop", "update"}
_LOOKING = re.compile(
    r"head|tail|info|describe|summary|show|plot|hist|boxplot|print.*|predict.*|score|transform|evaluate|eval|flush"
    r"|get|get_.*|keys|values|items|copy|count|index|sum|mean|item|state_dict|parameters|named_.*|set_(descr|postf).*"
)
_UNCHANGING = (str, bytes, int, float, tuple, frozenset, range, "pathlib.PurePath", "numpy.generic", "logging.Logger")
GENERATORS = ("random.Random", "numpy.random.Generator", "numpy.random.RandomState", "torch.Generator")


@dataclass(frozen=True)
class Call:
    name: str
    module: str  # of the function, or of the receiver's class; empty where that is not known
    receiver: type | None = None
    is_method: bool = False
    is_discarded: bool = False  # then it is made for its effect
    has_arguments: bool = False
    options: frozenset[tuple[str, object]] = frozenset()  # the keywords whose values are constants
    command: str = ""  # the first argument, where that is a known text

    @property
    def library(self) -> str:
        return self.module.partition(".")[0].lstrip("_")

    @property
    def outside(self) -> str:
        """Why it must not be made twice, if so."""
        if (self.name, self.command) == ("popen", "stty size"):
            return ""
        if self.library in _FILE_SYSTEM and self.name in _REMOVING:
            return "removes or moves a file"
        if self.name in ("mkdir", "makedirs") and ("exist_ok", True) not in self.options:
            return "makes a folder"
        if self.writes_file and ("mode", "a") in self.options:
            return "appends to a file"
        is_foreign = bool(self.library) and self.library not in _COMPUTING
        is_unknown = is_foreign and self.is_discarded and not _LOOKING.fullmatch(self.name) and not self.writes_file
        if is_unknown or self.library in _REMOTE or _SENDING.fullmatch(self.name):
            return f"acts outside the kernel through `{self.name}`"
        return ""

    @property
    def writes_file(self) -> bool:
        is_copy = self.name == "copy" and self.library == "shutil"
        return self.has_arguments and (is_copy or (self.name in WRITING and self.name != "open"))

    @property
    def reads_file(self) -> bool:
        return bool(_READING.fullmatch(self.name))

    @property
    def searches_files(self) -> bool:
        return bool(_SEARCHING.fullmatch(self.name))

    @property
    def varies(self) -> bool:
        is_unseeded = self.name in _UNSEEDED and not self.has_arguments
        return is_unseeded or (bool(self.library) and self.library not in _REPRODUCIBLE)

    @property
    def is_random(self) -> bool:
        return "random" in self.module or bool(_RANDOM.fullmatch(self.name))

    @property
    def prints(self) -> bool:
        return self.name == "print" or self.library in _PRINTING

    @property
    def draws(self) -> bool:
        return self.library in DRAWING or self.name in ("plot", "hist", "boxplot")

    @property
    def trains(self) -> bool:
        is_trainer = self.name == "train" and self.library not in ("torch", "")
        return is_trainer or (self.is_method and self.name in _FITTING)

    @property
    def changes_first_argument(self) -> Kind | None:
        if self.is_method and not self._is(*GENERATORS):
            return None
        if self.module == "torch.nn.init" or self.name in ("setattr", "delattr"):
            return Kind.SET
        return Kind.ADD if self.name in _CHANGING_FIRST_ARGUMENT else None

    @property
    def changes_receiver(self) -> Kind | None:
        """The receiver's class decides. Where that says nothing, a call whose result is not used changes it."""
        name = self.name
        if not self.is_method or self._is(*_UNCHANGING) or self.draws or self.prints:
            return None
        if name in _SETTERS or (name in _FITTING and name != "partial_fit" and self._is(Role.ESTIMATOR)):
            return Kind.SET
        if self._is(*GENERATORS, FILE):
            return None if name == "flush" else Kind.ADD
        if self._is(*ARRAYS):
            return self._changes_array
        if name in (_MODULE_SWITCHES if self._is(MODULE) else _SWITCHES):
            return Kind.MODE if self.is_discarded or self._is(MODULE, OPTIMIZER) else None
        if name == "train" and self.receiver is None and self.is_discarded:
            return Kind.MODE if self.library in ("torch", "") else Kind.ADD
        if self.trains or name in _MUTATORS or self._is_in_place:
            return Kind.ADD
        return Kind.ADD if self.is_discarded and not (_LOOKING.fullmatch(name) or self.writes_file) else None

    @property
    def _changes_array(self) -> Kind | None:
        if self.name in ("backward", "requires_grad_", "retain_grad"):
            return Kind.MODE
        sorts = self.name == "sort" and self._is("numpy.ndarray")
        return Kind.ADD if sorts or self._is_in_place or self.name in _ARRAY_MUTATORS else None

    @property
    def _is_in_place(self) -> bool:
        return ("inplace", True) in self.options or (self.name.endswith("_") and not self.name.endswith("__"))

    def _is(self, *kinds: type | str) -> bool:
        return is_subclass(self.receiver, *kinds)
