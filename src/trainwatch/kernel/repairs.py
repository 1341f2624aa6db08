"""Apply and undo, for every front end. It is the one place that knows which patches are applied."""

from __future__ import annotations

import ast
import contextlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from trainwatch.kernel.cards import Card, Cards
from trainwatch.kernel.recorder import Recorder
from trainwatch.kernel.settings import Settings
from trainwatch.memory.collector import collector_paused
from trainwatch.model.phrases import format_bytes, listing
from trainwatch.model.refusal import Refused
from trainwatch.notebook.history import Notebook
from trainwatch.notebook.source import Source
from trainwatch.notebook.syntax import walk_scope

if TYPE_CHECKING:
    from trainwatch.model.diagnosis import Hindrance, Patch
    from trainwatch.plan.request import Request

if TYPE_CHECKING:
    from trainwatch.kernel.click import Click
    from trainwatch.kernel.memory_click import MemoryClick
    from trainwatch.plan.plan import Plan

_RUN_AGAIN = "Run the failed cell again for a new card."
_GOES_ON = "The run goes on."
_MOST_UNDOS = 20


class AlreadyDone(Refused):
    """A second click, or a click in a second tab."""


class CellFailed(Exception):
    """The texts have changed, but the failed cell has not got to its end."""


@dataclass(frozen=True)
class Intent:
    """What a click is about to do to the cells."""

    request: Request
    cells: list[Source]  # those whose statements run, as they are now
    awaits: bool = False


class Repairs:
    def __init__(self, shell: Any, notebook: Notebook, recorder: Recorder, cards: Cards, settings: Settings) -> None:
        self.shell, self.notebook, self.recorder, self.cards = shell, notebook, recorder, cards
        self.settings = settings
        self.applied: dict[Card, Click | MemoryClick] = {}  # oldest first
        # Each is told of a card's texts as they change, and whether that is an undo.
        self.on_edit: list[Callable[[Card, Request, bool], None]] = []

    def start(self) -> None:
        self.recorder.on_end.append(self._let_go)

    def stop(self) -> None:
        from trainwatch.machine.versions import shims

        self.recorder.on_end.remove(self._let_go)
        self.applied.clear()
        shims.remove_all()

    # Apply

    def intent(self, card: Card, index: int) -> Intent:
        """It raises `Refused` as `apply` would, and changes nothing."""
        with _planning():
            if self._frees(card, index):
                return Intent(self._memory_click(card, index).request, [card.run.source] if card.run else [])
            return self._intent(self._plan(card, index))

    def check_before_stopping(self, card: Card, index: int, cells: Mapping[str, str]) -> None:
        """A run is not stopped for a click that would then be refused. Any thread may call it."""
        from trainwatch.plan.texts import check_texts

        edited = [old for old, _ in self._request(card, index).rewrites]
        check_texts([*edited, *([card.run.source] if card.run else [])], cells, "made", _GOES_ON)

    def apply(self, card: Card, index: int) -> None:
        with contextlib.suppress(StopIteration):  # with nothing to await, it runs to its end at once
            self.apply_awaiting(card, index, can_await=False).send(None)

    async def apply_awaiting(self, card: Card, index: int, can_await: bool = True) -> None:
        from trainwatch.plan.request import name_of
        from trainwatch.render import wording

        if self._frees(card, index):
            self._free(card, index)
            return
        budget, failure = self._budget(), None
        with contextlib.ExitStack() as planning:
            planning.enter_context(_planning())
            click, intent, doubt = self._click(card, index, budget)
            if intent.awaits and not can_await:
                raise Refused(f"{name_of(intent.cells[-1])} uses `await`, so it has to be edited and run by hand.")

            def edited() -> None:
                planning.close()
                self._register(card, click, budget)

            try:
                if doubt:
                    click.edit_only()
                    edited()
                else:
                    failure = await click.carry_out(_was_out_of_memory(card), edited)
            except Refused:
                if self.applied.pop(card, None):
                    self._tell(card, click.request.inverse(), is_undo=True)
                raise
        message = wording.applied(card.diagnosis.offers[index], doubt, click.not_kept)
        self.cards.show_outcome(card, click.request, message, can_undo=True)
        if doubt:
            raise CellFailed("The fix is in the text, and nothing has run.")
        if failure:
            raise CellFailed(f"{name_of(intent.cells[-1])} went on, and ended with `{type(failure).__name__}`.")

    def _frees(self, card: Card, index: int) -> bool:
        """Whether it is a fix of `%gpumem`. No cell has failed then, so there is nothing to plan or to go on with."""
        self._request(card, index)
        return bool(card.diagnosis.offers[index].frees)

    def _free(self, card: Card, index: int) -> None:
        from trainwatch.memory.report import came_back
        from trainwatch.render import wording

        with _planning():
            click = self._memory_click(card, index)
            returned = click.carry_out()
        self._register(card, click, self._budget())
        message = wording.freed(card.diagnosis.offers[index], came_back(returned))
        self.cards.show_outcome(card, click.request, message, can_undo=True)

    def _memory_click(self, card: Card, index: int) -> MemoryClick:
        from trainwatch.kernel.memory_click import RUN_AGAIN, MemoryClick
        from trainwatch.plan.texts import check_texts

        request = self._request(card, index)
        check_texts((old for old, _ in request.rewrites), self._cells(card), "made", RUN_AGAIN)
        return MemoryClick(self.shell, self.notebook, self.recorder, request, card.diagnosis.offers[index])

    def _click(self, card: Card, index: int, budget: int) -> tuple[Click, Intent, Hindrance | None]:
        from trainwatch.model.diagnosis import Hindrance

        plan = self._plan(card, index)
        from trainwatch.kernel.click import Click

        click, doubt = Click(self.shell, self.notebook, self.recorder, plan, budget), self._doubt(card, index, plan)
        if click.size > budget and not doubt:
            reason = f"changes {format_bytes(click.size)}, and Undo can keep {format_bytes(budget)}"
            doubt = Hindrance(plan.restart.context.source.span(plan.restart.node.lineno), reason)
        return click, self._intent(plan), doubt

    def _plan(self, card: Card, index: int) -> Plan:
        """It is made anew, from the notebook and the kernel as they are now."""
        from trainwatch.machine.versions import shims
        from trainwatch.plan.halt import last_halt, whole_halt
        from trainwatch.plan.preview import cells_of
        from trainwatch.plan.texts import check_texts
        from trainwatch.repair.planning import planner_for

        request, run = self._request(card, index), card.run
        if run is None or any(each.source.key == run.source.key for each in self.notebook.runs_since(run.began)):
            raise Refused("The failed cell has run again since this card was made. Its last run has the card to use.")
        if request.shim and not shims.exists(request.shim):
            raise Refused(f"There is no shim called {request.shim}.")
        cells = self._cells(card)
        check_texts([*(old for old, _ in request.rewrites), *request.starts], cells, "made", _RUN_AGAIN)
        halt = whole_halt(self.notebook, run, run.failed_line) if request.redoes else last_halt(self.notebook, run)
        plan = planner_for(self.notebook, halt).plan(request)
        check_texts([run.source] if plan.doubt else cells_of(plan), cells, "made", _RUN_AGAIN)
        unannounced = set(plan.losses.trained) - set(card.diagnosis.offers[index].resets)
        if unannounced and not self._doubt(card, index, plan):
            names = listing(f"`{name}`" for name in sorted(unannounced))
            raise Refused(f"The fix would now replace {names}, trained since this card was made. {_RUN_AGAIN}")
        return plan

    def _request(self, card: Card, index: int) -> Request:
        if card in self.applied:
            raise AlreadyDone("This card's fix is already applied.")
        if not 0 <= index < len(card.requests):
            count = len(card.requests)
            raise Refused(f"There is no fix {index + 1}: the card has {count}." if count else "The card has no fix.")
        request = card.requests[index]
        if isinstance(request, str):
            raise Refused(f"{request} {_RUN_AGAIN}")
        return request

    def _doubt(self, card: Card, index: int, plan: Plan) -> Hindrance | None:
        """A button that says that it only edits runs nothing, even where that has become possible."""
        from trainwatch.model.diagnosis import Hindrance

        patch: Patch = card.diagnosis.offers[index]
        return Hindrance(plan.doubt.span, plan.doubt.reason) if plan.doubt else patch.doubt

    def _intent(self, plan: Plan) -> Intent:
        from trainwatch.plan.preview import cells_of

        if plan.doubt:
            return Intent(plan.request, [plan.halt.run.source])
        running = plan.slices[0].entries[-1]
        statements = [*(entry.new for entry in plan.again if entry.run), running.old, *(n for _, n in plan.rest(0))]
        return Intent(plan.request, cells_of(plan), any(_awaits(node) for node in statements if node))

    def _budget(self) -> int:
        from trainwatch.machine import ram

        return min(self.settings.undo_memory, ram.ram().available // 2)

    def _register(self, card: Card, click: Click | MemoryClick, budget: int) -> None:
        """The oldest clicks give way to the budget."""
        self.applied[card] = click
        for old in list(self.applied)[:-1]:
            if len(self.applied) > _MOST_UNDOS or sum(each.size for each in self.applied.values()) > budget:
                del self.applied[old]
                old.requests = ["This card's fix was applied."] * len(old.requests)
        self._tell(card, click.request, is_undo=False)

    # Undo

    def undo_intent(self, card: Card | None) -> Intent:
        """Without a card it is about the latest fix. It raises `Refused` as `undo` would, and changes nothing."""
        from trainwatch.plan.texts import check_texts

        card = self.to_undo(card)
        request, cells = self.applied[card].request.inverse(), self._cells(card)
        if not card.in_document:  # the kernel does not know whether a text that it has not run was copied
            cells.update({new.key: new.text for new, old in request.cells if cells.get(old.key) == old.text})
        check_texts((new for new, _ in request.rewrites), cells, "applied", "Undo would overwrite that edit.")
        with _planning():
            obstacle = self.applied[card].obstacle_to_undo()
        if obstacle:
            raise Refused(f"Since the fix, {obstacle}. Undo would lose that work, so nothing has changed.")
        return Intent(request, [])

    def undo(self, card: Card | None = None) -> None:
        request, card = self.undo_intent(card).request, self.to_undo(card)
        click = self.applied[card]
        click.undo()
        del self.applied[card]
        self.cards.last = card  # and no card that the click's run has led to
        card.requests = [each if isinstance(each, str) else replace(each, follows_undo=True) for each in card.requests]
        self._tell(card, request, is_undo=True)
        self.cards.show_outcome(card, request, click.said_after_undo(), can_undo=False)

    def to_undo(self, card: Card | None) -> Card:
        if not self.applied or (card and card not in self.applied):
            raise (AlreadyDone if card else Refused)("There is no fix to undo.")
        latest = list(self.applied)[-1]
        if card and card is not latest:
            raise Refused("A later fix builds on this one. Undo that first.")
        return latest

    # Both

    def _tell(self, card: Card, request: Request, is_undo: bool) -> None:
        if card.in_document:
            new = (replace(rewrite.new, cell=None) for rewrite in request.cells)
            self.notebook.document = self.notebook.with_sources(new).document
        for listener in self.on_edit:
            listener(card, request, is_undo)

    def _cells(self, card: Card) -> dict[str, str]:
        """The document is no guide to cells that came from elsewhere, such as a console on the same kernel."""
        sources = self.notebook.document if card.in_document else (run.source for run in self.notebook.runs)
        return {source.key: source.text for source in sources}

    def _let_go(self, *_: object) -> None:
        for click in self.applied.values():
            click.let_go()


def _planning() -> contextlib.AbstractContextManager[None]:
    """A plan refers to the user's objects from within cycles, and must not keep them until a full collection."""
    return collector_paused(then_collect_young=True)


def _was_out_of_memory(card: Card) -> bool:
    error = card.diagnosis.error
    return card.diagnosis.rule == "ram-guard" or bool(error and error.is_out_of_memory)


def _awaits(statement: ast.stmt) -> bool:
    nodes = walk_scope(ast.Module([statement], []))
    return any(isinstance(node, (ast.Await, ast.AsyncFor, ast.AsyncWith)) for node in nodes)
