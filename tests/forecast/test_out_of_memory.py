"""The card of a step that has really run out of memory, under a limit on the address space."""

import sys

import pytest
import torch
from training_cells import LOOP, patched, set_up, way

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="it needs `ulimit -v` and glibc's `mallopt`"),
    pytest.mark.long,
]

LIMIT = """
import ctypes, psutil, resource, torch.utils.checkpoint
# With one heap, and with each tensor mapped by itself, the address space is what the tensors take.
ctypes.CDLL(None).mallopt(-8, 1), ctypes.CDLL(None).mallopt(-3, 2**20)
for mixed in (False, True):  # loads the kernels and torch's compiler, which need room too
    with torch.autocast("cpu", enabled=mixed):
        torch.utils.checkpoint.checkpoint(Net(), X[:1], use_reentrant=False).sum().backward()
%config Trainwatch.ram_guard = False
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 400 * 2**20, resource.RLIM_INFINITY))
"""


@pytest.mark.parametrize(
    "title",
    [
        "Accumulating",
        "Activation checkpointing",
        "A frozen backbone",
        "Mixed precision",
    ],
)
def test_a_way_out_goes_on_as_if_the_notebook_had_had_it(kernel, title):
    loop = "losses = []\n" + LOOP.replace("range(2)", "range(1)") + "        losses.append(loss.item())\n"
    cells = dict(enumerate(set_up(kernel, length=1024), 2))
    kernel.check(LIMIT)
    result = kernel.run(loop, timeout=60)
    cells[result.reply["execution_count"]] = loop
    assert result.card["rule"] == "batch-too-large" and not result.card["patches"], result.text
    number, choice, _ = way(result, title)
    assert choice["gives"].endswith("which fits") and not choice["doubt"], result.text
    kernel.check(f"%trainwatch apply {number}")
    clean = {}
    exec("\n".join(patched(cells, choice)), clean)
    assert kernel.evaluate("losses") == pytest.approx(clean["losses"], rel=1e-3)
    assert torch.allclose(
        torch.tensor(kernel.evaluate("model.head.bias.tolist()")), clean["model"].head.bias, atol=1e-3
    )


def test_a_backward_pass_that_failed_lets_go_of_its_graph_and_undo_gives_the_loader_back(kernel):
    set_up(kernel, length=1024)
    kernel.check(LIMIT.replace("400 * 2**20", "480 * 2**20"))  # the forward pass fits, and the wide gradient does not
    loop = LOOP.replace("range(2)", "range(1)").replace(
        "yb.to(device))", "yb) + out[..., None].expand(-1, -1, 2**17).mean()"
    )
    result = kernel.run(f"losses = []\n{loop}        losses.append(loss.item())", timeout=60)
    assert result.card["failed_at"]["source"] == "loss.backward()"
    kernel.check(f"%trainwatch apply {way(result, 'Accumulating')[0]}")
    assert kernel.evaluate("loader.batch_size < 64, len(losses) == len(loader)") == (True, True)
    kernel.check("%trainwatch undo")
    assert kernel.evaluate("BATCH, loader.batch_size, losses") == (64, 64, [])


def test_no_thread_starts_where_the_address_space_is_used_up(kernel):
    kernel.check("import psutil, resource, threading\nfrom trainwatch.sandbox.watchdog import watchdog")
    count = """
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + {}, resource.RLIM_INFINITY))
with watchdog():
    names = [thread.name for thread in threading.enumerate()]
resource.setrlimit(resource.RLIMIT_AS, (resource.RLIM_INFINITY,) * 2)
"""
    for room, starts in ((2**30, True), (12 * 2**20, False)):
        kernel.check(count.format(room))
        assert kernel.evaluate("'trainwatch-trial' in names") == starts


def test_a_click_whose_undo_has_no_room_is_refused(kernel):
    set_up(kernel, "model.table = nn.Parameter(torch.zeros(2**25))", length=1024)
    kernel.check(LIMIT)
    result = kernel.run(LOOP, timeout=60)
    refused = kernel.run(f"%trainwatch apply {way(result, 'Accumulating')[0]}")
    assert "so the fix was not applied" in refused.error and kernel.evaluate("BATCH, loader.batch_size") == (64, 64)
