"""What `make test-floor` and `make test-newest` leave out: most cases of a rule, and faults that a stack lacks."""

from importlib.metadata import version
from platform import python_version

import pytest
from crashes import NoFault
from packaging.requirements import Requirement

# By a part of the test's id: what it needs, and why.
NEEDS = {
    "test_unusual_failures[%%time": ("ipython>=8", "IPython 7 replies `ok` when a `%%time` cell fails"),
    "test_it_goes_on[timed": ("ipython>=8", "IPython 7 replies `ok` when a `%%time` cell fails"),
    "error.__cause__ = error": ("ipython>=8", "IPython 7 itself sends no reply for an error that is its own cause"),
    "test_rule[half-weights-with-scaler": ("torch>=2.3", "the case needs a `GradScaler` for the CPU"),
    "causes.py::test_rule[not-a-collection": ("python>=3.11", "the failing part of a comprehension is not known"),
    "test_rule[frame-indexed-like-array0": ("python>=3.11", "a second fault on one line is not told from the first"),
    "names.py::test_rule[missing-import": ("torch>=2", "`torch.autograd` does not list `grad` as public"),
    "test_rule[transformer-column0": ("scikit-learn>=1.4", "both faults have one message, so no patch is offered"),
    "libraries_have_every_dotted_name": ("torch>=2.3", "older libraries lack some, and cost only those features"),
    "test_rule[index-of-value": ("pandas>=2", "the trial does not confirm the patch with the older pandas"),
    "test_rule[transformer-axes": ("scikit-learn>=1.4", "the rule does not know the older message"),
    "test_rule[broadcast0": ("numpy>=1.25", "`==` on unequal shapes gives `False` there, and no error"),
    "test_rule[file-cut-short": ("numpy>=2", "the rule does not know the older message of `np.load`"),
    "test_a_profiler_and_a_function_mode": ("torch>=2", "a function mode cannot be switched off there"),
    "test_a_model_that_the_cell_builds_is_built_once": ("torch>=2", "the forecast counts one gradient too many"),
    "test_each_way_has_the_peak_that_it_states": ("torch>=2.3", "the profiler's events have no `start_ns`"),
    "test_ways.py::test_accumulation": ("torch>=2", "the steps of an optimizer are not seen, so it is not offered"),
    "test_the_cost_says_what_accumulation": ("torch>=2", "the same"),
    "test_a_click_rebuilds_the_loader": ("torch>=2", "the same"),
    "a_tensor_may_be_larger_than_that": ("torch>=2.3", "an older torch cannot guard a tensor that has no memory"),
}


def sample(items):
    """In `tests/rules` the first case of each rule, and elsewhere all tests."""
    first = {}
    for item in items:
        case = item.callspec.params.get("case") if hasattr(item, "callspec") else None
        kind = (item.path, item.originalname, getattr(case, "rule", None))
        first.setdefault(kind if item.path.parent.name == "rules" else item, item)
    return list(first.values())


def _installed(name):
    return python_version() if name == "python" else version(name)


class Sample:
    """The plugin behind `--sample`."""

    def pytest_collection_modifyitems(self, config, items):
        kept = sample(items)
        config.hook.pytest_deselected(items=list(set(items) - set(kept)))
        items[:] = kept

    def pytest_runtest_setup(self, item):
        for part, (text, reason) in NEEDS.items():
            needed = Requirement(text)
            if part in item.nodeid and _installed(needed.name) not in needed.specifier:
                pytest.skip(reason)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item):
        """`make test` holds each of these cells to fail with the usual versions."""
        try:
            return (yield)
        except NoFault:
            pytest.skip(f"the code of {item.name} is no fault with these versions: it runs")
