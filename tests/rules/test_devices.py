"""There is no GPU here. `meta` stands for a second device, and errors that only CUDA raises are raised by hand."""

import pytest
import torch
from crashes import Case, cases, judge, near_miss, verify

TORCH = """
import numpy as np, torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, Dataset, TensorDataset
def fail(message, *operands, kind=RuntimeError):
    raise kind(message)
"""
# A library's function that fails as it would on a GPU.
LIBRARY = """
def failing(message):
    code = "def call(*args, **kwargs):\\n    raise RuntimeError(message)"
    exec(compile(code, "<library>", "exec"), scope := {"message": message})
    return scope["call"]
"""
SAVED_ON_A_GPU = """
from unittest import mock
with mock.patch("torch.serialization.location_tag", return_value="cuda:0"):
    torch.save(nn.Linear(2, 2).state_dict(), "weights.pt")
"""
needs_no_gpu = pytest.mark.skipif(torch.cuda.is_available(), reason="these faults need a machine without a GPU")


@needs_no_gpu
@cases(
    Case(
        "no-gpu",
        """
        device = torch.device("cpu")
        ---
        def step(model, x, y):
            x, y = x.cuda(non_blocking=True), y.cuda()
            return F.mse_loss(model(x), y + torch.zeros(1, device="cuda"))
        ---
        loss = step(nn.Linear(2, 1), torch.ones(3, 2), torch.ones(3, 1))
        """,
        says=("`.cuda()` in `step` asks for a CUDA GPU", "`device` is already cpu"),
        culprit="x.cuda",
        check="assert loss.ndim == 0",
    ),
    Case(
        "no-gpu",
        """
        class Config:
            device = 'cuda:0'
        ---
        model = nn.Linear(2, 1).to(torch.device(Config.device))
        noise = torch.cuda.FloatTensor(3).zero_()
        """,
        culprit="device = 'cuda:0'",
        check="assert Config.device == 'cpu' and noise.shape == (3,)",
    ),
    Case(
        "no-gpu",
        """
        settings = {"use_gpu": True}
        ---
        model = nn.Linear(2, 1)
        if settings["use_gpu"]:
            model.cuda()
        """,
        culprit="model.cuda()",
        check="assert model.weight.device.type == 'cpu'",
    ),
    Case(
        "no-gpu",
        """
        device = torch.device("cuda" if torch.cuda.is_available else "cpu")
        ---
        x = torch.ones(2).to(device)
        """,
        says=("lacks its brackets",),
        culprit="is_available",
        check="assert x.sum() == 2",
    ),
    Case(
        "gpu-checkpoint",
        "path = 'weights.pt'\n---\nweights = torch.load(path)",
        prelude=SAVED_ON_A_GPU,
        says=("`weights.pt` was saved from cuda:0",),
        check="assert weights['bias'].shape == (2,)",
    ),
    Case(
        "device-name",
        "name = 'GPU'\n---\nx = torch.ones(1, device=name)",
        culprit="name =",
        check="assert name == 'cpu'",
    ),
)
def test_without_a_gpu(kernel, case):
    verify(kernel, case, TORCH)


def moved(cells, says, culprit):
    return Case("mixed-devices", cells, says, culprit, "assert out.is_meta")


MIXED = [
    moved(
        """
        def centred(x):
            return x - torch.from_numpy(np.ones(2, "f"))
        out = centred(torch.ones(2, device=device))
        """,
        (".to(x.device)",),
        "from_numpy",
    ),
    moved(
        """
        model = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2)).to(device)
        model[1] = nn.Linear(2, 5)
        ---
        out = model(torch.ones(2, device=device))
        """,
        ("`model[1]` is on cpu, but its input is on meta",),
        "model[1] = ",
    ),
    moved(
        """
        model = nn.Sequential(nn.Linear(2, 2)).to(device)
        for x, in DataLoader(TensorDataset(torch.ones(4, 2))):
            x.to(device)
            out = model(x)
        """,
        ("`x` is on cpu, but `model[0]` is on meta", "leaves `x` where it was"),
        "x.to(device)",
    ),
    moved(
        """
        model = nn.Linear(2, 3).to(device)
        for x, y in DataLoader(TensorDataset(torch.ones(4, 2), torch.zeros(4).long())):
            out = F.cross_entropy(model(x.to(device)), y)
        """,
        ("`y` is on cpu",),
        "F.cross_entropy",
    ),
    moved(
        "model = nn.Linear(2, 2)\n---\nout = model(torch.ones(2, device=device))",
        ("`model` is on cpu", "not moved"),
        "model = nn.Linear",
    ),
    moved(
        """
        class Net(nn.Module):
            def __init__(self):
                super().__init__()
                self.rnn = nn.GRU(2, 2)

            def forward(self, x):
                state = torch.zeros(1, 2)
                return self.rnn(x, state)[0]
        out = Net().to(device)(torch.ones(3, 2, device=device))
        """,
        ("`state` is on cpu", "device=x.device"),
        "torch.zeros",
    ),
    moved(
        """
        class Net(nn.Module):
            def __init__(self):
                super().__init__()
                self.offset = torch.ones(2)

            def forward(self, x):
                return x + self.offset
        net = Net().to(device)
        out = net(torch.ones(2, device=device))
        """,
        ("plain attribute", "register_buffer"),
        "self.offset = ",
    ),
    moved(
        """
        class Net(nn.Module):
            def __init__(self):
                super().__init__()
                self.layers = [nn.Linear(2, 2) for _ in range(2)]

            def forward(self, x):
                for layer in self.layers:
                    x = layer(x)
                return x
        net = Net().to(device)
        out = net(torch.ones(2, device=device))
        """,
        ("`layers` is a plain list",),
        "self.layers = ",
    ),
    moved(
        """
        class Net(nn.Module):
            def __init__(self):
                super().__init__()
                self.scale = nn.Parameter(torch.ones(2))

            def forward(self, x):
                return x * self.scale
        net = Net()
        out = net(torch.ones(2, device=device))
        """,
        ("`net` is built in", "not moved"),
        "net = Net()",
    ),
]


def test_mixed_devices(kernel):
    kernel.check(TORCH + "device = torch.device('meta')")
    for case in MIXED:
        verify(kernel, case)


@cases(
    Case(
        "precision-not-on-device",
        "matrix = torch.eye(2).half()\n---\ninverse = torch.linalg.inv(matrix)",
        says=("no kernel for float16 on cpu",),
        check="assert inverse.trace() == 2",
    ),
    Case(
        "half-weights-with-scaler",
        """
        model = nn.Linear(2, 1).half()
        optimizer, scaler = torch.optim.SGD(model.parameters(), 0.1), torch.amp.GradScaler("cpu")
        ---
        with torch.autocast("cpu", dtype=torch.float16):
            loss = model(torch.ones(2)).sum()
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        """,
        culprit=".half()",
        check="assert model.weight.dtype == torch.float32",
    ),
    Case(
        "cuda-in-worker",
        """
        class Rows(Dataset):
            def __len__(self):
                return 2

            def __getitem__(self, index):
                return torch.ones(1).cuda()
        ---
        loader = DataLoader(Rows(), num_workers=1)
        batches = [batch for batch in loader]
        """,
        prelude="""
        import os
        parent, fail_in_fork = os.getpid(), failing("Cannot re-initialize CUDA in forked subprocess.")
        torch.Tensor.cuda = lambda self: self if os.getpid() == parent else fail_in_fork()
        """,
        says=("workers of `loader` use CUDA",),
        culprit="torch.ones(1).cuda()",
        check="assert len(batches) == 2",
        status="unverified",
    ),
    Case(
        "bce-under-autocast",
        """
        with torch.autocast("cpu"):
            loss = F.binary_cross_entropy((torch.ones(1, 2) @ torch.zeros(2, 1)).sigmoid(), torch.ones(1, 1))
        """,
        prelude="""
        real, refuse = F.binary_cross_entropy, failing("torch.nn.BCELoss are unsafe to autocast.")
        F.binary_cross_entropy = eval(compile(
            "lambda p, y: (real if p.dtype == torch.float32 else refuse)(p, y)", "<library>", "eval"))
        """,
        check="assert abs(loss - np.log(2)) < 1e-6",
    ),
)
def test_rule(kernel, case):
    verify(kernel, case, TORCH + LIBRARY)


def test_a_patch_that_needs_a_real_gpu_to_run_is_offered(kernel):
    kernel.check(TORCH + LIBRARY + "scores = torch.ones(2, device='meta')")
    kernel.check("""resize = failing("The operator 'aten::resize' is not currently implemented for the MPS device.")""")
    result = kernel.run("out = resize(scores, 4)")
    judge(kernel, "operation-not-on-device", result)
    [patch] = result.card["patches"]
    assert patch["status"] == "unverified"
    assert patch["diff"][0]["added"] == ["out = resize(scores.cpu(), 4).to(scores.device)"]


def test_a_device_side_assert_is_traced_to_the_labels_on_the_cpu(kernel):
    kernel.check(TORCH + LIBRARY + "sync = failing('CUDA error: device-side assert triggered')")
    kernel.check("classes = 3\nmodel = nn.Sequential(nn.Linear(2, classes)).to('meta')")
    for top, words in [(3, "`labels` holds 3, but `model[0]` has 3 classes"), (2, "does not show the cause")]:
        kernel.check(
            f"labels = torch.tensor([0, -100, {top}])\nloader = DataLoader(TensorDataset(torch.ones(3), labels))"
        )
        result = kernel.run("sync()")
        judge(kernel, "device-side-assert", result, words)
        assert words in result.text and "Restart the kernel" in result.text and not result.card["patches"]


def test_a_device_side_assert_does_not_take_ids_for_labels(kernel):
    kernel.check(TORCH + LIBRARY + "sync = failing('CUDA error: device-side assert triggered')")
    kernel.check("loader = DataLoader(TensorDataset(users := torch.tensor([7, 900]), torch.tensor([0, 2])))")
    for first, words in [
        ("nn.Embedding(900, 2)", "`users` holds 900, but `model[0]` has 900 rows"),
        ("nn.Embedding(901, 2)", "does not show the cause"),
        ("nn.Identity()", "does not show the cause"),
    ]:
        kernel.check(f"model = nn.Sequential({first}, nn.Linear(2, 3)).to('meta')")
        assert words in kernel.run("sync()").text


def test_near_misses(kernel):
    kernel.check(TORCH + LIBRARY)
    for rule, cell in {
        "no-gpu": "assert torch.ones(1).sum() == 2, 'CUDA is fine'",
        "gpu-checkpoint": "fail('Attempting to deserialize object on a CUDA device')",
        "device-name": "torch.device('abacus')",
        "mixed-devices": "failing('Expected all tensors to be on the same device')(torch.ones(1), torch.ones(1))",
        "numpy-from-gpu": "fail('convert cuda:0 device type tensor to numpy', kind=TypeError)",
        "operation-not-on-device": """failing("'aten::x' is not currently implemented for the MPS")(torch.ones(1))""",
        "precision-not-on-device": """failing("not implemented for 'Half'")(torch.ones(1))""",
        "cuda-in-worker": "fail('Cannot re-initialize CUDA in forked subprocess')",
        "bce-under-autocast": "fail('are unsafe to autocast')",
        "half-weights-with-scaler": "fail('Attempting to unscale FP16 gradients', kind=ValueError)",
    }.items():
        verify(kernel, near_miss(rule, cell))
