"""Follows calls into the user's own functions, methods and classes."""

from __future__ import annotations

import ast
import types
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

from trainwatch.libraries.static import class_dict, mro
from trainwatch.notebook import syntax
from trainwatch.plan.dataflow.asides import aside_functions, is_aside_method
from trainwatch.plan.dataflow.changing import Reader, Summary
from trainwatch.plan.dataflow.effects import EDIT, Context, Kind, Part, answers_at
from trainwatch.plan.dataflow.holders import is_users_class
from trainwatch.plan.dataflow.refs import Ref, Scope, all_sources, either, identity, sources_of, with_given
from trainwatch.values import LOADER, MODULE, fields, is_a, is_iterator, is_subclass

_DEEPEST = 20
_MOST_CALLS = 600  # into the user's functions, for one statement
_ITERATING = ("__iter__", "__next__", "__len__", "__getitem__", "__getitems__", "__call__")
_CALLING = ("forward", "__call__")


class Invoker(Reader):
    def iterate(self, items: Ref) -> Ref:
        if any(map(is_iterator, items.values)):
            self.change(items, Kind.ADD, frozenset())
        is_loader = any(is_subclass(cls, LOADER) for cls in items.classes)
        self.effects.is_noisy |= is_loader
        made = self.run_protocol(items, _ITERATING, is_deep=is_loader)
        element = self.element(items)
        return replace(element, sources=element.sources | made | items.sources)

    def call_users(self, callee: Ref, arguments: list[Ref], keywords: dict[str, Ref], scope: Scope) -> Iterator[Ref]:
        if callee.function:
            yield self.enter(*callee.function, arguments, keywords)
        elif callee.value is super:
            yield self._super(scope)
        elif classes := [value for value in callee.values if is_a(value, type) and is_users_class(value)]:
            yield from (self._construct(cls, arguments, keywords) for cls in classes)
        elif callee.method and (methods := self._methods(*callee.method)):
            receiver = replace(callee.method[0], above=None) if callee.method[0].above else callee.method[0]
            for owner, member in methods:
                first = [] if type(member) is staticmethod or is_a(receiver.value, type) else [receiver]
                first = [Ref((owner,))] if type(member) is classmethod else first
                yield from self._invoke(member, [*first, *arguments], keywords, owner)
        elif any(is_subclass(cls, MODULE) or is_users_class(cls) for cls in callee.classes):
            self._note_forward(callee)
            yield Ref(sources=self.run_protocol(callee, _CALLING, True, arguments))
        elif may_be_a_layer(callee):
            for forward in self.world.methods_named("forward"):
                yield from self._invoke(forward, [Ref(sources=callee.sources), *arguments], keywords)
        else:
            for value in callee.values:
                first = [Ref((value.__self__,), callee.owners)] if type(value) is types.MethodType else []
                yield from self._invoke(value, [*first, *arguments], keywords)

    def _note_forward(self, callee: Ref) -> None:
        for model in (value for value in callee.values if is_a(value, MODULE)):
            self.effects.is_noisy |= fields(model).get("training") is True
            self.effects.forwards[id(model)] = model

    def _super(self, scope: Scope) -> Ref:
        while scope.outer and scope.owner is None:
            scope = scope.outer
        if scope.own_names is not None:
            return replace(next(iter(scope.names.values()), Ref()), above=scope.owner)
        variables = scope.context.locals or {}
        return replace(self.load(next(iter(variables), ""), scope), above=variables.get("__class__"))

    def _methods(self, receiver: Ref, name: str) -> list[tuple[type | None, Any]]:
        """The user's methods that an attribute may be. Of an unknown object, that is all of its name."""
        classes = [receiver.value] if is_a(receiver.value, type) else receiver.classes
        if not classes:
            is_users = not receiver.module or receiver.module == "builtins"
            return [(None, method) for method in self.world.methods_named(name)] if is_users else []
        lines = (
            mro(cls)[mro(cls).index(receiver.above) + 1 :] if receiver.above in mro(cls) else mro(cls)
            for cls in classes
        )
        owners = [next((base for base in line if name in class_dict(base)), object) for line in lines]
        return [(owner, class_dict(owner)[name]) for owner in owners if is_users_class(owner)]

    def _construct(self, cls: type, arguments: list[Ref], keywords: dict[str, Ref]) -> Ref:
        instance, edits = Ref(cls=cls, fields=dict(keywords)), self.edits_read
        for name in ("__init__", "__post_init__"):
            for owner, method in self._methods(instance, name):
                list(self._invoke(method, [instance, *arguments], keywords, owner))
        instance.sources = all_sources(instance) | ({EDIT} if self.edits_read > edits else set())
        return instance

    def _invoke(
        self, function: Any, arguments: list[Ref], keywords: dict[str, Ref], owner: type | None = None
    ) -> Iterator[Ref]:
        """Nothing comes of it unless the user's code is in there, perhaps behind a decorator."""
        function = function.__func__ if type(function) in (staticmethod, classmethod, types.MethodType) else function
        found = self.world.definition(function) if type(function) is types.FunctionType else None
        if found:
            cells = zip(function.__code__.co_freevars, function.__closure__ or ())
            closure = {name: Ref((cell.cell_contents,)) for name, cell in cells if cell != types.CellType()}
            outer = Scope(Context(found[1], function.__globals__), frozenset(closure), names=closure)
            yield self.enter(found[0], outer, arguments, keywords, owner)
        elif "__wrapped__" in fields(function) and not is_a(function, type, types.ModuleType):
            yield from self._invoke(fields(function)["__wrapped__"], arguments, keywords, owner)

    def enter(
        self, node: Any, outer: Scope, arguments: list[Ref], keywords: dict[str, Ref], owner: type | None = None
    ) -> Ref:
        """A function is read once for the same objects. Another call only adds the sources of its arguments."""
        self.effects.calls_user_code = True
        given = sources_of([*arguments, *keywords.values()]) | self.ambient
        key = node, id(outer) if outer.outer else 0, *map(identity, arguments), *map(identity, keywords.values())
        if key not in self.summaries:
            self.summaries[key] = Summary()  # in case it calls itself
            self.summaries[key] = self._summarised(lambda: self._read(node, outer, arguments, keywords, owner))
            return self.summaries[key].first
        summary = self.summaries[key]
        self.edits_read += EDIT in summary.reads
        self.sources_read += summary.reads
        self.lasting += summary.lasting
        for sources in (getattr(self.effects, name) for name in summary.lasting):
            sources |= given
        return replace(summary.first, sources=summary.reads | given)

    def _summarised(self, read: Callable[[], Ref]) -> Summary:
        sources, edits, lasting = len(self.sources_read), self.edits_read, len(self.lasting)
        result = read()
        reads = frozenset([*self.sources_read[sources:], *([EDIT] if self.edits_read > edits else [])])
        return Summary(result, reads, frozenset(self.lasting[lasting:]))

    def _read(self, node: Any, outer: Scope, arguments: list[Ref], keywords: dict[str, Ref], owner: type | None) -> Ref:
        if self.depth > _DEEPEST or len(self.summaries) > _MOST_CALLS:
            self.effects.outside = self.effects.outside or "calls more functions than can be followed"
            return Ref()
        self.met[outer.context.source].add(node)
        self.effects.reads.add(answers_at(outer.context.source.span(node.lineno)))
        revision = self.world.revision_of(outer.context.source)
        names = syntax.local_names(node) | syntax.local_names(revision.partner(node) or node)
        scope = Scope(outer.context, names, outer, _parameters(node, arguments, keywords), owner=owner)
        ambient = self.ambient
        if not isinstance(node, ast.Lambda) and revision.has_new_signature(node):
            self.ambient |= {EDIT}
            self.edits_read += 1
        self.depth += 1
        if isinstance(node, ast.Lambda):
            scope.results.append(self.expression(node.body, scope))
        else:
            self.block(node.body, scope)
        self.depth -= 1
        self.ambient = ambient
        result = either(scope.results) if scope.results else Ref()
        result.sources = all_sources(result)
        return Ref(sources=result.sources, items=[result]) if syntax.is_generator(node) else result

    def run_property(self, whole: Ref, name: str) -> None:
        for owner, member in self._methods(whole, name) if whole.classes else ():
            if type(member) is property:
                whole.sources |= sources_of(self._invoke(member.fget, [whole], {}, owner))

    def run_protocol(
        self, ref: Ref, names: Iterable[str] | None, is_deep: bool = False, arguments: Iterable[Ref] = ()
    ) -> frozenset[Part]:
        """What a library calls of the user's: these methods, or all, of an object or of all that it holds.

        The asides of a training have their effects, and are no source of what it leaves behind.
        """
        held = with_given(ref) if is_deep else [ref]
        values = [value for each in held for value in each.values]
        live = [part for value in values for part in self.world.holders.reach(value)] if is_deep else values
        kinds = {id(type(value)): value for value in reversed(live) if is_users_class(type(value))}
        objects = [Ref((value,), ref.owners, ref.sources) for value in kinds.values()]
        built = (each for each in held if not each.values)
        objects += [part for each in built for part in (each, *each.fields.values(), *each.items) if part.cls]
        results: list[Ref] = []
        is_training = self.is_fitting and names is None
        asides: list[tuple[Any, Ref, type | None]] = []
        for each in objects:
            own = (name for cls in each.classes for base in mro(cls) if is_users_class(base) for name in vars(base))
            for name in [name for name in own if name != "__init__"] if names is None else names:
                for owner, method in self._methods(each, name):
                    if is_training and is_aside_method(each.classes[0], name, method):
                        asides.append((method, each, owner))
                    else:
                        results += self._invoke(method, [each, *arguments], {}, owner)
        apart = aside_functions(live) if is_training else set()
        if is_deep:
            results += self.run_functions_in([value for value in live if id(value) not in apart], ref)
        if asides or apart:
            self._run_asides(asides, [value for value in live if id(value) in apart])
        return sources_of(results)

    def _run_asides(self, methods: list[tuple[Any, Ref, type | None]], functions: list[Any]) -> None:
        reader = self._reader_of_asides
        reader.run_functions_in(functions, Ref())
        for method, whole, owner in methods:
            list(reader._invoke(method, [Ref(whole.values, whole.owners, cls=whole.cls)], {}, owner))
        self.effects.add(replace(reader.effects, keeps=set(), trains_on=set()))

    @cached_property
    def _reader_of_asides(self) -> Invoker:
        """Another one, so that their sources get into none of this reader's values."""
        reader = type(self)(self.world, self.skipped)
        reader.met = self.met
        return reader

    def run_functions_in(self, live: Iterable[Any], holder: Ref) -> list[Ref]:
        """Such as a `collate_fn` or a scorer. The methods of a class are not among them."""
        functions = (value for value in live if type(value) is types.FunctionType)
        free = [function for function in functions if "." not in function.__qualname__.rpartition("<locals>.")[2]]
        return [result for function in free for result in self._invoke(function, [Ref(sources=holder.sources)], {})]


def may_be_a_layer(callee: Ref) -> bool:
    """An unknown value that is called, or an unknown attribute of one of the user's objects."""
    if callee.values or callee.cls or callee.function or callee.module:
        return False
    if callee.method is None:
        return True
    whole, name = callee.method
    bases = [base for cls in whole.classes if is_users_class(cls) for base in mro(cls)]
    return bool(bases) and not any(name in class_dict(base) for base in bases)


def _parameters(node: syntax.Function, arguments: list[Ref], keywords: dict[str, Ref]) -> dict[str, Ref]:
    names = [argument.arg for argument in (*node.args.posonlyargs, *node.args.args)]
    given = {**dict(zip(names, arguments)), **keywords}
    rest = [*arguments[len(names) :], *(ref for name, ref in keywords.items() if name not in names)]
    for collector in filter(None, (node.args.vararg, node.args.kwarg)):
        given[collector.arg] = Ref(sources=sources_of(rest), items=rest)
    return given
