import collections
import functools
import gc
import importlib
import random
import sys
import warnings
import weakref

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import torch
from PIL import Image
from torch.utils.checkpoint import checkpoint

from trainwatch.libraries.storage import Buffer
from trainwatch.memory.census import census
from trainwatch.memory.claims import Claims
from trainwatch.memory.units import MIB, parse_bytes
from trainwatch.model.phrases import format_bytes


def holders(**namespace):
    return {holder.name: holder for holder in census(namespace) if holder.place == "variable"}


def about(size, tolerance=0.02):
    return pytest.approx(size, rel=tolerance)


def test_weights_gradients_and_optimizer_state_go_to_their_own_names():
    model = torch.nn.Linear(512, 512, bias=False)
    optimizer = torch.optim.Adam(model.parameters())
    model(torch.ones(512)).sum().backward()
    optimizer.step()
    found = holders(optimizer=optimizer, weight=model.weight, model=model)
    assert (found["model"].parts["parameters"], found["model"].parts["gradients"]) == (MIB, MIB)
    assert found["optimizer"].parts["optimizer state"] == about(2 * MIB)
    assert "weight" not in found and "weight" in found["model"].shared_with


def test_shared_storage_counts_once_across_views_and_libraries():
    array, tensor = np.ones(4 * MIB, "u1"), torch.ones(MIB)
    found = holders(part=torch.from_numpy(array[100:]), array=array, row=tensor[:1], twin=tensor.numpy(), again=array)
    assert sum(holder.bytes for holder in found.values()) == about(8 * MIB, 0.001)


def test_a_small_view_is_charged_with_the_storage_that_it_keeps_alive():
    assert holders(corner=np.ones((1024, 1024))[:2, :2])["corner"].bytes == 8 * MIB


def test_the_ledger_agrees_with_counting_addresses_one_by_one():
    generator = random.Random(0)
    for _ in range(200):
        ledger, covered = Claims(), set()
        for _ in range(12):
            start, size = generator.randrange(100), generator.randrange(1, 25)
            assert ledger.claim(Buffer("cpu", start, size), "x")[0] == len(set(range(start, start + size)) - covered)
            covered.update(range(start, start + size))


class Slotted:
    __slots__ = ("empty", "payload")

    def __init__(self, payload):
        self.payload = payload


class Trainer:
    def __init__(self, payload):
        self.epochs, self.history = 3, {"loss": [payload], "accuracy": []}


@pytest.mark.parametrize(
    "wrap",
    [
        lambda data: {"a": [(data,)]},
        lambda data: collections.deque([data]),
        lambda data: lambda: data,
        lambda data: functools.partial(print, data),
        lambda data: [*range(300_000), data][::-1][:1] + [0] * 300,
        lambda data: pd.DataFrame({"a": data}),
        lambda data: np.array([data, None], dtype=object),
        Slotted,
        Trainer,
    ],
)
def test_arrays_are_found_inside_containers_and_objects(wrap):
    assert holders(outer=wrap(np.ones(MIB)))["outer"].bytes == about(8 * MIB)


def test_the_member_that_holds_most_is_named():
    assert holders(trainer=Trainer(np.ones(MIB)))["trainer"].mostly.startswith("trainer.history['loss']")


def test_sparse_matrices_images_and_bytes_have_their_real_size():
    found = holders(
        matrix=scipy.sparse.identity(MIB // 4, format="csr"),
        tensor=torch.ones(MIB // 4).to_sparse(),
        image=Image.new("RGB", (512, 512)),
        blob=bytearray(MIB),
    )
    sizes = {name: round(holder.bytes / MIB, 1) for name, holder in found.items()}
    assert sizes == {"matrix": 4, "tensor": 3, "image": 1, "blob": 1}


@pytest.mark.filterwarnings("ignore:.*(beta|prototype)")
def test_tensors_that_are_made_of_others_have_their_size():
    found = holders(columns=torch.ones(512, 512).to_sparse_csc())
    assert found["columns"].bytes >= 3 * MIB
    if hasattr(torch, "jagged"):
        jagged = torch.nested.nested_tensor([torch.ones(MIB // 4, 1)], layout=torch.jagged)
        assert holders(jagged=jagged)["jagged"].bytes == about(MIB)


def test_a_modules_own_fields_are_not_taken_for_torchs():
    model = torch.nn.Identity()
    model.for_training, model.saved_by_hooks = np.ones(MIB), np.ones(MIB)
    assert holders(model=model)["model"].bytes == about(16 * MIB)


def test_mapped_files_and_meta_tensors_hold_nothing(tmp_path):
    mapped = np.memmap(tmp_path / "data", "u1", "w+", shape=8 * MIB)
    found = holders(mapped=mapped, planned=torch.empty(MIB, device="meta"))
    assert sum(holder.bytes for holder in found.values()) < MIB / 100


def test_kept_graphs_are_charged_with_their_activations_until_backward_frees_them():
    model, inputs = torch.nn.Linear(256, 256), [torch.ones(1024, 256)]
    losses = [model(inputs[0]).relu().mean() for _ in range(5)]
    found = holders(losses=losses, loss=losses[-1], model=model, inputs=inputs)
    assert (found["losses"].graphs, found["losses"].graph_bytes, found["inputs"].bytes) == (5, 5 * MIB, about(MIB))
    sum(losses).backward()
    after = holders(losses=losses, model=model)["losses"]
    assert after.graph_bytes == 0 and after.autograd_bytes == about(5 * 4 * 750, 0.2)


def test_an_lru_cache_in_the_users_own_file_is_found(tmp_path, monkeypatch):
    text = "import functools\n@functools.lru_cache(None)\ndef load(i):\n    return bytes(2**20 + i)\n"
    (tmp_path / "scans.py").write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "scans", scans := importlib.import_module("scans"))
    for index in range(3):
        scans.load(index)
    holder = next(holder for holder in census({}) if holder.name == "scans.load")
    assert (holder.parts["cache"], holder.length) == (about(3 * MIB), 3)


def test_large_containers_are_estimated_without_missing_a_rare_item_or_counting_twice():
    rows = torch.ones(20_000, 64)
    arrays = [np.ones(128) for _ in range(30_000)]
    found = holders(
        mixed=[*[None] * 200_000, np.ones(MIB), *[None] * 77],
        rows=list(rows),
        arrays=arrays,
        train=arrays[:20_000],
        grid=[[float(i) for i in range(500)] for _ in range(500)],
    )
    assert found["mixed"].parts["arrays"] == 8 * MIB
    assert found["rows"].parts["tensors"] == 20_000 * 256
    assert found["arrays"].parts["arrays"] == about(30_000 * 1024) and found["arrays"].estimated
    assert "arrays" not in found["train"].parts
    assert found["grid"].bytes == about(250_000 * 40, 0.1)


def test_a_crowded_namespace_keeps_the_names_that_matter():
    found = holders(first=np.ones(MIB), **{f"v{i}": i + 0.5 for i in range(20_000)})
    assert found["first"].bytes == 8 * MIB and "20,000 variables of type float" in found


def test_cycles_and_deep_chains_end():
    loop, chain = [np.ones(MIB)], None
    loop.append(loop)
    for _ in range(5000):
        chain = [chain]
    found = holders(loop=loop, chain=chain)
    assert found["loop"].bytes == about(8 * MIB) and found["chain"].estimated


def test_no_user_code_runs():
    calls = []
    names = "__getattribute__ __len__ __iter__ __repr__ __sizeof__ __eq__ __hash__ __bool__ __getitem__ items values"

    def spy(name):
        return lambda *args, **options: calls.append(name) or 1 / 0

    spies = {name: spy(name) for name in names.split()}
    properties = {name: property(spy(name)) for name in ("__class__", "__dict__", "base", "nbytes", "grad", "grad_fn")}
    meta = type("Meta", (type,), {})
    made = {base: meta("Trap", (base,), {**spies, **properties}) for base in (object, list, dict, np.ndarray)}
    thing, items, table = made[object](), made[list]([np.ones(MIB)] * 50), made[dict](key=np.ones(MIB))
    tensor = torch.ones(MIB).as_subclass(type("Trap", (torch.Tensor,), {"__torch_function__": classmethod(spy("f"))}))
    recomputed = checkpoint(
        lambda x: calls.append("forward") or x.exp(), torch.ones(9, requires_grad=True), use_reentrant=False
    )
    namespace = {"thing": thing, "items": items, "table": table, "array": np.ones(MIB).view(made[np.ndarray])}
    namespace |= {"tensor": tensor, "recomputed": recomputed, "many": [thing] * 99, "cls": made[object]}
    for name, function in spies.items():
        setattr(meta, name, function)
    calls.clear()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            found = {holder.name: round(holder.bytes / MIB) for holder in census(namespace)}
    finally:
        for name in spies:
            type.__delattr__(meta, name)
    assert calls == []
    assert [found[name] for name in ("items", "table", "array", "tensor")] == [8, 8, 8, 4]


def test_sizes_are_written_and_read():
    assert [format_bytes(size) for size in (0, 1023, 1536, 10 * MIB, 2**20 - 1)] == [
        *("0 B", "1.00 KiB", "1.50 KiB", "10.0 MiB", "1.00 MiB")
    ]
    assert [parse_bytes(text) for text in ("0 bytes", "563. GiB", "1.5 KiB")] == [0, 563 * 2**30, 1536]
    with pytest.raises(ValueError, match="not a size"):
        parse_bytes("lots")


def test_a_census_keeps_nothing_alive():
    data = [np.ones(MIB), torch.ones(2, requires_grad=True).exp()]
    alive = [weakref.ref(item) for item in data]
    gc.disable()
    try:
        holders(data=data)
        del data
        assert [reference() for reference in alive] == [None, None]
    finally:
        gc.enable()
