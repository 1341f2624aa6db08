"""All that a click displaces in the kernel: bindings, objects, code and random state."""

from __future__ import annotations

import contextlib
import sys
import types
from collections.abc import Iterator
from typing import Any

from trainwatch.libraries.ipython import is_own_name
from trainwatch.libraries.others import FILE, log_files
from trainwatch.libraries.pytorch import own_buffers
from trainwatch.model.refusal import Refused
from trainwatch.plan.dataflow.calls import GENERATORS
from trainwatch.plan.dataflow.effects import Kind, Var
from trainwatch.plan.dataflow.holders import ATOMS, Holders, has_graph, is_closed, is_model, parts
from trainwatch.plan.plan import Plan
from trainwatch.plan.swap import extended, swappable
from trainwatch.plan.undo.copies import PutBack, keep, size_of
from trainwatch.plan.undo.process import read_process, set_process
from trainwatch.values import LOADER, MODULE, OPTIMIZER, is_a

_DATA = (LOADER, "torch.utils.data.Dataset")
_LARGE_DATA = 32 << 20  # such an array inside an object, and in no model, is taken for data that is only read
_NOTABLE_BYTES, _NOTABLE_PARTS = 1 << 20, 1000
_ABSENT: Any = object()
_CODE = Var(0, "code")


class Keepsake:
    def __init__(self, plan: Plan) -> None:
        """It only finds the objects. `taken` copies them."""
        holders = plan.flow.holders
        homes = [plan.flow.notebook.namespace, *map(vars, plan.flow.modules.values())]
        homes += [plan.halt.script.context.globals] if plan.halt.script else []
        self._tables = {id(table): table for table in homes}
        self._error_id = plan.halt.run.error_id
        effects, renewed = plan.effects, plan.slices[-1].wake.renewed
        changed = {part.var for part in effects.changed(Kind.SET, Kind.ADD) if part.var.is_real}
        used = {part.var for part in (*effects.reads, *effects.changed(Kind.MODE))}
        if effects.has_backward:  # it adds to the gradients of any model in reach
            changed |= {var for var in used if holders.models_in(holders.value(var))}
        used -= changed
        self._objects = {var: list(_changeable(holders.value(var))) for var in changed - renewed}
        self._objects.update({var: list(_switchable(holders.reach(holders.value(var)))) for var in used - renewed})
        cells = (cell for frame in plan.halt.frames for cell in frame.cells.values())
        self._objects[_CODE] = [*(function for function, *_ in swappable(plan.flow)), *cells]
        self._objects[_CODE] += [*(cls for cls, *_ in extended(plan.flow)), *log_files()]
        everything = {id(value): value for values in self._objects.values() for value in values}
        self.size = sum(map(size_of, everything.values()))
        self.open_files = [value for value in everything.values() if is_a(value, FILE) and not value.closed]
        self.changed = changed | renewed
        rebound = (var for var in effects.binds if var.home in self._tables and type(holders.value(var)) not in ATOMS)
        self._replaced_data = {var for var in rebound if _takes_room(holders.value(var), holders)}
        self._unread = self._replaced_data - {part.var for part in effects.reads}
        self.given_up: set[Var] = set()
        self._bound = {var.name for var in effects.binds}  # `_` may be among them
        self.overtaken: set[str] = set()  # the names that later work has bound again
        self._put_backs: dict[Var, list[PutBack]] = {}
        self._displaced: dict[Var, Any] = {}
        self._ids: dict[Var, int] = {}  # of the values that the click has left

    def keep_code_alone(self) -> None:
        """For a click that runs nothing."""
        self._objects, self.changed, self.size = {_CODE: self._objects[_CODE]}, set(), 0

    def spare_memory(self) -> None:
        """A fix for lack of memory must not keep the large values and the graphs that it replaces."""
        self.given_up = self._replaced_data

    @contextlib.contextmanager
    def taken(self) -> Iterator[None]:
        """The click runs in this block."""
        self._process = self._process_after = read_process()
        for var in self.given_up & self._unread:
            # A backward pass that has failed leaves most of its graph, beside which the next step would not fit.
            if has_graph(self._present(var)):
                self._tables[var.home][var.name] = self._present(var).detach()
        try:
            self._keep_objects()
        except (MemoryError, RuntimeError) as error:  # torch's allocator raises the second
            raise Refused(f"What Undo needs cannot be copied, so the fix was not applied: {error}") from None
        before = {home: dict(table) for home, table in self._tables.items()}
        for var in self.given_up:
            del before[var.home][var.name]
        try:
            yield
        finally:
            self._process_after = read_process()
            for home, table in self._tables.items():
                for name in (name for name in {*table, *before[home]} if name in self._bound or not is_own_name(name)):
                    old = before[home].get(name, _ABSENT)
                    if old is not table.get(name, _ABSENT) and Var(home, name) not in self.given_up:
                        self._displaced[Var(home, name)] = old
            variables = (var for var in (*self._displaced, *self._put_backs) if var.home in self._tables)
            self._ids = {var: id(self._present(var)) for var in variables}
            self.changed |= self._displaced.keys()

    def _keep_objects(self) -> None:
        kept: dict[int, list[PutBack]] = {}
        for var, values in self._objects.items():
            kept.update({id(value): keep(value) for value in values if id(value) not in kept})
            self._put_backs[var] = [put_back for value in values for put_back in kept[id(value)]]
        self._objects, self.open_files = {}, []

    def let_go(self) -> None:
        """What the user has deleted or bound again must be free to go, and so must the frames of a past error."""
        for var in [var for var, known in self._ids.items() if id(self._present(var)) != known]:
            del self._ids[var]
            self._put_backs.pop(var, None)
            if var in self.changed:
                self.changed.remove(var)
                self.overtaken.add(var.name)
            self._displaced.pop(var, None)
        if self._error_id is not None and id(getattr(sys, "last_value", None)) != self._error_id:
            self._error_id = None
            self._put_backs = {var: each for var, each in self._put_backs.items() if var in self._ids or var == _CODE}

    @property
    def rebound(self) -> set[Var]:
        return set(self._displaced)

    def restore(self) -> None:
        """A random stream or a setting that later work has moved stays where it is."""
        for put_back in {id(each): each for all_of in self._put_backs.values() for each in all_of}.values():
            put_back()
        for var, value in self._displaced.items():
            if value is _ABSENT:
                self._tables[var.home].pop(var.name, None)
            else:
                self._tables[var.home][var.name] = value
        now = read_process()
        set_process(
            {name: state for name, state in self._process.items() if now.get(name) == self._process_after.get(name)}
        )

    def _present(self, var: Var) -> Any:
        return self._tables[var.home].get(var.name, _ABSENT)


def _takes_room(value: Any, holders: Holders) -> bool:
    """Undo needs a model and its data whatever they take."""
    if is_a(value, types.ModuleType, *_DATA) or holders.models_in(value):
        return False
    reach = holders.reach(value)
    return any(map(has_graph, reach)) or sum(map(size_of, reach)) >= _NOTABLE_BYTES or len(reach) > _NOTABLE_PARTS


def _changeable(root: Any) -> Iterator[Any]:
    pending, seen = [(root, True)] * (type(root) not in ATOMS), {id(root)}
    for value, counts_whole in pending:
        if is_closed(value) or (is_a(value, *_DATA) and value is not root):
            continue
        if counts_whole or is_model(value) or size_of(value) < _LARGE_DATA:
            yield value
        is_in_model = is_model(value) or is_a(value, OPTIMIZER) or (counts_whole and value is not root)
        for part in parts(value, None):
            if id(part) not in seen:
                seen.add(id(part))
                pending.append((part, is_in_model))


def _switchable(reach: list[Any]) -> Iterator[Any]:
    """What changes by being used: a generator, and a layer's mode and running statistics."""
    for value in reach:
        if is_a(value, *GENERATORS):
            yield value
        elif is_a(value, MODULE):
            yield from (value, *own_buffers(value).values())
