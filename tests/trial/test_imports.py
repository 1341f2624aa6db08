"""The trial imports a project's files for itself, as a patch would leave them. The kernel keeps none of that."""

import pytest

FILES = {
    "kit/__init__.py": "from .parts import *\n",
    "kit/parts.py": (
        "import dataclasses, logging, pickle\nfrom math import sqtr\n"
        "for handler in logging.getLogger().handlers:\n    handler.close()\n"
        "@dataclasses.dataclass\nclass Part:\n    size: int\n"
        "SPARE = pickle.loads(pickle.dumps(Part(4)))\n"
    ),
    "loose/tools.py": "from kit import Part, SPARE\nassert type(SPARE) is Part\nopen('imported.txt', 'a').write('1')\n",
}


@pytest.mark.parametrize(
    "cell",
    [
        "from loose.tools import SPARE",
        "import importlib\nSPARE = importlib.import_module('.tools', 'loose').SPARE",
        "def load(name):\n    return vars(__import__(name).tools)['SPARE']\nSPARE = load('loose.tools')",
    ],
)
def test_a_fault_in_a_file_that_could_not_be_imported(wiped, cell):
    for name, text in FILES.items():
        (wiped.folder / name).parent.mkdir(exist_ok=True)
        (wiped.folder / name).write_text(text)
    forget = "[sys.modules.pop(name) for name in list(sys.modules) if name.startswith(('kit', 'loose'))]"
    wiped.check(f"import os, sys\nsys.path.insert(0, os.getcwd())\n{forget}")
    [patch] = wiped.run(cell).card["patches"]
    assert patch["status"] == "verified" and "end of the cell" in patch["trial"]
    assert not wiped.evaluate("'kit' in sys.modules or 'loose.tools' in sys.modules or os.path.exists('imported.txt')")
    wiped.check("%trainwatch apply")
    assert wiped.evaluate("(SPARE.size, open('imported.txt').read())") == (4, "1")


@pytest.mark.parametrize(
    "found",
    ["math.__dict__['floor']", "vars(math)['floor']", "globals()['down']", "__import__('math', fromlist=['e']).floor"],
)
def test_a_function_is_found_by_its_name(wiped, found):
    wiped.check("import math\ndown = math.floor")
    assert "end of the cell" in wiped.run(f"math.sqtr(4)\nassert {found}(1.5) == 1").card["patches"][0]["trial"]


def test_old_code_may_test_for_the_tensor_types_of_a_gpu_that_is_not_there(wiped):
    if wiped.evaluate("__import__('torch').cuda.device_count()"):
        pytest.skip("there is a GPU")
    result = wiped.run("import math, torch\nmath.sqtr(4)\nassert not isinstance(torch.ones(1), torch.cuda.FloatTensor)")
    assert "end of the cell" in result.card["patches"][0]["trial"]


def test_an_embedding_is_made_from_a_tensor(wiped):
    result = wiped.run("import math, torch\nmath.sqtr(4)\ntorch.nn.Embedding.from_pretrained(torch.ones(2, 2))")
    assert "end of the cell" in result.card["patches"][0]["trial"]
