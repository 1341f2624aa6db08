"""Faults whose cause lies beside the failing expression: in an import, a loop, a dict or the way a value was made."""

from crashes import TORCH, Case, cases, near_miss, verify

NAMES = (
    Case(
        "missing-import",
        "flipped = flip(np.arange(3))",
        says=("may stand for",),
        check="assert list(flipped) == [2, 1, 0]",
        choice=1,
    ),
    Case("undefined-name", "import textwrap\n---\nline = tw.dedent(' a')", check="assert line == 'a'"),
    Case("missing-attribute", "import math\n---\nroot = math.roots.isqrt(17)", check="assert root == 4"),
    Case("module-missing", "from pathlib2 import PurePath\nend = PurePath('a.b').suffix", check="assert end == '.b'"),
    Case("module-missing", "from google.colab import files\nlimit = 3", check="assert limit == 3"),
    Case("broken-syntax", "done = 1\ncontinue\ndone = 2", says=("any loop",), check="assert done == 2", choice=1),
    Case("broken-syntax", "def half(n):\n    n /= 2\nreturn n", says=("outside any function",)),
)
CALLS = (
    Case(
        "argument-count",
        """
        from sklearn.cluster import KMeans
        spots = np.array([[0.0], [0.1], [5.0]])
        groups = KMeans(2, n_init=1)
        groups.fit(spots)
        ---
        found = groups.predict()
        """,
        check="assert found[0] == found[1] != found[2]",
        choice=1,
    ),
    Case(
        "argument-count",
        """
        class Ruler:
            def measure(self, word):
                return len(word)
        ruler = Ruler()
        ---
        ordered = sorted(['ccc', 'a'], key=Ruler.measure)
        """,
        says=("taken from the class",),
        check="assert ordered == ['a', 'ccc']",
    ),
    Case(
        "unknown-keyword",
        "options = {'in_features': 2, 'out_features': 3, 'comment': 'wide'}\n---\nhead = nn.Linear(**options)",
        says=("a key of `options`",),
        check="assert head.out_features == 3 and 'comment' in options",
        choice=1,
    ),
    Case(
        "label-metric",
        "from sklearn.metrics import accuracy_score\nkg = np.array([1.5, 2.5, 4.2])\n---\n"
        "fit = accuracy_score(kg, kg + 0.01, normalize=True)",
        check="assert fit > 0.99",
        choice=1,
    ),
    Case(
        "not-a-collection",
        "n = 3\n---\nsquares = [i * i for i in n]",
        ("`range(...)`",),
        check="assert squares[2] == 4",
    ),
)
DATA = (
    Case(
        "nothing-appended",
        "areas = []\nfor side in (1, 2, 3):\n    area = side**2\n---\ngrid = np.reshape(areas, (3, 1))",
        culprit="areas = []",
        check="assert areas == [1, 4, 9]",
        choice=1,
    ),
    near_miss("nothing-appended", "odd = []\nfor n in (2, 4):\n    if n % 2:\n        odd.append(n)\n---\nmax(odd)"),
    Case(
        "empty-glob",
        "import glob\nwaves = []\nfor f in glob.glob('takes/*.wave'):\n    waves.append(np.fromfile(f))\n"
        "waves = np.asarray(waves)\n---\nonsets = waves[:, 0]",
        says=("matches no file",),
    ),
    Case(
        "index-out-of-range",
        "laps = {'red': [1, 2], 'blue': [3], 'green': [4, 5]}\n---\nfor team in laps:\n    print(laps[team][1])",
        says=("'blue'", "2 of the 3"),
    ),
    Case(
        "index-is-no-date",
        "import pandas as pd\nrain = pd.DataFrame({'day': ['2021-03-14', '2021-03-15'], 'mm': [1, 2]})\n---\n"
        "monthly = pd.Grouper(key='day', freq='MS')\ntotals = rain.groupby(monthly).sum()",
        says=("`Grouper` needs dates",),
        check="assert list(totals.mm) == [3]",
    ),
    Case(
        "array-index",
        """
        import pandas as pd
        from sklearn.impute import SimpleImputer
        filled = SimpleImputer().fit_transform(pd.DataFrame({'a': [1, None], 'b': [2, 3], 'c': [4, 5]}))
        ---
        pair = filled[['a', 'c']]
        """,
        check="assert pair.values.tolist() == [[1, 4], [1, 5]]",
    ),
    Case(
        "rnn-state",
        """
        lstm = nn.LSTM(2, 5, num_layers=2, batch_first=True)
        packed = nn.utils.rnn.pack_sequence([torch.ones(4, 2), torch.ones(3, 2), torch.ones(1, 2)])
        ---
        _, (last, _) = lstm(packed, (torch.zeros(3, 3, 5), torch.zeros(3, 3, 5)))
        """,
        says=("(2, 3, 5)",),
        check="assert last.shape == (2, 3, 5)",
    ),
    Case(
        "rnn-state",
        "lstm = nn.LSTM(2, 5)\nh, c = torch.ones(3, 5), torch.ones(3, 5)\n---\n"
        "out, _ = lstm(torch.ones(4, 3, 2), (h, c))",
        says=("`.unsqueeze(0)`",),
        check="assert out.shape == (4, 3, 5)",
    ),
)


@cases(*NAMES, *CALLS, *DATA)
def test_rule(wiped, case):
    verify(wiped, case, TORCH)
