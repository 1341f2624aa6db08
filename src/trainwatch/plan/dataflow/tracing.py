"""Reads statements in the order in which they would run, and follows the user's own functions. It runs nothing."""

from __future__ import annotations

import ast
import builtins
import contextlib
import sys
import types
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from trainwatch.libraries.others import FILE
from trainwatch.notebook import syntax
from trainwatch.notebook.history import is_users_module
from trainwatch.notebook.source import MAGIC
from trainwatch.plan.dataflow.calling import Caller
from trainwatch.plan.dataflow.effects import EDIT, Kind, Part, Var, answers_at
from trainwatch.plan.dataflow.holders import ATOMS, parts
from trainwatch.plan.dataflow.refs import Ref, Scope, either, sources_of
from trainwatch.plan.revision import defaults
from trainwatch.values import ARRAYS, FRAME, MODULE, UNKNOWN, attribute, fields, is_a, item

_HARMLESS_MAGICS = ("%matplotlib", "%config", "%load_ext", "%autoreload", "%gpumem", "%xmode", "%env", "%pwd")
_SETTINGS = ("argparse.Namespace", "types.SimpleNamespace")
_LONGEST_PATH = 200  # of a class or function, by its module
_MOVES = {"to", "cuda", "cpu", "eval", "train"}


class Tracer(Caller):
    """Adds to `effects` what the statements and expressions that it is given may do."""

    _is_in_loop = False
    _outside_the_edit: frozenset[Part] = frozenset()  # `ambient`, less what the statement being read has added

    # Statements

    def block(self, statements: list[ast.stmt], scope: Scope) -> None:
        """Old and new versions of an edited statement are both read, and all that they touch comes from `EDIT`."""
        revision = self.world.revision_of(scope.context.source)
        for pair in revision.pairs(statements):
            if pair.old and self._skips(pair.old, scope):
                continue
            self.edits_read += revision.is_reworded(pair)
            outer, self._outside_the_edit = self._outside_the_edit, self.ambient
            with self._under(frozenset([EDIT] if revision.is_reworded(pair) else [])):
                if pair.old:
                    self.statement(pair.old, scope)
                if pair.new and revision.is_reworded(pair):
                    self.statement(pair.new, scope)
            self._outside_the_edit = outer

    def statement(self, node: Any, scope: Scope) -> None:
        if self._skips(node, scope):
            return
        if reader := getattr(self, f"read_{type(node).__name__}", None):
            reader(node, scope)
        else:
            self._children(node, scope)

    def _skips(self, node: ast.AST, scope: Scope) -> bool:
        self.met[scope.context.source].add(node)
        return node in self.skipped

    def read_Module(self, node: ast.Module, scope: Scope) -> None:
        self.block(node.body, scope)

    def read_Expr(self, node: ast.Expr, scope: Scope) -> None:
        if isinstance(node.value, ast.Call):
            self.read_Call(node.value, scope, is_discarded=True)
        else:
            self.expression(node.value, scope)

    def read_Assign(self, node: Any, scope: Scope) -> None:
        if node.value is None:
            return
        value = self.expression(node.value, scope)
        for target in getattr(node, "targets", None) or [node.target]:
            if not self._only_moves(target, node.value, scope):
                is_update = not isinstance(target, ast.Name) and ast.unparse(target) in ast.unparse(node.value)
                self.assign(target, value, scope, Kind.ADD if is_update else Kind.SET)

    read_AnnAssign = read_Assign

    def _only_moves(self, target: ast.expr, value: ast.expr, scope: Scope) -> bool:
        """`model = model.to(device)` leaves the name with the object that it had."""
        if not isinstance(target, ast.Name) or syntax.called_name(value) not in _MOVES:
            return False
        receiver = getattr(getattr(value, "func", None), "value", None)
        return getattr(receiver, "id", None) == target.id and is_a(self.load(target.id, scope).value, MODULE)

    def read_AugAssign(self, node: ast.AugAssign, scope: Scope) -> None:
        before, value = self.expression(node.target, scope), self.expression(node.value, scope)
        if any(is_a(each, list, dict, set, *ARRAYS) for each in before.values):
            self.change(before, Kind.ADD, value.sources)
        self.assign(node.target, replace(before, sources=before.sources | value.sources), scope, Kind.ADD)

    def read_Delete(self, node: ast.Delete, scope: Scope) -> None:
        for target in node.targets:
            if not isinstance(target, ast.Name):
                self.assign(target, Ref(), scope, Kind.ADD)
            elif isinstance(var := scope.holder_of(target.id), Var):
                self.effects.deletes.add(var)

    def read_Return(self, node: Any, scope: Scope) -> Ref:
        result = self.expression(node.value, scope) if node.value else Ref()
        scope.results.append(replace(result, sources=result.sources | self.ambient))
        return Ref()

    read_Yield = read_YieldFrom = read_Return

    def read_If(self, node: ast.If, scope: Scope) -> None:
        with self._under(self.expression(node.test, scope).sources):
            self._branches([node.body, node.orelse], scope)

    def read_While(self, node: ast.While, scope: Scope) -> None:
        with self._under(self.expression(node.test, scope).sources):
            self._turns(node, scope)

    def read_For(self, node: Any, scope: Scope) -> None:
        items = self.expression(node.iter, scope)
        self.assign(node.target, self.iterate(items), scope)
        with self._under(items.sources):
            self._turns(node, scope)

    read_AsyncFor = read_For

    def read_With(self, node: Any, scope: Scope) -> None:
        for each in node.items:
            self.read_withitem(each, scope)
        self.block(node.body, scope)

    read_AsyncWith = read_With

    def read_withitem(self, node: ast.withitem, scope: Scope) -> None:
        manager = self.expression(node.context_expr, scope)
        self.run_protocol(manager, ("__enter__", "__exit__"))
        if node.optional_vars:
            self.assign(node.optional_vars, manager, scope)

    def read_Try(self, node: Any, scope: Scope) -> None:
        self.block(node.body, scope)
        self._branches([node.orelse, *(handler.body for handler in node.handlers)], scope)
        self.block(node.finalbody, scope)

    read_TryStar = read_Try

    def read_Match(self, node: Any, scope: Scope) -> None:
        with self._under(self.expression(node.subject, scope).sources):
            self._branches([*(case.body for case in node.cases), []], scope)

    def read_FunctionDef(self, node: Any, scope: Scope) -> None:
        given = [*node.decorator_list, *defaults(node)]
        sources = sources_of([self.expression(each, scope) for each in given])
        self.bind(node.name, Ref(sources=sources, function=(node, scope)), scope)

    read_AsyncFunctionDef = read_FunctionDef

    def read_ClassDef(self, node: ast.ClassDef, scope: Scope) -> None:
        bases = [self.expression(each, scope) for each in (*node.bases, *node.decorator_list)]
        body = Scope(scope.context, frozenset(syntax.bindings(node)), scope)
        self.block(node.body, body)
        earlier = scope.context.table_of(node.name).get(node.name)  # it stands in for the class to come
        known = (earlier,) if is_a(earlier, type) else ()
        self.bind(node.name, Ref(known, sources=sources_of([*bases, *body.names.values()])), scope)

    def read_Import(self, node: ast.Import, scope: Scope) -> None:
        for alias in node.names:
            module = sys.modules.get(alias.name if alias.asname else alias.name.partition(".")[0])
            self.bind(syntax.bound_name(alias) or "", Ref((module,) if module else (), module=alias.name), scope)

    def read_ImportFrom(self, node: ast.ImportFrom, scope: Scope) -> None:
        package = str(scope.context.globals.get("__package__") or "").rsplit(".", max(node.level - 1, 0))[0]
        name = ".".join(filter(None, [package if node.level else "", node.module]))
        module = Ref((sys.modules[name],) if name in sys.modules else (), module=name)
        for alias in node.names:
            everything = [each for each in fields(module.value) if not each.startswith("_")]
            for member in everything if alias.name == "*" else [alias.name]:
                self.bind(alias.asname or member, self.member(module, member), scope)

    def _turns(self, loop: Any, scope: Scope) -> None:
        """A second reading finds what one turn leaves for the training in the next. The outermost loop's is enough."""
        is_outermost, self._is_in_loop = not self._is_in_loop, True
        self.block(loop.body, scope)
        if is_outermost and self.effects.trains:
            self.summaries.clear()
            self.block(loop.body, scope)
        self._is_in_loop = not is_outermost
        self._branches([loop.orelse, []], scope)

    def _branches(self, blocks: list[list[ast.stmt]], scope: Scope) -> None:
        before, after = set(self.effects.surely_binds), []
        for block in blocks:
            self.effects.surely_binds = set(before)
            self.block(block, scope)
            after.append(self.effects.surely_binds)
        self.effects.surely_binds = set.intersection(*after)

    @contextlib.contextmanager
    def _under(self, sources: frozenset[Part]) -> Iterator[None]:
        """All that happens in the block depends on these."""
        outer, self.ambient = self.ambient, self.ambient | sources
        yield
        self.ambient = outer

    # Names

    def assign(self, target: Any, value: Ref, scope: Scope, kind: Kind = Kind.SET) -> None:
        if isinstance(target, ast.Name):
            self.bind(target.id, value, scope)
        elif isinstance(target, (ast.Tuple, ast.List)):
            is_parallel = len(value.items) == len(target.elts)
            for index, element in enumerate(target.elts):
                part = value.items[index] if is_parallel else self.iterate(value)
                self.assign(element, replace(part, sources=part.sources | value.sources), scope, kind)
        elif isinstance(target, ast.Starred):
            self.assign(target.value, value, scope, kind)
        else:
            self._store(target, value, scope, kind)

    def _store(self, target: Any, value: Ref, scope: Scope, kind: Kind) -> None:
        key = self._key(target, scope)
        holder = self.load(target.value.id, scope, key) if key else self.expression(target.value, scope)
        if isinstance(target, ast.Subscript):
            self.expression(target.slice, scope)
            holder.items.append(value)
        elif is_a(holder.value, types.ModuleType):
            return self.bind_variable(Var(id(vars(holder.value)), target.attr), value)
        else:
            holder.fields[target.attr] = self._with_ambient(value)
            holder = replace(holder)  # its other attributes do not come from this value
        is_switch = getattr(target, "attr", None) in ("grad", "requires_grad")
        return self.change(holder, Kind.MODE if is_switch else kind, value.sources, key)

    def bind(self, name: str, value: Ref, scope: Scope) -> None:
        holder = scope.holder_of(name)
        if isinstance(holder, Var):
            self.bind_variable(holder, value)
        else:
            holder.names[name] = self._with_ambient(value)

    def bind_variable(self, var: Var, value: Ref) -> None:
        live = self.world.holders.value(var)
        if not value.classes and live is not None:  # what the name has now is of the kind that it will get
            value = replace(value, cls=type(live))
        self.bound[var] = self._with_ambient(value)
        self.keep(self.bound[var].sources)
        self.effects.binds.add(var)
        self.effects.surely_binds.add(var)

    def _with_ambient(self, value: Ref) -> Ref:
        return value if self.ambient <= value.sources else replace(value, sources=value.sources | self.ambient)

    def load(self, name: str, scope: Scope, key: str | None = None) -> Ref:
        holder = scope.holder_of(name)
        if isinstance(holder, Scope):
            return holder.names.setdefault(name, Ref())
        if holder not in self.bound and not self.world.holders.is_bound(holder) and hasattr(builtins, name):
            return Ref((getattr(builtins, name),))
        return self._variable(holder, key)

    def _variable(self, var: Var, key: str | None = None) -> Ref:
        self.sources_read += self.bound[var].sources if var in self.bound else ()
        if var in self.effects.surely_binds:
            return self.bound[var]
        part = Part(var, key)
        self.sources_read.append(part)
        self.effects.reads.add(part)
        if part not in self.loaded:
            value = self.world.holders.value(var, UNKNOWN)
            mode = str(attribute(value, "mode")) if is_a(value, FILE) else ""
            known = () if value is UNKNOWN else (value,)
            self.loaded[part] = Ref(known, frozenset([part]), frozenset([part]), is_variable=True, file_mode=mode)
        return either([self.loaded[part], self.bound[var]]) if var in self.bound else self.loaded[part]

    def _key(self, node: Any, scope: Scope) -> str | None:
        """The entry of a variable that `cfg["lr"]` or `cfg.lr` names, where entries do not depend on each other."""
        var = scope.holder_of(node.value.id) if isinstance(node.value, ast.Name) else None
        if not isinstance(var, Var):
            return None
        value = self.world.holders.value(var)
        if isinstance(node, ast.Subscript):
            key = node.slice.value if isinstance(node.slice, ast.Constant) else None
            return key if type(key) is str and is_a(value, dict, FRAME) else None
        cls = value if is_a(value, type) else type(value)
        is_plain = is_a(value, *_SETTINGS) or (is_users_module(cls.__module__) and not is_a(value, MODULE))
        is_computed = hasattr(type(vars(cls).get(node.attr)), "__get__") or callable(attribute(value, node.attr))
        return str(node.attr) if is_plain and not is_computed else None

    # Expressions

    def expression(self, node: Any, scope: Scope) -> Ref:
        reader = getattr(self, f"read_{type(node).__name__}", None)
        return reader(node, scope) if reader else Ref(sources=sources_of(self._children(node, scope)))

    def _children(self, node: ast.AST, scope: Scope) -> list[Ref]:
        return [self.expression(child, scope) for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]

    def read_Constant(self, node: ast.Constant, scope: Scope) -> Ref:
        return self._noted(Ref((node.value,)))

    def _noted(self, ref: Ref) -> Ref:
        if type(ref.value) is str and len(ref.value) < _LONGEST_PATH:
            self.words.add(ref.value.replace(":", ".").rpartition(".")[2])
        return ref

    def read_Name(self, node: ast.Name, scope: Scope) -> Ref:
        return self._noted(self.load(node.id, scope))

    def read_NamedExpr(self, node: ast.NamedExpr, scope: Scope) -> Ref:
        value = self.expression(node.value, scope)
        self.assign(node.target, value, scope)
        return value

    def read_Attribute(self, node: ast.Attribute, scope: Scope) -> Ref:
        return self._noted(self.member(self._holder(node, scope), node.attr))

    def _holder(self, node: Any, scope: Scope) -> Ref:
        key = self._key(node, scope)
        return self.load(node.value.id, scope, key) if key else self.expression(node.value, scope)

    def member(self, whole: Ref, name: str) -> Ref:
        if name in whole.fields:
            return whole.fields[name]
        if is_a(whole.value, types.ModuleType):
            module = str(fields(whole.value).get("__name__"))
            if is_users_module(module) or (module, name) == ("sys", "argv"):
                return self._variable(Var(id(vars(whole.value)), name))
            found = attribute(whole.value, name)
            return Ref(() if found is UNKNOWN else (found,), module=module, method=(whole, name))
        objects = () if whole.above else whole.values  # what `super()` has is not the object's own
        values = tuple(found for value in objects if (found := attribute(value, name)) is not UNKNOWN)
        self.run_property(whole, name)
        return Ref(values, whole.owners, whole.sources, None, whole.module, method=(whole, name))

    def read_Subscript(self, node: ast.Subscript, scope: Scope) -> Ref:
        whole, index = self._holder(node, scope), self.expression(node.slice, scope)
        found = item(whole.value, index.value) if is_a(whole.value, dict, list, tuple) else UNKNOWN
        part = self.element(whole) if found is UNKNOWN else Ref((found,), whole.owners)
        self.run_protocol(whole, ("__getitem__",))
        return replace(part, sources=whole.sources | index.sources)

    def element(self, whole: Ref) -> Ref:
        """Any item of a container."""
        containers = [value for value in whole.values if is_a(value, dict, list, tuple, set, "torch.nn.ModuleList")]
        live = tuple(part for value in containers for part in parts(value, 8) if type(part) not in ATOMS)
        return either([Ref(live, whole.owners, whole.sources, module=whole.module), *whole.items])

    def read_List(self, node: Any, scope: Scope) -> Ref:
        items = self._children(node, scope)
        cls = {ast.List: list, ast.Tuple: tuple, ast.Set: set, ast.Dict: dict}[type(node)]
        return Ref(sources=sources_of(items), cls=cls, items=items)

    read_Tuple = read_Set = read_Dict = read_List

    def read_IfExp(self, node: Any, scope: Scope) -> Ref:
        return replace(either(self._children(node, scope)), is_variable=False)

    read_BoolOp = read_Starred = read_Await = read_IfExp

    def read_Lambda(self, node: ast.Lambda, scope: Scope) -> Ref:
        return Ref(function=(node, scope))

    def read_ListComp(self, node: Any, scope: Scope) -> Ref:
        targets = (each for loop in node.generators for each in ast.walk(loop.target))
        inner = Scope(scope.context, frozenset(each.id for each in targets if isinstance(each, ast.Name)), scope)
        used = []
        for loop in node.generators:
            used.append(self.expression(loop.iter, inner))
            self.assign(loop.target, self.iterate(used[-1]), inner)
            used += [self.expression(test, inner) for test in loop.ifs]
        items = self._children(node, inner)
        return Ref(sources=sources_of([*used, *items]), cls=list, items=items)

    read_SetComp = read_DictComp = read_GeneratorExp = read_ListComp

    def _named_in_text(self, call: ast.Call, scope: Scope) -> dict[str, Ref]:
        return {f"@{name}": self.load(name, scope) for name in syntax.names_in_text(call)}

    def read_Call(self, node: ast.Call, scope: Scope, is_discarded: bool = False) -> Ref:
        if syntax.called_name(node) == MAGIC:
            if not scope.context.source.span(node.lineno).source.startswith(_HARMLESS_MAGICS):
                self.effects.outside = self.effects.outside or "runs a magic or a shell command"
            return Ref()
        if syntax.called_name(node) in ("exists", "isfile", "is_file"):
            self.effects.reads.add(answers_at(scope.context.source.span(node.func.end_lineno or node.lineno)))
        ambient = self.ambient
        if node in self.world.revision_of(scope.context.source).untouched:
            self.ambient = self._outside_the_edit
        callee = self.expression(node.func, scope)
        arguments = [self.expression(argument, scope) for argument in node.args]
        keywords = {each.arg or "": self.expression(each.value, scope) for each in node.keywords}
        result = self.call(callee, arguments, {**self._named_in_text(node, scope), **keywords}, scope, is_discarded)
        self.ambient = ambient
        return result
