"""Sizes autograd graphs: their nodes, which stay for as long as a result does, and what those save for `backward`."""

from __future__ import annotations

import collections
import gc
from collections.abc import Callable, Sequence
from typing import Any

from trainwatch.libraries.storage import TensorReader
from trainwatch.memory import objects
from trainwatch.memory.claims import Claims
from trainwatch.memory.tally import Tally

GRAPHS, NODES, GAPS = "autograd graphs", "autograd nodes", "heap gaps"
# Fitted to malloc's own count for MLPs, a CNN and a transformer, in torch 1.13 and 2.13. No call tells a node's size.
_NODE, _SLOT = 520, 160
_MANY = 64  # so many links make a chain, and so many inputs are sampled
_LARGEST_STEP = 10_000  # nodes
_MOST_LINKS = _MOST_RESULTS = 200_000  # of one census
_CONTAINERS = (list, tuple, dict, collections.deque)


class GraphWalk:
    """Effort is counted in nodes visited. Past it, the steps of a training are sampled, each as a whole."""

    def __init__(self, tensors: TensorReader, claims: Claims) -> None:
        self._tensors, self._claims = tensors, claims
        self._seen: dict[int, object] = {}  # held, so that no id is used twice
        # Samples of two holders would not meet. So each step has an owner, and no other walk enters it.
        self._owners: dict[int, Tally] = {}
        self._held: list[object] = []
        self._tally = Tally("")
        self._visits = self._effort = self._links = self._results = 0

    def count(self, tallies: Sequence[Tally]) -> None:
        """The first to reach a node gets it."""
        for tally in tallies:
            if tally.graphs > 1:
                self._own([*tally.roots, *self._roots_in(tally.sampled)], tally)
        for tally in tallies:
            self._tally = tally
            self._effort = 2500 if self._visits < 6000 else 300 if self._visits < 12_000 else 0
            self._sample(tally.roots, tally.graphs, self._own_graph)
            tally.roots, tally.sampled = [], []

    def _own(self, nodes: list[Any], tally: Tally) -> None:
        self._held += nodes
        for key in map(id, nodes):
            self._owners.setdefault(key, tally)

    def _roots_in(self, containers: list[Sequence[Any]]) -> list[Any]:
        """Of all the tensors in them, also where those stand in tuples or dictionaries."""
        items: list[Any] = list(containers)
        tensors: list[Any] = []
        for _ in range(3):
            items = [item for item in items if issubclass(type(item), _CONTAINERS)]
            size = sum(objects.length(item) or 0 for item in items)
            if self._results + size > _MOST_RESULTS:
                break
            self._results += size
            items = gc.get_referents(*items)
            tensors += filter(self._tensors.is_tensor, items)
        return [root for root in map(self._tensors.grad_fn, tensors) if root is not None]

    def _own_graph(self, root: Any) -> None:
        if self._owners.get(id(root), self._tally) is self._tally:
            self._graph(root)

    def _graph(self, root: Any) -> None:
        if id(root) in self._seen:
            return
        links, sides = max((self._chain(root, end) for end in (0, -1)), key=lambda chain: len(chain[0]))
        if len(links) < _MANY:
            self._step(root)
            return
        self._links += len(links)
        self._seen.update(zip(map(id, links), links))
        steps = list({id(side): side for side in sides if self._is_new(side)}.values())
        self._own(steps, self._tally)
        self._sample(links, len(links), self._node)
        self._sample(steps, len(steps), self._step)

    def _chain(self, root: Any, end: int) -> tuple[list[Any], list[Any]]:
        """Always takes the first input, or the last, as `total += loss` leads back. With the inputs beside the way."""
        links, sides, room = [root], [], max(_MOST_LINKS - self._links, 1)
        while inputs := self._tensors.inputs(links[-1]):
            if len(links) >= room:
                self._tally.estimated = True
                break
            following = inputs.pop(end)
            sides += inputs
            if not self._is_new(following):
                break
            links.append(following)
        return links, sides

    def _step(self, root: Any) -> None:
        pending, stop = [root], self._visits + (_LARGEST_STEP if self._effort else 30)
        while pending and self._visits < stop:
            node = pending.pop()
            if id(node) not in self._seen:
                self._seen[id(node)] = node
                self._node(node)
                inputs = list(filter(self._is_new, self._tensors.inputs(node)))
                if len(inputs) < _MANY:
                    pending += inputs
                else:  # `torch.stack(losses)`
                    self._own(inputs, self._tally)
                    self._sample(inputs, len(inputs), self._step)
        self._tally.estimated |= bool(pending)

    def _is_new(self, node: Any) -> bool:
        return id(node) not in self._seen and id(node) not in self._owners

    def _node(self, node: Any) -> None:
        self._visits += 1
        self._tally.add("cpu", NODES, _NODE + _SLOT * len(self._tensors.slots(node)))
        for tensor in self._tensors.saved(node):
            for buffer in self._tensors.buffers(tensor):
                if buffer.size and buffer.address:
                    self._tally.add(buffer.device, GRAPHS, self._claims.claim(buffer, self._tally.name)[0])

    def _sample(self, nodes: Sequence[Any], population: int, read: Callable[[Any], None]) -> None:
        """The rest are taken to cost what the later half did, as the earlier half has paid for what they share."""
        tally, start, done = self._tally, self._visits, 0
        halfway: tuple[int, dict[tuple[str, str], float]] | None = None
        for node in objects.spread(nodes):
            spent = self._visits - start
            if halfway and spent >= self._effort:
                break
            is_half_done = 2 * spent >= self._effort or (population > len(nodes) and 2 * done >= len(nodes))
            if done and not halfway and is_half_done:
                halfway = (done, dict(tally.sizes))
            read(node)
            done += 1
        if halfway and done < population:
            tally.extrapolate(halfway[1], (population - done) / (done - halfway[0]))
