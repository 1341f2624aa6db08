"""A forecast changes nothing, and says why where it cannot be made."""

import copy
import gc
import mmap
import random
import subprocess
import sys
import time
import weakref

import numpy as np
import pytest
import torch
from torch import nn

import trainwatch
from trainwatch.memory.forecast import ForecastError
from trainwatch.memory.forecast.calls import Calls

calls = 0
history = []


def test_nothing_real_changes(tmp_path):
    model = nn.Sequential(nn.Linear(8, 8), nn.BatchNorm1d(8), nn.Dropout(), nn.LazyLinear(2))
    model(torch.randn(4, 8)).sum().backward()
    optimizer = torch.optim.Adam(model.parameters())
    optimizer.step()
    scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 1)
    x, generator, seen = torch.randn(4, 8), torch.Generator(), np.zeros(2)

    def step():
        global calls
        calls += 1
        seen[0] += random.random() + np.random.rand()
        optimizer.zero_grad()
        loss = model(x.add_(torch.randn(4, 8, generator=generator))).sum()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        scheduler.step()
        model.eval()
        history.append(loss.item())
        torch.save(model.state_dict(), tmp_path / "model.pt")
        with open(tmp_path / "log.txt", "a") as log:
            print(loss, file=log)

    def state():
        grads = [p.grad for p in model.parameters()]
        tensors = model.state_dict(), optimizer.state_dict()["state"], grads, x, torch.get_rng_state()
        plain = calls, history, seen.tolist(), random.getstate(), np.random.get_state()[1].tolist(), model.training
        return copy.deepcopy(((*tensors, generator.get_state()), (*plain, optimizer.param_groups[0]["lr"])))

    tensors, plain = state()
    assert trainwatch.forecast(step, batch=x, capacity="1MiB").largest_batch is None  # its noise has four rows
    torch.testing.assert_close(state()[0], tensors, rtol=0, atol=0)
    assert state()[1] == plain
    assert not list(tmp_path.iterdir())
    assert gc.isenabled() and torch.is_grad_enabled() and not torch.is_autocast_enabled("cpu")
    assert model(x).isfinite().all()


def test_the_result_keeps_no_tensor_alive():
    x = torch.randn(4, 8)
    alive = weakref.ref(x)
    forecast = trainwatch.forecast(lambda x: x * 2, x, batch=x)
    del x
    assert alive() is None and forecast.peak == 2 * 128


def test_a_step_that_is_stopped_leaves_torch_as_it_was(monkeypatch):
    def step():
        while True:
            time.sleep(0.01)

    leave = Calls.__exit__
    monkeypatch.setattr("trainwatch.memory.forecast._SECONDS", 0.2)
    # The sandbox repeats its stop, and on a busy machine one would land in the tidying up.
    monkeypatch.setattr(Calls, "__exit__", lambda *args: time.sleep(0.2) or leave(*args))
    with pytest.raises(ForecastError, match=r"more than 0\.2 s"):
        trainwatch.forecast(step)
    assert torch._C._len_torch_function_stack() == torch._C._len_torch_dispatch_stack() == 0


def test_a_lazy_layer_stays_lazy():
    model = nn.LazyLinear(1000)
    forecast = trainwatch.forecast(lambda x: model(x).sum().backward(), torch.randn(2, 1000))
    assert forecast.parts["parameters"] == 4 * 1001 * 1000
    assert model.has_uninitialized_params()


def test_known_values_steer_the_step_and_unknown_ones_get_a_note():
    weight = torch.randn(1000, requires_grad=True)

    def step(mask, x):
        loss = (x[mask] * weight).sum()
        assert not loss.isnan() and torch.isfinite(weight).all()

    x = torch.randn(1000, 1000)
    few, many = (trainwatch.forecast(step, torch.arange(1000) < rows, x) for rows in (100, 600))
    assert many.peak - few.peak == pytest.approx(2 * 500 * 4000, rel=0.01)
    assert "test_safety.py got stand-ins" in few.notes[0]


def test_a_selection_by_unknown_values_counts_as_everything():
    x = torch.randn(1000, 1000)
    forecast = trainwatch.forecast(lambda: x[x > 0])
    assert forecast.peak == 9 * 10**6 and "largest that it can be" in forecast.notes[0]


def test_a_list_of_graphs_is_seen_to_grow():
    model, losses = nn.Linear(256, 256), []
    forecast = trainwatch.forecast(lambda x: losses.append(model(x).tanh().sum()), torch.randn(1024, 256))
    assert forecast.growth == 2**20 + 4 and "Each step leaves 1.00 MiB behind" in str(forecast)


@pytest.mark.parametrize(
    "step, reason",
    [
        (lambda x: x @ torch.ones(3, 3), r"raises RuntimeError: .*line \d+ of test_safety.py"),
        (lambda x: torch.unique(x, dim=0), "`unique_dim` returns depends on values"),
        (lambda x: x.repeat(100, 1).numpy(), "MiB of values out of torch"),
        (lambda x: subprocess.run(["true"]), "`run`, which is not known to be harmless"),
        (lambda x: x.to_sparse() * 2, "sparse"),
        (lambda x: np.ones((2**13, 2**13 + 1), "u1"), "NumPy would really allocate 67,117,056 numbers"),
        (lambda x: np.random.randint(0, 2, size=2**27, dtype="u1"), "NumPy would really allocate"),
        (lambda x: None, "computes no tensor"),
    ],
)
def test_what_cannot_be_forecast_gets_a_reason(step, reason):
    with pytest.raises(ForecastError, match=reason):
        trainwatch.forecast(step, torch.randn(512, 512))


@pytest.mark.parametrize(
    "options, error, message",
    [
        ({"capacity": "lots"}, ValueError, "16GiB"),
        ({"capacity": -1}, ValueError, "16GiB"),
        ({"device": "tpu"}, ValueError, '"cpu" or "cuda"'),
        ({"batch": 32}, TypeError, "not int"),
        ({"batch": torch.tensor(1.0)}, ValueError, "no rows"),
        ({"batch": torch.ones(3)}, ForecastError, "does not use the tensors in `batch`"),
        ({"batch": torch.ones(3), "device": "cuda"}, ForecastError, "does not use the tensors in `batch`"),
    ],
)
def test_bad_arguments_are_named(options, error, message):
    with pytest.raises(error, match=message):
        trainwatch.forecast(lambda x: x + 1, torch.ones(3), **options)


def test_it_works_without_private_mappings_as_on_windows(monkeypatch):
    monkeypatch.delattr(mmap, "MAP_PRIVATE")
    assert trainwatch.forecast(lambda: torch.ones(2**24) * 2).peak == 2**27


@pytest.mark.long
def test_a_script_with_no_source_and_no_ipython():
    script = """
import sys, torch, trainwatch
class Net(torch.nn.Linear):
    def forward(self, x):
        shapes.append(x.shape)
        return super().forward(x)
net, x, shapes = Net(100, 100), torch.randn(8, 100), []
forecast = trainwatch.forecast(lambda: net(x).sum().backward(), batch=x, capacity="1 MB")
print(forecast.parts["parameters"], forecast.largest_batch > 8, shapes, net.weight.grad, "IPython" in sys.modules)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout == "40400 True [] None False\n", result.stderr


def test_a_tensor_without_a_storage_is_not_read():
    class Wrapper(torch.Tensor):
        @classmethod
        def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
            raise AssertionError("its kernels must not run")

    scale, net = torch.Tensor._make_wrapper_subclass(Wrapper, (4,)), nn.Linear(4, 4, bias=False)
    forecast = trainwatch.forecast(lambda scale: net(scale).sum().backward(), scale)
    assert forecast.parts["parameters"] == 4 * 4 * 4
