"""What each release of a library took away, and what replaces it. Each release names its source."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from trainwatch.machine.versions import frameworks
from trainwatch.machine.versions.installed import current
from trainwatch.machine.versions.kinds import (
    ComparisonDtype,
    Keyword,
    Member,
    Name,
    Positional,
    Release,
    Removal,
    Value,
)


def _renamed(module: str, home: str = "", /, **names: str) -> list[Name]:
    return [Name(module, old, f"{home or module}:{new}") for old, new in names.items()]


def _moved(module: str, home: str, names: str) -> list[Name]:
    return [Name(module, name, f"{home}:{name}") for name in names.split()]


def _option(parameter: str, owner: str, old: str, new: str) -> Value:
    return Value(rf"{parameter}\W? parameter of \w*(?:{owner})\w* must be .* Got \W?{{}}", old, new)


_NUMPY = "https://numpy.org/doc/stable/release/{}.0-notes.html".format
_SCIPY = "https://docs.scipy.org/doc/scipy/release/{}.0-notes.html".format
_PANDAS = "https://pandas.pydata.org/docs/whatsnew/v{}.0.html".format
_MATPLOTLIB = "https://matplotlib.org/stable/api/prev_api_changes/api_changes_{}.0.html".format
_SKLEARN = "the deprecation warnings in scikit-learn {}".format

_GET_CMAP = Name("matplotlib.cm", "get_cmap", "matplotlib.pyplot:get_cmap")
_TABLES = "DataFrame Series"
_CSV = "read_csv read_table"
_TREES = "Forest|Tree|GradientBoosting"
_FREQUENCY = "Invalid frequency: {}"
_SPARSE = " ".join(f"{form}_{kind}" for form in ("csr", "csc", "coo", "lil") for kind in ("matrix", "array"))
_SCHEDULERS = (
    "ReduceLROnPlateau StepLR MultiStepLR ExponentialLR CosineAnnealingLR CosineAnnealingWarmRestarts CyclicLR"
    " OneCycleLR LambdaLR MultiplicativeLR LinearLR ConstantLR PolynomialLR"
)
_TRANSFORMERS = (
    "CountVectorizer TfidfVectorizer DictVectorizer OneHotEncoder PolynomialFeatures ColumnTransformer FeatureUnion"
)

RELEASES = (
    Release("numpy", "1.23", _NUMPY("1.23"), [Name("numpy", "asscalar", call="{0}.item()")]),
    Release(
        "numpy",
        "1.24",
        _NUMPY("1.24"),
        [*_moved("numpy", "builtins", "float int object str complex"), ComparisonDtype()],
    ),
    Release("numpy", "1.24", _NUMPY("1.24"), _moved("numpy", "builtins", "bool"), back_in="2.0"),
    Release(
        "numpy",
        "2.0",
        _NUMPY("2.0"),
        [
            *_renamed("numpy", NaN="nan", Inf="inf", Infinity="inf", infty="inf", PINF="inf"),
            *_renamed("numpy", float_="float64", complex_="complex128", string_="bytes_", unicode_="str_"),
            *_renamed("numpy", product="prod", cumproduct="cumprod", alltrue="all", sometrue="any"),
            *_renamed("numpy", round_="round", mat="asmatrix"),
            *(
                Name("numpy", name, f"numpy:exceptions.{name}")
                for name in ("ComplexWarning", "VisibleDeprecationWarning")
            ),
            Name("numpy", "NINF", note="`-np.inf` is the same number."),
            Name("numpy", "asfarray", note="`np.asarray` with a float `dtype` replaces it."),
            Member("ndarray", "ptp", call="{numpy}.ptp({it})"),
        ],
    ),
    Release("numpy", "2.3", _NUMPY("2.3"), [Member("ndarray", "tostring", "tobytes")]),
    Release(
        "numpy",
        "2.4",
        _NUMPY("2.4"),
        [
            Name("numpy", "trapz", "numpy:trapezoid"),
            Name("numpy", "in1d", "numpy:isin", note="It keeps the shape of its first argument.", is_same=False),
            Keyword("reshape", "newshape", "shape"),
            Keyword("percentile quantile nanpercentile nanquantile", "interpolation", "method"),
        ],
    ),
    Release(
        "pandas",
        "1.0",
        _PANDAS("1.0"),
        [
            Member(_TABLES, "ix", note="`.loc` selects by label, and `.iloc` by position."),
            Member(_TABLES, "as_matrix", call="{it}.to_numpy()"),
            Member("DataFrame", "get_value", call="{it}.at[{0}, {1}]"),
            Member("DataFrame", "set_value", note="An assignment to `.at[row, column]` replaces it."),
            Member("Series", "nonzero", "to_numpy().nonzero"),
            Member("DatetimeProperties DatetimeIndex Timestamp", "weekday_name", "day_name()"),
        ],
    ),
    Release(
        "pandas",
        "2.0",
        _PANDAS("2.0"),
        [
            Member(_TABLES, "append", note="`pd.concat` replaces it."),
            Member(_TABLES, "iteritems", "items"),
            Member(_TABLES, "mad", note="`(x - x.mean()).abs().mean()` gives the same."),
            Member("Series Index RangeIndex DatetimeIndex", "is_monotonic", "is_monotonic_increasing"),
            *(Member("DatetimeProperties DatetimeIndex", old, "isocalendar().week") for old in ("week", "weekofyear")),
            Member("DataFrame", "lookup", note="Index `.to_numpy()` with the positions from `get_indexer`."),
            Member("Styler", "set_precision", call="{it}.format(precision={0})"),
            Member("Styler", "hide_index", call='{it}.hide(axis="index")'),
            Member("Styler", "render", "to_html"),
            Value(r"orient \W?{}\W? not understood", "r(?:ecord)?", '"records"'),
            *(
                Value(message, "datetime64", '"datetime64[ns]"')
                for message in (r"Passing in \W?{}\W? dtype with no precision", r"Casting to unit-less dtype \W?{}")
            ),
            Name("pandas", "np", "numpy:"),
            Name("pandas", "datetime", "datetime:datetime"),
            *(
                Name("pandas", old, note="`pd.Index` with a `dtype` replaces it.")
                for old in ("Int64Index", "Float64Index")
            ),
            Name("pandas.io.json", "json_normalize", "pandas:json_normalize"),
            Name("pandas.util", "testing", "pandas.testing:", is_same=False),
            Keyword(
                _CSV,
                "error_bad_lines",
                cases={"False": 'on_bad_lines="warn"', "True": ""},
                note="`on_bad_lines=` replaces it.",
            ),
            Keyword(_CSV, "warn_bad_lines", cases={"True": ""}, note="`on_bad_lines=` replaces it."),
            Keyword(_CSV, "squeeze", cases={"False": ""}, note='`.squeeze("columns")` on the result replaces it.'),
            Keyword("to_csv", "line_terminator", "lineterminator"),
            Keyword("info", "null_counts", "show_counts"),
            Keyword("describe", "datetime_is_numeric", cases={"True": ""}, note="Dates now always count as numbers."),
            Positional("drop", 1, "axis index columns level inplace errors"),
            Positional("concat", 1, "axis join ignore_index"),
            Positional("pivot", 0, "index columns values"),
            Positional("dropna", 0, "axis how"),
            Positional("any", 0, "axis"),
            Positional("sort_values", 1, "axis ascending inplace"),
            *(Positional(function, 1, "n expand") for function in ("split", "rsplit")),
        ],
    ),
    Release(
        "pandas",
        "3.0",
        "the source of pandas 2.3.3 and 3.0.0",
        [
            Member("DataFrame Styler", "applymap", "map"),
            Member("Styler", "applymap_index", "map_index"),
            Keyword("groupby", "axis", cases={"0": ""}, note="To group columns, transpose the frame first."),
            Member(_TABLES, "backfill", "bfill"),
            Member(_TABLES, "pad", "ffill"),
            Name("pandas", "value_counts", note="`pd.Series(values).value_counts()` replaces it."),
            Keyword(
                "fillna",
                "method",
                cases={"'ffill'": "->ffill", "'pad'": "->ffill", "'bfill'": "->bfill", "'backfill'": "->bfill"},
                note="`.ffill()` and `.bfill()` replace it.",
            ),
            Keyword(
                _CSV,
                "delim_whitespace",
                cases={"True": r'sep=r"\s+"', "False": ""},
                note=r'`sep=r"\s+"` replaces it.',
            ),
            Keyword(f"{_CSV} to_datetime", "infer_datetime_format", cases={"*": ""}, note="It had no effect any more."),
            Keyword(_CSV, "date_parser", note="`date_format=` replaces it."),
            Value(_FREQUENCY, r"(\d*[MQY])", r'"\1E"'),
            *(Value(_FREQUENCY, rf"(\d*){old}", rf'"\g<1>{new}"') for old, new in zip("HTSA", ("h", "min", "s", "YE"))),
        ],
    ),
    Release(
        "scikit-learn",
        "0.20",
        _SKLEARN("0.19.2"),
        [
            Name("sklearn", old, "sklearn.model_selection:", is_same=False)
            for old in ("cross_validation", "grid_search", "learning_curve")
        ],
    ),
    Release(
        "scikit-learn",
        "0.22",
        _SKLEARN("0.21.3"),
        [Name("sklearn.preprocessing", "Imputer", "sklearn.impute:SimpleImputer", is_same=False)],
    ),
    Release(
        "scikit-learn",
        "0.23",
        _SKLEARN("0.21.3"),
        [
            *(Name("sklearn.externals", name, f"{name}:") for name in ("joblib", "six")),
            Name("sklearn.metrics", "jaccard_similarity_score", note="`jaccard_score` follows it, with other results."),
        ],
    ),
    Release(
        "scikit-learn",
        "0.24",
        _SKLEARN("0.23.2"),
        [Name("sklearn.datasets", "samples_generator", "sklearn.datasets:")],
    ),
    Release(
        "scikit-learn",
        "1.0",
        _SKLEARN("0.23.2"),
        [Keyword("KMeans", "n_jobs", cases={"*": ""}, note="It now uses every core by itself.")],
    ),
    Release(
        "scikit-learn",
        "1.2",
        _SKLEARN("1.1.3"),
        [
            *_renamed(
                "sklearn.metrics",
                plot_confusion_matrix="ConfusionMatrixDisplay.from_estimator",
                plot_roc_curve="RocCurveDisplay.from_estimator",
                plot_precision_recall_curve="PrecisionRecallDisplay.from_estimator",
            ),
            Name("sklearn.datasets", "load_boston", note="`fetch_california_housing` gives a similar data set."),
            Member(_TRANSFORMERS, "get_feature_names", "get_feature_names_out", then=".tolist()"),
            Keyword(
                "LinearRegression Ridge RidgeCV Lasso LassoCV ElasticNet",
                "normalize",
                cases={"False": ""},
                note="A `StandardScaler` before it in a pipeline replaces it. An `alpha` then has another scale.",
            ),
            _option("criterion", _TREES, "mse", '"squared_error"'),
            _option("criterion", _TREES, "mae", '"absolute_error"'),
            _option("loss", _TREES, "ls", '"squared_error"'),
            _option("loss", _TREES, "lad", '"absolute_error"'),
        ],
    ),
    Release(
        "scikit-learn",
        "1.3",
        _SKLEARN("1.1.3"),
        [
            _option("loss", "SGD", "log", '"log_loss"'),
            _option("loss", _TREES, "deviance", '"log_loss"'),
            _option("max_features", "(?:Forest|Trees?)Classifier", "auto", '"sqrt"'),
            _option("max_features", "(?:Forest|Trees?)Regressor", "auto", "1.0"),
        ],
    ),
    Release(
        "scikit-learn",
        "1.4",
        _SKLEARN("1.3.2"),
        [
            Keyword("OneHotEncoder", "sparse", "sparse_output"),
            Keyword(
                "AdaBoostClassifier AdaBoostRegressor BaggingClassifier BaggingRegressor", "base_estimator", "estimator"
            ),
            Keyword("AgglomerativeClustering", "affinity", "metric"),
            _option("penalty", "LogisticRegression", "none", "None"),
        ],
    ),
    Release(
        "scikit-learn",
        "1.6",
        _SKLEARN("1.5.2"),
        [
            Keyword(
                name, "squared", cases={"False": f"->root_{name}", "True": ""}, note=f"`root_{name}` gives the root."
            )
            for name in ("mean_squared_error", "mean_squared_log_error")
        ],
    ),
    Release("scikit-learn", "1.7", _SKLEARN("1.5.2"), [Keyword("TSNE", "n_iter", "max_iter")]),
    Release(
        "scikit-learn",
        "1.8",
        _SKLEARN("1.7.2"),
        [
            Keyword(
                "LogisticRegression LogisticRegressionCV",
                "multi_class",
                cases={"'multinomial'": "", "'auto'": ""},
                note="It is now always multinomial. `OneVsRestClassifier` gives one class against the rest.",
            ),
            Keyword("AdaBoostClassifier", "algorithm", cases={"'SAMME'": ""}, note="SAMME is the only one left."),
        ],
    ),
    Release(
        "scipy",
        "1.3",
        _SCIPY("1.3"),
        [
            *(
                Name("scipy.misc", name, note="Pillow's `Image` opens, resizes and saves images.")
                for name in ("imread", "imresize", "imsave", "toimage")
            ),
            *_moved("scipy.misc", "scipy.special", "comb factorial logsumexp"),
        ],
    ),
    Release(
        "scipy",
        "1.13",
        "the deprecation warning in SciPy 1.12.0",
        _moved("scipy.signal", "scipy.signal.windows", "gaussian hamming hann blackman kaiser tukey boxcar triang"),
    ),
    Release(
        "scipy",
        "1.14",
        _SCIPY("1.14"),
        [
            *_renamed("scipy.integrate", simps="simpson", trapz="trapezoid", cumtrapz="cumulative_trapezoid"),
            Member(_SPARSE, "A", "toarray()"),
        ],
    ),
    Release(
        "pillow",
        "10.0",
        "https://pillow.readthedocs.io/en/stable/deprecations.html",
        [
            *_renamed("PIL.Image", ANTIALIAS="LANCZOS", LINEAR="BILINEAR", CUBIC="BICUBIC"),
            Member("ImageDraw", "textsize", note="`textbbox` and `textlength` replace it."),
            Member("FreeTypeFont ImageFont", "getsize", note="`getbbox` and `getlength` replace it."),
        ],
    ),
    Release("matplotlib", "3.2", _MATPLOTLIB("3.2"), [Keyword("hist", "normed", "density")]),
    Release(
        "matplotlib",
        "3.6",
        _MATPLOTLIB("3.6"),
        [Keyword("gca", "projection", note="`fig.add_subplot(projection=...)` makes such axes.")],
    ),
    Release(
        "matplotlib",
        "3.8",
        _MATPLOTLIB("3.8"),
        [Value(r"{}\W? is not a valid package style", r"seaborn(?!-v0_8)((?:-[a-z]+)*)", r'"seaborn-v0_8\1"')],
    ),
    Release(
        "matplotlib",
        "3.11",
        _MATPLOTLIB("3.11"),
        [replace(_GET_CMAP, note="Release 3.9.0 lacked it too."), Keyword("boxplot", "labels", "tick_labels")],
    ),
    # After the later one, which is the likelier where a text states no version.
    Release(
        "matplotlib",
        "3.9.0",
        "matplotlib/cm.py in matplotlib 3.9.0 and 3.9.1",
        [_GET_CMAP],
        back_in="3.9.1",
        pin="matplotlib>=3.9.1,<3.11",
    ),
    Release(
        "torch",
        "2.0",
        "https://github.com/pytorch/pytorch/pull/94709",
        [Name("torch", "_six", note="`str` replaces its `string_classes`, and `torch.inf` its `inf`.")],
    ),
    Release(
        "torch",
        "2.7",
        "https://github.com/pytorch/pytorch/pull/147301",
        [
            Keyword(
                _SCHEDULERS, "verbose", cases={"*": ""}, note="It only printed the rate, which `get_last_lr()` gives."
            )
        ],
    ),
    Release(
        "torchvision",
        "0.11",
        "the source of torchvision 0.11.3",
        [Name("torchvision.models", "utils", "torch.hub:", is_same=False)],
    ),
    Release(
        "torchvision",
        "0.12",
        "the source of torchvision 0.11.3 and 0.12.0",
        _renamed("torchvision.transforms", Scale="Resize", RandomSizedCrop="RandomResizedCrop"),
    ),
    Release(
        "torchvision",
        "0.17",
        "https://github.com/pytorch/vision/pull/7269",
        [Name("torchvision.transforms", "functional_tensor", "torchvision.transforms.functional:", is_same=False)],
    ),
    *frameworks.RELEASES,
    Release("python", "3.8", "the deprecation warning in Python 3.7", [Name("time", "clock", "time:perf_counter")]),
    Release(
        "python",
        "3.10",
        "collections/__init__.py in Python 3.9",
        _moved("collections", "collections.abc", "Iterable Mapping MutableMapping MutableSet Sequence Callable"),
    ),
    Release(
        "python",
        "3.12",
        "the deprecation warnings in Python 3.11",
        [Name("", "imp", note="`importlib` replaces it."), Name("", "distutils", note="setuptools supplies a copy.")],
    ),
)


@dataclass(frozen=True)
class Match:
    release: Release
    removal: Removal
    subject: str  # what was removed, for a sentence


def matches(message: str, code: str) -> Iterator[Match]:
    """The removals that give this message. `code` is the failing code, which may name what the message does not."""
    message = " ".join(message[:1500].split())
    for each in RELEASES:
        for removal in each.removed:
            is_ruled_out = isinstance(removal, (Name, Member, Keyword)) and removal.old not in message  # saves a regex
            if not is_ruled_out and (subject := removal.matches(message, code)):
                yield Match(each, removal, subject)


def in_force(old: str) -> Iterator[tuple[Release, Removal]]:
    """The entries for this name or keyword whose release has been installed."""
    for each in RELEASES:
        for removal in each.removed:
            if getattr(removal, "old", None) == old and each.holds_for(current(each.library)):
                yield each, removal
