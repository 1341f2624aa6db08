"""Rewrites what older Pythons accepted and Python 3 cannot compile. Such a text has no tree to work on."""

from __future__ import annotations

import re
from collections.abc import Iterator

from trainwatch.notebook.source import Source
from trainwatch.plan.edits import Change

_TEXT_OR_COMMENT = re.compile(r"""#[^\r\n]*|('''|\"\"\")(?:\\.|.)*?\1|(['"])(?:\\\r\n|\\.|[^\r\n])*?\2""", re.DOTALL)
_STATEMENT = r"(?m)(?:^|;|^[ \t]*(?:if|elif|else|for|while|with|try|except|finally|def)\b[^\r\n]*?:)[ \t]*"
_SPELLINGS = (
    (r"<>", "!="),
    (r"(?<![\w.])(?<![eE][+-])0(?=[0-7]*[1-7][0-7]*(?![\w.]))", "0o"),
    (r"(?<![\w.])(?:\d+|0[xX][\da-fA-F]+)(?P<old>[lL])\b", ""),
    (r"\b[uU](?=[rR]['\"])", ""),
)


def modernised(source: Source) -> list[Change]:
    """The statements, operators and literals of Python 2."""
    code = _blanked(source.text)
    found = [*_prints(source, code), *_raises(source, code), *_handlers(source, code)]
    for pattern, new in _SPELLINGS:
        found += [Change(source, *each.span(each.lastgroup or 0), new) for each in re.finditer(pattern, code)]
    return found


def renamed_async(source: Source) -> list[Change]:
    """torch has called the parameter `non_blocking` since `async` became a keyword."""
    uses = re.finditer(r"\.(?:cuda|to|type|copy_)\([^()]*?\b(async)\s*=(?!=)", _blanked(source.text))
    return [Change(source, *each.span(1), "non_blocking") for each in uses]


def expanded_tabs(source: Source) -> list[Change]:
    """To Python 2 a tab reached the next multiple of 8."""
    indents = re.finditer(r"(?m)^ *\t[ \t]*(?=\S)", _blanked(source.text))
    return [Change(source, *each.span(), each[0].expandtabs()) for each in indents]


def _blanked(text: str) -> str:
    """Equally long, with nothing in its strings and comments that could be taken for code."""
    return _TEXT_OR_COMMENT.sub(lambda each: (" " if each[0][0] == "#" else '"') * len(each[0]), text)


def _arguments(code: str, start: int) -> tuple[list[int], int]:
    """The commas outside brackets in the rest of a statement, and its end."""
    depth, commas, end = 0, [], start
    for mark in re.compile(r"\\\r?\n|[^ \t]").finditer(code, start):
        if not depth and mark[0] in "\r\n;":
            break
        depth += (mark[0] in "([{") - (mark[0] in ")]}")
        commas += [mark.start()] if mark[0] == "," and not depth else []
        end = mark.end()
    return commas, end


def _prints(source: Source, code: str) -> Iterator[Change]:
    for word in re.finditer(_STATEMENT + r"print\b([ \t]*)(>>[ \t]*)?(?![ \t]*[=.,)\]}])", code):
        start = word.end()
        commas, end = _arguments(code, start)
        if code[start : start + 1] == "(" and not word[2] and _is_one_bracket(code[start:end]):
            continue
        options = []
        if word[2]:
            options.append(f"file={source.text[start : commas[0] if commas else end]}")
            start = end - len(code[commas[0] + 1 : end].lstrip(" \t")) if commas else end
        last = end - 1 if commas and commas[-1] == end - 1 and start < end else end
        options[:0] = ['end=" "'] if last < end else []
        yield Change(source, word.start(1), start if start < end or word[2] else word.start(1), "(")
        place = (last, end) if start < end or word[2] else (word.start(1),) * 2
        yield Change(source, *place, ", ".join([""] * (start < end) + options) + ")")


def _is_one_bracket(code: str) -> bool:
    depth = 0
    for mark in re.finditer(r"[()]", code):
        depth += 1 if mark[0] == "(" else -1
        if not depth:
            return mark.end() == len(code)
    return False


def _raises(source: Source, code: str) -> Iterator[Change]:
    for word in re.finditer(_STATEMENT + r"raise[ \t]+[\w.]+([ \t]*,[ \t]*)", code):
        commas, end = _arguments(code, word.end())
        if not commas:  # a third part is a traceback
            yield from (Change(source, *word.span(1), "("), Change(source, end, end, ")"))


def _handlers(source: Source, code: str) -> Iterator[Change]:
    for clause in re.finditer(r"(?m)^[ \t]*except\b[ \t]*(?:[\w.]+|\([^()]*\))([ \t]*,[ \t]*)[a-z_]\w*[ \t]*:", code):
        yield Change(source, *clause.span(1), " as ")
