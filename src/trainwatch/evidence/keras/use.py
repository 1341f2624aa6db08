"""The user's call of a model that has failed, with its live model and its data."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from trainwatch.capture.crash import Crash
from trainwatch.evidence.data import Data
from trainwatch.evidence.keras.code import ModelCode, leaves_of
from trainwatch.evidence.keras.feeds import Feed
from trainwatch.evidence.keras.running import running, tensor_shape
from trainwatch.evidence.once import once_per_crash
from trainwatch.evidence.tables.estimators import before_split
from trainwatch.libraries import keras
from trainwatch.libraries.keras import Shape
from trainwatch.origin import names
from trainwatch.origin.expr import Expr
from trainwatch.values import UNKNOWN, is_a, item
from trainwatch.values.weights import holds_work

_WITH_LABELS = ("fit", "evaluate", "train_on_batch", "test_on_batch")
_METHODS = (*_WITH_LABELS, "predict", "predict_on_batch")
_STEPS = ("train_step", "test_step", "predict_step", keras.SYMBOLIC_BUILD)


@dataclass(frozen=True, eq=False)
class Use:
    crash: Crash
    call: Expr
    holder: Expr  # the user's expression for the model
    model: Any

    def __str__(self) -> str:
        return str(self.holder)

    @property
    def method(self) -> str:
        """Empty for a direct call."""
        return self.call.called if self.call.called in _METHODS else ""

    @property
    def has_labels(self) -> bool:
        return self.method in _WITH_LABELS

    @property
    def is_open(self) -> bool:
        """Whether the model may be changed to suit the data. It may not for any but its training data."""
        return self.method in ("fit", "train_on_batch") and self.feed is not None and not self.feed.is_validation

    @property
    def half_built(self) -> list[str]:
        """Its name, if the failing data has given it its shapes. A fix of that data has to make it anew."""
        is_shaped_by_data = self.is_open and self.code.declared is None and bool(self.code.calls)
        is_named = self.holder.text.isidentifier()
        return [self.holder.text] if is_shaped_by_data and is_named and not holds_work(self.model) else []

    @cached_property
    def code(self) -> ModelCode:
        return ModelCode(self.crash, self.holder, leaves_of(self.model))

    def given(self, name: str, position: int | None = None) -> Data | None:
        """An argument with the value that Keras has got, which is not computed again."""
        expr = self.call.argument(name, position)
        if expr is None:
            return None
        args, kwargs = self._passed
        place = next((at for at, each in enumerate(self.call.arguments) if each.node is expr.node), None)
        value = kwargs.get(name, UNKNOWN) if place is None else item(args, place + 1)
        return Data(expr, self.crash.observe(expr) if value is UNKNOWN else value)

    @cached_property
    def feeds(self) -> list[Feed]:
        """The data of the call, and then its validation data."""
        state, x = running(self.crash), self.given("x", 0)
        batch = state.variable("x", *_STEPS), state.variable("y", *_STEPS)
        if x is None:
            return []
        y = self.given("y", 1) if self.has_labels else None
        held_out = self.given("validation_data", 7) if self.method == "fit" else None
        if held_out is None or held_out.value is None:
            return [Feed(self.crash, x, y, batch=batch)]
        parts: list[Any] = [held_out, None]
        if type(held_out.value) in (tuple, list) and len(held_out.value) > 1:
            parts = [Data(_element(held_out.expr, at), held_out.value[at]) for at in (0, 1)]
        batches = [(None, None), batch] if state.has("evaluate") else [batch, (None, None)]
        return [Feed(self.crash, x, y, False, batches[0]), Feed(self.crash, parts[0], parts[1], True, batches[1])]

    @property
    def feed(self) -> Feed | None:
        """The one that has failed."""
        return next(iter(self.feeds[-1:] if running(self.crash).has("evaluate") else self.feeds), None)

    @cached_property
    def labels_before_the_split(self) -> Expr | None:
        """The argument of `train_test_split` that all labels of the call are parts of."""
        given = [feed.y for feed in self.feeds if feed.y]
        wholes = [before_split(self.crash, labels) for labels in given]
        is_one = len({whole.expr.node for whole in wholes}) == 1 and wholes[0] is not given[0]
        return wholes[0].expr if is_one else None

    @cached_property
    def input_shape(self) -> Shape | None:
        """None for a model with several inputs, or with none that it knows of."""
        inputs, _ = keras.ends_of(self.model)
        return tensor_shape(inputs[0]) if len(inputs) == 1 else None

    def input_of(self, layer: Any) -> int | None:
        """Which of the model's inputs goes straight into a layer."""
        inputs, _ = keras.ends_of(self.model)
        return next((at for at, each in enumerate(inputs) if each is keras.latest_input(layer)), None)

    @cached_property
    def output_shape(self) -> Shape | None:
        _, outputs = keras.ends_of(self.model)
        seen = tensor_shape(running(self.crash).variable("y_pred", "compute_loss", "compute_metrics"))
        shape = seen or (tensor_shape(outputs[0]) if len(outputs) == 1 else None)
        return shape and (None, *shape[1:])

    @property
    def has_failed_in_a_layer(self) -> bool:
        is_said = "Exception encountered when calling" in self.crash.message or " of layer " in self.crash.message
        return is_said or bool(running(self.crash).layers) or (self._is_in_a_graph and not self.has_failed_on_labels)

    @property
    def has_failed_on_labels(self) -> bool:
        """In the loss or in a metric. A graph's error tells that by the frames that it quotes."""
        if self._is_in_a_graph:
            return any(each in self.crash.message for each in ("compile_loss", "compute_loss", "compute_metrics"))
        return running(self.crash).has("compute_loss", "compute_metrics")

    @property
    def has_failed_in_a_metric(self) -> bool:
        return "compute_metrics" in self.crash.message or running(self.crash).has("compute_metrics")

    @property
    def _is_in_a_graph(self) -> bool:
        return self.crash.message.lstrip().startswith("Graph execution error")

    @cached_property
    def _passed(self) -> tuple[Any, Any]:
        """As the wrapper that filters tracebacks has them."""
        frames = self.crash.frames
        below = next((after for frame, after in zip(frames, frames[1:]) if frame.expr is self.call), None)
        is_ours = below is not None and below.function == "error_handler" and item(below["args"], 0) is self.model
        return (below["args"], below["kwargs"]) if below and is_ours else ((), {})


@once_per_crash
def model_use(crash: Crash) -> Use | None:
    """The innermost `fit`, `evaluate` or `predict`, or else the outermost direct call of a model on data."""
    if not running(crash).frames:
        return None
    for site in reversed(crash.sites):
        if site.called in _METHODS and site.receiver and is_a(model := crash.observe(site.receiver), keras.MODEL):
            return Use(crash, site, site.receiver, model)
    for site in crash.sites:
        if is_a(site.callee, keras.MODEL) and site.arguments and not is_a(site.arguments[0].value, keras.SYMBOLIC):
            return Use(crash, site, site.at(site.node.func), site.callee)
    return None


def running_pipeline(crash: Crash) -> Data | None:
    """The `tf.data` pipeline that a model, a loop or `next` was reading."""
    use = model_use(crash)
    if use and use.feed:
        return use.feed.x
    parts = [each for operand in crash.site.operands for each in operand.walk()]
    iterators = (each for each in parts if is_a(each.value, *keras.ITERATORS))
    parts += [part for each in iterators for part in each.setting.walk()]
    return next((Data(each, each.value) for each in parts if is_a(each.value, keras.DATASET)), None)


@once_per_crash
def model_code(crash: Crash) -> ModelCode:
    """Of the model that has failed, be it in use or still being built."""
    if use := model_use(crash):
        return use.code
    state, site = running(crash), crash.site
    sequential = state.owner("keras.Sequential")
    if sequential is not UNKNOWN:
        return ModelCode(
            crash, site.receiver or site if site.called in ("add", "build") else site, leaves_of(sequential)
        )
    last = state.layer
    return ModelCode(crash, site, [*reversed(layers_before(last.input)), last.layer] if last else [])


def layers_before(symbolic: Any) -> list[Any]:
    """Those that a symbolic tensor has come through, the latest first, along each one's first input."""
    found: list[Any] = []
    while is_a(layer := keras.maker_of(symbolic), keras.LAYER) and all(layer is not each for each in found):
        symbolic = keras.latest_input(layer)
        found += [layer] if symbolic is not None else []
    return found


def _element(whole: Expr, at: int) -> Expr:
    return names.select(whole.setting, (at,))
