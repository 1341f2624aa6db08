"""The ways in which a release breaks older code. `removals` lists the cases.

Each knows the messages that it causes, so that a live error and a pasted one are matched alike.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Union

from trainwatch.machine.versions.installed import release

# How libraries refuse a keyword, up to its name. Keras prints a dict of all that it refuses.
_REFUSES = (
    r"(?:unexpected keyword argument|Invalid parameter|has no property) \W?"
    r"|(?:not recognized|Unrecognized keyword)[^{]*\{(?:.*, )?'"
)


def _mentions(text: str, names: str) -> str | None:
    """The first of some names, separated by spaces, that is a word of the text."""
    found = re.search(rf"\b(?:{names.replace(' ', '|')})\b", text)
    return found[0] if found else None


@dataclass(frozen=True)
class Name:
    """A name that a module has lost. It may be a submodule."""

    module: str
    old: str
    new: str = ""  # where it is now, as `module:attribute`; without an attribute, a module
    call: str = ""  # or else the code that replaces a call, with `{0}` for the first argument
    note: str = ""
    is_same: bool = True  # whether the new one can stand in for the old in any code
    defaults: str = ""  # the keywords with which the new one does what the old one did by default

    def matches(self, message: str, code: str) -> str | None:
        module, old, dotted = map(re.escape, (self.module, self.old, self.dotted))
        said = [
            rf"module \W?{module}\W? has no attribute \W?{old}\b",
            rf"cannot import name \W?{old}\W? from \W?{module}(?![\w.])",
            rf"No module named \W?{dotted}(?![\w.])",
            rf"^\W*{old}\W? has been removed",
        ]
        if self.module == "numpy":
            said.append(rf"\bnp\.{old}\W? was removed")
        return f"`{self.dotted}`" if re.search("|".join(said), message) else None

    @property
    def dotted(self) -> str:
        return f"{self.module}.{self.old}".lstrip(".")

    @property
    def successor(self) -> str:
        return self.new.removeprefix("builtins:").replace(":", ".").rstrip(".") or self.call.format("x")


@dataclass(frozen=True)
class Member:
    """A method or an attribute that some classes have lost."""

    classes: str
    old: str
    new: str = ""  # what to write after the dot; `__call__` for the object itself
    call: str = ""  # or else the code that replaces a call, with `{it}` for the object
    value: str = ""  # or else the code that replaces an attribute
    then: str = ""  # what must follow a call of the new method for the result to be the same
    note: str = ""

    def matches(self, message: str, code: str) -> str | None:
        owner = self.classes.replace(" ", "|")
        found = re.search(rf"\b({owner})\W?(?: object)? has no attribute \W?{self.old}\b", message)
        found = found or re.search(rf"\b{self.old}\W? was removed from the ({owner}) class", message)
        return f"`{found[1]}.{self.old}`" if found else None

    @property
    def successor(self) -> str:
        if self.new:
            return "" if self.new == "__call__" else f".{self.new}"
        return (self.call or self.value).format("a", "b", it="x", numpy="np")


@dataclass(frozen=True)
class Keyword:
    """A parameter that some functions or classes have lost."""

    functions: str
    old: str
    new: str = ""  # its new name
    # Or else, by the `repr` of its value (`?` for one that is computed, `*` for any): the new argument, nothing, `->f`
    # to call `f` without it, `p+=x` to add `x` to the list `p`, or `m:p=x` to pass that to the object's method `m`.
    # `{0}` is the value, `{atom}` the same in any brackets it needs, and `{library}` the code's name for the library.
    cases: Mapping[str, str] = field(default_factory=dict)
    note: str = ""
    method: str = ""  # where it is a method of those classes that has lost it
    is_same: bool = True  # whether any value means the same under the new name

    def matches(self, message: str, code: str) -> str | None:
        text = f"{message} {code}"
        function = re.search(rf"(?:{_REFUSES}){self.old}\b", message) and _mentions(text, self.functions)
        if not function or (self.method and not _mentions(text, self.method)):
            return None
        return f"`{self.old}=` of `{'.'.join(filter(None, [function, self.method]))}`"

    @property
    def successor(self) -> str:
        return f"{self.new}=" if self.new else ""


@dataclass(frozen=True)
class Positional:
    """Parameters that can now be given only by keyword."""

    function: str
    kept: int  # how many arguments may still come by position
    names: str  # of those after them, in their old order
    note: str = ""

    def matches(self, message: str, code: str) -> str | None:
        is_refused = re.search(rf"\b{self.function}\(\) takes [\w ]+ positional arguments? but", message)
        is_pandas = re.search(r"\b(?:DataFrame|NDFrame|StringMethods)\.|^(?:concat|drop)\(", message)
        # Python 3.9 names no class, and people write a `split` of their own.
        is_bare = re.match(rf"{self.function}\(\) takes (?:from 1 to )?{self.kept + 1} ", message)
        is_pandas = is_pandas or (is_bare if "split" not in self.function or ".str." in code else None)
        return f"`{self.names.split()[0]}` of `{self.function}` by position" if is_refused and is_pandas else None

    @property
    def successor(self) -> str:
        return f"{self.names.split()[0]}="


@dataclass(frozen=True)
class Value:
    """A text that an argument no longer accepts."""

    message: str  # a pattern for the error, in which `{}` stands for the text
    old: str  # a pattern for the whole text
    new: str  # the code that replaces it, with `\1` for a group of `old`
    note: str = ""

    def refused(self, message: str) -> str | None:
        found = re.search(self.message.replace("{}", rf"(?<![\w-])(?P<text>{self.old})(?![\w-])"), message)
        return found["text"] if found else None

    def matches(self, message: str, code: str) -> str | None:
        text = self.refused(message)
        return text and f'the option `"{text}"`'

    def replacement(self, text: str) -> str:
        return re.sub(f"^{self.old}$", self.new, text)


@dataclass(frozen=True)
class ComparisonDtype:
    """NumPy used to ignore a numeric `dtype=` in a comparison."""

    note: str = "A comparison always gave booleans, and older versions ignored that argument."
    functions = ("greater", "greater_equal", "less", "less_equal", "equal", "not_equal")

    def matches(self, message: str, code: str) -> str | None:
        found = re.search(rf"No loop matching the specified signature .*ufunc ({'|'.join(self.functions)})\b", message)
        return f"a numeric `dtype=` in `np.{found[1]}`" if found else None


Removal = Union[Name, Member, Keyword, Positional, Value, ComparisonDtype]


@dataclass(frozen=True)
class Release:
    library: str
    version: str
    source: str
    removed: Sequence[Removal]
    back_in: str = ""  # the release that has them again
    pin: str = ""  # the requirement that gives them back, where that is not any earlier release

    def holds_for(self, version: str | None) -> bool:
        given = release(version or "")
        return given >= release(self.version) and not (self.back_in and given >= release(self.back_in))
