"""Whatever repeats before each line, the cards are those of the clean text."""

import itertools
import random
import re
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pastes import MARGINS, ONE_ERROR, PLAIN, PREFIXES, QUOTING, TRACEBACKS, WORKER, prefixed

import trainwatch
from trainwatch.logs.margins import split_margins

SCORES = "precision recall f1-score support\n\nok 0.99 1.00 0.99 9900\nfraud 0.30 0.03 0.05 100\n\naccuracy 0.99 10000"
TEXTS = {
    **TRACEBACKS,
    **QUOTING,
    **{name: text for name, (text, *_) in ONE_ERROR.items() if text.count("\n") > 2},
    "two workers": WORKER + WORKER.replace("line 17", "line 19"),
    "own error": 'Traceback (most recent call last):\n  File "a.py", line 1, in f\n    Zoo()\nzoo.Oops: ha\nand ho',
    "native": "reading a.png\nlibpng error: Read Error\nskipped it\n",
    "nan": "loss: 0.71\nloss: 9.50\nloss: nan\nloss: nan\n",
}
LOOK_ALIKES = [
    "libpng error: Read Error\nlibpng error: IDAT: CRC error\nlibpng error: bad adaptive filter value\n",
    "OSError: one is gone\nOSError: two are gone\nOSError: all are gone\n",
    "class 0: precision 0.9\nclass 0: recall 9890/9900\nclass 1: precision 0.3\nclass 1: recall 3/100\n",
    f"10:00:01 INFO loss: nan\n10:00:02 ERROR failed: {PLAIN.partition('6931')[2].lstrip()}" * 2,
]


def cards(text):
    return [each.to_dict() for each in trainwatch.explain(text)]


@settings(derandomize=True, database=None, deadline=None, max_examples=150)
@given(
    st.sampled_from(sorted(TEXTS)),
    st.lists(st.sampled_from(sorted(PREFIXES)), min_size=1, max_size=3, unique=True),
    st.integers(0, 1000),
    st.booleans(),
)
def test_any_repeated_prefix_gives_the_clean_cards(name, stack, seed, is_trimmed):
    text = prefixed(TEXTS[name], [PREFIXES[each] for each in stack], random.Random(seed))
    assert cards(re.sub(r"(?m)[ \t]+$", "", text) if is_trimmed else text) == cards(TEXTS[name]) != []


@pytest.mark.parametrize("prefix", PREFIXES.values(), ids=PREFIXES)
def test_a_prefix_on_the_first_line_only(prefix):
    for text in (WORKER, TRACEBACKS["ipython 8"].lstrip("-\n")):
        first, _, rest = text.partition("\n")
        assert cards(prefixed(first, [prefix], random.Random(0)) + rest) == cards(text)


def test_a_prefix_goes_also_from_the_lines_that_lack_a_second_one():
    text = "It ends so:\n" + MARGINS["line numbers"](PLAIN) + "Can someone help?"
    assert cards(prefixed(text, [PREFIXES["logging"]], random.Random(0))) == cards(PLAIN)


def test_scores_lose_a_loggers_prefix():
    assert cards(prefixed(SCORES, [PREFIXES["logging"]], random.Random(0))) == cards(SCORES) != []


def test_a_clean_text_loses_nothing():
    for text in (*TEXTS.values(), *LOOK_ALIKES):
        assert {margin.strip() for margin, _ in split_margins(text.splitlines())} <= {""}


@pytest.mark.parametrize("stack", [("compose", "[default{}]:"), ("{}: ", "logging"), ("syslog", "[rank{}]: ", "absl")])
def test_ranks_are_told_apart_inside_other_prefixes(stack):
    lost = (
        WORKER.partition("IndexError")[0] + "RuntimeError: [gloo/transport/tcp/pair.cc:534] Connection closed by peer"
    )
    logs = [
        prefixed(text, [PREFIXES.get(each) or each.format(rank) for each in stack], random.Random(0)).splitlines(True)
        for rank, text in enumerate([lost, PLAIN, lost])
    ]
    (found,) = trainwatch.explain("".join(itertools.chain(*itertools.zip_longest(*logs, fillvalue=""))))
    assert found.title == f"Rank 1 failed first: {trainwatch.explain(PLAIN)[0].title}"


@pytest.mark.parametrize("margin", ["a " * 140, "1." * 140 + " ", "10:00:00 " + "ab:" * 90, " " * 280 + "| "])
def test_a_wide_margin_that_nearly_matches_takes_no_long_search(margin):
    lines = [margin + line for line in PLAIN.splitlines()] + [margin[:-3] + "!" * 5000] * 500
    started = time.process_time()
    assert split_margins(lines)[1][1].endswith("Traceback (most recent call last):")
    assert time.process_time() - started < 1
