"""Putting a statement inside a new block."""

from __future__ import annotations

from trainwatch.origin.expr import Expr
from trainwatch.plan import edits
from trainwatch.plan.edits import Change


def indent_under(statement: Expr, header: str, text: str | None = None) -> list[Change]:
    """`indent_under(loop, "with torch.no_grad():")`. Empty where the statement shares a line or spans a string."""
    source, text = statement.source, text or statement.text
    start, end = source.extent(statement.node)
    indent, after = source.text[source.offset(statement.node.lineno) : start], source.text[end:]
    if indent.strip() or after.lstrip(" ").startswith(";") or '"""' in text or "'''" in text:
        return []
    step, newline = "\t" if "\n\t" in source.text else "    ", "\r\n" if "\r\n" in source.text else "\n"
    lines = (indent + text).splitlines(keepends=True)
    return [
        edits.replace(statement, header + newline + "".join(step + line if line.strip() else line for line in lines))
    ]


def indent_all_under(statements: list[Expr], header: str) -> list[Change]:
    """The same for neighbours in one block. It leaves their own text free for other changes."""
    source, first, last = statements[0].source, statements[0].node, statements[-1].node
    start, end = source.extent(first)[0], source.extent(last)[1]
    indent, text = source.text[source.offset(first.lineno) : start], source.text[start:end]
    if indent.strip() or source.text[end:].lstrip(" ").startswith(";") or '"""' in text or "'''" in text:
        return []
    step = "\t" if "\n\t" in source.text else "    "
    further = (source.offset(n) for n in range(first.lineno + 1, last.end_lineno + 1) if source.lines[n - 1].strip())
    opening = Change(source, start, start, header + edits.newline_of(source) + indent + step)
    return [opening, *(Change(source, place, place, step) for place in further)]
