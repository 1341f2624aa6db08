"""Rescue: gives names to the trained models that only the last error's frames hold, and saves them on request."""

from __future__ import annotations

import itertools
import os
import sys
import weakref
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from trainwatch.faults import contained
from trainwatch.kernel.cards import Button
from trainwatch.model.refusal import Refused
from trainwatch.notebook.history import Notebook

if TYPE_CHECKING:
    from trainwatch.model.diagnosis import Diagnosis, Fact
    from trainwatch.values.stranded import Stranded


class Rescue:
    """It holds nothing itself: IPython keeps the frames until the next error, and each command looks there."""

    def __init__(self, notebook: Notebook) -> None:
        self.notebook = notebook
        self._model: Callable[[], Any] | None = None  # a weak reference, for the buttons of the card under way
        self._fact: Fact | None = None  # what that card says of it
        self._bound: dict[str, tuple[str, int]] = {}  # what the latest rescue bound: each name's word and id

    def noted(self, error: BaseException, versions: Iterable[Diagnosis]) -> Iterator[Diagnosis]:
        """The versions of a cell's card, which say so if a trained model is about to be lost."""
        note: tuple[Fact, ...] = ()
        with contained:
            note = self._note(error)
        return (replace(card, evidence=(*card.evidence, *note)) for card in versions)

    def mention(self, interrupt: BaseException) -> None:
        """An interrupted cell gets no card, and so one line says it."""
        if interrupt is getattr(sys, "last_value", None) and (models := self._models(interrupt)):
            from trainwatch.render.wording import printable

            print(printable(_offer(models, "the stopped function")))

    def rescue(self, file: str | None = None, model: Callable[[], Any] | None = None) -> None:
        """With `file` it saves a checkpoint too. `model` refers to the one that a card spoke of."""
        from trainwatch.render.wording import printable
        from trainwatch.values import type_name
        from trainwatch.values.stranded import stranded

        namespace, error = self.notebook.namespace, getattr(sys, "last_value", None)
        found = stranded(error, self.notebook) if error else []
        work = found or self._rescued_before()
        if model and not any(each.value is model() for each in work):
            raise Refused("This card's model is gone: IPython keeps the frames of the last error only.")
        if not work:
            raise Refused("The last error's frames hold no trained model that the notebook has no name for.")
        if found:
            names = [self._bind(each) for each in found]
            self._bound = {name: (each.name, id(each.value)) for name, each in zip(names, found)}
        width = max(map(len, self._bound))
        lines = [f"  {name:{width}}  {type_name(namespace[name])}" for name in self._bound if name in namespace]
        print(printable("\n".join(["Rescued:" if found else "Already rescued:", *lines])))
        if file:
            _save(work, file)
        elif any(each.is_model for each in work):
            print(f"To save a checkpoint: %trainwatch rescue {_free_file()}")

    def _note(self, error: BaseException) -> tuple[Fact, ...]:
        from trainwatch.model.diagnosis import Fact

        models = self._models(error)
        self._model = weakref.ref(models[0].value) if models else None
        if not models:
            return ()
        self._fact = Fact("to rescue", _offer(models, "this error"))
        return (self._fact,)

    def _models(self, error: BaseException) -> list[Stranded]:
        from trainwatch.values.stranded import stranded

        return [each for each in stranded(error, self.notebook) if each.is_model]

    def buttons(self, diagnosis: Diagnosis) -> Iterator[Button]:
        model = self._model
        if model and self._fact in diagnosis.evidence:
            yield Button("Rescue model", lambda: self.rescue(model=model))
            yield Button("Rescue and save checkpoint", lambda: self.rescue(_free_file(), model))

    def _bind(self, each: Stranded) -> str:
        namespace = self.notebook.namespace
        name = next(name for name in _numbered(f"rescued_{each.name.strip('_')}") if name not in namespace)
        namespace[name] = each.value
        return name

    def _rescued_before(self) -> list[Stranded]:
        from trainwatch.values.stranded import Stranded

        namespace = self.notebook.namespace
        kept = ((name, word) for name, (word, key) in self._bound.items() if id(namespace.get(name)) == key)
        return [Stranded(word, name, namespace[name]) for name, word in kept]


def _offer(models: list[Stranded], holder: str) -> str:
    paths, verb = " and ".join(f"`{each.path}`" for each in models[:3]), "are" if models[1:] else "is"
    return f"{paths} {verb} trained, and only {holder} holds the weights. `%trainwatch rescue` keeps them."


def _save(work: list[Stranded], file: str) -> None:
    from trainwatch.render.wording import printable

    states: dict[str, Any] = {}
    for each in (each for each in work if each.has_state):
        states[next(key for key in _numbered(each.name) if key not in states)] = each.value.state_dict()
    if not states:
        raise Refused("A checkpoint is for torch models. `joblib.dump` saves an estimator.")
    path = os.path.abspath(os.path.expanduser(file))
    try:
        output = open(path, "xb")  # noqa: SIM115 (only a file that is ours may be removed below)
    except OSError as error:
        raise Refused(f"No checkpoint was saved as {path}: {error.strerror}.") from None
    try:
        with output:
            sys.modules["torch"].save(states, output)
    except BaseException as error:
        os.remove(path)
        raise Refused(f"No checkpoint was saved as {path}: {error or type(error).__name__}") from None
    print(printable(f"Saved the `state_dict` of {', '.join(states)} in {path}."))


def _numbered(stem: str) -> Iterator[str]:
    return itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(2)))


def _free_file() -> str:
    return next(f"{stem}.pt" for stem in _numbered("rescued") if not os.path.lexists(f"{stem}.pt"))
