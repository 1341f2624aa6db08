"""What the trainers, the boosters and their kin have removed, where the installed library no longer tells of it.

There is no entry for what its docstrings, signatures or modules show: `repair/remedies/keywords.py` and
`evidence/code/homes.py` read that.
"""

from __future__ import annotations

from trainwatch.machine.versions.kinds import Keyword, Member, Name, Release, Removal


def _renamed(functions: str, /, **names: str) -> list[Keyword]:
    return [Keyword(functions, old, new) for old, new in names.items()]


def _idle(functions: str, names: str, note: str) -> list[Keyword]:
    """They change no result."""
    return [Keyword(functions, name, cases={"*": ""}, note=note) for name in names.split()]


_LAYERS = "Dense Conv1D Conv2D Conv3D Convolution1D Convolution2D LSTM GRU SimpleRNN"
_POOLS = "MaxPooling1D MaxPooling2D AveragePooling1D AveragePooling2D"
_MODELS = "Sequential Functional Model"
_CUDNN = [Name("keras.layers", f"CuDNN{kind}", f"keras.layers:{kind}", is_same=False) for kind in ("LSTM", "GRU")]
_KERAS = (
    Release(
        "keras",
        "2.4",
        "keras/legacy/interfaces.py in Keras 2.2.4",
        [
            *_renamed("fit", nb_epoch="epochs"),
            *_renamed(_LAYERS, output_dim="units", init="kernel_initializer", W_regularizer="kernel_regularizer"),
            *_renamed(_LAYERS, W_constraint="kernel_constraint", nb_filter="filters", filter_length="kernel_size"),
            *_renamed(f"{_LAYERS} {_POOLS}", border_mode="padding", subsample="strides", pool_length="pool_size"),
            *_renamed("Dropout", p="rate"),
            *_renamed("Model", input="inputs", output="outputs"),
            Keyword("fit", "samples_per_epoch", note="`steps_per_epoch` counts batches, not samples."),
            Keyword("fit", "nb_val_samples", note="`validation_steps` counts batches, not samples."),
        ],
    ),
    Release(
        "keras",
        "2.6",
        "keras/engine/sequential.py in Keras 2.2.4",
        [
            Member(_MODELS, "predict_classes", note="`predict` gives the scores that the classes follow from."),
            Member(_MODELS, "predict_proba", "predict"),
        ],
    ),
    Release(
        "keras",
        "2.13",
        "the modules of Keras 2.2.4 and 2.15.0",
        [
            Name("keras.utils", "np_utils", "keras:utils", is_same=False),
            Name("keras.wrappers", "scikit_learn", note="The package SciKeras has `KerasClassifier` now."),
            *_CUDNN,
        ],
    ),
    Release("keras", "2.4", "keras/layers/__init__.py in Keras 2.3.1, 2.4.3 and 2.6.0", _CUDNN, back_in="2.6"),
    Release(
        "keras",
        "3.0",
        "the source of Keras 2.15.0",
        [
            *(Member(_MODELS, f"{verb}_generator", verb) for verb in ("fit", "evaluate", "predict")),
            Member(_MODELS, "reset_states", note="Each stateful layer has a `reset_state` of its own."),
            *(Member("Layer", f"{end}_shape", f"{end}.shape") for end in ("input", "output")),
            Member("BaseOptimizer Adam AdamW SGD RMSprop", "lr", "learning_rate"),
            *_renamed("fit evaluate predict", generator="x"),
            *_idle(
                "fit evaluate predict",
                "workers use_multiprocessing max_queue_size",
                "It only set how the batches are loaded, which a `PyDataset` now does.",
            ),
            Keyword("compile", "sample_weight_mode", cases={"None": ""}),
            Keyword("ModelCheckpoint", "period", cases={"1": ""}, note="`save_freq` counts batches, not epochs."),
            Keyword(f"{_LAYERS} Bidirectional Embedding", "batch_input_shape", note="An `Input` now takes that shape."),
            Name("keras.layers.experimental", "preprocessing", "keras:layers", is_same=False),
        ],
    ),
)

_ARGUMENTS = "TrainingArguments Seq2SeqTrainingArguments"
_TOKENIZERS = r"\w*Tokenizer\w*"
_TRANSFORMERS = (
    Release(
        "transformers",
        "4.50",
        "https://github.com/huggingface/transformers/pull/36177",
        [
            *(
                Name(
                    module,
                    "AdamW",
                    "torch.optim:AdamW",
                    note="Its defaults for `eps` and `weight_decay` are others.",
                    is_same=False,
                    defaults="eps=1e-6, weight_decay=0.0",
                )
                for module in ("transformers", "transformers.optimization")
            ),
        ],
    ),
    Release(
        "transformers",
        "5.0",
        "https://github.com/huggingface/transformers/blob/main/MIGRATION_GUIDE_V5.md",
        [
            *_renamed(_ARGUMENTS, no_cuda="use_cpu", push_to_hub_token="hub_token"),
            *_renamed(_ARGUMENTS, push_to_hub_model_id="hub_model_id"),
            *_renamed(_ARGUMENTS, per_gpu_train_batch_size="per_device_train_batch_size"),
            *_renamed(_ARGUMENTS, per_gpu_eval_batch_size="per_device_eval_batch_size"),
            *_idle(_ARGUMENTS, "overwrite_output_dir", "The `Trainer` never read it."),
            *_idle(_ARGUMENTS, "use_mps_device", "That device is used wherever there is one."),
            *_idle(_ARGUMENTS, "save_safetensors", "Weights are always saved as safetensors."),
            Keyword(
                _ARGUMENTS, "include_inputs_for_metrics", cases={"True": 'include_for_metrics=["inputs"]', "False": ""}
            ),
            Keyword("Trainer Seq2SeqTrainer", "model_path", "resume_from_checkpoint", method="train"),
            *(
                Member(_TOKENIZERS, old, "__call__", note="A call of the tokenizer itself replaces it.")
                for old in ("encode_plus", "batch_encode_plus")
            ),
            Keyword("__call__", "batch_text_or_text_pairs", "text"),
            Keyword("__call__", "pad_to_max_length", cases={"True": 'padding="max_length"', "False": ""}),
            Member(_TOKENIZERS, "as_target_tokenizer", note="Pass the targets to the tokenizer as `text_target=`."),
            Name("transformers", "AutoModelForVision2Seq", "transformers:AutoModelForImageTextToText", is_same=False),
            Name(
                "transformers",
                "AutoModelWithLMHead",
                note="`AutoModelForCausalLM`, `AutoModelForMaskedLM` or `AutoModelForSeq2SeqLM` replaces it.",
            ),
            *(
                Name("transformers", f"{model}FeatureExtractor", f"transformers:{model}ImageProcessor", is_same=False)
                for model in ("ViT", "DeiT", "Beit", "Detr", "CLIP", "ConvNext", "Segformer")
            ),
        ],
    ),
    Release(
        "transformers",
        "5.15",
        "https://github.com/vllm-project/semantic-router/issues/3925",
        [
            Keyword(_ARGUMENTS, "warmup_ratio", "warmup_steps", note="It reads a number below 1 as a share."),
            *_idle(_ARGUMENTS, "logging_dir", "Only TensorBoard read it, and now reads `TENSORBOARD_LOGGING_DIR`."),
        ],
    ),
    Release(
        "datasets",
        "3.0",
        "the deprecation warning in datasets 2.21.0",
        [Name("datasets", "load_metric", "evaluate:load", note="That is a package of its own.", is_same=False)],
    ),
    Release(
        "peft",
        "0.10",
        "the deprecation warning in peft 0.9.0",
        [Name("peft", "prepare_model_for_int8_training", "peft:prepare_model_for_kbit_training")],
    ),
)

_OLDER = "pytorch_lightning"
_ON_THE_CPU = 'accelerator="cpu"'
_LIGHTNING_2: list[Removal] = [
    Keyword(
        "Trainer",
        "gpus",
        cases={
            **dict.fromkeys(("0", "None", "[]"), _ON_THE_CPU),
            "-1": 'devices="auto"',
            "?": "devices={atom} or 1",
            "*": "devices={0}",
        },
        note="`accelerator=` and `devices=` replace it.",
    ),
    *_renamed("Trainer", tpu_cores="devices", num_processes="devices"),
    *_idle("Trainer", "auto_select_gpus", '`devices="auto"` is the default.'),
    Keyword(
        "Trainer",
        "resume_from_checkpoint",
        cases={"None": "", "*": "fit:ckpt_path={0}"},
        note="`fit(..., ckpt_path=)` replaces it.",
    ),
    *(
        Keyword("Trainer", old, cases={"False": ""}, note="The class `Tuner` does that now.")
        for old in ("auto_lr_find", "auto_scale_batch_size")
    ),
]
_LIGHTNING_1: dict[tuple[str, str], list[Removal]] = {  # by the last release with them, and the first without
    ("1.4.9", "1.5"): [Keyword("ModelCheckpoint", "period", "every_n_epochs")],
    ("1.5.10", "1.6"): [
        Keyword("ModelCheckpoint", "every_n_val_epochs", "every_n_epochs"),
        Keyword("Trainer", "test_dataloaders", "dataloaders", method="test"),
        Keyword("Trainer", "val_dataloaders", "dataloaders", method="validate"),
    ],
    ("1.6.5", "1.7"): [
        Keyword("Trainer", "terminate_on_nan", "detect_anomaly"),
        *_idle("Trainer", "flush_logs_every_n_steps", "The logger takes it now."),
        Keyword(
            "Trainer",
            "progress_bar_refresh_rate",
            cases={"0": "enable_progress_bar=False", "*": ""},
            note="It only set how often the bar is drawn, which `TQDMProgressBar(refresh_rate=)` now does.",
        ),
        Keyword(
            "Trainer",
            "weights_summary",
            cases={"None": "enable_model_summary=False", "*": ""},
            note="It only set how much is printed, which `ModelSummary(max_depth=)` now does.",
        ),
        Keyword(
            "Trainer",
            "checkpoint_callback",
            cases={"True": "enable_checkpointing={0}", "False": "enable_checkpointing={0}", "?": "callbacks+={0}"},
            note="`enable_checkpointing=` takes a flag, and `callbacks=` a `ModelCheckpoint`.",
        ),
    ],
}

_LIGHTGBM = "LGBMClassifier LGBMRegressor LGBMRanker LGBMModel"
_STOPPING = {"None": "", "*": "callbacks+={library}.early_stopping({0})"}
_LOGGING = {**dict.fromkeys(("False", "0", "-1", "None"), ""), "*": "callbacks+={library}.log_evaluation({0})"}
_XGBOOST = "XGBClassifier XGBRegressor XGBModel Booster"
_TABLES = (
    Release(
        "lightgbm",
        "4.0",
        "the deprecation warnings in LightGBM 3.3.5",
        [
            *(
                Keyword(functions, old, cases=cases, note=f"The callback `{callback}` replaces it.", method=method)
                for functions, method, logs in ((_LIGHTGBM, "fit", "verbose"), ("train cv", "", "verbose_eval"))
                for old, cases, callback in (
                    ("early_stopping_rounds", _STOPPING, "early_stopping"),
                    (logs, _LOGGING, "log_evaluation"),
                )
            ),
            Keyword("train", "evals_result", cases={"*": "callbacks+={library}.record_evaluation({0})"}),
            Keyword("train cv", "fobj", cases={"None": ""}, note="The `objective` of the parameters takes a function."),
        ],
    ),
    Release(
        "xgboost",
        "2.0",
        "the deprecation warnings in XGBoost 1.7.6",
        [
            Keyword("predict predict_proba", "ntree_limit", cases={"*": "iteration_range=(0, {0})"}),
            Member(_XGBOOST, "best_ntree_limit", value="{it}.best_iteration + 1"),
        ],
    ),
    Release(
        "xgboost",
        "3.0",
        "xgboost/training.py in XGBoost 2.1.4 and 3.0.0",
        [
            Keyword(
                "train cv",
                "feval",
                "custom_metric",
                note="With a built-in objective the function gets predictions, where `feval` got the raw margins.",
                is_same=False,
            )
        ],
    ),
    Release(
        "seaborn",
        "0.12",
        "the deprecation warnings in seaborn 0.11.2",
        [
            Name("seaborn", "factorplot", "seaborn:catplot", is_same=False, defaults='kind="point"'),
            *_renamed("FacetGrid PairGrid JointGrid lmplot", size="height"),
        ],
    ),
    Release(
        "statsmodels",
        "0.10",
        "statsmodels/formula/api.py in statsmodels 0.9.0",
        [Name("statsmodels.formula.api", name, f"statsmodels.api:{name}") for name in ("OLS", "Logit", "GLM", "WLS")],
    ),
    Release(
        "statsmodels",
        "0.13",
        "the source of statsmodels 0.12.2",
        [
            Keyword("seasonal_decompose", "freq", "period"),
            Keyword("ARIMA", "disp", cases={"*": ""}, note="It only set how much is printed.", method="fit"),
            Member("ARIMAResults", "plot_predict", note="`statsmodels.graphics.tsaplots.plot_predict` replaces it."),
        ],
    ),
)

RELEASES = (
    *_KERAS,
    *_TRANSFORMERS,
    *(
        Release(name, "2.0", "https://lightning.ai/docs/pytorch/stable/home/migration_guide/from_1_6", _LIGHTNING_2)
        for name in ("lightning", "pytorch_lightning")
    ),
    *(
        # The package `lightning` is younger than these releases, so an older one of it does not help.
        Release(name, first, f"the source of pytorch_lightning {last} and {first}.0", removed, pin=f"{_OLDER}<{first}")
        for name in ("lightning", _OLDER)
        for (last, first), removed in _LIGHTNING_1.items()
    ),
    Release(
        "pytorch_lightning",
        "1.5",
        "the source of pytorch_lightning 1.4.9 and 1.5.0",
        [Name("pytorch_lightning", "metrics", "torchmetrics:", is_same=False)],
    ),
    Release(
        "torchmetrics",
        "0.8",
        "the deprecation warnings in torchmetrics 0.7.3",
        [Name("torchmetrics", old, f"torchmetrics:{old}Score") for old in ("F1", "FBeta")],
    ),
    *_TABLES,
)
