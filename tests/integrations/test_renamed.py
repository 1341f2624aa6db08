"""Code that was written for older versions of Keras, transformers, Lightning, the boosters and seaborn."""

import sys
from pathlib import Path

import pytest
from crashes import Case, cases, near_miss, verify
from kernels import start_kernel

DATA = """
import numpy as np
import pandas as pd
rng = np.random.default_rng(0)
X = pd.DataFrame({"a": rng.normal(size=90), "b": rng.normal(size=90)})
y = (X.a > 0).astype(int)
held_out = [(X[:40] + 0.5, y[:40])]
"""
BOOSTERS = "import lightgbm as lgb\nimport xgboost as xgb"
PLOTS = "import seaborn as sns\ndf = X.assign(group=list('pqr') * 30)"
KERAS = "import keras\nfrom keras import layers\nx = X.to_numpy('float32')"
BERT = """
from tokenizers import Tokenizer, models
from transformers import BertConfig, BertForSequenceClassification, PreTrainedTokenizerFast, Trainer, TrainingArguments
words = Tokenizer(models.WordLevel({"[PAD]": 0, "a": 1}, unk_token="[PAD]"))
tok = PreTrainedTokenizerFast(tokenizer_object=words, pad_token="[PAD]")
small = dict(vocab_size=4, hidden_size=8, num_hidden_layers=1, num_attention_heads=1, intermediate_size=8)
net = BertForSequenceClassification(BertConfig(**small))
"""
# No table knows this library, and no trial runs it.
LIBRARY = '''
import importlib, pathlib, sys
folder = pathlib.Path("site-packages").absolute()
folder.mkdir()
(folder / "curves.py").write_text("""
def smooth(values, window=1, **others):
    if others or not values:
        raise ValueError("`span` was removed in 2.0. Use `window` instead.")
    return window

def trend(values, degree=1, weights=None):
    'In 2.0, `power` was renamed to `degree`.'
    return degree
""")
sys.path.append(str(folder))
importlib.invalidate_caches()
import curves
'''


@pytest.fixture(scope="module")
def long_lived(tmp_path_factory):
    """It starts cold: in a forked one, the tests' module `kernels` hides a package that transformers imports."""
    with start_kernel(tmp_path_factory.mktemp("kernel"), sys.executable, HF_HUB_OFFLINE="1") as kernel:
        kernel.check("%xmode Minimal\n%load_ext trainwatch")
        kernel.check(f"import sys, transformers.trainer\nsys.path.append({str(Path(__file__).parents[1])!r})")
        yield kernel


@cases(
    Case(
        "unknown-keyword",
        """
        model = xgb.XGBClassifier(n_estimators=500, n_jobs=1)
        ---
        model.fit(X, y, eval_set=held_out, early_stopping_rounds=5, eval_metric="auc", verbose=False)
        """,
        says=("parameter of the constructor",),
        check="assert model.eval_metric == 'auc' and model.get_booster().num_boosted_rounds() < 50",
        prelude=BOOSTERS,
    ),
    Case(
        "unknown-keyword",
        """
        options = dict(n_estimators=20, eval_metric="error")
        def fitted():
            model = xgb.XGBClassifier(**options)
            model.fit(X, y, eval_set=held_out, eval_metric="auc", verbose=0)
            return model
        best = fitted()
        """,
        says=("set_params",),
        check="assert list(best.evals_result()['validation_0']) == ['auc']",
        prelude=BOOSTERS,
    ),
    Case(
        "removed-api",
        """
        model = lgb.LGBMClassifier(n_estimators=500, verbose=-1)
        model.fit(X, y, eval_set=held_out, early_stopping_rounds=5, eval_metric="auc", verbose=100)
        other = xgb.XGBClassifier(n_estimators=2).fit(X, y, verbose=False)
        """,
        says=("callbacks=[lgb.early_stopping(5), lgb.log_evaluation(100)]",),
        check="assert 0 < model.best_iteration_ < 400",
        prelude=BOOSTERS,
    ),
    Case(
        "removed-api",
        """
        log, own = {}, [lgb.log_evaluation(0)]
        rows = lgb.Dataset(X, y)
        ---
        trees = lgb.train({"verbose": -1}, rows, 9, [rows], verbose_eval=False, evals_result=log, callbacks=own)
        """,
        check="assert len(log['training']['l2']) == 9",
        prelude=BOOSTERS,
    ),
    Case(
        "removed-api",
        """
        rows = xgb.DMatrix(X, y)
        trees = xgb.train({}, rows, 20, evals=[(rows, "own")], early_stopping_rounds=2, verbose_eval=False)
        ---
        scores = trees.predict(rows, ntree_limit=trees.best_ntree_limit)
        """,
        says=("iteration_range=(0, trees.best_iteration + 1)",),
        check="assert scores.shape == (90,)",
        prelude=BOOSTERS,
    ),
    Case(
        "removed-api",
        """
        rows, log = xgb.DMatrix(X, y), {}
        ---
        trees = xgb.train({}, rows, 2, evals=[(rows, "own")], evals_result=log, feval=lambda p, d: ("m", 1.0))
        """,
        says=("`feval` got the raw margins",),
        check="assert log['own']['m'] == [1, 1]",
        choice=1,
        prelude=BOOSTERS,
    ),
    Case(
        "removed-api",
        """
        def light():
            model = lgb.LGBMClassifier(n_estimators=3, verbose=-1)
            return model.fit(X, y, eval_set=held_out, verbose=10)
        def heavy():
            model = xgb.XGBClassifier(n_estimators=3)
            return model.fit(X, y, eval_set=held_out, verbose=10)
        models = light(), heavy()
        """,
        check="assert models[1].get_booster().num_boosted_rounds() == 3",
        prelude=BOOSTERS,
    ),
    near_miss("removed-api", "def train(rounds):\n    pass\ntrain(3, verbose_eval=True)", BOOSTERS),
    Case(
        "plot-positions",
        'bars = sns.barplot("group", "a", data=df)\ngrid = sns.lmplot("a", "b", df, size=3)',
        check="assert bars.get_xlabel() == 'group' and grid.figure.get_figheight() == 3",
        prelude=PLOTS,
    ),
    Case(
        "plot-positions",
        "dots = sns.scatterplot(df.a, df.b, df.group)",
        says=("hue=df.group",),
        check="assert dots.get_ylabel() == 'b'",
        prelude=PLOTS,
    ),
    near_miss("plot-positions", "sns.heatmap(X, 0, 1)", PLOTS),
    Case(
        "removed-api",
        'grid = sns.factorplot(x="group", y="a", data=df)',
        check="assert grid.ax.lines",
        prelude=PLOTS,
    ),
    Case(
        "unknown-keyword",
        "optimizer = keras.optimizers.Adam(lr=0.25)",
        check="assert float(optimizer.learning_rate) == 0.25",
        prelude=KERAS,
    ),
    Case(
        "unknown-keyword",
        'layer = layers.Dense(output_dim=6, init="zeros", input_dim=2)',
        check="assert layer.units == 6 and type(layer.kernel_initializer).__name__ == 'Zeros'",
        prelude=KERAS,
    ),
    Case(
        "removed-api",
        """
        model = keras.Sequential([keras.Input((2,)), layers.Dense(3, activation="softmax")])
        ---
        classes = model.predict_classes(x, verbose=0)
        """,
        check="assert (classes == model.predict(x, verbose=0).argmax(1)).all()",
        prelude=KERAS,
    ),
    Case(
        "removed-api",
        """
        model = keras.Sequential([keras.Input((2,)), layers.Dense(1, activation="sigmoid")])
        model.compile("sgd", "binary_crossentropy")
        def batches():
            while True:
                yield x, y.to_numpy()
        ---
        history = model.fit_generator(generator=batches(), steps_per_epoch=1, nb_epoch=2, workers=4, verbose=0)
        classes = model.predict_classes(x, verbose=0)
        """,
        check="assert len(history.epoch) == 2 and set(classes.ravel()) == {0, 1} and classes.shape == (90, 1)",
        prelude=KERAS,
    ),
    Case(
        "removed-api",
        """
        model = keras.Sequential([layers.SimpleRNN(4, batch_input_shape=(1, 2, 1), stateful=True)])
        model(x[:1, :, None])
        model.reset_states()
        """,
        check="assert not np.asarray(model.layers[0].states[0]).any()",
        prelude=KERAS,
    ),
    Case(
        "relocated-name",
        """
        from keras.layers.core import Dense, Dropout
        from keras.layers.normalization import BatchNormalization as Norm
        from keras.utils.np_utils import to_categorical
        from keras.utils import np_utils
        from keras.preprocessing.image import ImageDataGenerator, load_img
        from tensorflow.keras.layers.experimental import preprocessing
        """,
        says=("`keras.layers.Dense`",),
        check="assert np_utils.to_categorical is to_categorical and preprocessing.Dense is Dense",
        prelude=KERAS,
    ),
    Case(
        "relocated-name",
        "import tensorflow as tf\n---\nscale = tf.keras.layers.experimental.preprocessing.Rescaling(2)",
        check="assert scale.scale == 2",
    ),
    Case(
        "tensorflow-one",
        "import tensorflow as tf\n---\nnote = tf.Summary(value=[])",
        says=("is from TensorFlow 1", "`tf.compat.v1.Summary`"),
    ),
    near_miss("tensorflow-one", "import tensorflow as tf\n---\ntf.log(1.0)"),
    Case("relocated-name", "from tensorflow.keras.utils import np_utils", check="assert np_utils.to_categorical"),
    Case("relocated-name", "from keras.layers.core import Highway", says=("No other place",), prelude=KERAS),
    Case(
        "stated-keyword",
        "found = curves.smooth([1, 2], span=3)",
        says=("names `window` as its successor",),
        check="assert found == 3",
        prelude=LIBRARY,
    ),
    Case(
        "unknown-keyword",
        "found = curves.trend([1, 2], power=2)",
        says=("says that `degree` replaces `power`",),
        check="assert found == 2",
        prelude=LIBRARY,
    ),
    near_miss("stated-keyword", "curves.smooth([], window=3)", LIBRARY),
    Case(
        "removed-api",
        "import lightning as L\n---\ntrainer = L.Trainer(gpus=0, progress_bar_refresh_rate=0, logger=False)",
        says=('accelerator="cpu"',),
        check="assert trainer.progress_bar_callback is None",
    ),
    Case(
        "removed-api",
        """
        import pytorch_lightning as pl, torch
        ---
        trainer = pl.Trainer(gpus=torch.cuda.device_count(), logger=False)
        """,
        says=("pytorch_lightning 2.0",),
        check="assert trainer.num_devices == 1",
    ),
    Case("removed-api", "from pytorch_lightning.metrics.functional import accuracy", check="assert accuracy"),
    Case(
        "removed-api",
        "from transformers import AdamW, BertModel",
        check="assert AdamW(net.parameters()).defaults['weight_decay'] == 0",
        prelude=BERT,
    ),
    Case(
        "unknown-keyword",
        """
        args = TrainingArguments("out", evaluation_strategy="no", warmup_ratio=0.1, group_by_length=True)
        trainer = Trainer(net, args, tokenizer=tok)
        """,
        says=('train_sampling_strategy="group_by_length"',),
        check="assert trainer.processing_class is tok and args.warmup_steps == 0.1",
        prelude=BERT,
    ),
    Case(
        "unknown-keyword",
        'args = TrainingArguments("out", evaluation_strategy="no", save_strategy="epoch")',
        says=("`evaluation_strategy` is called `eval_strategy`",),
        check="assert args.eval_strategy == 'no'",
        prelude=BERT,
    ),
    Case(
        "removed-api",
        'encoded = tok.encode_plus("a", max_length=4, pad_to_max_length=True)',
        check="assert len(encoded['input_ids']) == 4",
        prelude=BERT,
    ),
)
def test_rule(wiped, case):
    verify(wiped, case, DATA)
