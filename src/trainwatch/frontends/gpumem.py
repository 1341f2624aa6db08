"""`%gpumem` and `%%gpumem`."""

from __future__ import annotations

from typing import Any

from IPython.core.error import UsageError
from IPython.core.magic import no_var_expand

from trainwatch.kernel.memory import Memory
from trainwatch.model.refusal import Refused
from trainwatch.notebook.history import Notebook

MEMORY = "application/vnd.trainwatch.memory+json"


class MemoryMagics:
    def __init__(self, shell: Any, notebook: Notebook, memory: Memory) -> None:
        self.shell, self.notebook, self.memory = shell, notebook, memory

    def start(self) -> None:
        self.shell.register_magic_function(self.gpumem, "line", "gpumem")
        self.shell.register_magic_function(self.forecast, "cell", "gpumem")

    def stop(self) -> None:
        self.shell.magics_manager.magics["line"].pop("gpumem", None)
        self.shell.magics_manager.magics["cell"].pop("gpumem", None)

    @no_var_expand  # type: ignore[untyped-decorator]  # expanding would copy the whole namespace
    def gpumem(self, line: str) -> None:
        """Shows who holds the memory of each GPU and of the host.

        %gpumem       lists the holders by name, and what keeps growing; offers a fix for kept autograd graphs
        %gpumem free  releases what no variable needs: large results in `Out`, the last traceback's locals, caches
        """
        from trainwatch.memory.release import release
        from trainwatch.memory.report import report
        from trainwatch.render.memory import report_html, report_text

        shell, words = self.shell, line.partition("#")[0].split()
        if words not in ([], ["free"]):
            raise UsageError(f"`%gpumem` takes `free` or nothing, not {' '.join(words)!r}.") from Refused()
        found = report(shell.user_ns, self.memory.watch.history, release(shell) if words else None, self.notebook)
        if found.card or any(remark.line for remark in found.findings):  # it quotes code
            found = self.memory.watch.masked(found)
        data = {"text/plain": report_text(found), "text/html": report_html(found), MEMORY: found.to_dict()}
        shell.display_pub.publish(data, {})
        if found.card:
            self.memory.cards.show(found.card)

    def forecast(self, line: str, cell: str) -> None:
        """Forecasts the memory of the cell, a training step or a loop over a DataLoader, without running it.

        %%gpumem [--device cuda] [--capacity 16GiB] [--batch x,y]
        """
        from trainwatch.frontends.forecast import forecast_magic

        forecast_magic(self.shell, self.notebook, self.memory.cards, line, cell)
