"""What the rules on worker processes share."""

from __future__ import annotations

from typing import Any

from trainwatch.capture.crash import Crash
from trainwatch.libraries.loaders import Iteration
from trainwatch.libraries.passes import loader_over
from trainwatch.origin.expr import Expr
from trainwatch.values import LOADER, attribute, is_a


def running_loader(crash: Crash) -> Any:
    """The loader whose workers were starting or loading."""
    for frame in reversed(crash.frames):
        if frame.module == "torch.utils.data.dataloader":
            if is_a(frame["self"], LOADER):
                return frame["self"]
            dataset = Iteration(frame["self"]).dataset
            loaders = [each for each in crash.variables(LOADER).values() if attribute(each, "dataset") is dataset]
            if (loader := next(iter(loaders), None)) is not None or (loader := loader_over(dataset)) is not None:
                return loader
    return None


def loader_call(crash: Crash) -> Expr | None:
    """The user's `DataLoader(...)` for that loader."""
    loader = running_loader(crash)
    if loader is not None and (call := crash.construction(loader)):
        return call
    written = (part for site in reversed(crash.sites) for part in site.at(getattr(site.node, "iter", site.node)).walk())
    return next((step for part in written for step in part.aliases() if step.builds(LOADER)), None)


def is_from_notebook(value: Any) -> bool:
    """Whether it is a function, or an object of a class, that only this kernel can find by its name."""
    is_routine = is_a(value, type, "types.FunctionType")
    return getattr(value if is_routine else type(value), "__module__", None) == "__main__"
