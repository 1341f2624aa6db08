"""A cell, or a file that it imports or runs, is not valid Python, for a reason that has one cure.

The patch replaces typographic quotes and spaces from pasted text, adds a missing colon, makes a sentence a comment, or
lines up a stray indent. In old code it rewrites the syntax of Python 2, and `async=`. It is offered only if the text
then compiles. A `break` outside any loop may be left out.
"""

from __future__ import annotations

import ast
import keyword
import re
from collections.abc import Iterator

from trainwatch.notebook.history import read_user_file
from trainwatch.notebook.source import Source
from trainwatch.plan.edits import Change
from trainwatch.repair.rewriting import python2
from trainwatch.rules import Crash, Finding, Fix, Mismatch, costs, rule

_TYPOGRAPHIC = {"\u2018": "'", "\u2019": "'", "\u201c": '"', "\u201d": '"', "\u2212": "-", "\xa0": " ", "\u200b": ""}
_HEADER = re.compile(r"\s*(?:def|class|if|elif|else|for|while|with|try|except|finally)\b[^#]*?(?=\s*(?:#.*)?$)")

_Cure = tuple[str, str, list[Change]]  # what is wrong, what to do, and how


@rule("broken-syntax")
def broken_syntax(crash: Crash) -> Finding | None:
    run = crash.notebook.runs[-1] if crash.notebook.runs else None
    file = read_user_file(str(getattr(crash.error, "filename", "")))
    if run is None or (crash.sites and not file) or not getattr(crash.error, "lineno", None):
        return None
    cell, reason = file or run.source, getattr(crash.error, "msg", "")
    number = min(getattr(crash.error, "lineno", 1) + cell.skipped_lines, len(cell.lines))
    line, whole = (f"Line {number} of `{file.label}`", "file") if file else (f"Line {number}", "cell")
    if not file and (command := re.match(r"\s*(pip|conda) +install\b", cell.lines[number - 1])):
        # No patch, since applying one would run the installation.
        advice = f"Write `%{command[1]}` for `{command[1]}`."
        return Finding(f"Line {number} is a shell command, not Python", culprit=cell.span(number), advice=advice)
    if cell.tree.body and not file:
        return _outside_its_block(crash, cell, number, reason)
    ports = list(_ports(cell, crash.error))
    for fault, cure, changes in (*ports, *_cures(cell, number)):
        fix = Fix(cure, changes, is_port=(fault, cure, changes) in ports)
        if changes and fix.edited_sources()[cell].tree.body:
            explanation = f"Python says: {reason.partition('. Did you')[0]}. No line of the {whole} has run."
            if file and "Python 2" in fault and _divides_as_python_2(fix.edited_sources()[cell]):
                explanation += (
                    " Python 2 also rounded `/` between two integers, and the patch leaves each `/` as it is."
                )
            return Finding(f"{line} {fault}", explanation, cell.span(number), [fix], advice=f"{cure}.")
    return Finding(
        f"{line} is not valid Python: {reason}",
        f"The line is `{cell.span(number).source[:90]}`. No line of the {whole} has run.",
        culprit=cell.span(number),
    )


def _outside_its_block(crash: Crash, cell: Source, number: int, reason: str) -> Finding | None:
    found = re.match(r"'(break|continue|return|yield)' (?:outside|not properly in)", reason)
    if found is None:
        return None
    block = "loop" if found[1] in ("break", "continue") else "function"
    alone = [node for node in cell.tree.body if node.lineno == number and isinstance(node, (ast.Break, ast.Continue))]
    cost = costs.guess("The lines after it then run.")
    return Finding(
        f"The `{found[1]}` in line {number} stands outside any {block}",
        f"A {block} ends with its indented lines, and never reaches into another cell. No line of the cell has run.",
        cell.span(number),
        mismatches=[Mismatch.needless(crash.scope.top_level(cell).at(node)).costing(cost) for node in alone],
        advice=f"Indent it into its {block}, or remove it.",
    )


def _ports(cell: Source, error: BaseException) -> Iterator[_Cure]:
    """Old code has such faults all over, and compiles only when the last is gone."""
    keywords, statements, tabs = python2.renamed_async(cell), python2.modernised(cell), python2.expanded_tabs(cell)
    line = getattr(error, "text", None) or ""
    for changes in (keywords + statements, keywords + statements + tabs):
        if isinstance(error, TabError):
            yield "mixes tabs and spaces, as Python 2 allowed", "Indent with spaces, 8 to a tab", changes
        elif keywords and re.search(r"\basync\b", line):
            yield "passes `async=`, and that word is reserved since Python 3.7", "Write `non_blocking=`", changes
        elif re.search(r"\bprint\b", line) and statements:
            yield "uses `print` without brackets, as Python 2 did", "Call `print(...)`", changes
        elif statements:
            yield "has the syntax of Python 2", "Write it as Python 3", changes


def _divides_as_python_2(file: Source) -> bool:
    nodes = list(ast.walk(file.tree))
    is_modern = any(isinstance(node, ast.alias) and node.name == "division" for node in nodes)
    return not is_modern and any(isinstance(node, ast.Div) for node in nodes)


def _cures(cell: Source, number: int) -> Iterator[_Cure]:
    line, start = cell.lines[number - 1].rstrip("\r\n"), cell.offset(number)
    strays = [Change(cell, at, at + 1, _TYPOGRAPHIC[c]) for at, c in enumerate(cell.text) if c in _TYPOGRAPHIC]
    for chosen in ([c for c in strays if start <= c.start < start + len(line)], strays):
        yield "has typographic quotes or spaces, as pasted text does", "Replace them with plain ones", chosen
    if header := _HEADER.match(line):
        end = start + header.end()
        yield "lacks the colon at its end", "Add the colon", [Change(cell, end, end, ":")]
        for equals in re.finditer(r"(?<![=!<>:])=(?!=)", header[0]) if re.match(r"\s*(if|elif|while)\b", line) else ():
            at = start + equals.start()
            yield "compares with `=`, which assigns", "Write `==`", [Change(cell, at, at + 1, "==")]
    if re.fullmatch(r"\s*[^\W\d_]+(?:[,:]? [\w'-]+){3,}[.:!?]?", line) and not keyword.iskeyword(line.split()[0]):
        text = start + len(line) - len(line.lstrip())
        yield "is a sentence, and no code", "Make it a comment with `#`", [Change(cell, text, text, "# ")]
    above = next((text for text in reversed(cell.lines[: number - 1]) if text.split("#")[0].strip()), "")
    indent, expected = (text[: len(text) - len(text.lstrip())] for text in (line, above))
    if len(indent) > len(expected) and not above.split("#")[0].rstrip().endswith(":"):
        change = Change(cell, start, start + len(indent), expected)
        yield "is indented further than the line above", "Line it up", [change]
