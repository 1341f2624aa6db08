"""`%%gpumem` under Lightning and `Trainer`, against the same training as a plain loop."""

import pytest
from kernels import start_kernel
from training_cells import LOOP, figures, forecast, patched, set_up, way

LIGHTNING = """
import lightning as L, torchmetrics
from lightning.pytorch.callbacks import EarlyStopping
class Module(L.LightningModule):
    def __init__(self):
        super().__init__()
        self.net, self.accuracy = Net(), torchmetrics.Accuracy(task="multiclass", num_classes=4)
    def training_step(self, batch, number):
        scores = self.net(batch[0])
        self.log("accuracy", self.accuracy(scores, batch[1]), on_epoch=True, prog_bar=True)
        return F.cross_entropy(scores, batch[1])
    def validation_step(self, batch, number):
        self.log("loss", F.cross_entropy(self.net(batch[0]), batch[1]))
    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1, momentum=0.9)
class Data(L.LightningDataModule):
    def __init__(self, batch_size):
        super().__init__()
        self.batch_size = batch_size
    def train_dataloader(self):
        return DataLoader(TensorDataset(X, Y), self.batch_size)
    def val_dataloader(self):
        return DataLoader(TensorDataset(X, Y), 8)
torch.manual_seed(1)
module, data = Module(), Data(batch_size=64)
"""
FIT = "L.seed_everything(0)\ntrainer = L.Trainer(max_epochs=2, {})\ntrainer.fit(module, data)\n"
BERT = """
import torch, datasets
from torch.utils.data import DataLoader
from tqdm.auto import tqdm
from transformers import BertConfig, BertForSequenceClassification
torch.manual_seed(0)
lengths = [128 if row == 777 else 4 for row in range(1000)]
rows = datasets.Dataset.from_dict({"input_ids": [[1] * n for n in lengths], "labels": [n % 2 for n in range(1000)]})
def pad(samples):
    ids = torch.nn.utils.rnn.pad_sequence([torch.tensor(each["input_ids"]) for each in samples], batch_first=True)
    return {"input_ids": ids, "labels": torch.tensor([each["labels"] for each in samples])}
config = BertConfig(vocab_size=20, hidden_size=64, num_hidden_layers=4, num_attention_heads=1, intermediate_size=256)
model = BertForSequenceClassification(config)
"""
TRAIN = """\
from transformers import Trainer, TrainingArguments
args = TrainingArguments("out", per_device_train_batch_size=64, eval_strategy="epoch", save_strategy="epoch", {})
trainer = Trainer(model, args, pad, train_dataset=rows, eval_dataset=rows)
trainer.train()
"""
BY_HAND = """\
optimizer = torch.optim.AdamW(model.train().parameters())
bar = tqdm(DataLoader(rows, {size}, collate_fn=pad))
for batch in bar:
    with torch.autocast("cuda", enabled={mixed}):
        loss = model(**{{name: part.to("cuda") for name, part in batch.items()}}).loss
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    bar.set_postfix(loss=loss.item())
"""


@pytest.fixture(scope="module")
def lightning(tmp_path_factory):
    pytest.importorskip("lightning")
    with start_kernel(tmp_path_factory.mktemp("lightning")) as kernel:
        kernel.check("%load_ext trainwatch")
        yield kernel, dict(enumerate(set_up(kernel, LIGHTNING), 2))


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    pytest.importorskip("transformers")
    with start_kernel(tmp_path_factory.mktemp("bert")) as kernel:
        kernel.check("%load_ext trainwatch")
        kernel.check(BERT)
        yield kernel


def test_lightning_on_a_gpu_that_is_not_there(lightning):
    kernel, _ = lightning
    fit = FIT.format('accelerator="gpu", devices=[0], callbacks=[EarlyStopping("loss")]')
    found = figures(forecast(kernel, fit + 'trainer.validate(ckpt_path="best", datamodule=data)'))
    assert found == pytest.approx(figures(forecast(kernel, LOOP)), rel=0.02)
    kernel.check(
        "assert module._trainer is None and module.net.head.weight.grad is None and 'trainer' not in globals()"
    )
    assert not list(kernel.folder.iterdir())


def test_lightnings_ways_out_are_its_own_settings(lightning, tmp_path, monkeypatch):
    kernel, cells = lightning
    fit = FIT.format("logger=False, enable_checkpointing=False")
    result = forecast(kernel, fit, "--capacity 16MiB")
    cells = {**cells, result.reply["execution_count"]: f"%%gpumem --capacity 16MiB\n{fit}"}
    assert len(result.card["choices"]) == 4
    assert 'precision="bf16-mixed"' in patched(cells, way(result, "Mixed")[1])[-1]
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PL_GLOBAL_SEED", "0")
    old, new = {}, {}
    for namespace, texts in ((old, cells.values()), (new, patched(cells, way(result, "Accumulating")[1]))):
        exec("\n".join(texts).replace("%%gpumem", "#"), namespace)
    assert (new["data"].batch_size, new["trainer"].accumulate_grad_batches) == (32, 2)
    assert new["module"].net.head.bias.tolist() == pytest.approx(old["module"].net.head.bias.tolist(), abs=1e-5)


@pytest.mark.parametrize("setting, mixed", [("", False), ("fp16=True", True), ("bf16=True", True)])
def test_trainer_needs_what_the_loop_does_for_its_longest_row(bert, setting, mixed):
    found = figures(forecast(bert, TRAIN.format(setting)))
    assert found == pytest.approx(figures(forecast(bert, BY_HAND.format(size=64, mixed=mixed))), rel=0.03)
    assert found[0] > 64 * 2**20 + 64 * 128 * 256 * 2 * 4  # cuBLAS, and one wide activation in each layer
    assert not list(bert.folder.iterdir())


def test_trainers_ways_out_are_its_own_settings(bert):
    result = forecast(bert, TRAIN.format("gradient_accumulation_steps=2"), "--device cuda --capacity 1000MiB")
    added = {
        title: "".join(line for hunk in way(result, title)[1]["diff"] for line in hunk["added"])
        for title in ("Accumulating", "Mixed", "Activation")
    }
    assert "batch_size=16" in added["Accumulating"] and "gradient_accumulation_steps=8" in added["Accumulating"]
    assert "bf16=True" in added["Mixed"] and "_checkpointing=True" in added["Activation"]
    smaller = figures(forecast(bert, BY_HAND.format(size=16, mixed=False)))[0]
    assert way(result, "Accumulating")[2] == pytest.approx(smaller, rel=0.03)


def test_accumulation_under_trainer_keeps_the_loss(bert, tmp_path):
    cell = "%%gpumem --device cuda --capacity 1050MiB\n" + TRAIN.format("max_steps=2").replace('"epoch"', '"no"')
    result = bert.check(cell)
    (new,) = patched({result.reply["execution_count"]: cell}, way(result, "Accumulating")[1])
    bert.check(f"%cd {tmp_path}")
    losses = []
    for text in (cell, new):
        bert.check(BERT + text.replace("%%gpumem", "#"))
        losses.append(bert.evaluate("trainer.state.log_history[-1]['train_loss']"))
    assert losses[1] == pytest.approx(losses[0], rel=0.05)
