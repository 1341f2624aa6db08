"""What is read from a log where no error tells of it. However long the log, the sieve keeps the last few of each."""

from __future__ import annotations

import re
from typing import NamedTuple

_LOSS = r"loss(?<!val_loss)\W{1,4}?"
_FINITE = r"(?:(?<!\w)-)?\d+(?:\.\d+(?:e[-+]?\d+)?|e[-+]?\d+)\b(?!%)"
_NOT_FINITE = r"(?:nan|inf)\b"

LOSS = re.compile(rf"(?i){_LOSS}({_NOT_FINITE}|{_FINITE})")
COUNTS = re.compile(
    r"(?i)(?:correct|acc\w*|recall)\b[^\n(]{0,20}?\(? ?(?<![\d.,])(\d[\d,]{0,12}) ?(?:of|/) ?(\d[\d,]{0,12})"
)
CLASS = re.compile(r"(?i)(?<![a-z])(?:pos(?:itives?)?|neg(?:atives?)?|class[ _]?\w+|label[ _]?\w+)(?![a-z])")
SCORES_HEADER = re.compile(r"precision +recall +f1-score +support\s")
CUDA_FOLDER = re.compile(r"(?i)cuda(?:[\\/]v|-)(\d+\.\d+)[\\/](?:bin|lib)")


class Landmark(NamedTuple):
    words: tuple[str, ...]  # in lower case. One of them is in the text, which is much faster to tell.
    patterns: tuple[re.Pattern[str], ...]  # and all of these are

    def is_in(self, lowered: str, start: int) -> bool:
        has_word = any(word in lowered for word in self.words)
        return has_word and all(each.search(lowered, start) for each in self.patterns)


LANDMARKS = (
    Landmark(("loss",), (re.compile(_LOSS + _FINITE),)),
    Landmark(("nan", "inf"), (re.compile(_LOSS + _NOT_FINITE),)),
    Landmark(("pos", "neg", "class", "label"), (COUNTS, CLASS)),
    Landmark(("f1-score",), (SCORES_HEADER,)),
    Landmark(("cuda-", "cuda/v", "cuda\\v"), (CUDA_FOLDER,)),
)
