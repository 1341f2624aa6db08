"""What runs as it is: computation and reading, in the libraries that we know. Other Python code is followed."""

from __future__ import annotations

import re

from trainwatch.libraries.conducts import CONDUCTS
from trainwatch.libraries.others import THREAD_LOCAL
from trainwatch.libraries.pytorch import COMPILER

_VOUCHED_FOR = {name for conduct in CONDUCTS for name in conduct.harmless}
_LIBRARIES = {
    *("torch", "numpy", "pandas", "sklearn", "scipy", "PIL", "cv2", "matplotlib", "mpl_toolkits", "einops"),
    *("seaborn", "statsmodels", "patsy", "dateutil", "pytz"),
}
# Their parts work with each other's real classes, so none of them can run on copies of its own.
_KNOWN = {*_LIBRARIES, *(name.partition(".")[0] for name in _VOUCHED_FOR)}
_SYSTEM_READS = (
    *("listdir", "scandir", "stat", "lstat", "fstat", "access", "readlink", "getcwd", "fspath", "DirEntry"),
    *(
        "cpu_count",
        "sched_getaffinity",
        "getpid",
        "getuid",
        "geteuid",
        "uname",
        "urandom",
        "strerror",
        "get_terminal_size",
    ),
    *("stat_result", "terminal_size", "uname_result"),
)
_INTERPRETER_READS = (
    "exit",
    "audit",
    "_getframe",
    "exc_info",
    "getsizeof",
    "intern",
    "getrecursionlimit",
    "getfilesystemencoding",
)
# A name is allowed if it, or a package above it, is listed here and not in `_FORBIDDEN`.
_ALLOWED = {
    *_LIBRARIES,
    *_VOUCHED_FOR,
    *("abc", "argparse", "array", "base64", "bisect", "builtins", "cmath", "collections", "contextlib", "copy", "csv"),
    *("dataclasses", "datetime", "decimal", "enum", "fnmatch", "fractions", "functools", "glob", "hashlib", "heapq"),
    *("itertools", "json", "math", "numbers", "operator", "pathlib", "pprint", "random", "re", "statistics", "string"),
    *("struct", "textwrap", "time", "types", "typing", "unicodedata", "warnings", "xml.etree", "zlib", "__future__"),
    *("genericpath", "ntpath", "posixpath", "io", "os.walk", "os.getenv", "os.PathLike", "gettext"),
    *("ast", "binascii", "codecs", "contextvars", "copyreg", "inspect", "pickletools", "stat", "weakref", "zoneinfo"),
    *("blake2", "md5", "sha1", "sha2", "sha256", "sha512", "pyexpat", "pwd", "grp", "sqlite3.Row", "typing_extensions"),
    *(f"{kind}.{kind.upper()}{work}" for kind in ("bz2", "lzma") for work in ("Compressor", "Decompressor")),
    *("thread.RLock", "thread.get_ident", THREAD_LOCAL.lstrip("_")),
    *(f"{system}.{name}" for system in ("os", "posix", "nt") for name in _SYSTEM_READS),
    *(f"sys.{name}" for name in _INTERPRETER_READS),
    *("torch.cuda.is_available", "torch.cuda.amp"),
    *("torch.cuda.device_count", "torch.cuda.current_device", "torch.cuda.is_bf16_supported"),
    *(f"torch.cuda.memory.{peak}memory_{kind}" for peak in ("", "max_") for kind in ("allocated", "reserved")),
    *("torch.backends.mps.is_available", "torch.backends.mps.is_built"),
    "py_warnings",  # from Python 3.14 on
}
_FORBIDDEN = {
    *(name for conduct in CONDUCTS for name in conduct.harmful),
    *("torch.cuda", "torch.mps", "torch.xpu", "torch.accelerator", "torch.hub", "torch.distributed", "torch.onnx"),
    *("torch.multiprocessing", "torch.jit", "torch.library", "torch.profiler", "torch.package", "torch.export"),
    *(*COMPILER, "torch.utils.tensorboard", "torch.utils.cpp_extension", "torch.from_file"),
    *("torch.utils.model_zoo", "torch.nn.parallel.distributed", "torch.autograd.anomaly_mode", "torch.backends"),
    *("seaborn.rcmod", "seaborn.widgets", "seaborn.utils.load_dataset", "seaborn.utils.get_dataset_names"),
    *("seaborn.utils.get_data_home", "statsmodels.datasets", "statsmodels.tsa.x13", "statsmodels.tools.web"),
    *("numpy.ctypeslib", "numpy.f2py", "numpy.memmap", "pandas.io.sql", "pandas.io.pytables"),
    *("pandas.io.clipboards", "scipy.datasets", "PIL.ImageShow", "PIL.ImageGrab", "matplotlib.animation"),
    *("cv2.imshow", "cv2.waitKey", "cv2.namedWindow", "cv2.randn", "cv2.randu", "cv2.kmeans", "contextlib.chdir"),
    *("builtins.eval", "builtins.exec", "builtins.input", "builtins.breakpoint", "io.FileIO", "time.clock_settime"),
    *("csv.unregister_dialect", "gettext.install", "gettext.textdomain", "gettext.bindtextdomain", "time.tzset"),
    *("numpy.setbufsize", "torch.serialization.clear_safe_globals", "matplotlib.pyplot.install_repl_displayhook"),
    *(f"pandas.{name}" for name in ("read_sql", "read_sql_query", "read_sql_table", "HDFStore", "read_clipboard")),
    *("weakref.finalize", "codecs.register", "codecs.unregister", "copyreg.pickle", "threading.Thread"),
    # To follow these would only take time: they end in a process, a connection, or the kernel itself.
    *("subprocess", "multiprocessing", "concurrent", "asyncio", "socket", "ssl", "http", "urllib.request", "importlib"),
    *("webbrowser", "antigravity", "readline", "tkinter", "turtle", "pdb", "requests", "urllib3", "httpx"),
    *("wandb", "mlflow", "neptune", "comet_ml", "clearml", "boto3", "botocore", "ray"),
    *("IPython", "ipykernel", "ipywidgets", "comm", "zmq", "tornado", "trainwatch"),
}
# These change only what `settings` puts back.
_SETTERS = re.compile(
    r"pandas\..*set_option|numpy\.(set_printoptions|seterr)|sklearn\..*set_config|torch\.set_default_dtype"
    r"|matplotlib\.(pyplot\.)?(rc|rcdefaults|set_cmap)|matplotlib\.style\.(core\.)?use"
)
# Functions and classes of allowed libraries whose name says that they write, or change a setting of the process.
_EFFECT = re.compile(
    r"save|dump_|.*[wW]rite(?!r$)|.*[a-z]Writer$|imsave|.*Capture|FileStorage|.*memmap|download|fetch_|load_.*_url"
    r"|set_(?!grad_enabled)|set[A-Z]|seterr|use$|use_|rc$|rcdefaults|switch_backend|io(n|ff)$|register_|add_safe"
    r"|deregister_|DataSource"
)
# The same for methods, which are checked wherever the user's code names them on an object of a library.
EFFECTFUL_METHODS = {
    *("save", "savefig", "tofile", "dump", "to_csv", "to_excel", "to_feather", "to_hdf", "to_parquet", "to_pickle"),
    *("to_sql", "to_stata", "to_orc", "to_clipboard", "to_gbq", "save_pretrained", "from_pretrained", "push_to_hub"),
    *("write_text", "write_bytes", "mkdir", "rmdir", "touch", "unlink", "chmod", "symlink_to", "hardlink_to"),
    *("show", "share_memory", "share_memory_", "pin_memory", "__globals__", "__wrapped__", "__subclasses__"),
    *("register", "__enter__"),
}


def allows(dotted: str) -> bool:
    """Whether a library's function, class or module may be used. `_io.open` counts as `io.open`."""
    parts = _parts(dotted)
    sounds_like_an_effect = len(parts) > 1 and _EFFECT.match(parts[-1])
    if sounds_like_an_effect and dotted not in _VOUCHED_FOR and not _SETTERS.fullmatch(dotted):
        return False
    return _entry(parts) in _ALLOWED


def follows(dotted: str) -> bool:
    """Whether it is judged by what it does: it runs on copies of its library's globals, as the user's code does."""
    parts = _parts(dotted)
    return parts[0] not in _KNOWN and _entry(parts) not in _FORBIDDEN and not allows(dotted)


def _parts(dotted: str) -> list[str]:
    return (dotted if dotted.startswith("__") else dotted.lstrip("_")).split(".")


def _entry(parts: list[str]) -> str | None:
    """The longest listed name that fits."""
    prefixes = (".".join(parts[:size]) for size in range(len(parts), 0, -1))
    return next((prefix for prefix in prefixes if prefix in _ALLOWED or prefix in _FORBIDDEN), None)
