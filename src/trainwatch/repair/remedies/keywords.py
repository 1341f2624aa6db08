"""Rewrites all keywords of a call that the installed library no longer takes, and those of the calls beside it.

The library's own words come first. The table of removals is for what it no longer speaks of, and holds where a
signature would mislead. The signatures give the rest.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, field, replace

from trainwatch.capture.crash import Crash
from trainwatch.evidence.code import successors
from trainwatch.evidence.code.accepted import Accepted, accepted_by, fitted_by, keyword_in
from trainwatch.evidence.code.history import nodes_in_cells
from trainwatch.evidence.code.nodes import pairs_in
from trainwatch.evidence.tables import estimators
from trainwatch.machine.versions.installed import module_of, named
from trainwatch.machine.versions.kinds import Keyword
from trainwatch.machine.versions.removals import in_force
from trainwatch.model import costs
from trainwatch.model.phrases import capital, listing, sentences
from trainwatch.notebook import syntax
from trainwatch.origin.building import builder
from trainwatch.origin.expr import Expr
from trainwatch.plan import edits
from trainwatch.plan.edits import Change
from trainwatch.repair.fix import Fix
from trainwatch.repair.mismatch import ABSENT
from trainwatch.repair.operators.keyword import setting
from trainwatch.repair.remedies.keras_calls import input_before
from trainwatch.repair.rewriting.expressions import rename_keyword, rewritten
from trainwatch.repair.rewriting.imports import import_from, reference
from trainwatch.values import UNKNOWN, Role, is_a, is_plain, type_name

Row = tuple[Keyword, str]  # an entry of the table, with its library

_TRAINING = ("fit", "train")
_MOST_ACCOUNTS = 4


@dataclass(frozen=True)
class Step:
    """What becomes of one keyword. Without `new`, `code` or `joins` it leaves the call."""

    old: str
    title: str
    why: str = ""
    new: str = ""  # its new name
    code: str = ""  # the arguments that replace it
    joins: tuple[str, str] | None = None  # a parameter that takes a list, and the item that replaces it there
    changes: Sequence[Change] = field(default_factory=list)  # elsewhere
    cost: costs.Cost | None = None
    is_spelling: bool = False


@dataclass(frozen=True)
class Mending:
    steps: Sequence[Step]  # of the failing call
    fixes: list[Fix]
    only_respells: bool  # one keyword, in one call

    @property
    def account(self) -> str:
        return sentences(*(step.why for step in self.steps[:_MOST_ACCOUNTS]))


def mend(crash: Crash, call: Expr, refused: Sequence[str], row: Row | None = None) -> Mending | None:
    """`refused` are the keywords that the error names, and `row` is the entry that it has matched."""
    accepted = accepted_by(call, crash)
    steps = list(_steps(call, accepted, refused, row, crash))
    if not steps or (refused and steps[0].old != refused[0]):
        return None
    changes, titles = _changes(call, steps), [step.title for step in steps]
    for other in _calls_beside(call):
        sure = [step for step in _steps_beside(other, call, row) if step.cost is None]
        more = _changes(other, sure)
        if more and not any(_overlap(one, two) for one in more for two in changes):
            changes, titles = changes + more, titles + [step.title for step in sure]
    cost = next((step.cost for step in steps if step.cost), None)
    fix = Fix(capital(listing(dict.fromkeys(titles), 4)), changes, cost=cost, needs_proof=cost is not None)
    return Mending(steps, [fix], len(titles) == 1 and steps[0].is_spelling)


def mend_for_a_step(crash: Crash, name: str) -> tuple[Expr, Mending] | None:
    """For `step__name=` in the `fit` of a pipeline, where that step takes it in its constructor."""
    call, running = crash.site, estimators.estimators(crash)
    old = next((each for each in call.keywords if each.endswith(f"__{name}")), None)
    for part in estimators.parts(running[:1]) if old else ():
        made = estimators.built(crash, part) if f"{type_name(part)}.fit(" in crash.message else None
        step = _moved(call, old, made) if old and made and name in accepted_by(made).parameters else None
        if old and step:
            return keyword_in(call, old), Mending([step], [Fix(capital(step.title), _changes(call, [step]))], False)
    return None


def mended_for(call: Expr, function: str, library: str) -> list[Change]:
    """For a call that is about to become one of another function of the library."""
    rows = {old: _row(old, {function}, {module_of(library)}, "") for old in call.keywords}
    steps = (_from_table(call, row, call.keywords[old].value) for old, row in rows.items() if row)
    return _changes(call, [step for step in steps if step])


def leaving_out(call: Expr, old: str) -> Fix:
    step = _dropped(old)
    return Fix(capital(step.title), _changes(call, [step]), cost=step.cost, needs_proof=True)


def spread_key(crash: Crash, call: Expr, old: str) -> Expr | None:
    """Where a dict that is passed with `**` is written with this key, if no other code names the key."""
    texts = [each for each in nodes_in_cells(crash, old, ast.Constant) if each.node.value == old]
    for made in (call.at(each.value).setting for each in call.node.keywords if each.arg is None):
        if made.called == "dict" and old in made.keywords and not texts:
            return keyword_in(made, old)
        for key, _ in pairs_in(made) if len(texts) < 2 else ():
            if getattr(key.node, "value", None) == old:
                return key
    return None


def renamed_key(key: Expr, new: str) -> Fix:
    change = rename_keyword(key, new) if isinstance(key.node, ast.keyword) else rewritten(key, new)
    return Fix(f"Call the key `{new}`", [change], is_traced=True)


def _steps(
    call: Expr, accepted: Accepted, refused: Sequence[str], known: Row | None, crash: Crash | None = None
) -> Iterator[Step]:
    """A keyword without a successor is left out only where another one of the call has one."""
    free, found = accepted.free_in(call), list[Step]()
    is_built = is_a(call.callee, type)
    for old in dict.fromkeys([*refused, *(name for name in call.keywords if name not in accepted.parameters)]):
        names = {call.called, *(accepted.classes if is_built else ())}
        row = known if known and known[0].old == old else None
        row = row or _row(old, names, accepted.libraries, call.called, accepted.classes)
        if row is None and accepted.is_open and old not in refused:
            continue
        value = crash.observe(call.keywords[old]) if crash else call.keywords[old].value
        if new := successors.stated(f"{crash.message if crash else ''}\n{accepted.docs}", old, free):
            step: Step | None = _renamed(old, new, f"The library says that `{new}` replaces `{old}`.")
        elif row:
            step = _from_table(call, row, value)
        else:
            step = _from_signatures(call, accepted, old, value, free)
        if step is None and (found or old not in refused[:1]):
            step = _dropped(old, row[0].note if row else "")
        elif step is None:
            return
        taken = [step.new, *re.findall(r"^(\w+)=", step.code)]
        if twice := next((name for name in taken if name in call.keywords), None):
            step = _dropped(old, f"The call passes `{twice}` already.")
        free = [name for name in free if name not in taken]
        found.append(step)
    yield from found


def _steps_beside(other: Expr, call: Expr, row: Row | None) -> Iterator[Step]:
    # In another function, the same name may stand for another object.
    functions = [getattr(each.enclosing(*syntax.FUNCTIONS), "node", None) for each in (other, call)]
    accepted = accepted_by(other) if other.receiver is None or functions[0] is functions[1] else Accepted()
    is_a_twin = row and other.called == call.called and row[0].old in other.keywords and not accepted.is_users
    if row and is_a_twin and not (row[0].method or accepted.parameters):
        return _steps(other, accepted, [row[0].old], row)
    return _steps(other, accepted, (), None) if accepted.is_of_a_library else iter(())


def _calls_beside(call: Expr) -> Iterator[Expr]:
    """Code that uses one old keyword tends to use more."""
    for node in ast.walk(call.source.tree):
        if isinstance(node, ast.Call) and node.keywords and node is not call.node:
            yield call.at(node)


def _row(old: str, names: set[str], libraries: Set[str], method: str, classes: Sequence[str] = ()) -> Row | None:
    for release, removal in in_force(old):
        if isinstance(removal, Keyword) and module_of(release.library) in libraries:
            owners = set(classes if removal.method == method else ()) if removal.method else names
            if not owners.isdisjoint(removal.functions.split()):
                return removal, release.library
    return None


def _from_table(call: Expr, row: Row, value: object) -> Step | None:
    removal, library = row
    old, given = removal.old, call.keywords[removal.old]
    why = sentences(f"`{old}=` is gone from {named(library)}.", removal.note)
    if removal.new:
        step = _renamed(old, removal.new, sentences(f"`{old}` has become `{removal.new}`.", removal.note))
        return step if removal.is_same else replace(step, cost=costs.guess(removal.note))
    if old == "batch_input_shape":
        moved = input_before(call, given)
        return Step(old, "put an `Input` with that `batch_shape` first", why, changes=moved) if moved else None
    # A variable may have another value in the next call.
    is_fixed = syntax.is_literal((given if given.scope.function else given.setting).node) and is_plain(value)
    template = removal.cases.get(repr(value) if is_fixed else "?", removal.cases.get("*"))
    if template is None:
        return None
    changes: list[Change] = []
    module = reference(call, module_of(library), changes) if "{library}" in template else ""
    code = template.format(given.text, atom=edits.atom(given), library=module)
    if joined := re.match(r"(\w+)\+=", template):
        item = code.partition("+=")[2]
        return Step(old, f"pass `{item}` in `{joined[1]}`", why, joins=(joined[1], item), changes=changes)
    if re.match(r"\w+:", template):
        method, _, argument = code.partition(":")
        uses = (each for each in call.scope.everything() if each.called == method)
        changes = [
            edits.add_argument(each, argument)
            for each in uses
            if getattr(builder(each.receiver), "node", None) is call.node
        ]
        return Step(old, f"pass `{argument}` to `{method}`", why, changes=changes) if changes else None
    if code.startswith("->"):
        if isinstance(call.node.func, ast.Name):
            changes += import_from(call, "sklearn.metrics", code[2:])  # only that module has such
        return Step(old, f"call `{code[2:]}`", why, changes=[*changes, edits.rename(call, code[2:])])
    return Step(old, f"write `{code}`" if code else f"leave out `{old}=`", why, code=code, changes=changes)


def _from_signatures(call: Expr, accepted: Accepted, old: str, value: object, free: list[str]) -> Step | None:
    given = call.keywords[old]
    if call.called in _TRAINING and (holder := fitted_by(call)):
        for built in successors.builders_with(old, [holder], accepted.libraries):
            return _moved(call, old, built)
    if new := successors.respelt(old, free):
        return replace(_renamed(old, new, f"`{old}` is called `{new}`."), is_spelling=True)
    if value is not UNKNOWN and (new := successors.by_its_class(accepted, old, value, free)):
        return _renamed(old, new, f"By its signature, `{new}` is the parameter that takes a `{type_name(value)}`.")
    if new := successors.as_an_option(accepted, old, free):
        why, code = f'`"{old}"` is now a value of `{new}`.', f'{new}="{old}"'
        if isinstance(given.node, ast.Constant):
            return Step(old, f"write `{code}`", why, code=code) if value else Step(old, f"leave out `{old}=`", why)
    for built in successors.builders_with(old, [*call.arguments, *call.keywords.values()], accepted.libraries):
        step = _moved(call, old, built)
        return step and replace(step, cost=costs.guess(f"`{built.called}` has a parameter of that name."))
    if new := successors.shortened(old, free):
        cost = costs.guess(f"Only its name suggests that `{new}` means the same as `{old}`.")
        return replace(_renamed(old, new, f"It has `{new}`."), cost=cost)
    return None


def _moved(call: Expr, old: str, built: Expr) -> Step | None:
    given, holder, name = call.keywords[old], fitted_by(call), old.rpartition("__")[2]
    why = f"`{name}` is a parameter of the constructor `{built.called}`."
    spread = (built.at(each.value).value for each in built.node.keywords if each.arg is None)
    may_be_spread = any(type(each) is not dict or name in each for each in spread)
    if _is_known_at(given, built) and not may_be_spread:
        return Step(old, f"pass `{name}` to `{built.called}`", why, changes=[_setting(built, name, given)])
    if holder and call.called in _TRAINING and built.builds(Role.ESTIMATOR) and not holder.called:
        line = f"{holder.text}.set_params({old}={given.text})"
        return Step(old, f"set `{old}` with `set_params`", why, changes=[edits.insert_before(call, line)])
    return None


def _setting(built: Expr, name: str, given: Expr) -> Change:
    if name in built.keywords:
        return edits.replace(built.keywords[name], given.text)
    return edits.add_argument(built, f"{name}={given.text}")


def _is_known_at(given: Expr, built: Expr) -> bool:
    """Whether it has the same value there."""
    if syntax.is_literal(given.node):
        return True
    made = given.aliases()[1:2] if isinstance(given.node, ast.Name) else []
    is_beside = given.source is built.source and given.scope.function is built.scope.function
    return is_beside and any(each.source is not built.source or each.node.lineno < built.node.lineno for each in made)


def _renamed(old: str, new: str, why: str) -> Step:
    return Step(old, f"write `{new}=`", why, new=new)


def _dropped(old: str, note: str = "") -> Step:
    cost = costs.guess(sentences(f"The value of `{old}` then has no effect.", note))
    return Step(old, f"leave out `{old}=`", f"It has no `{old}` either.", cost=cost)


def _changes(call: Expr, steps: Sequence[Step]) -> list[Change]:
    changes = [change for step in steps for change in step.changes]
    lists: dict[str, list[str]] = {}
    for step in steps:
        if step.joins:
            lists.setdefault(step.joins[0], []).append(step.joins[1])
    gone = []
    for step in steps:
        keyword, name = keyword_in(call, step.old), step.joins[0] if step.joins else ""
        if step.new:
            changes.append(rename_keyword(keyword, step.new))
        elif step.code:
            changes.append(edits.replace(keyword, step.code))
        elif name in lists and name not in call.keywords:
            changes.append(edits.replace(keyword, f"{name}=[{', '.join(lists.pop(name))}]"))
        else:
            gone.append(step.old)
    changes += [_extended(call.keywords[name], ", ".join(items)) for name, items in lists.items()]
    return [*changes, *setting(call, dict.fromkeys(gone, ABSENT))[1]]


def _extended(listed: Expr, items: str) -> Change:
    if isinstance(listed.node, ast.List) and listed.node.elts:
        return edits.after(listed.at(listed.node.elts[-1]), f", {items}")
    is_empty = isinstance(listed.node, (ast.List, ast.Constant))
    return edits.replace(listed, f"[{items}]" if is_empty else f"[*{edits.atom(listed)}, {items}]")


def _overlap(one: Change, other: Change) -> bool:
    return one != other and one.source is other.source and one.start < other.end and other.start < one.end
