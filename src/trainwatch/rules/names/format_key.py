"""A format names a key that it is not given: `"{loss}".format(**metrics)`, `format_map` or `"%(loss)f" % metrics`.

Where a key is another spelling of it, the patch corrects the one that the code uses less often, then the one that is
no word, and else the format.
"""

from __future__ import annotations

import ast
import re

from trainwatch.evidence import quotes
from trainwatch.evidence.provenance import came_from, quoted
from trainwatch.model.phrases import sentences
from trainwatch.origin import building, texts
from trainwatch.plan.edits import Change
from trainwatch.repair.checks.names import cost_of_renaming
from trainwatch.repair.rewriting.expressions import rewritten
from trainwatch.rules import Crash, Expr, Finding, Fix, rule
from trainwatch.spelling.dictionary import is_a_word
from trainwatch.spelling.nearest import meant_key
from trainwatch.spelling.words import is_abbreviation, words_of
from trainwatch.values import disarmed, is_a


@rule("format-key")
def format_key(crash: Crash) -> Finding | None:
    site, key = crash.site, next(iter(crash.error.args), None)
    is_percent = isinstance(site.node, ast.BinOp) and isinstance(site.node.op, ast.Mod)
    if type(key) is not str or crash.raised_in_library or not (is_percent or site.called in ("format", "format_map")):
        return None
    template = site.operands[0]
    text = texts.text_of(template) or ()
    field = rf"%\(({re.escape(key)})\)" if is_percent else rf"(?<!\{{)\{{({re.escape(key)})[}}:!.\[]"
    places = [text[slice(*found.span(1))] for found in re.finditer(field, texts.spelt(text))]
    holders = [site.at(each.value) for each in getattr(site.node, "keywords", ()) if each.arg is None]
    holders = holders if site.called == "format" else site.operands[1:2]
    tables = [(holder, disarmed(table)) for holder in holders if is_a(table := crash.observe(holder), dict)]
    if not places or len(tables) < len(holders):
        return None
    holder, table = tables[0] if len(tables) == 1 else (None, {name: None for _, each in tables for name in each})
    allows = quotes.names_in(crash, table, holder)
    keys = [*site.keywords, *(name for name in table if type(name) is str and allows(name))]
    title = f"The format needs {quoted(key)}, which {f'{holder} lacks' if holder else 'it is not given'}"
    held = sentences(f"It is given {quotes.keys(crash, {**site.keywords, **table}, 8, holder)}." if keys else "")
    meant = meant_key(key, keys)
    if meant is None:
        return Finding(title, sentences(held, came_from(holder)), texts.piece_of(places[0], key) or site)
    written = _written_keys(crash, meant)
    if len(written) == 1 and _standing(crash, key) > _standing(crash, meant):
        changes, old, new = [rewritten(written[0], key)], meant, key
    else:
        changes, old, new = _in_the_format(places, meant), key, meant
    origin = f"{quoted(meant)} is written in {written[0].where}." if len(written) == 1 else came_from(holder)
    fixes = [Fix(f"Write {quoted(new)}", changes, cost=cost_of_renaming(old, new), is_traced=True)] if changes else []
    culprit = changes[0].span if changes else site
    return Finding(f"{title}; the nearest key is {quoted(meant)}", sentences(held, origin), culprit, fixes)


def _in_the_format(places: list[texts.Text], new: str) -> list[Change]:
    found = [texts.respelt(place, new) for place in places]
    return [rewritten(*each) for each in found if each] if all(found) else []


def _written_keys(crash: Crash, key: str) -> list[Expr]:
    """The literals that put it into a dict."""
    literals = building.nodes_near(crash.scope, max(re.findall(r"\w+", key) or [""], key=len), ast.Constant)
    return [each for each in literals if each.node.value == key and _is_stored(each)]


def _is_stored(literal: Expr) -> bool:
    parent = literal.source.parents.get(literal.node)
    is_in_a_dict = isinstance(parent, ast.Dict) and literal.node in parent.keys
    return is_in_a_dict or (isinstance(parent, ast.Subscript) and isinstance(parent.ctx, ast.Store))


def _standing(crash: Crash, key: str) -> tuple[int, int]:
    return _times_used(crash, key), sum(is_a_word(word) or is_abbreviation(word) for word in words_of(key))


def _times_used(crash: Crash, key: str) -> int:
    """As a string of its own, or as a field of a format."""
    sources = {run.source for run in crash.notebook.latest_runs()} | {site.source for site in crash.sites}
    return sum(len(re.findall(rf"""(?:["'{{]|%\(){re.escape(key)}["'}}:!)]""", source.text)) for source in sources)
