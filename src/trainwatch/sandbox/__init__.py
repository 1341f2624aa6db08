"""Runs the user's code on copies, and stops it before it would leave a trace.

Three lines of defence, against accidents and not against malice:

- `copier` is the only way to a value. What `policy` allows is shared, other Python code is copied like the user's,
  and the rest comes back as a barrier that stops the run. `natives` has the calls that the user may allow.
- `instrument` recompiles the copied code, to check the attributes that it reads and assigns.
- `tripwires` catches a write, a process or a connection from inside an allowed library.

The writes that `writers` knows go to a `scratch` folder.
"""

from trainwatch.sandbox.box import Outcome, Sandbox
from trainwatch.sandbox.budget import Allowance, Budget
from trainwatch.sandbox.guard import Stop
from trainwatch.sandbox.observer import Observer

__all__ = ["Allowance", "Budget", "Observer", "Outcome", "Sandbox", "Stop"]
