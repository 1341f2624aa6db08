"""`%%gpumem` on training cells as people write them. Each has the figures of the plain loop."""

import pytest
from training_cells import LOOP, figures, forecast, set_up, text_of

STEP = "optimizer.zero_grad()\nloss = F.cross_entropy(model(xb), yb)\nloss.backward()\noptimizer.step()\n"
INDENTED = "".join(f"    {line}\n" for line in STEP.splitlines())
HELPERS = """
x, y = X[:64].clone(), Y[:64].clone()
def draw(count):
    rows = torch.randint(len(X), (count,))
    return X[rows].to(device), Y[rows].to(device)
sampled = DataLoader(TensorDataset(X, Y), batch_sampler=torch.utils.data.BatchSampler(range(128), 64, False))
before, losses = copy.deepcopy(model.state_dict()), []
"""
UNTOUCHED = """
assert not optimizer.state and not losses and "xb" not in globals() and optimizer.param_groups[0]["lr"] == 0.1
assert all(torch.equal(weight, before[name]) for name, weight in model.state_dict().items())
assert torch.is_grad_enabled() and not torch.is_inference_mode_enabled()
"""
WHOLE = """\
scheduler = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.5, epochs=9, steps_per_epoch=len(loader))
scaler = {scaler}
for epoch in range(9):
    for xb, yb in loader:
        xb, yb = xb.to(device, non_blocking=True), yb.to(device)
        optimizer.zero_grad()
        loss = F.cross_entropy(model(xb), yb)
        scaler.scale(loss).backward()
        scaler.unscale_(optimizer)
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        scaler.step(optimizer)
        scaler.update()
        scheduler.step()
        losses.append(loss.item())
    with torch.inference_mode():
        right = sum((model(xb.to(device)).argmax(1) == yb.to(device)).sum().item() for xb, yb in loader)
    best = copy.deepcopy(model.state_dict())
    torch.save(best, "best.pt")
"""


@pytest.fixture(scope="module")
def notebook(long_lived):
    set_up(long_lived, HELPERS)
    return long_lived


@pytest.fixture(scope="module")
def plain(notebook):
    return figures(forecast(notebook, LOOP))


@pytest.mark.parametrize(
    "cell",
    [
        "xb = x.to(device)\nyb = y.to(device)\n" + STEP,
        "xb, yb = x.cuda(), y.cuda()\n" + STEP,
        "for xb, yb in sampled:\n    xb, yb = xb.to(device), yb.to(device)\n" + INDENTED,
        "for step in range(9000):\n    xb, yb = draw(BATCH)\n" + INDENTED,
        "%%time\n" + LOOP,
    ],
)
def test_the_batch_is_found(notebook, plain, cell):
    assert figures(forecast(notebook, cell)) == pytest.approx(plain, rel=0.02)
    notebook.check(UNTOUCHED)


def test_a_scheduler_a_scaler_and_a_validation_change_nothing(notebook, plain):
    # An enabled one needs no GPU from torch 2.3 on.
    scaler = "torch.amp.GradScaler('cpu') if hasattr(torch.amp, 'GradScaler') else torch.cuda.amp.GradScaler()"
    result = forecast(notebook, WHOLE.format(scaler=scaler))
    assert figures(result) == pytest.approx(plain, rel=0.02) and "No optimizer" not in text_of(result)
    notebook.check(UNTOUCHED)
    assert not list(notebook.folder.iterdir())


@pytest.mark.parametrize("size", ["BATCH", "64"])
def test_slices_grow_no_further_than_the_data(notebook, plain, size):
    loop = f"for i in range(0, len(X), {size}):\n    xb, yb = X[i : i + {size}].cuda(), Y[i : i + {size}].cuda()\n"
    result = forecast(notebook, loop + INDENTED)
    assert figures(result) == pytest.approx((plain[0], 64, 128), rel=0.02) and "whole data set" in text_of(result)


def test_a_number_that_also_sizes_the_sequence_is_no_batch_size(notebook):
    text = text_of(forecast(notebook, "xb, yb = X.repeat(4, 4, 1)[:64, :64].cuda(), Y.repeat(4)[:64].cuda()\n" + STEP))
    assert "largest batch" not in text and "The number 64 sizes more than the batch" in text


def test_weights_that_thaw_in_a_later_epoch_get_a_note(notebook):
    thawing = LOOP + "    if epoch == 5:\n        model.requires_grad_(True)\n"
    assert "Line 10 changes which weights learn" in text_of(forecast(notebook, thawing))
    assert "which weights learn" not in text_of(forecast(notebook, "model.requires_grad_(True)\n" + LOOP))


def test_a_batch_is_padded_to_the_longest_sample_that_was_seen(notebook):
    cell = """\
rows = [(torch.ones(64 if number == 20 else 2, 8), 1) for number in range(100)]
def pad(samples):
    return nn.utils.rnn.pad_sequence([x for x, _ in samples], batch_first=True), torch.tensor([y for _, y in samples])
for xb, yb in DataLoader(rows, 8, collate_fn=pad):
"""
    padded = forecast(notebook, cell + INDENTED)
    even = forecast(notebook, "for xb, yb in DataLoader(TensorDataset(X, Y), 8):\n" + INDENTED)
    assert figures(padded) == pytest.approx(figures(even), rel=0.02) and "differ in size" in text_of(padded)


def test_under_a_limit_on_the_address_space_a_tensor_may_be_larger_than_that(kernel):
    pytest.importorskip("resource")
    set_up(kernel)
    kernel.check(
        "import psutil, resource\nlimit = psutil.Process().memory_info().vms + 2**29\n"
        "resource.setrlimit(resource.RLIMIT_AS, (limit, limit))"
    )
    cell = """\
table = torch.ones(2**17, 2**17, requires_grad=True)
print(table, f"{table[-1, -1]:.2f}", table[-1, -3:].tolist(), table[-1].detach().numpy().sum(), table.data_ptr())
torch.tensor([table[-1, -1], table[5, 5]]), torch.zeros(5)[table[-3:, 0].long()], table[-1, -1].item()
(table * 2).sum().backward()
"""
    text = text_of(forecast(kernel, cell, options=""))
    assert "does not fit" in text and "a peak of 192 GiB" in text  # the table, its gradient, and one more like it
    assert kernel.evaluate("limit") < 64 * 2**30
    assert figures(forecast(kernel, LOOP, options=""))[2] < 2**29 // (6 * 2 * 64 * 128 * 4)
