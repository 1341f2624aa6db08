from crashes import Case, cases, near_miss, verify

WRITE = """
import importlib, os, sys
from pathlib import Path
def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)
    sys.path_importer_cache.clear()
sys.path.insert(0, os.getcwd())
"""


@cases(
    Case("module-missing", "import skmultilearn", says=("%pip install scikit-multilearn",)),
    Case("module-missing", "from google.colab import drive\ndrive.mount('gd')", says=("only on Google Colab",)),
    Case("module-missing", "from helpers import load", says=("own file",)),
    Case("module-missing", "import pandsa as pd", check="assert pd.DataFrame"),
    Case("module-missing", "from sklearn.linear_models import Ridge", check="assert Ridge"),
    Case(
        "module-elsewhere",
        'write("lib/sizes.py", "WIDTH = 3")\n---\nfrom sizes import WIDTH',
        says=("Add `lib` to `sys.path`",),
        check="assert WIDTH == 3",
    ),
    near_miss("module-missing", "import json.nothing_like_it"),
    Case(
        "file-hides-library",
        'write("sched.py", "")\n---\nimport sched\nsched.scheduler()',
        says=("`sched.py`",),
    ),
    near_miss("file-hides-library", 'write("mine.py", "")\n---\nimport mine\nmine.run()'),
    Case(
        "module-outdated",
        'write("tools.py", "")\nimport tools\nwrite("tools.py", "SIZE = 2")\n---\nfrom tools import SIZE',
        check="assert SIZE == 2",
        status="unverified",
    ),
    Case("wrong-import", 'import glob\n---\nfound = glob("*.none")', check="assert found == []"),
    Case(
        "wrong-import",
        "from datetime import datetime\n---\nnow = datetime.datetime.now()",
        check="assert now.year",
    ),
    Case(
        "wrong-import",
        "import random\nfrom random import random\n---\nn = random.randint(1, 1)",
        culprit="from random",
        check="assert n == 1",
    ),
    Case(
        "wrong-import",
        "import torch.nn as F\nimport torch\n---\ny = F.relu(torch.ones(1))",
        says=("`torch.nn.functional`",),
        check="assert y == 1",
    ),
    near_miss("wrong-import", "import json\n---\njson.nothing_like_it"),
    Case("name-not-in-module", "from torch.utils.data import Dataloader", check="assert DataLoader"),
    Case(
        "name-not-in-module",
        "from sklearn.preprocessing import StandardScaler, train_test_split",
        says=("is in `sklearn.model_selection`",),
        check="assert StandardScaler and train_test_split",
    ),
    near_miss("name-not-in-module", "from json import nothing_like_it"),
    Case(
        "argparse-in-kernel",
        """
        import argparse
        parser = argparse.ArgumentParser()
        parser.add_argument("--size", default=3)
        args = parser.parse_args()
        """,
        check="assert args.size == 3",
    ),
    Case(
        "argparse-in-kernel",
        """
        import argparse
        parser = argparse.ArgumentParser()
        parser.add_argument("--data", required=True)
        args = parser.parse_args()
        """,
        says=("requires `--data`",),
    ),
    near_miss("argparse-in-kernel", "import argparse\nargparse.ArgumentParser().parse_args(['--x'])"),
    Case("module-missing", "import qklearn", says=("%pip install qklearn",)),
    Case(
        "relative-import",
        "write('units.py', 'SIZE = 3')\n---\nfrom .units import SIZE",
        check="assert SIZE == 3",
        status="unverified",
    ),
    near_miss("relative-import", "raise ImportError('relative import with no known parent')"),
    Case("wrong-import", "import datetime\n---\nnow = datetime.now()", check="assert now.year"),
    Case(
        "file-edited",
        """
        write("rates.py", "def rate():\\n    return 1 / 0")
        import rates
        ---
        write("rates.py", "def rate():\\n    return 1 / 100")
        ---
        rates.rate()
        """,
        says=("`rates.py` was edited after its import",),
    ),
)
def test_rule(wiped, case):
    verify(wiped, case, WRITE)
