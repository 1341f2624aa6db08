"""A library's own error says that a keyword is gone. The patch writes the successor that it names."""

from __future__ import annotations

import re

from trainwatch.evidence.code.accepted import accepted_by, keyword_in
from trainwatch.evidence.code.successors import stated
from trainwatch.evidence.versions import YES
from trainwatch.repair.remedies.keywords import leaving_out
from trainwatch.repair.remedies.pins import with_pins
from trainwatch.repair.rewriting.expressions import rename_keyword
from trainwatch.rules import Crash, Finding, Fix, rule

_GONE = (
    r"""[`'"]{}=?[`'"](?: argument| parameter| keyword)? (?:is|was|has been) (?:deprecated|removed|renamed|no longer)"""
)


@rule("stated-keyword")
def stated_keyword(crash: Crash) -> Finding | None:
    call = crash.site
    old = next((name for name in call.keywords if re.search(_GONE.format(name), crash.message)), None)
    if old is None or not crash.raised_in_library or not (accepted := accepted_by(call, crash)).is_of_a_library:
        return None
    keyword, new = keyword_in(call, old), stated(crash.message, old, accepted.free_in(call))
    title = f"`{call.called}` no longer takes `{old}` in {accepted.version}"
    if new is None:
        return with_pins(crash, Finding(title, YES, keyword, [leaving_out(call, old)]), accepted.library)
    fix = Fix(f"Write `{new}=`", [rename_keyword(keyword, new)])
    finding = Finding(title, f"{YES} The error names `{new}` as its successor.", keyword, [fix])
    return with_pins(crash, finding, accepted.library)
