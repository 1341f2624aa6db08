"""Reads the models, the data and the hidden frames of Keras 3 and `tf.data`. It runs none of the user's code."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from types import FrameType, TracebackType
from typing import Any, Optional

from trainwatch.libraries.static import fields, library_of, lineage, type_name
from trainwatch.libraries.wrapping import is_a_wrapper

Shape = tuple[Optional[int], ...]

LAYER, MODEL, CALLBACK = "keras.layers.Layer", "keras.Model", "keras.callbacks.Callback"
OPTIMIZER, METRIC, SYMBOLIC = "keras.optimizers.Optimizer", "keras.metrics.Metric", "keras.KerasTensor"
DATASET = "tensorflow.data.Dataset"
ITERATORS = ("tensorflow.data.Iterator", "tensorflow.data.NumpyIterator")
CONVOLUTION = "keras.src.layers.convolutional.base_conv.BaseConv"
TRANSPOSED_CONVOLUTION = "keras.src.layers.convolutional.base_conv_transpose.BaseConvTranspose"
IMAGE_ITERATOR = "keras.src.legacy.preprocessing.image.Iterator"
TF_KERAS = "keras._tf_keras.keras"  # the package that is imported as `tensorflow.keras`; Keras loads it too
SYMBOLIC_BUILD = "_symbolic_build"  # it runs the first batch through a model, without its values
_TENSORS = {"keras.KerasTensor", "tensorflow.Tensor", "jaxlib.ArrayImpl", "jax.Tracer"}
_MOST_FRAMES = 300
_MOST_REWORDINGS = 8


def is_known() -> bool:
    """Whether the Keras that is loaded is of the third major version."""
    return str(fields(sys.modules.get("keras")).get("__version__")).startswith("3.")


def own_layers(layer: Any) -> list[Any]:
    """In the order in which a `Sequential` or a functional model runs them, without its inputs."""
    return [each for each in fields(layer).get("_layers", ()) if type_name(each) != "InputLayer"]


def own_weights(layer: Any) -> list[Any]:
    """As its back end holds them."""
    variables = [*fields(layer).get("_trainable_variables", ()), *fields(layer).get("_non_trainable_variables", ())]
    return [held for each in variables if (held := fields(each).get("_value")) is not None]


def is_trainable(layer: Any) -> bool:
    return fields(layer).get("_trainable") is True


def values_of(variable: Any) -> Any:
    """As a NumPy array; None where it has none at present."""
    held = fields(variable).get("_value")
    if held is None or library_of(type(held)) not in ("tensorflow", "torch", "jaxlib"):
        return None
    try:
        return sys.modules["numpy"].asarray(held.detach().cpu().float() if hasattr(held, "detach") else held)
    except (RuntimeError, TypeError):  # its device has failed, or a compiled step has taken its memory
        return None


def steps_taken(optimizer: Any) -> int:
    own = fields(fields(optimizer).get("inner_optimizer", optimizer))
    steps = values_of(own.get("_iterations", own.get("iterations")))
    return 0 if steps is None else int(steps)


def weights_stepped_by(optimizer: Any) -> list[Any]:
    """As the back end holds them."""
    return [fields(each).get("_value", each) for each in fields(optimizer).get("_trainable_variables", ())]


def ends_of(model: Any) -> tuple[list[Any], list[Any]]:
    """Its symbolic inputs and outputs. A subclass has none, nor has a `Sequential` that is not built."""
    own = {**fields(model), **fields(model).get("_modules", {})}  # torch keeps the layers of a module apart
    graph = fields(own.get("_functional", model))
    inputs = list(graph.get("_inputs", ()))
    first = next(iter(fields(model).get("_layers", ())), None)
    if not inputs and type_name(first) == "InputLayer":
        inputs = [fields(first)["_input_tensor"]]
    return inputs, list(graph.get("_outputs", ()))


def maker_of(symbolic: Any) -> Any:
    """The layer that a symbolic tensor comes from, or None."""
    history = fields(symbolic).get("_keras_history")
    return history[0] if history else None


def latest_input(layer: Any) -> Any:
    """The first symbolic tensor of its last symbolic call, or None."""
    nodes = fields(layer).get("_inbound_nodes")
    return next(iter(nodes[-1].input_tensors), None) if nodes else None


def inputs_behind(outputs: Any) -> list[Any]:
    """The tensors from `Input` that one or several symbolic tensors depend on."""
    found, pending = {}, list(outputs) if type(outputs) in (list, tuple) else [outputs]
    while pending:
        tensor = pending.pop(0)
        if id(tensor) not in found and (history := fields(tensor).get("_keras_history")):
            found[id(tensor)] = tensor
            pending += fields(history[0])["_inbound_nodes"][history[1]].input_tensors
    return [tensor for tensor in found.values() if type_name(maker_of(tensor)) == "InputLayer"]


def input_spec(layer: Any) -> Any:
    """That of its first input."""
    spec: Any = fields(layer).get("_input_spec")
    return next(iter(spec), None) if issubclass(type(spec), list) else spec


def tensor_shape(value: Any) -> Shape | None:
    """Of a symbolic tensor, a tensor of TensorFlow or JAX, or a `TensorSpec`."""
    if _TENSORS.isdisjoint(lineage(type(value))) and type_name(value) != "TensorSpec":
        return None
    try:
        return tuple(None if size is None else int(size) for size in value.shape)
    except (TypeError, ValueError):  # not even its rank is known
        return None


def eager_values(value: Any) -> Any:
    """The content of a tensor of TensorFlow or JAX as a NumPy array, or None."""
    return sys.modules["numpy"].asarray(value) if type_name(value) in ("EagerTensor", "ArrayImpl") else None


def steps_of(dataset: Any) -> Iterator[tuple[str, Any]]:
    """A pipeline from its end to its first source. Each step comes with its kind, such as `Batch` or `Map`."""
    while dataset is not None and library_of(type(dataset)) == "tensorflow":
        yield type_name(dataset).strip("_").removeprefix("Parallel").removesuffix("Dataset"), dataset
        dataset = next(iter(dataset._inputs()), None)


def sliced_tensors(dataset: Any) -> list[Any]:
    """What `from_tensor_slices` was given, if no step since can have changed a value."""
    for kind, step in steps_of(dataset):
        if kind == "TensorSlice":
            return list(fields(step).get("_tensors", ()))
        if kind not in ("Batch", "Shuffle", "Prefetch", "Cache", "Repeat", "Options"):
            break
    return []


def frames_below(error: BaseException, code: Any) -> list[FrameType]:
    """All that ran below the last frame of this code, outermost first.

    Keras takes its own frames out of a traceback. Each frame still knows its caller, so the last leads to them all.
    An error that was reworded on its way has the deeper frames in the first one.
    """
    deepest = _callers(error.__traceback__, code)
    for _ in range(_MOST_REWORDINGS):
        if (earlier := error.__cause__ or error.__context__) is None:
            break
        error, frames = earlier, _callers(earlier.__traceback__, code)
        if len(frames) > len(deepest) and frames[:1] == deepest[:1]:
            deepest = frames
    return deepest


def _callers(traceback: TracebackType | None, code: Any) -> list[FrameType]:
    while traceback and traceback.tb_next:
        traceback = traceback.tb_next
    frames: list[FrameType] = []
    frame = traceback.tb_frame if traceback else None
    while frame is not None and frame.f_code is not code and len(frames) < _MOST_FRAMES:
        frames.append(frame)
        frame = frame.f_back
    return [frame for frame in reversed(frames) if not is_a_wrapper(frame)]
