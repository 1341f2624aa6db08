"""`%gpumem` on results that are kept with their graphs, and its click."""

import textwrap

import pytest

MEMORY = "application/vnd.trainwatch.memory+json"
BUILD = """import collections, torch
from torch import nn
model = nn.Sequential(*(layer for _ in range(20) for layer in (nn.Linear(8, 8), nn.Tanh())))
optimizer, criterion = torch.optim.SGD(model.parameters(), 0.01), nn.MSELoss()
x, y = torch.rand(4, 8), torch.rand(4, 8)"""
STEP = """optimizer.zero_grad()
loss = criterion(model(x), y)
loss.backward()
optimizer.step()
"""
RSS = "__import__('psutil').Process().memory_info().rss"


def loop(line, count=40, indent=0):
    text = f"for step in range({count}):\n" + textwrap.indent(STEP + line, "    ")
    return textwrap.indent(text, " " * indent)


def gpumem(kernel, *cells):
    for cell in (BUILD, *cells):
        kernel.check(cell)
    return kernel.check("%gpumem")


def added(offer):
    return [line.strip() for hunk in offer["diff"] for line in hunk["added"]]


def remarks(result):
    return {each["holder"]: each for each in result.shown(MEMORY)["findings"] if each["kind"] == "graphs"}


def held(result):
    return {holder["name"]: holder for holder in result.shown(MEMORY)["holders"]}


def nodes(result):
    return sum(holder["parts"].get("autograd nodes", 0) for holder in held(result).values())


METER = """class Meter:
    def __init__(self):
        self.sum = self.count = 0
    def update(self, value, n=1):
        self.sum += value * n
        self.count += n
        self.mean = self.sum / self.count
meter, rates = Meter(), Meter()
"""
TRAINER = f"""class Trainer:
    def __init__(self):
        self.history = {{'loss': [], 'step': []}}
    def fit(self):
{loop("self.history['loss'].append(loss); self.history['step'].append(step)", indent=8)}
trainer = Trainer()
trainer.fit()"""
ONE_STEP = f"def one():\n{textwrap.indent(STEP, '    ')}"

# The cells, the patched lines, and an expression for the values.
MENDED = {
    "a list": (["losses = []", loop("losses.append(loss)")], ["losses.append(loss.item())"], "losses"),
    "a list that is stacked": (
        ["losses = []", loop("losses.append(loss)"), "mean = torch.stack(losses).mean()"],
        ["losses.append(loss.detach())"],
        "[*losses, mean]",
    ),
    "a defaultdict": (
        ["log = collections.defaultdict(list)", loop("log['loss'].append(loss)\nlog['lr'].append(step / 9)")],
        ["log['loss'].append(loss.item())"],
        "log['loss'] + log['lr']",
    ),
    "a deque": (
        ["last = collections.deque(maxlen=30)", loop("last.append(loss)")],
        ["last.append(loss.item())"],
        "[*last, last.maxlen]",
    ),
    "an attribute": (
        [TRAINER],
        ["self.history['loss'].append(loss.item()); self.history['step'].append(step)"],
        "trainer.history['loss']",
    ),
    "tuples": (["log = []", loop("log.append((step, loss))")], ["log.append((step, loss.item()))"], "sum(log, ())"),
    "named tuples": (
        ["Row = collections.namedtuple('Row', 'step loss')\nlog = []", loop("log.append(Row(step, loss=loss))")],
        ["log.append(Row(step, loss=loss.item()))"],
        "[row.loss for row in log]",
    ),
    "a loss that then changes": (
        ["losses = []", loop("losses.append(loss)\nloss /= 4")],
        ["losses.append(loss.detach())"],
        "losses",
    ),
    "dicts": (
        ["log = []", loop("row = {'step': step, 'loss': loss}\nlog.append(row)")],
        ["row = {'step': step, 'loss': loss.item()}"],
        "[row['loss'] for row in log]",
    ),
    "a dict by step": (["log = {}", loop("log[step] = loss")], ["log[step] = loss.item()"], "log.values()"),
    "a tensor by step": (["log = torch.zeros(40)", loop("log[step] = loss")], ["log[step] = loss.detach()"], "log"),
    "a sum": (
        ["total = 0", loop("total += loss * len(x)"), "mean = total / 40"],
        ["total += (loss * len(x)).detach()"],
        "[total, mean]",
    ),
    "a list and a sum": (
        ["losses, total = [], 0", loop("losses += [loss]\ntotal = total + loss")],
        ["losses += [loss.item()]", "total = total + loss.detach()"],
        "[*losses, total]",
    ),
    "a meter that takes numbers too": (
        [METER, loop("meter.update(loss, len(x))\nrates.update(0.1)")],
        ["meter.update(loss.detach(), len(x))"],
        "[meter.sum, meter.mean, rates.mean]",
    ),
    "a function's result": (
        [
            f"def fit():\n    kept = []\n{loop('kept.append(loss)', indent=4)}\n    return model, kept",
            "_, curve = fit()",
        ],
        ["kept.append(loss.item())"],
        "curve",
    ),
    "a parameter": (
        [f"def fit(into):\n{loop('into.append(loss)', indent=4)}", "log = {'a': []}\nfit(log['a'])"],
        ["into.append(loss.item())"],
        "log['a']",
    ),
    "a comprehension": (
        [
            f"{ONE_STEP}    return loss",
            "losses = [one() for _ in range(40)]",
            "print([loss.item() for loss in losses])",
        ],
        ["losses = [one().detach() for _ in range(40)]"],
        "losses",
    ),
}


@pytest.mark.parametrize("case", MENDED)
def test_a_click_patches_the_line_frees_the_graphs_and_keeps_every_value(wiped, case):
    cells, patched, values = MENDED[case]
    result = gpumem(wiped, *cells)
    assert added(result.card["patches"][0]) == patched and not result.card["choices"]
    assert next(iter(remarks(result).values()))["line"]["line"] == result.card["culprit"]["line"]
    state = f"[float(each) for each in {values}], model[0].weight.tolist(), torch.get_rng_state().sum().item()"
    before = wiped.evaluate(state)
    wiped.check("%trainwatch apply")
    assert wiped.evaluate(state) == before
    after = wiped.check("%gpumem")
    assert nodes(after) < nodes(result) / 15 and not after.card  # `loss` has the last graph, as it would anyway


NEEDED = {
    "a sum": ["sum(losses).backward(retain_graph=True)"],
    "a stack": ["mean = torch.stack(losses).mean()", "scaled = 2 * mean\nscaled.backward()"],
    "a function": ["def learn(parts):\n    for part in parts:\n        part.backward()", "learn(parts=losses)"],
    "a result": ["def objective():\n    return sum(losses)", "torch.autograd.grad(objective(), model[0].bias)"],
    "an attribute": ["class Box: pass\nbox = Box()\nbox.parts = losses[-3:]", "box.parts[0].backward()"],
    "another name": ["waiting = []\nqueue = waiting\nqueue.extend(losses)", "waiting[0].backward()"],
    "a magic": ["%timeit -n1 -r1 sum(losses).backward()"],
    "an unknown library": ["import learner\nlearner.adapt(losses)"],
    "a trainer's hook": ["class Task:\n    def training_step(self):\n        return losses[-1]"],
}
FORWARD = "losses = []\nfor step in range(30):\n    loss = criterion(model(x), y)\n    losses.append(loss)"


@pytest.mark.parametrize("case", NEEDED)
def test_no_patch_where_a_cell_that_has_not_run_needs_the_graphs(wiped, case):
    wiped.supply({f"later {number}": text for number, text in enumerate(NEEDED[case])})
    result = gpumem(wiped, FORWARD)
    remark = remarks(result)["losses"]
    assert not result.card and remark["line"]["source"] == "losses.append(loss)"
    assert "No patch is offered" in remark["text"]


def test_no_patch_where_backward_has_gone_through_the_list(wiped):
    result = gpumem(wiped, FORWARD, "sum(losses).backward()")
    assert not result.card and "`sum(losses).backward()` (cell" in remarks(result)["losses"]["text"]


def test_no_patch_where_the_line_takes_numbers_too(wiped):
    logger = "def note(figures):\n    for k, v in figures.items():\n        log[k].append(v)\n"
    logger += "log = collections.defaultdict(list)"
    result = gpumem(wiped, logger, loop("figures = {'loss': loss, 'step': step}\nnote(figures)"))
    assert not result.card and remarks(result)["log"]["line"]["source"] == "log[k].append(v)"


def test_graphs_that_backward_could_still_use_are_a_choice_and_the_click_looks_again(wiped):
    card = gpumem(wiped, FORWARD).card
    assert not card["patches"] and "Undo does not bring them back" in card["choices"][0]["cost"]
    assert "only choices" in wiped.run("%trainwatch apply").error
    wiped.check("def later():\n    sum(losses).backward()", "later")
    assert "may need the graphs" in wiped.run("%trainwatch apply 1").error
    assert wiped.evaluate("all(each.grad_fn for each in losses)")
    wiped.check("del later", "later")
    wiped.check("%trainwatch apply 1")
    assert wiped.evaluate("{type(each).__name__ for each in losses}") == {"float"}


def test_a_file_gets_the_patch_at_once_and_undo_gives_back_all_but_the_graphs(wiped):
    fit = "fit(model, optimizer, criterion, x, y)"
    text = f"def {fit}:\n    kept = []\n{loop('kept.append(loss)', indent=4)}\n    return kept\n"
    (file := wiped.folder / "kept_training.py").write_text(text)
    gpumem(wiped, "from kept_training import fit", f"curve = alias = {fit}")
    values = wiped.evaluate("[each.item() for each in curve]")
    wiped.check("%trainwatch apply")
    assert file.read_text() == text.replace("append(loss)", "append(loss.item())")
    assert wiped.evaluate(f"curve is alias, curve, type({fit}[0]).__name__") == (True, values, "float")

    said = wiped.check("%trainwatch undo").bundles("text/plain")[-1]["text/plain"]
    assert "their graphs are gone" in said and file.read_text() == text
    assert wiped.evaluate("[(each.item(), str(each.dtype)) for each in curve]") == [
        (v, "torch.float32") for v in values
    ]
    assert wiped.evaluate(f"{fit}[0].requires_grad")
    wiped.check("import sys\ndel sys.modules['kept_training']")


def test_a_cells_function_gets_the_patch_and_a_changed_cell_refuses_it(wiped):
    wiped.check(BUILD)
    wiped.check(TRAINER, "trainer")
    wiped.check("%gpumem")
    wiped.check("%trainwatch apply")
    wiped.check("trainer.fit()")
    assert wiped.evaluate("[type(each).__name__ for each in trainer.history['loss']]") == ["float"] * 80
    wiped.check("%trainwatch undo")
    wiped.check(f"{TRAINER}\n# again", "trainer")
    assert "has changed since the patch was made" in wiped.run("%trainwatch apply").error


def test_graphs_that_several_holders_share_count_once(wiped):
    alone = nodes(gpumem(wiped, "losses, log, total = [], [], 0", loop("losses.append(loss)", 150)))
    shared = gpumem(wiped, "losses = []", loop("losses.append(loss)\nlog.append((step, loss))\ntotal += loss", 150))
    assert nodes(shared) == pytest.approx(alone, rel=0.1)


@pytest.mark.long
@pytest.mark.parametrize("line", ["pass", "totals.append(total)"])
def test_a_very_long_sum_is_sized_and_can_still_be_freed(kernel, line):
    """torch frees by recursion the nodes that Python has seen."""
    kernel.check("import torch\nweight, total, totals = torch.ones((), requires_grad=True), 0, []")
    kernel.check(f"for step in range(150_000):\n    total = total + weight.exp()\n    {line}")
    assert nodes(kernel.check("%gpumem")) == pytest.approx(150_000 * 1200, rel=0.25)
    kernel.check("%trainwatch apply 1")
    assert kernel.evaluate("total.grad_fn, round(total.item() / 150_000, 1)") == (None, 2.7)


TALL = "model = nn.Sequential(nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 64))\nx = y = torch.rand(1024, 64)"


@pytest.mark.parametrize(
    ("model", "line", "count"),
    [
        ("", "kept['loss'].append(loss)", 600),
        pytest.param("", "total += loss", 600, marks=pytest.mark.long),
        pytest.param("model = nn.Linear(8, 8)", "kept['loss'].append(loss)", 12_000, marks=pytest.mark.long),
        pytest.param(TALL, "kept['loss'].append(loss)", 3000, marks=pytest.mark.long),
    ],
    ids=["a deep model", "a sum", "one layer", "large activations"],
)
def test_the_size_is_the_growth_of_the_process(kernel, model, line, count):
    warm_up = f"{BUILD}\n{model}\noptimizer = torch.optim.SGD(model.parameters(), 0.01)\n{loop('pass', 30)}"
    for cell in (warm_up, "%gpumem free", "kept, total = {'loss': []}, 0"):
        kernel.check(cell)
    before = kernel.evaluate(RSS)
    kernel.check(loop(line, count))
    growth = kernel.evaluate(RSS) - before
    result = kernel.check("%gpumem")
    report = result.shown(MEMORY)
    assert report["holders"][0]["name"] in line and report["holders"][0]["bytes"] == pytest.approx(growth, rel=0.4)
    named = sum(holder["bytes"] for holder in report["holders"])
    assert report["unaccounted"] == report["resident"] - named
    assert "is not accounted for" in result.bundles(MEMORY)[0]["text/plain"]


def test_a_named_tuples_class_is_a_class(wiped):
    text = "import collections\nScan = collections.namedtuple('Scan', 'series centre')\nScan.atlas = bytes(2**20)\n"
    (wiped.folder / "kept_scans.py").write_text(text)
    result = wiped.check("import kept_scans\n%gpumem")
    holder = held(result)["kept_scans.Scan"]
    assert (holder["type"], holder["length"], round(holder["bytes"] / 2**20)) == ("class", None, 1)
    assert "list of" not in result.bundles(MEMORY)[0]["text/plain"]
