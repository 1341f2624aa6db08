"""Sizes autograd graphs: their nodes, which stay for as long as a result does, and what those save for `backward`."""

from __future__ import annotations

import collections
import gc
import itertools
from collections.abc import Callable, Sequence
from typing import Any

from trainwatch.libraries.autograd import stage_release
from trainwatch.libraries.storage import TensorReader
from trainwatch.memory import objects
from trainwatch.memory.claims import Claims
from trainwatch.memory.tally import Tally

GRAPHS, NODES, GAPS = "autograd graphs", "autograd nodes", "heap gaps"
# Fitted to malloc's own count for MLPs, a CNN and a transformer, in torch 1.13 and 2.13. No call tells a node's size.
_NODE, _SLOT = 520, 160
_MANY = 64  # so many links make a chain, and so many inputs are sampled
_LARGEST_STEP = 10_000  # nodes
_MOST_LINKS = _MOST_RESULTS = 500_000  # of one census
_CONTAINERS = (list, tuple, dict, collections.deque)


class GraphWalk:
    """Effort is counted in nodes visited. Past it, the steps of a training are sampled, each as a whole."""

    def __init__(self, tensors: TensorReader, claims: Claims) -> None:
        self._tensors, self._claims = tensors, claims
        # Samples of two holders would not meet. So each step has an owner from the start, and no other walk enters it.
        self._owners: dict[int, Tally] = {}
        self._seen: set[int] = set()
        self._held: list[object] = []  # so that no id is used twice
        self._tally = Tally("")
        self._visits = self._effort = self._links = self._results = 0

    def count(self, tallies: Sequence[Tally]) -> None:
        """The first to reach a node gets it."""
        steps = {tally: tally.graphs for tally in tallies}
        many = [tally for tally in tallies[:_MANY] if tally.graphs > 1 or self._has_steps(tally.roots[0])]
        for tally in (tally for tally in tallies if tally.graphs > 1):
            self._tally = tally
            if tally.graphs > len(tally.roots) and any(map(self._is_vast, tally.roots[:3])):
                steps[tally] = len(tally.roots)  # running totals: the walks from these cover the rest
            elif many[1:]:
                self._own(self._roots_in(tally.sampled))
            self._own(tally.roots)
        for tally in tallies:
            self._tally = tally
            self._effort = 2000 if self._visits < 5000 else 300 if self._visits < 12_000 else 0
            self._sample(tally.roots, steps[tally], self._own_graph)
            tally.roots, tally.sampled = [], []

    def _has_steps(self, root: Any) -> bool:
        return len(self._reach(root, _MANY * 4)) >= _MANY * 4

    def _is_vast(self, root: Any) -> bool:
        return len(self._reach(root, _LARGEST_STEP)) >= _LARGEST_STEP

    def _reach(self, root: Any, most: int) -> list[Any]:
        nodes, known = [root], {id(root)}
        for node in nodes:
            if len(nodes) >= most:
                break
            for earlier in self._tensors.inputs(node):
                if id(earlier) not in known:
                    known.add(id(earlier))
                    nodes.append(earlier)
        stage_release(nodes)
        return nodes

    def _own(self, nodes: list[Any]) -> list[Any]:
        """Those that had no owner."""
        fresh = {key: node for key, node in zip(map(id, nodes), nodes) if key not in self._owners}
        self._owners.update(dict.fromkeys(fresh, self._tally))
        self._held += fresh.values()
        return list(fresh.values())

    def _roots_in(self, containers: list[Sequence[Any]]) -> list[Any]:
        """Of all the tensors in them, also where those stand in tuples or dictionaries."""
        items: list[Any] = list(containers)
        tensors: list[Any] = []
        for _ in range(3):
            items = gc.get_referents(*[item for item in items if issubclass(type(item), _CONTAINERS)])
            items = items[: _MOST_RESULTS - self._results]
            self._results += len(items)
            tensors += filter(self._tensors.is_tensor, items)
        return [root for root in map(self._tensors.grad_fn, tensors) if root is not None]

    def _own_graph(self, root: Any) -> None:
        if id(root) in self._seen or self._owners.get(id(root), self._tally) is not self._tally:
            return
        self._own([root])
        room = max(_MOST_LINKS - self._links, 1)
        chains = (self._tensors.chain(root, end, self._owners, room) for end in (0, -1))
        links, sides = max(chains, key=lambda chain: len(chain[0]))
        if len(links) < _MANY:
            self._step(root)
            return
        # `total += loss` has left a link and a step for each turn.
        self._tally.estimated |= len(links) > room
        self._links += len(links)
        self._seen.add(id(root))
        self._held += links
        self._owners.update(zip(map(id, links), itertools.repeat(self._tally)))
        steps = self._own(sides)
        self._sample(links, len(links), self._node)
        self._sample(steps, len(steps), self._step)

    def _step(self, root: Any) -> None:
        self._seen.add(id(root))
        nodes, stop = [root], self._visits + (_LARGEST_STEP if self._effort else 30)
        for node in nodes:
            if self._visits >= stop:
                self._tally.estimated = True
                break
            self._node(node)
            inputs = self._own(self._tensors.inputs(node))
            if len(inputs) < _MANY:
                nodes += inputs
            else:  # `torch.stack(losses)`
                self._sample(inputs, len(inputs), self._step)
        stage_release(nodes)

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
        effort = self._effort // 4 if population > self._effort else self._effort  # so many are steps, and alike
        halfway: tuple[int, dict[tuple[str, str], float]] | None = None
        for node in objects.spread(nodes):
            spent = self._visits - start
            if halfway and spent >= effort:
                break
            is_half_done = 2 * spent >= effort or (population > len(nodes) and 2 * done >= len(nodes))
            if done and not halfway and is_half_done:
                halfway = (done, dict(tally.sizes))
            read(node)
            done += 1
        if halfway and done < population:
            tally.extrapolate(halfway[1], (population - done) / (done - halfway[0]))
