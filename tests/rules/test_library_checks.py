"""Errors that no rule knows, and that are read from the library's own code or message."""

from crashes import TORCH, Case, cases, near_miss, verify

OLD_LIBRARY = """
import pathlib, sys
home = pathlib.Path("site-packages/curves")
(home / "fits").mkdir(parents=True)
(home / "fits/new.py").write_text("class Spline: pass")
(home / "old.py").write_text("def Spline(): raise NotImplementedError('removed in favor of curves.fits.new.Spline')")
(home / "gone.py").write_text("def Fit(): raise NotImplementedError('removed in favor of curves.fits.new.Spline')")
sys.path.insert(0, str(home.parent.resolve()))
for loaded in [name for name in sys.modules if name.startswith("curves")]:
    del sys.modules[loaded]
"""


@cases(
    Case(
        "refused-argument",
        """
        turns = 4
        optimizer = torch.optim.SGD(nn.Linear(1, 1).parameters(), 0.1)
        schedule = torch.optim.lr_scheduler.StepLR(optimizer, step_size=turns // 5)
        ---
        optimizer.step()
        schedule.step()
        """,
        says=("`StepLR` fails on its `step_size`", "`turns` is 4"),
        culprit="step_size=turns // 5",
    ),
    Case(
        "refused-argument",
        "momentum = -0.9\n---\noptimizer = torch.optim.SGD(nn.Linear(1, 1).parameters(), 0.1, momentum)",
        says=("fails on its `momentum`", "`momentum < 0.0`"),
        culprit="momentum = -0.9",
    ),
    Case(
        "refused-argument",
        "np.savetxt('a.txt', np.ones((2, 2)), 'str')",
        says=("`fmt` is `'str'`",),
    ),
    Case(
        "refused-argument",
        "steps = np.ones((6, 4)).shape\n---\nplaces = nn.Embedding(steps, 8)",
        says=("takes one `int` as `num_embeddings`", "(6, 4)"),
        culprit="steps =",
        choice=2,
        check="assert places.num_embeddings == 4",
    ),
    near_miss("refused-argument", "import fractions\n---\nfractions.Fraction(1, 2).limit_denominator(3) / 0"),
    Case(
        "refused-argument",
        "from sklearn.pipeline import Pipeline\n---\nPipeline([('a__b', None), ('c', None)]).fit(np.eye(2), [0, 1])",
        says=("`Pipeline` fails on its `steps`",),
    ),
    Case(
        "refused-argument",
        """
        optimizer, left = torch.optim.SGD(nn.Linear(1, 1).parameters(), 0.1), 0
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, T_max=left)
        ---
        optimizer.step()
        schedule.step()
        """,
        says=("fails on its `T_max`",),
    ),
    near_miss("refused-argument", "raise ValueError('of my own')"),
    Case(
        "stated-successor",
        "from curves.old import Spline\n---\nfit = Spline()",
        prelude=OLD_LIBRARY,
        says=("`Spline` is now `curves.fits.new.Spline`",),
        culprit="from curves.old",
        check="assert type(fit).__module__ == 'curves.fits.new'",
    ),
    near_miss("stated-successor", "from curves.gone import Fit\n---\nfit = Fit()", prelude=OLD_LIBRARY),
)
def test_rule(wiped, case):
    verify(wiped, case, TORCH)
