"""Lightning, `Trainer` and gradient scalers in a rehearsal: they train on the CPU, as they would on the planned GPU."""

from __future__ import annotations

import ast
import contextlib
import importlib
from collections.abc import Callable
from typing import Any

import torch

from trainwatch.libraries.hugging_face import TRAINER, TRAINER_CHECKPOINTS
from trainwatch.libraries.lightning import PACKAGES
from trainwatch.notebook.source import Source
from trainwatch.sandbox.guard import Guard
from trainwatch.sandbox.tripwires import replaced

_CONDUCTED = ("lightning", "pytorch_lightning", "torchmetrics", "transformers", "datasets", "peft")
_EVALUATIONS = ("validate", "test", "predict")
_MOST_ACCUMULATED = 2  # a further batch meets the same gradients as the second
# They would write or read gigabytes of zeros.
_CHECKPOINTS = (
    *(f"{package}.Trainer.save_checkpoint" for package in PACKAGES),
    *(f"{TRAINER}.{name}" for name in ("save_model", *TRAINER_CHECKPOINTS)),
)
# A scaler would skip each step, as the stand-in for its count of overflows is one.
_WITHOUT_SCALING: dict[str, Callable[..., Any]] = {
    "scale": lambda real, scaler, outputs: outputs,
    "unscale_": lambda real, scaler, optimizer: None,
    "step": lambda real, scaler, optimizer, *args, **kwargs: optimizer.step(*args, **kwargs),
    "update": lambda real, scaler, *args, **kwargs: None,
}


def import_trainers(source: Source) -> None:
    """The sandbox can guard only a trainer that has been imported before it starts."""
    for node in ast.walk(source.tree):
        for alias in node.names if isinstance(node, (ast.Import, ast.ImportFrom)) else ():
            module = getattr(node, "module", None) or alias.name
            if module.partition(".")[0] in _CONDUCTED and not getattr(node, "level", 0):
                with contextlib.suppress(ImportError):  # the rehearsal says so, with the line
                    getattr(importlib.import_module(module), alias.name, None)


class Trainers:
    def __init__(self, meet: Callable[[str], None], is_for_cuda: bool) -> None:
        self.meet, self.is_for_cuda = meet, is_for_cuda

    def follow(self, stack: contextlib.ExitStack, guard: Guard) -> None:
        substitutes: dict[str, Callable[..., Any]] = {
            **{f"{package}.Trainer.__init__": self._lightning_trainer for package in PACKAGES},
            **{f"{package}.Trainer.fit": _fit for package in PACKAGES},
            **{f"{package}.Trainer.{name}": _evaluate for package in PACKAGES for name in _EVALUATIONS},
            "transformers.training_args.TrainingArguments.__post_init__": self._training_arguments,
            f"{TRAINER}.train": self._train,
        }
        substitutes |= dict.fromkeys(_CHECKPOINTS, lambda *args, **kwargs: None)
        for home in ("torch.amp", "torch.cuda.amp"):  # the first is the home from torch 2.3 on
            substitutes |= {f"{home}.grad_scaler.GradScaler.{name}": each for name, each in _WITHOUT_SCALING.items()}
        for name, substitute in substitutes.items():
            stack.enter_context(replaced(guard, name, substitute))

    def _lightning_trainer(self, real: Any, trainer: Any, *args: Any, **settings: Any) -> None:
        accelerator = settings.get("accelerator", "auto")
        if accelerator in ("gpu", "cuda") or (accelerator == "auto" and torch.cuda.is_available()):
            self.meet("cuda")
        real(trainer, *args, **{**settings, "accelerator": "cpu", "devices": 1, "num_nodes": 1, "strategy": "auto"})

    def _training_arguments(self, real: Any, settings: Any) -> None:
        if not settings.use_cpu and torch.cuda.is_available():
            self.meet("cuda")
        settings.use_cpu, settings.tf32 = True, None
        real(settings)

    def _train(self, real: Any, trainer: Any, *args: Any, **kwargs: Any) -> Any:
        settings, accelerator = trainer.args, trainer.accelerator
        settings.gradient_accumulation_steps = min(settings.gradient_accumulation_steps, _MOST_ACCUMULATED)
        if self.is_for_cuda and settings.fp16 and not accelerator.native_amp:  # it ignores `fp16` on the CPU
            accelerator.native_amp, accelerator.scaler = True, torch.cuda.amp.GradScaler(enabled=False)
        return real(trainer, *args, **kwargs)


def _fit(real: Any, trainer: Any, *args: Any, **kwargs: Any) -> Any:
    trainer.accumulate_grad_batches = min(trainer.accumulate_grad_batches, _MOST_ACCUMULATED)
    return real(trainer, *args, **kwargs)


def _evaluate(real: Any, trainer: Any, model: Any = None, *args: Any, ckpt_path: Any = None, **kwargs: Any) -> Any:
    """The weights of a checkpoint take the same room."""
    return real(trainer, trainer.lightning_module if model is None else model, *args, **kwargs)
