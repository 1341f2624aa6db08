"""Each forecast is held against the same step, run for real under the profiler."""

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

import trainwatch

# The rules for oneDNN follow these kernels. Elsewhere it may need less, and then the forecast errs on the safe side.
MEASURED = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")


class Apply(nn.Module):
    def __init__(self, function, *layers):
        super().__init__()
        self.function, self.layers = function, nn.ModuleList(layers)

    def forward(self, x):
        return self.function(x, *self.layers)


def packed(x, rnn):
    lengths = torch.arange(len(x)) % 7 + x.shape[1] - 6
    sequence = nn.utils.rnn.pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False)
    return nn.utils.rnn.pad_packed_sequence(rnn(sequence)[0])[0]


def experts(x, layer):
    ends = torch.tensor([100, 400, 800, len(x)], dtype=torch.int32)
    return F.grouped_mm(x, layer.weight.view(4, 128, 64).mT, offs=ends)


def mlp(width=256):
    return nn.Sequential(nn.Linear(64, width), nn.GELU(), nn.Dropout(0.1), nn.Linear(width, 64))


def convolutions():
    return nn.Sequential(
        *(nn.Conv2d(3, 20, 3, padding=1), nn.BatchNorm2d(20), nn.ReLU(inplace=True), nn.MaxPool2d(2)),
        *(nn.Conv2d(20, 20, 5, padding=2, groups=20), nn.GroupNorm(4, 20), nn.Conv2d(20, 32, 3, 2)),
        nn.ConvTranspose2d(32, 8, 2, 2),
    )


def encoder(dropout):
    return nn.TransformerEncoderLayer(64, 4, 128, dropout, batch_first=True)


MODELS = {
    "mlp": (mlp, (512, 64)),
    "convolutions": (convolutions, (8, 3, 64, 64)),
    "channels last": (lambda: convolutions().to(memory_format=torch.channels_last), (8, 3, 64, 64)),
    "wide depthwise": (
        lambda: nn.Conv2d(96, 96, 7, padding=3, groups=96).to(memory_format=torch.channels_last),
        (4, 96, 14, 14),
    ),
    "experts": (lambda: Apply(experts, nn.Linear(64, 4 * 128)), (1024, 64)),
    "volumes": (lambda: nn.Sequential(nn.Conv3d(1, 8, 3), nn.ReLU(), nn.Conv3d(8, 16, 3)), (8, 1, 24, 24, 24)),
    "float64": (lambda: Apply(lambda x, conv: conv(x.double()), nn.Conv1d(8, 8, 9).double()), (4, 8, 4000)),
    "lstm": (lambda: Apply(lambda x, rnn: rnn(x)[0], nn.LSTM(40, 96, 2, bidirectional=True)), (40, 16, 40)),
    "packed gru": (lambda: Apply(packed, nn.GRU(32, 64)), (128, 10, 32)),
    "attention": (lambda: encoder(0.1), (8, 128, 64)),
    "fused attention": (lambda: encoder(0.0), (16, 128, 64)),
    "residual": (lambda: Apply(lambda x, a, b: (h := a(x)) + b(h) + h.sigmoid(), mlp(32), mlp(32)), (4096, 64)),
    "recomputed": (lambda: Apply(lambda x, a, b: checkpoint(b, a(x), use_reentrant=False), mlp(), mlp()), (2048, 64)),
}


def step(model, optimizer, x):
    optimizer.zero_grad()
    model(x).square().mean().backward()
    optimizer.step()


def setup(model, shape, optimizer=torch.optim.Adam, **options):
    model = model()
    return model, optimizer(model.parameters(), lr=1e-3, **options), torch.randn(shape)


def assert_close(forecast, truth):
    assert 0.97 * truth <= forecast <= (1.03 if MEASURED else 1.6) * truth


@pytest.mark.parametrize("name", MODELS)
def test_the_peak_is_that_of_a_real_run(name, true_peak):
    forecast = trainwatch.forecast(step, *setup(*MODELS[name]))
    assert_close(forecast.peak, true_peak(step, lambda: setup(*MODELS[name])))
    assert sum(forecast.parts.values()) == forecast.peak


@pytest.mark.parametrize(
    "optimizer, options",
    [(torch.optim.SGD, {"momentum": 0.9}), (torch.optim.AdamW, {"foreach": True}), (torch.optim.Adam, {"fused": True})],
)
def test_an_optimizers_state_and_temporaries_count_before_and_after_training(optimizer, options, true_peak):
    def build():
        return setup(lambda: mlp(4096), (2, 64), optimizer, **options)

    args, truth = build(), true_peak(step, build)
    assert_close(trainwatch.forecast(step, *args).peak, truth)
    step(*args)
    assert_close(trainwatch.forecast(step, *args).peak, truth)


def labelled(rows):
    model = mlp(1024)
    return model, torch.optim.Adam(model.parameters()), torch.randn(rows, 4, 64), torch.randint(64, (rows * 4,))


def classify(model, optimizer, x, y, pieces=1, mixed=False):
    optimizer.zero_grad()
    for x_part, y_part in zip(x.chunk(pieces), y.chunk(pieces)):
        with torch.autocast("cpu", enabled=mixed):
            loss = F.cross_entropy(model(x_part).flatten(0, 1), y_part)
        loss.backward()
    optimizer.step()


def test_the_largest_batch_fits_and_the_next_does_not(true_peak):
    args = labelled(8)
    forecast = trainwatch.forecast(classify, *args, batch=args[2:], capacity="12MiB")
    assert forecast.fits and forecast.batch == 8 and forecast.usable < forecast.capacity == 12 * 2**20
    largest, too_large = (true_peak(classify, lambda n=n: labelled(forecast.largest_batch + n)) for n in (0, 1))
    assert largest <= forecast.usable < too_large


def test_no_batch_fits_where_the_weights_do_not():
    args = labelled(8)
    forecast = trainwatch.forecast(classify, *args, batch=args[2:], capacity=10**6)
    assert (forecast.fits, forecast.largest_batch) == (False, 0)
    assert "A smaller batch does not help" in str(forecast)


def test_the_savings_are_those_of_the_changed_step(true_peak):
    args = labelled(256)
    mixed, accumulated = trainwatch.forecast(classify, *args, batch=args[2:]).ways
    assert mixed.peak == pytest.approx(true_peak(classify, lambda: (*labelled(256), 1, True)), rel=0.1)
    assert accumulated.change == "Accumulating 4 batches of 64"
    assert accumulated.peak == pytest.approx(true_peak(classify, lambda: (*labelled(256), 4)), rel=0.05)


def test_the_costliest_layer_has_the_users_name():
    net = nn.Sequential(nn.Linear(8, 8), nn.Sequential(nn.Linear(8, 512), nn.Linear(512, 512)))
    forecast = trainwatch.forecast(lambda x: net(x).sum().backward(), torch.randn(2, 8))
    assert (forecast.layers[0].name, forecast.layers[0].kind) == ("net[1][1]", "Linear")
    assert any("No optimizer" in note for note in forecast.notes)


def test_a_layer_inside_a_trainer_is_named_by_the_way_to_it():
    class Trainer:
        def __init__(self):
            self.net = mlp()

        def step(self, x):
            self.net(x).sum().backward()

    trainer, x = Trainer(), torch.randn(2, 64)
    assert trainwatch.forecast(trainer.step, x).layers[0].name.startswith("self.net[")
    assert trainwatch.forecast(lambda: trainer.step(x)).layers[0].name.startswith("trainer.net[")


def test_a_model_far_larger_than_the_machine_is_not_allocated():
    model = nn.Sequential(*(nn.Linear(2**15, 2**15, bias=False, device="meta") for _ in range(64)))
    forecast = trainwatch.forecast(step, model, torch.optim.Adam(model.parameters()), torch.empty(1, 2**15))
    assert forecast.parts["parameters"] == forecast.parts["gradients"] == 256 * 2**30
    assert not forecast.fits
