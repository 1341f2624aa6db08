"""Gives a run one of the user's caches, either with its answers or without. Both calls belong inside `box.run`."""

from __future__ import annotations

import errno
import os
from collections.abc import Callable
from typing import Any

from trainwatch.libraries.caches import Recall, memos_of, wrapped_by
from trainwatch.model.diagnosis import Cache
from trainwatch.notebook.history import Notebook
from trainwatch.plan.caches import function_named, table_of
from trainwatch.sandbox.box import Sandbox
from trainwatch.sandbox.scratch import is_path
from trainwatch.sandbox.tripwires import replaced
from trainwatch.values import UNKNOWN, is_plain


def with_answers(box: Sandbox, cache: Cache, notebook: Notebook) -> None:
    """The usual copy of an `lru_cache` starts empty."""
    for memo in reversed(memos_of(function_named(cache.function, notebook))):
        if memo.recall:
            box.stand_in(memo.wrapper, _recalling(box, memo.recall, box.copy(wrapped_by(memo.wrapper))))


def without_answers(box: Sandbox, cache: Cache, notebook: Notebook) -> None:
    function = function_named(cache.function, notebook)
    if cache.file:
        _hide(box, cache.file)
    elif cache.table:
        box.stand_in(table_of(function, cache.table), {})
    else:
        for memo in reversed(memos_of(function)):
            box.stand_in(memo.wrapper, box.copy(wrapped_by(memo.wrapper)))


def _recalling(box: Sandbox, recall: Recall, function: Any) -> Callable[..., Any]:
    def answer(*args: Any, **kwargs: Any) -> Any:
        real = {} if all(map(is_plain, args)) else box.originals()  # `self` is a copy here
        kept = recall(tuple(real.get(id(each), each) for each in args), kwargs)
        return function(*args, **kwargs) if kept is UNKNOWN else box.copy(kept)

    return answer


def _hide(box: Sandbox, file: str) -> None:
    def look(real: Any, path: Any, *args: Any, **kwargs: Any) -> Any:
        if is_path(path) and os.path.abspath(os.fsdecode(path)) == file:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
        return real(path, *args, **kwargs)

    box.undo.enter_context(replaced(box.guard, "os.stat", look))
