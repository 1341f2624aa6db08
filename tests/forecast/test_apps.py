"""`%%gpumem` on programs that build their model, optimizer and loader themselves, against a plain step."""

import re

import pytest
from kernels import start_kernel

pytestmark = pytest.mark.long
APP = """
import argparse, logging
import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset

log = logging.getLogger(__name__)

class Clips(Dataset):
    def __init__(self, count):
        self.sounds = torch.randn(count, 1, 4096) * 2
    def __len__(self):
        return len(self.sounds)
    def __getitem__(self, index):
        return self.sounds[index], index % 2, f"clip {index}"

def network():
    return nn.Sequential(nn.Conv1d(1, 16, 3, padding=1), nn.ReLU(), nn.Flatten(), nn.Linear(16 * 4096, 2))

def counted(loader):
    log.info("%d batches", len(loader))
    for number, batch in enumerate(loader):
        yield number, batch

class App:
    def __init__(self, argv):
        parser = argparse.ArgumentParser()
        parser.add_argument("--batch-size", type=int, default=16)
        parser.add_argument("--clips", type=int, default=5000)
        self.args = parser.parse_args(argv)
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.model = network().to(self.device)
        self.optimizer = torch.optim.SGD(self.model.parameters(), lr=0.1, momentum=0.9)

    def main(self):
        size = self.args.batch_size * max(torch.cuda.device_count(), 1)
        with torch.no_grad():
            self.epoch(DataLoader(Clips(7), 3))
        self.epoch(DataLoader(Clips(self.args.clips), size, num_workers=2))
        with open("done.txt", "w") as file:
            file.write("done")

    def epoch(self, loader):
        losses = torch.zeros(len(loader.dataset), device=self.device)
        for number, (sounds, labels, _names) in counted(loader):
            self.optimizer.zero_grad()
            loss = nn.functional.cross_entropy(self.model(sounds.to(self.device)), labels.to(self.device))
            start = number * loader.batch_size
            losses[start : start + len(labels)] = loss.detach().expand(len(labels))
            if torch.is_grad_enabled():
                loss.backward()
                self.optimizer.step()
        log.info(f"{losses.to('cpu').mean():.2f}")

if __name__ == "__main__":
    App(None).main()
"""
SETUP = """
import torch, trainwatch, sounds
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

def run(name, *argv):
    module, _, app = name.rpartition(".")
    getattr(__import__(module), app)(list(argv)).main()

def step(x, y):
    app.optimizer.zero_grad()
    nn.functional.cross_entropy(app.model(x.cuda()), y.cuda()).backward()
    app.optimizer.step()

app = sounds.App([])
batch = torch.zeros(16, 1, 4096), torch.zeros(16, dtype=torch.long)
before = app.model[0].weight.clone(), torch.get_rng_state()
"""
UNTOUCHED = """
assert torch.equal(app.model[0].weight, before[0]) and torch.equal(torch.get_rng_state(), before[1])
assert not app.optimizer.state and app.args.batch_size == 16
"""


@pytest.fixture(scope="module")
def notebook(tmp_path_factory):
    with start_kernel(tmp_path_factory.mktemp("apps")) as kernel:
        (kernel.folder / "sounds.py").write_text(APP)
        kernel.check("%load_ext trainwatch")
        kernel.check(SETUP)
        yield kernel


def figures(result):
    text = result.shown("text/plain")
    assert "leaves out" not in text
    found = re.search(
        r"(?s)peak of ([\d.]+) MiB on CUDA with a batch of (\d+).*largest batch that fits is ([\d,]+)", text
    )
    return [float(number.replace(",", "")) for number in found.groups()]


@pytest.fixture(scope="module")
def plain(notebook):
    return figures(notebook.check("trainwatch.forecast(step, *batch, batch=batch, device='cuda', capacity='2GiB')"))


def forecast(notebook, cell):
    result = notebook.check(f"%%gpumem --device cuda --capacity 2GiB\n{cell}")
    notebook.check(UNTOUCHED)
    assert not result.printed and {each.name for each in notebook.folder.iterdir()} <= {"sounds.py", "__pycache__"}
    return result


@pytest.mark.parametrize(
    "cell", ["run('sounds.App')", "app.main()", "%run sounds.py --clips 20", "!python sounds.py --batch-size=16"]
)
def test_an_app_gets_the_figures_of_its_step(notebook, plain, cell):
    assert figures(forecast(notebook, cell)) == pytest.approx(plain, rel=0.005)


def test_a_data_set_smaller_than_the_batch_still_gives_the_largest_batch(notebook, plain):
    result = forecast(notebook, "run('sounds.App', '--batch-size=64', '--clips=16')")
    assert figures(result) == pytest.approx(plain, rel=0.005)
    assert "The batch size is 64, but the data set has only 16 samples" in result.shown("text/plain")


def test_a_validation_does_not_stand_for_the_training_that_fails_after_it(notebook):
    cell = (
        "%%gpumem\nwith torch.no_grad():\n    app.epoch(DataLoader(sounds.Clips(9), 1))\nstep(batch[0], batch[1][1:])"
    )
    assert "cannot be forecast" in notebook.run(cell).error


def test_what_the_batch_size_sizes_grows_with_it(notebook):
    cell = """
config = {{"batch_size": 8}}
for x, in DataLoader(TensorDataset(torch.zeros(100)), config["batch_size"]):
    step(torch.randn({}, 1, 4096), torch.zeros(len(x), dtype=torch.long))
"""
    by_setting, by_rows = (forecast(notebook, cell.format(rows)) for rows in ("config['batch_size']", "len(x)"))
    assert figures(by_setting) == figures(by_rows)


def test_the_code_takes_the_branches_that_it_takes_on_a_gpu(notebook):
    cell = """
if torch.cuda.is_available():
    torch.cuda.set_device(0)
    print(torch.cuda.get_device_name(0), torch.cuda.get_device_properties(0).total_memory / 1e9)
    table = torch.zeros(2**28, device="cuda").type(torch.cuda.FloatTensor)
    kept = [table.to("cpu") for _ in range(3)]
for x, y in DataLoader(TensorDataset(*batch), 4):
    step(x, y)
"""
    assert "other tensors 1.00 GiB" in forecast(notebook, cell).bundles("text/plain")[0]["text/plain"]
