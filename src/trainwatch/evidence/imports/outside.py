"""A lost name that was never the library's own: an alias from Python 2, a standard name, or another package."""

from __future__ import annotations

import builtins
import re
import sys

from trainwatch.evidence.code import conventions as usual
from trainwatch.evidence.code.modules import is_installed, offers, spec_of
from trainwatch.evidence.imports.contents import contents_of, lines_with, may_have
from trainwatch.evidence.imports.lost import is_standard
from trainwatch.evidence.imports.place import Place
from trainwatch.evidence.imports.uses import Uses
from trainwatch.spelling.words import words_of
from trainwatch.values import fields

# By what each is on Python 3: a module, `module:name`, or code after a `:`.
_ALIASES = {
    ":str": "TextType text_type unicode_type UnicodeType basestring unicode",
    ":bytes": "BytesType binary_type bytes_type",
    ":int": "int_classes long long_type LongType IntType",
    ":(str,)": "string_types StringTypes str_types",
    ":(str, bytes)": "string_classes string_and_binary_types",
    ":(int,)": "integer_types int_types INT_TYPES",
    ":(type,)": "class_types",
    ":False": "PY2 IS_PY2 is_py2",
    ":True": "PY3 IS_PY3 is_py3 PY3_OR_LATER PY35 PY36 PY37",
    "builtins:range": "xrange",
    "builtins:zip": "izip",
    "builtins:map": "imap",
    "builtins:filter": "ifilter",
    "builtins:chr": "unichr",
    "builtins:input": "raw_input",
    "builtins:next": "advance_iterator",
    "itertools:zip_longest": "izip_longest",
    "itertools:filterfalse": "ifilterfalse",
    "importlib:reload": "reload_module",
    "io:StringIO": "cStringIO",
    "math:inf": "inf",
    "math:nan": "nan",
    "collections.abc:": "container_abcs collections_abc",
    "pickle:": "cPickle",
    "queue:": "Queue",
    "configparser:": "ConfigParser",
    "http.client:": "http_client httplib",
    **{f":lambda mapping: iter(mapping.{part}())": f"iter{part}" for part in ("items", "keys", "values")},
    **{f":lambda *args: list({name}(*args))": f"l{name}" for name in ("range", "zip", "map", "filter")},
}
_MEANINGS = {name: meaning for meaning, names in _ALIASES.items() for name in names.split()}
_STANDARD = """
    builtins collections.abc collections io functools itertools contextlib pathlib typing inspect abc enum copy queue
    dataclasses tempfile urllib.parse urllib.request urllib.error warnings textwrap decimal fractions datetime math
    concurrent.futures os.path os shutil
""".split()  # noqa: SIM905
# Words that a library may well have used for a thing of its own, and single words that it hardly has.
_ALSO_OTHER_THINGS = {"long", "unicode", "inf", "nan", "imap", "Queue", "ConfigParser", "IntType", "LongType"}
_ONE_THING = {"Iterable", "Callable", "Hashable", "Sized", "defaultdict", "namedtuple", "deque", "partial", "wraps"}
_ONE_MODULE = {"os", "sys", "re", "itertools", "functools", "collections", "pickle", "six", "joblib", "np", "pd", "plt"}
_COMPATIBILITY = re.compile(r"(?:^|[._])(?:\w*compat(?:ibility)?|six(?:\.moves)?|fixes|py[23]k?|py2?3|backports?)$")
_VENDORED = re.compile(r"\._?(?:externals?|extern|vendor(?:ed)?|packages|third_party)\.(.+)")
_MAY_BE_ITS_OWN = "The library may have had a `{}` of its own, which was something else.".format


def is_for_compatibility(module: str) -> bool:
    """Such a module only passes on what is found elsewhere."""
    return bool(_COMPATIBILITY.search(module) or _VENDORED.search(f"{module}.x"))


def outside(module: str, name: str, uses: Uses) -> Place | None:
    found = (look(module, name, uses) for look in (_vendored, _alias, _module, _standard))
    return min(filter(None, found), key=lambda place: bool(place.doubt), default=None)


def _vendored(module: str, name: str, uses: Uses) -> Place | None:
    found = _VENDORED.search(f"{module}.{name}")
    package = found[1].partition(".")[0] if found else ""
    if found is None or not is_installed(package):
        return None
    why = f"The library had a copy of `{package}`, which is installed by itself."
    home = found[1].rpartition(".")[0]
    if is_installed(found[1]):
        return Place(found[1], why=why)
    return Place(home, name, why) if may_have(home, name) else None


def _alias(module: str, name: str, uses: Uses) -> Place | None:
    if name not in _MEANINGS:
        return None
    home, _, new = _MEANINGS[name].partition(":")
    if not new and uses.calls:
        return None  # the class `Queue`, and not the module
    if name == "cStringIO" and uses.attributes:
        new = ""
    is_sure = name not in _ALSO_OTHER_THINGS or is_for_compatibility(module)
    why = f"`{name}` is an alias from the time of Python 2."
    return Place(home, new, why, "" if is_sure else _MAY_BE_ITS_OWN(name))


def _module(module: str, name: str, uses: Uses) -> Place | None:
    meant = usual.ALIASES[name][0] if name in usual.ALIASES else name
    is_usual = is_standard(meant) or name in (*usual.ALIASES, *usual.PACKAGES, *_ONE_MODULE)
    if not is_usual or not is_installed(meant) or uses.calls:
        return None
    if not all(offers(meant, each) or may_have(meant, each) for each in uses.attributes):
        return None
    why = f"`{meant}` is a module by itself, which the library had only imported."
    if name in _ONE_MODULE or is_for_compatibility(module):
        return Place(meant, why=why)
    if not uses.attributes:
        return None
    # A package may have had a submodule of this name, and NumPy's `random` has much of the standard one.
    spec = spec_of(module)
    is_sure = spec is not None and not spec.submodule_search_locations and name != "random"
    return Place(meant, why=why) if is_sure else Place(meant, doubt=_MAY_BE_ITS_OWN(name))


def _standard(module: str, name: str, uses: Uses) -> Place | None:
    home = next((each for each in _STANDARD if _exports(each, name)), None)
    if home is None or home == module or (uses.attributes and name.islower() and name != "chain"):
        return None
    short, text = home.rpartition(".")[2], contents_of(module).text
    written = rf"(?<![\w.]){name}\(" if home == "builtins" else rf"\b{short}\.{name}\b"
    if re.search(written, text):
        return Place(home, name, f"`{module}` itself now writes `{Place(home, name)}`.")
    why = f"`{name}` is part of the standard library."
    is_long = len(words_of(name)) > 1 and not name.endswith("Error")
    if is_for_compatibility(module) or name in _ONE_THING or (is_long and not name.islower()):
        return Place(home, name, why)
    lines = (line for lines in lines_with(module.partition(".")[0], name).values() for line in lines)
    is_used = any(re.search(rf"from {home} import |\b{short}\.{name}\b", line) for line in lines)
    if is_used and is_long:
        return Place(home, name, why)
    is_plausible = is_used or not name.islower() or home == "builtins"
    return Place(home, name, why, _MAY_BE_ITS_OWN(name)) if is_plausible else None


def _exports(module: str, name: str) -> bool:
    if name.startswith("_") or module == "builtins":
        return not name.startswith("_") and hasattr(builtins, name)
    if module in sys.modules:
        own = fields(sys.modules[module])
        return name in own.get("__all__", own)
    return name in contents_of(module).listed
