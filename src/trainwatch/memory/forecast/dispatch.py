"""Stands in for every kernel: gives fake results of the right layout, and books what the kernel would take."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any, Callable, NamedTuple

import torch

from trainwatch.libraries.dispatch import DisableTorchFunction, DispatchMode, no_dispatch
from trainwatch.libraries.pytorch import base_of
from trainwatch.memory.forecast import shapes, unknown
from trainwatch.memory.forecast.fakes import Fakes, Layout, storage_of
from trainwatch.memory.forecast.kernels import Kernels
from trainwatch.memory.forecast.kernels.cuda import USES_BLAS
from trainwatch.memory.forecast.ledger import BATCH, PARAMETERS
from trainwatch.memory.forecast.result import Refusal
from trainwatch.memory.forecast.shapes import Operation, mapped, tensors_in
from trainwatch.memory.forecast.void import check_room

MAX_OPERATIONS = 1_000_000

# Inside autograd and its composite functions, torch does these in place. It makes a copy only when watched like this.
_COPIES_WHEN_WATCHED = {
    "add",
    "index_put",
    "_index_put_impl",
    "masked_fill",
    "masked_scatter",
    "scatter",
    "scatter_add",
}
# Nothing steers by their results, and they can be slow even on small tensors.
_NEVER_COMPUTED = {"convolution", "convolution_backward", "mkldnn_rnn_layer", "native_batch_norm"}
_LARGEST_FILLED = 2**16  # of the empty tensors that the step may fill with values to steer by
_IRREGULAR = "it uses a sparse, nested or quantized tensor, whose size depends on its values"


class Plan(NamedTuple):
    layouts: Any
    nbytes: int
    workspace: int


class Dispatch(DispatchMode):
    def __init__(self, fakes: Fakes, kernels: Kernels, plans: dict[Any, Plan], note: Callable[[str], None]) -> None:
        super().__init__()
        self.fakes, self.ledger, self.kernels, self.note = fakes, fakes.ledger, kernels, note
        self.plans = plans  # meta kernels are slow, and a model repeats itself
        self.multiplying: set[bool] = set()  # the threads that call BLAS: autograd's is True
        self.products: list[int] = []  # the bytes of each that a forward pass has made
        self.in_composite = False
        self.is_paused = False
        self.bends_batches = False  # whether a loader has given rows that the real one would not
        self.writes_with_weights = 0  # outside the model and the optimizer, as a moving average makes them
        self._reads_host = False

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """For our own work on real and fake tensors in the middle of a step."""
        was_paused, self.is_paused = self.is_paused, True
        try:
            with DisableTorchFunction(), no_dispatch(), torch.no_grad():
                yield
        finally:
            self.is_paused = was_paused

    @contextlib.contextmanager
    def from_host(self, onto_device: bool) -> Iterator[None]:
        """What is read in here is not on the device for that, and what is made may not be either."""
        before = self._reads_host, self.ledger.counting
        self._reads_host, self.ledger.counting = True, onto_device
        try:
            yield
        finally:
            self._reads_host, self.ledger.counting = before

    @contextlib.contextmanager
    def loading(self) -> Iterator[None]:
        """A loader's work is off the book, and takes one moment however large the batch is."""
        self.ledger.tick()
        phase, self.ledger.phase = self.ledger.phase, "loading"
        try:
            with self.from_host(onto_device=False):
                yield
        finally:
            self.ledger.phase = phase

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        operation = shapes.describe(func)
        with DisableTorchFunction():
            if operation.free or self.is_paused:
                views = func(*args, **(kwargs or {}))
                may_be_hollow = self.fakes.has_hollow and not operation.written
                return mapped(views, torch.Tensor, self.fakes.within_reach) if may_be_hollow else views
            # The step may draw from a generator that we could not copy.
            kwargs = {k: None if k in ("generator", "pin_memory") else v for k, v in kwargs.items()} if kwargs else {}
            if operation.is_random:
                args = [None if isinstance(value, torch.Generator) else value for value in args]
            return self._run(func, operation, args, kwargs)

    def _run(self, func: Any, operation: Operation, args: Any, kwargs: dict[str, Any]) -> Any:
        if operation.namespace.lstrip("_").startswith("c10d"):
            raise Refusal("it talks to other processes; forecast the model that `DistributedDataParallel` wraps")
        if self.ledger.now >= MAX_OPERATIONS:
            raise Refusal(f"it was still running after {MAX_OPERATIONS:,} operations")
        if not self.ledger.now % 100:
            check_room()
        inputs = tensors_in((*args, *kwargs.values()))
        is_meta = inputs and inputs[0].is_meta and all(x.is_meta for x in inputs)
        if is_meta or getattr(kwargs.get("device"), "type", "") == "meta":
            return func(*args, **kwargs)
        self.ledger.tick()
        exact, guessed = self._read(operation, inputs)
        if operation.name == "lift_fresh":
            return self._own(args[0])
        if operation.name in unknown.READS:
            return func(*args, **kwargs) if exact else unknown.read(func, args, guessed, self.note)
        if operation.written:
            self._prepare_writes(func, operation, args, kwargs)
            if self.ledger.layer is None and self.ledger.phase in ("forward", "update"):
                self.writes_with_weights += any(self._is_weight(tensor) for tensor in inputs)

        computable = (exact or guessed) and operation.namespace == "aten" and operation.name not in _NEVER_COMPUTED
        if unknown.shape_needs_values(operation.name, args, kwargs):
            plan = self._plan_by_values(func, operation, args, kwargs)
        else:
            plan = self._plan(func, operation, args, kwargs, computable)
        self.ledger.workspace(plan.workspace)
        if operation.name in USES_BLAS and self.ledger.phase == "forward":
            self.products.append(plan.nbytes)
        if operation.name in USES_BLAS and not self._reads_host:
            self.multiplying.add(self.ledger.phase == "backward")
        self._allow_overwrite(operation, args, plan)
        is_scratch = "empty" in operation.name and plan.nbytes > _LARGEST_FILLED
        if computable and not is_scratch and self.fakes.affords(plan.nbytes):
            try:
                return self._compute(func, operation, args, kwargs, exact)
            except (RuntimeError, IndexError):
                if exact:
                    raise
        self._mark_written(operation, args, kwargs, exact=False)
        if operation.has_results:
            return mapped(plan.layouts, (Layout, torch.Tensor), lambda result: self._fake(operation, result))
        returned = tuple(_argument(args, kwargs, *place) for place in operation.returned)
        return returned[0] if len(returned) == 1 else returned or None

    def _read(self, operation: Operation, inputs: list[Any]) -> tuple[bool, bool]:
        """Whether all inputs hold their true values, and whether all are at least single stand-ins."""
        exact = guessed = True
        self.ledger.placing = False
        for tensor in inputs:
            if tensor.layout != torch.strided or getattr(tensor, "is_nested", False) or tensor.is_quantized:
                raise Refusal(_IRREGULAR)
            block = self.fakes.block(tensor)
            if block is None:
                if tensor.requires_grad and tensor.is_leaf and tensor.numel():
                    raise Refusal("it trains a tensor that is out of reach of a copy, such as a library's global")
                exact = exact and tensor.device.type == "cpu" and self.fakes.affords(Layout.of(tensor).nbytes)
            else:
                exact, block.is_read = exact and block.exact, True
                self.ledger.placing |= (block.placed or block.layer is not None) and not self._reads_host
                is_there = not block.born or block.waits or block.role == BATCH  # and now the step needs it
                if is_there and not self._reads_host and operation.name not in self.kernels.host_reads:
                    block.counted = True
            guessed = guessed and block is not None and block.backed and tensor.numel() == 1
        return exact, guessed

    def _is_weight(self, tensor: Any) -> bool:
        block = self.fakes.block(tensor)
        return block is not None and block.role == PARAMETERS

    def _prepare_writes(self, func: Any, operation: Operation, args: Any, kwargs: dict[str, Any]) -> None:
        targets = [_argument(args, kwargs, *place) for place in operation.written]
        if any(target.numel() and self.fakes.block(target) is None for target in tensors_in(targets)):
            raise Refusal("it writes to a tensor that is out of reach of a copy, such as a library's global")
        if operation.name.startswith("resize_") or any(name in kwargs for _, name in operation.written):
            results = shapes.on_meta(func, args, kwargs)
            for target, result in zip(tensors_in(targets), tensors_in(results)):
                if target.shape != result.shape:
                    room = self._fake(operation, Layout.of(result))
                    target.set_(storage_of(room), 0, room.shape, room.stride())

    def _plan(self, func: Any, operation: Operation, args: Any, kwargs: dict[str, Any], computable: bool) -> Plan:
        floats = not args or not isinstance(args[0], (torch.Tensor, list)) or "upsample" in operation.name
        key = func, shapes.signature((*args, *kwargs.items()), floats), self.kernels.state()
        if plan := self.plans.get(key):
            return plan
        try:
            results = self.kernels.results(func, operation, args, kwargs) if operation.has_results else None
        except NotImplementedError:
            if not computable:
                raise Refusal(f"`{func}` has no rule for the shape of its result") from None
            return Plan(None, 0, 0)
        self.plans[key] = self._plan_for(func, args, kwargs, results)
        return self.plans[key]

    def _plan_by_values(self, func: Any, operation: Operation, args: Any, kwargs: dict[str, Any]) -> Plan:
        def known(tensor: Any) -> bool:
            block = self.fakes.block(tensor)
            return block is None or block.exact

        return self._plan_for(func, args, kwargs, unknown.results(func, operation.name, args, kwargs, known, self.note))

    def _plan_for(self, func: Any, args: Any, kwargs: dict[str, Any], results: Any) -> Plan:
        if any(result.layout != torch.strided for result in tensors_in(results)):
            raise Refusal(_IRREGULAR)
        nbytes = sum(Layout.of(result).nbytes for result in tensors_in(results))
        nbytes = results.nbytes if isinstance(results, Layout) else nbytes
        return Plan(shapes.layouts(results), nbytes, self.kernels.workspace(func, args, kwargs, results))

    def _allow_overwrite(self, operation: Operation, args: Any, plan: Plan) -> None:
        if operation.name in _COPIES_WHEN_WATCHED and (self.in_composite or self.ledger.phase == "backward"):
            block = self.fakes.block(args[0]) if isinstance(args[0], torch.Tensor) else None
            is_whole = self.in_composite or base_of(args[0]) is args[0]
            if block and is_whole and plan.nbytes == Layout.of(args[0]).nbytes:
                self.ledger.may_overwrite(block)

    def _compute(self, func: Any, operation: Operation, args: Any, kwargs: dict[str, Any], exact: bool) -> Any:
        results = func(*args, **kwargs)
        self._mark_written(operation, args, kwargs, exact)
        return mapped(results, torch.Tensor, lambda x: self._own(x, exact)) if operation.has_results else results

    def _mark_written(self, operation: Operation, args: Any, kwargs: dict[str, Any], exact: bool) -> None:
        if not exact:
            for target in tensors_in([_argument(args, kwargs, *place) for place in operation.written]):
                block = self.fakes.block(target)
                if block:
                    block.exact = False

    def _own(self, tensor: Any, exact: bool = True) -> Any:
        layout = Layout.of(tensor)
        fake = self.fakes.new(layout, tensor if self.fakes.affords(layout.nbytes) else None)
        block = self.fakes.block(fake)
        if block and not exact:
            block.exact = False
        return fake

    def _fake(self, operation: Operation, layout: Any) -> Any:
        if not isinstance(layout, Layout):  # a result whose values are known after all
            return self._own(layout)
        if layout.nbytes and all(size == 1 for size in layout.shape):
            return self.fakes.new(layout, backed=True).fill_(unknown.stand_in(operation.name, layout.dtype))
        return self.fakes.new(layout)


def _argument(args: Any, kwargs: dict[str, Any], index: int, name: str) -> Any:
    return args[index] if index < len(args) else kwargs.get(name)
