"""The ways out of a step that does not fit. Each patch is run for real, and held to its peak and its meaning."""

import textwrap

import pytest
import torch
from training_cells import LOOP, forecast, patched, set_up, way

from trainwatch.memory.forecast.ways.batches import split_of

pytestmark = pytest.mark.long

SMALL = "--capacity 16MiB"
WAYS = ("Accumulating", "Mixed precision", "Activation checkpointing", "A frozen backbone")
SCHEDULED = """\
total = 0
for epoch in range(EPOCHS):
    for number, (xb, yb) in enumerate(loader):
        loss = F.cross_entropy(model(xb), yb, reduction="{reduction}")
        loss.backward()
        total += loss.item()
        nn.utils.clip_grad_norm_(model.parameters(), 0.1)
        optimizer.step()
        if scheduler is not None:
            scheduler.step()
        optimizer.zero_grad()
"""
SCHEDULER = (
    "EPOCHS = 2\nsteps = EPOCHS * len(loader)\nscheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)"
)
BY_NAME = (
    "EPOCHS, count = 2, len(loader)\nscheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, {})\nmean = 1 / count"
)
DECAY = "def decay():\n    optimizer.param_groups[0]['lr'] *= 0.9"
AVERAGE = "average = model.head.weight.detach().clone()"
FUNCTION = "def train(loader):\n" + textwrap.indent(LOOP, "    ")


def run(cells):
    namespace = {}
    for cell in cells:
        exec(cell.partition("\n")[2] if cell.startswith("%%gpumem") else cell, namespace)
    return namespace


def weights(namespace):
    return torch.cat([weight.detach().flatten() for weight in namespace["model"].parameters()])


def overflow(kernel, cell, *more, options=SMALL):
    """The card, and the cells by their numbers."""
    cells = [*set_up(kernel, *more), f"%%gpumem {options}\n{cell}"]
    result = forecast(kernel, cell, options)
    return result, dict(enumerate(cells, result.reply["execution_count"] - len(cells) + 1))


def titles(result):
    return [choice["title"] for choice in result.card["choices"]]


def test_each_way_has_the_peak_that_it_states(wiped, true_peak):
    result, cells = overflow(wiped, LOOP)
    assert not result.card["patches"] and len(result.card["choices"]) == 4
    assert [fact["label"] for fact in result.card["evidence"]] == ["As it is", *titles(result)]
    for title in WAYS:
        _, choice, peak = way(result, title)
        *before, training = patched(cells, choice)
        namespace = run(before)
        truth = true_peak(lambda: exec(training.partition("\n")[2], namespace), tuple)  # noqa: B023
        assert peak == pytest.approx(truth, rel=0.1), title
        assert [cost["kind"] for cost in choice["costs"]] == ["training"]


def test_accumulation_and_checkpointing_train_the_same_weights(wiped):
    result, cells = overflow(wiped, LOOP)
    before, trained = weights(run(list(cells.values())[:-1])), weights(run(cells.values()))
    assert not torch.allclose(before, trained, atol=1e-3)
    for title in ("Accumulating", "Activation checkpointing"):
        assert torch.allclose(weights(run(patched(cells, way(result, title)[1]))), trained, atol=1e-5), title
    frozen = run(patched(cells, way(result, "A frozen backbone")[1]))["model"].state_dict()
    untrained = run(list(cells.values())[:-1])["model"].state_dict()
    assert [name for name in frozen if not torch.equal(frozen[name], untrained[name])] == ["head.weight", "head.bias"]


@pytest.mark.parametrize(
    "reduction, scheduler",
    [
        ("mean", SCHEDULER),
        ("sum", SCHEDULER),
        ("mean", BY_NAME.format("lambda step: 1 - step / (EPOCHS * len(loader))")),
        ("mean", BY_NAME.format("lambda step: 1 - step / (EPOCHS * count)")),
    ],
)
def test_accumulation_keeps_the_schedule_and_the_clipping(wiped, reduction, scheduler):
    result, cells = overflow(wiped, SCHEDULED.format(reduction=reduction), scheduler)
    old, new = run(cells.values()), run(patched(cells, way(result, "Accumulating")[1]))
    assert new["loader"].batch_size < 64 and new["scheduler"].last_epoch == 4 and new.get("count", 4) == 4
    assert torch.allclose(weights(new), weights(old), atol=1e-5)


@pytest.mark.parametrize(
    "old, new, more",
    [
        ("optimizer.step()", "optimizer.step()\n        if loss < 0:\n            break", ()),
        ("optimizer.step()", "optimizer.param_groups[0]['lr'] *= 0.9\n        optimizer.step()", ()),
        ("optimizer.step()", "if epoch >= 0:\n            optimizer.step()", ()),
        ("loss.backward()", "(loss + out.square().sum()).backward()", ()),
        ("", "", ("optimizer = torch.optim.SGD(model.parameters(), BATCH / 640)",)),
        ("(out, yb.to(device))", "(out @ out.T, torch.arange(len(out)))", ()),
        ("yb.to(device))", "yb, reduction='sum') + model.head.weight.square().sum()", ()),
        ("optimizer.step()", "optimizer.step()\n        decay()", (DECAY,)),
        ("optimizer.step()", "optimizer.step()\n        average.lerp_(model.head.weight.detach(), 0.1)", (AVERAGE,)),
        ("optimizer.step()", "optimizer.step()\n        scheduler.step(epoch + 0.5)", (SCHEDULER,)),
        ("optimizer.step()", "optimizer.step()\n        scheduler.step()\nprint(steps)", (SCHEDULER,)),
        (LOOP, "train(loader)\ntrain(DataLoader(TensorDataset(X, Y), 16))", (FUNCTION,)),
    ],
)
def test_a_loop_whose_updates_would_change_gets_only_a_smaller_batch(wiped, old, new, more):
    found = titles(overflow(wiped, LOOP.replace(old, new) if old else LOOP, *more)[0])
    assert "A batch of 32" in found and not any(title.startswith("Accumulating") for title in found)


def test_a_patch_that_fails_on_fake_tensors_is_not_offered(wiped):
    loop = LOOP.replace("out = model(xb.to(device))", "outs = [out := model(xb)]")
    result, _ = overflow(wiped, loop + "        scores = outs[0].detach().numpy()\n")  # NumPy has no bfloat16
    assert "Mixed precision" not in titles(result) and "Activation checkpointing" in titles(result)


def test_an_output_that_a_later_epoch_reads_is_float32_again(wiped):
    result, cells = overflow(wiped, LOOP + "    if epoch == 1:\n        scores = out.detach().numpy()\n")
    assert run(patched(cells, way(result, "Mixed precision")[1]))["scores"].dtype == "float32"


def test_the_cost_says_what_accumulation_cannot_keep(wiped):
    loop = LOOP.replace("yb.to(device))", "yb, weight=torch.arange(4.0))")
    other = (
        "def warm_up(x):\n    model(x).sum().backward()\nloader = DataLoader(TensorDataset(X[:100], Y[:100]), BATCH)"
    )
    cost = way(overflow(wiped, loop, other)[0], "Accumulating")[1]["cost"]
    assert "its own targets" in cost and "last one of an epoch" in cost and "Other training" in cost
    plain = way(overflow(wiped, LOOP)[0], "Accumulating")[1]["cost"]
    assert "its own targets" not in plain and "last one of an epoch" not in plain


def test_a_gpu_without_bfloat16_gets_a_scaler(wiped):
    turing = """
from trainwatch.machine import devices
from trainwatch.memory.forecast import room
real, room.gpus = room.gpus, lambda: devices.Gpus((devices.Gpu("cuda:0", "T4", 2**34, 0, generation=7),))
"""
    loop = LOOP.replace("loss.backward()", "loss.backward()\n        nn.utils.clip_grad_norm_(model.parameters(), 1)")
    try:
        result, cells = overflow(wiped, loop, turing, options="--device cuda --capacity 890MiB")
    finally:
        wiped.check("room.gpus = real")
    lines = [line.strip() for line in patched(cells, way(result, "Mixed precision")[1])[-1].splitlines()]
    assert lines[1].endswith("amp.GradScaler()") and 'with torch.autocast("cuda", dtype=torch.float16):' in lines
    assert lines[-5:] == [
        "scaler.scale(loss).backward()",
        "scaler.unscale_(optimizer)",
        "nn.utils.clip_grad_norm_(model.parameters(), 1)",
        "scaler.step(optimizer)",
        "scaler.update()",
    ]


def test_a_flat_stack_is_checkpointed_in_segments(wiped):
    flat = """
layers = [layer for _ in range(8) for layer in (nn.Linear(128, 128), nn.ReLU(inplace=True))]
model = nn.Sequential(nn.Linear(8, 128), nn.Tanh(), *layers, nn.Flatten(), nn.Linear(64 * 128, 4))
optimizer = torch.optim.SGD(model.parameters(), 0.1)
"""
    result, cells = overflow(wiped, LOOP, flat)
    if torch.__version__ < "2":  # its `checkpoint_sequential` would lose the gradients
        assert "Activation checkpointing" not in titles(result)
        return
    new = run(patched(cells, way(result, "Activation checkpointing")[1]))
    assert torch.allclose(weights(new), weights(run(cells.values())), atol=1e-6)


def test_a_click_rebuilds_the_loader_trains_nothing_and_can_be_undone(wiped):
    result, cells = overflow(wiped, LOOP)
    number, choice, _ = way(result, "Accumulating")
    assert patched(cells, choice)[-1] in wiped.check(f"%trainwatch apply {number}").shown("text/plain")
    assert wiped.evaluate("loader.batch_size, len(optimizer.state), 'xb' in globals()") == (32, 0, False)
    wiped.check("%trainwatch undo")
    assert wiped.evaluate("loader.batch_size, BATCH") == (64, 64)


def test_equal_parts_are_preferred():
    assert [split_of(96, lambda rows, most=most: rows <= most) for most in (95, 40, 13, 0)] == [48, 32, 12, 0]
    assert split_of(97, lambda rows: rows <= 40) == 33
