"""Reads a call. One that is not into the user's code has the effects that `calls` knows of."""

from __future__ import annotations

import re
import sys
import types
from dataclasses import replace

from trainwatch.libraries.others import OPEN
from trainwatch.libraries.static import class_module, mro
from trainwatch.origin.command_line import PARSING
from trainwatch.plan.dataflow.calls import GENERATORS, TRAINERS, Call
from trainwatch.plan.dataflow.effects import EDIT, FILES, FOLDER, GRADIENTS, Kind, Part
from trainwatch.plan.dataflow.holders import is_model, is_users_class
from trainwatch.plan.dataflow.invoking import Invoker, may_be_a_layer
from trainwatch.plan.dataflow.refs import Ref, Scope, all_sources, either, sources_of
from trainwatch.values import MODULE, OPTIMIZER, is_a, is_subclass, path_of, resolve

_COLLECTING = {"list", "tuple", "set", "sorted", "reversed", "enumerate", "zip", "iter", "tqdm", "chain", "islice"}
_CONSUMING = {"next", "list", "tuple", "set", "sorted", "sum", "min", "max", "dict", "any", "all"}
_WRAPPING = {"compile", "DataParallel", "DistributedDataParallel"}
_VIEWING = {
    *("values", "items", "get", "setdefault", "state_dict", "parameters", "buffers", "modules", "children"),
    *("named_parameters", "named_buffers", "named_modules", "named_children"),
}
_PATH_KEYWORD = re.compile(r"f|fp|dst|.*(path|file|name|dir|writer).*")
_SHARING = {"detach", "view", "numpy"}  # to write to their result is to write to the tensor


class Caller(Invoker):
    def call(
        self, callee: Ref, arguments: list[Ref], keywords: dict[str, Ref], scope: Scope, is_discarded: bool
    ) -> Ref:
        given = sources_of([callee, *arguments, *keywords.values()])
        results = list(self.call_users(callee, arguments, keywords, scope))
        if not results or may_be_a_layer(callee):
            results.append(self._call_library(callee, arguments, keywords, is_discarded))
        result = either(results)
        return replace(result, sources=result.sources | given, is_variable=result.is_variable and bool(result.above))

    def _call_library(self, callee: Ref, arguments: list[Ref], keywords: dict[str, Ref], is_discarded: bool) -> Ref:
        call, receiver = _described(callee, arguments, keywords, is_discarded)
        given = [*arguments, *keywords.values()]
        sources = sources_of([callee]).union(*map(all_sources, [*filter(None, [receiver]), *given]))
        if not is_a(callee.value, type):  # a constructor only stores what it gets
            sources |= self._run_callbacks(call, receiver, given)
            self._note_draws(call, given, sources)
        if call.name in PARSING:
            sources |= self.member(Ref((sys,)), "argv").sources
        self._note_outside(call, receiver, arguments, keywords)
        self._note_changes(call, receiver, given, keywords, sources)
        result = Ref(sources=sources, module=call.module, cls=callee.value if is_a(callee.value, type) else None)
        if f"{call.module}.{call.name}" in OPEN or call.name == "open":
            result.file_mode = self._open(receiver, arguments, keywords)
        elif call.name == "getattr" and arguments[1:]:
            return self._looked_up(arguments[0], arguments[1].value)
        elif call.name in _WRAPPING and call.library == "torch" and arguments:
            return replace(arguments[0], is_variable=False)
        elif call.name in ("copy", "deepcopy") and arguments:
            result.cls, result.module = next(iter(arguments[0].classes), None), ""
        elif call.name in ("writer", "DictWriter"):
            result.file_mode = "".join(ref.file_mode for ref in given)
        elif call.name in _COLLECTING and not call.is_method:
            result.items = [self.iterate(ref) for ref in arguments]
        elif receiver and call.name in _VIEWING:
            result = replace(self.element(receiver), values=(), sources=sources, items=[self.element(receiver)])
            if "parameters" in call.name and is_a(weight := resolve("torch.nn.Parameter"), type):
                result.items[0].cls = weight
        elif receiver and call.name in _SHARING:
            result.owners = receiver.owners
        elif receiver and call.changes_receiver in (Kind.MODE, Kind.SET):
            return receiver  # as with `to` and `fit`
        elif result.cls:
            result.given = given
            result.items = [ref for ref in given if ref.function or any(map(is_users_class, ref.classes))]
        return result

    def _looked_up(self, whole: Ref, name: object) -> Ref:
        """With a name that is computed, as in `run("pkg.App")`, it is what any text on the way here has named."""
        if type(name) is str:
            return self.member(whole, name)
        named = (value for word in sorted(self.words) for value in self.world.defined_as(word))
        return Ref(tuple(named), sources=whole.sources)

    def _run_callbacks(self, call: Call, receiver: Ref | None, given: list[Ref]) -> frozenset[Part]:
        sources = sources_of([*given, *filter(None, [receiver])])
        made: set[Part] = set()
        for ref in given:
            if ref.function:
                made |= self.enter(*ref.function, [Ref(sources=sources)], {}).sources
            made |= sources_of(self.run_functions_in(ref.values, Ref(sources=sources)))
            if call.name in _CONSUMING and not call.is_method:
                made |= self.iterate(ref).sources
        if call.library in TRAINERS or (call.trains and call.library != "torch"):
            was_fitting = self.is_fitting
            self.is_fitting |= call.trains
            for ref in [*given, *filter(None, [receiver])]:
                made |= self.run_protocol(ref, None, is_deep=True)
            self.is_fitting = was_fitting
        return frozenset(made)

    def _note_draws(self, call: Call, given: list[Ref], sources: frozenset[Part]) -> None:
        """A generator that is handed over, as in `generator=g` or `random_state=rng`, moves on."""
        for ref in given if call.library != "builtins" else ():
            if any(is_subclass(cls, *GENERATORS) for cls in ref.classes):
                self.change(ref, Kind.ADD, sources)

    def _note_outside(self, call: Call, receiver: Ref | None, arguments: list[Ref], keywords: dict[str, Ref]) -> None:
        effects, given = self.effects, [*arguments, *keywords.values()]
        effects.outside = effects.outside or call.outside
        effects.varies |= call.varies
        effects.is_random |= call.is_random
        effects.is_noisy |= call.module.startswith("torch.nn.modules") and not call.is_method
        effects.prints |= call.prints
        effects.draws |= call.draws
        if call.searches_files:
            effects.reads.add(FOLDER)
        handles = [ref for ref in (*given, *filter(None, [receiver])) if ref.file_mode]
        for handle in handles if call.name not in ("writer", "DictWriter", "flush") else ():
            self.change(handle, Kind.ADD, sources_of(given))
            if "a" in handle.file_mode and call.name != "close":
                effects.outside = effects.outside or "appends to a file"
        if call.writes_file and not handles:
            named = [ref for name, ref in keywords.items() if _PATH_KEYWORD.fullmatch(name)]
            path = _path([*filter(None, [receiver]), *arguments, *named][::-1])
            effects.changes.add((Part(FILES, path), Kind.SET))
        elif call.reads_file and not handles:
            effects.reads.add(Part(FILES, _path([*filter(None, [receiver]), *given])))
        if call.writes_file or handles:
            self.keep(sources_of([*given, *filter(None, [receiver])]) | self.ambient)

    def _note_changes(
        self, call: Call, receiver: Ref | None, given: list[Ref], keywords: dict[str, Ref], sources: frozenset[Part]
    ) -> None:
        if call.name == "backward":
            self.effects.has_backward = True
            self.gradients |= sources | self.ambient
            self.effects.changes.add((GRADIENTS, Kind.SET))
            self.keep(self.gradients)
        if given and (kind := call.changes_first_argument):
            self.change(given[0], kind, sources)
        if "out" in keywords:
            self.change(keywords["out"], Kind.SET, sources)
        kind = call.changes_receiver
        if call.trains:
            # A trainer changes the model that it is given, and a scaler the optimizer.
            trained = [ref for ref in given if any(is_model(v) or is_a(v, OPTIMIZER) for v in ref.values)]
            trained += [ref for ref in given if not ref.values and is_subclass(ref.cls, MODULE, OPTIMIZER)]
            self.train([*trained, *filter(None, [receiver])], kind or Kind.ADD, sources, call.name == "step")
        elif receiver and kind is Kind.SET and any(is_a(value, MODULE) for value in receiver.values):
            holders = self.world.holders
            weights = [weight for value in receiver.values for weight in holders.models_in(value)]
            self.effects.changes |= {(Part(var), kind) for weight in weights for var in holders.of(weight)}
        if receiver and kind:
            self.change(receiver, kind, sources)
            receiver.items += given if call.name in ("append", "add", "extend") else []
        if call.is_discarded and EDIT in self.ambient and not (call.prints or call.draws):
            self.effects.keeps.add(EDIT)  # it is there for an effect, even if we see none

    def _open(self, receiver: Ref | None, arguments: list[Ref], keywords: dict[str, Ref]) -> str:
        given = [*filter(None, [receiver]), *arguments]
        mode = keywords["mode"].value if "mode" in keywords else given[1].value if given[1:] else "r"
        mode = mode if type(mode) is str and "+" not in mode else "a"
        file = Part(FILES, _path(given[:1]))
        if "x" in mode:
            self.effects.outside = self.effects.outside or "makes a file"
        if "r" in mode:
            self.effects.reads.add(file)
        elif "w" in mode:
            self.effects.changes.add((file, Kind.SET))
        return mode


def _described(
    callee: Ref, arguments: list[Ref], keywords: dict[str, Ref], is_discarded: bool
) -> tuple[Call, Ref | None]:
    """A library call, and the object whose method it is."""
    receiver, name = callee.method or (None, "")
    options = frozenset((key, ref.value) for key, ref in keywords.items() if type(ref.value) in (str, bool))
    has_arguments = bool(arguments or keywords)
    if receiver is None or is_a(receiver.value, types.ModuleType):
        is_described = callable(callee.value) and type(callee.value).__module__ in ("builtins", "abc")
        module = getattr(callee.value, "__module__", None) if is_described else None
        name = name or (str(getattr(callee.value, "__name__", "")) if is_described else "")
        module = module or callee.module or "".join(map(class_module, callee.classes[:1]))
        command = next((ref.value for ref in arguments[:1] if type(ref.value) is str), "")
        return Call(name, module, None, False, is_discarded, has_arguments, options, command), None
    cls = receiver.value if is_a(receiver.value, type) else next(iter(receiver.classes), None)
    base = next((base for base in mro(cls) if not is_users_class(base)), object) if cls else None
    module = class_module(base) if base else receiver.module
    return Call(name, module, cls, True, is_discarded, has_arguments, options), receiver


def _path(refs: list[Ref]) -> str | None:
    return next(filter(None, (path_of(ref.value) for ref in refs)), None)
