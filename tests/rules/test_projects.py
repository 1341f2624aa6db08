"""A project in files, whose fault lies outside the failing line: in the folder, a search, a cache or a data file."""

import pytest
from crashes import Case, cases, near_miss, run_cells, verify

from trainwatch.capture.workers import native

SHAPES = """
import functools, glob, os
from pathlib import Path

@functools.lru_cache(maxsize=1)
def index(only_present=True):
    present = {Path(path).stem for path in glob.glob("store/part*/*.tile")}
    rows = []
    for name in Path("lists/all.txt").read_text().split():
        if name not in present and only_present:
            continue
        rows.append(name)
    return rows

class Tiles:
    def __init__(self):
        self.rows = list(index())
        self.rows = self.rows[::1]
        assert self.rows
    def __len__(self):
        return len(self.rows)

def tile(name):
    return Path(glob.glob("store/part*/{}.tile".format(name))[0]).read_text()

def settings():
    with open("lists/all.txt") as file:
        return file.read()

def checked(root="lists"):
    assert os.path.isdir(root), "no such folder"
    return root
"""
PROJECT = {"mosaic/__init__.py": "", "mosaic/tiles.py": SHAPES, "lists/all.txt": "a\nb\nc"}
TILES = {"store/part0/a.tile": "1", "store/part1/b.tile": "2"}
FORGET = """
import functools, glob, os, pickle, sys
from pathlib import Path
for name in [name for name in sys.modules if name.startswith("mosaic")]:
    del sys.modules[name]
sys.path[:] = dict.fromkeys(["", *(each for each in sys.path if os.path.isabs(each) and "pytest" not in each)])
sys.path_importer_cache.clear()
sys.dont_write_bytecode = True
"""
BY_PATH = "sys.path.append(os.path.abspath('project'))\nfrom mosaic import tiles\n---\n"


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())


@pytest.mark.parametrize("place", ["..", "a b's (copy)", "../cost$HOME {x}"])
def test_the_patch_goes_to_the_project_once_and_undo_comes_back(wiped, place):
    write(wiped.folder / place, {**PROJECT, **TILES})
    home = str((wiped.folder / place).resolve())
    wiped.check(FORGET)
    cell = "from mosaic.tiles import Tiles\nsize = len(Tiles())"
    card = wiped.run(cell).card
    assert (card["rule"], card["patches"][0]["status"]) == ("module-elsewhere", "verified")
    assert wiped.evaluate("(os.getcwd(), 'mosaic' in sys.modules)") == (str(wiped.folder), False)
    wiped.check("%trainwatch apply")
    assert wiped.evaluate("(size, os.getcwd())") == (2, home)
    wiped.check("%trainwatch undo")
    assert wiped.evaluate("os.getcwd()") == str(wiped.folder)
    (edit,) = card["patches"][0]["edits"]
    for _ in range(2):
        wiped.check(cell[: edit["start"]] + edit["new"] + cell[edit["end"] :])
        assert wiped.evaluate("os.getcwd()") == home


def test_the_trial_leaves_the_folder_alone_while_a_thread_is_at_work(wiped):
    write(wiped.folder / "project", PROJECT)
    wiped.check(
        FORGET + "import threading\nend = threading.Event()\nthreading.Thread(target=lambda: end.wait()).start()"
    )
    (patch,) = run_cells(wiped, BY_PATH + "text = tiles.settings()").card["patches"]
    wiped.check("end.set()")
    assert patch["status"] == "unverified" and "another thread" in patch["trial"]


@cases(
    Case(
        "module-elsewhere",
        "Path('own.txt').touch()\n---\nown = open('own.txt').read()\n---\nimport mosaic.tiles",
        says=("Add `project` to `sys.path`",),
        check="assert mosaic.tiles.index and os.path.exists('own.txt')",
    ),
    near_miss("module-elsewhere", "import lists"),
    Case("project-elsewhere", BY_PATH + "text = tiles.settings()", says=("%cd",), check="assert text[0] == 'a'"),
    Case("project-elsewhere", BY_PATH + "root = tiles.checked()", check="assert os.listdir(root)"),
    Case(
        "project-elsewhere",
        "Path('own.txt').touch()\n---\nown = open('own.txt').read()\n---\n" + BY_PATH + "size = len(tiles.Tiles())",
        says=("`own.txt` in cell",),
        check="assert size == 2",
        choice=1,
    ),
    near_miss("project-elsewhere", BY_PATH + "tiles.checked('lists')"),
    Case(
        "empty-glob",
        BY_PATH + "text = tiles.tile('a')",
        says=("`store/part*/a.tile`", "project's folder"),
        check="assert text == '1'",
    ),
)
def test_from_the_folder_above_the_project(wiped, case):
    write(wiped.folder / "project", {**PROJECT, **TILES})
    verify(wiped, case, FORGET)


def test_missing_data_and_then_the_cache_that_remembers_it(wiped):
    write(wiped.folder, PROJECT)
    wiped.check(FORGET + "from mosaic import tiles")
    cell = "size = len(tiles.Tiles())"
    missing = wiped.run(cell)
    assert missing.card["rule"] == "empty-glob" and not missing.card["patches"]
    for words in ("`store/part*/*.tile`", "`self.rows` is empty", "`store` does not exist", "found no `*.tile`"):
        assert words in missing.text
    write(wiped.folder, TILES)
    before = wiped.evaluate("tuple(tiles.index.cache_info())")
    stale = wiped.run(cell)
    assert stale.card["rule"] == "stale-cache" and "`lru_cache` of `index`" in stale.text
    assert [(each["status"], each["edits"]) for each in stale.card["patches"]] == [("verified", [])]
    assert wiped.evaluate("tuple(tiles.index.cache_info())") == (before[0] + 1, *before[1:])
    wiped.check("%trainwatch apply")
    assert wiped.evaluate("size") == 2


def test_all_patterns_of_a_file_follow_the_data(wiped):
    write(wiped.folder, {**PROJECT, **{f"downloads/{name}": text for name, text in TILES.items()}})
    wiped.check(FORGET + "from mosaic import tiles")
    assert "`downloads/store/part*/*.tile` matches 2 files" in wiped.run("size = len(tiles.Tiles())").text
    wiped.check("%trainwatch apply")
    assert wiped.evaluate("(size, tiles.tile('b'))") == (2, "2")


def test_a_folder_that_a_module_has_made_turns_the_move_into_a_choice(wiped):
    logging = "import os\nLOGS = 'logs'\nos.makedirs(LOGS)"
    write(wiped.folder / "project", {**PROJECT, "mosaic/__init__.py": logging})
    wiped.check(FORGET)
    card = run_cells(wiped, BY_PATH + "text = tiles.settings()").card
    assert not card["patches"] and "`logs` in `LOGS` of `mosaic`" in card["choices"][0]["cost"]


PICTURES = {"pics/a.png": "1", "pics/b.png": "2", "deep/x/c.npy": "3", "n.txt": "1 2"}
MEND = "\n---\nPath('n.txt').write_text('1 2 3')\n---\n"
READ = "return Path('n.txt').read_text().split()"


@cases(
    Case(
        "empty-glob",
        """
        @functools.cache
        def found():
            return glob.glob("pics/*.jpg")
        ---
        longest = max(map(len, found()))
        """,
        says=("and clear the `lru_cache`",),
        check="assert longest == 10",
    ),
    Case(
        "empty-glob",
        """
        from torch.utils.data import DataLoader
        class Arrays:
            def __init__(self, root):
                self.files = []
                for folder, _, names in os.walk(root):
                    self.files += [os.path.join(folder, name) for name in names if name.endswith(".npy")]
            def __len__(self):
                return len(self.files)
        ---
        loader = DataLoader(Arrays("data/deep"), shuffle=True)
        """,
        says=("`data/deep/**/*.npy`", "`data` does not exist"),
        check="assert len(loader) == 1",
    ),
    Case(
        "empty-glob",
        """
        def is_picture(name):
            return any(name.lower().endswith(end) for end in (".bmp", ".gif"))
        total = seen = 0
        for name in os.listdir("deep"):
            if is_picture(name):
                total, seen = total + len(name), seen + 1
        ---
        mean = total / seen
        """,
        says=("`deep/*.bmp` or `deep/*.gif`", "`seen` is `0`"),
    ),
    Case(
        "empty-glob",
        """
        from torch.utils.data import DataLoader
        class Named:
            def __len__(self):
                return 3
            def __getitem__(self, at):
                return sorted(Path("pics").glob("%s.png" % "abc"[at]))[0].read_text()
        ---
        list(DataLoader(Named(), num_workers=1))
        """,
        says=("`pics/c.png`", "2 other files"),
    ),
    Case(
        "empty-glob",
        """
        from torch.utils.data import DataLoader
        class Arrays:
            def __init__(self, root):
                self.root = root
                self.files = self.scan()
            def scan(self):
                return [path for path in glob.glob(os.path.join(self.root, "*.npy"))]
            def __len__(self):
                return len(self.files)
        def loader_of(root):
            return DataLoader(Arrays(root))
        loader = loader_of("x")
        ---
        share = 1 / len(loader)
        """,
        says=("`self.files` is empty",),
        check="assert share == 1",
    ),
    Case(
        "empty-glob",
        "names = os.listdir('pics')\nphotos = [n for n in names if n.endswith('.jpg')]\n---\nlast = max(photos)",
        says=("`pics/*.jpg`",),
        check="assert last == 'b.png'",
    ),
    Case(
        "empty-glob",
        """
        ENDS = [".wav", ".flac"]
        def sounds(top):
            found = []
            for folder, _, names in sorted(os.walk(top)):
                for name in names:
                    if not name.endswith(tuple(ENDS)):
                        continue
                    found.append(os.path.join(folder, name))
            return found
        ---
        files = sounds("deep")
        if len(files) == 0:
            raise RuntimeError("no sounds")
        """,
        says=("`deep/**/*.wav` or `deep/**/*.flac`",),
    ),
    near_miss(
        "empty-glob",
        """
        found = []
        for kind in os.listdir("deep"):
            for name in os.listdir(f"deep/{kind}"):
                if name.endswith(".npy") and len(name) > 9:
                    found.append(name)
        ---
        found[0]
        """,
    ),
    near_miss("empty-glob", "done = glob.glob('out/*')\nleft = [n for n in [] if n not in done]\n---\nmax(left)"),
    near_miss(
        "empty-glob",
        """
        def found():
            files = []
            for end in ("png", "jpg"):
                files += glob.glob("pics/*." + end)
            return [name for name in files if "z" in name]
        ---
        first = found()[0]
        """,
    ),
    Case(
        "stale-cache",
        """
        class Reader:
            @functools.lru_cache(maxsize=4, typed=True)
            def words(self, name, strict=False):
                return Path(name).read_text().split()
        reader = Reader()
        reader.words("n.txt", strict=True)
        Path("n.txt").write_text("1 2 3")
        ---
        third = reader.words("n.txt", strict=True)[2]
        """,
        says=("list of 2 items", "list of 3 items"),
        check="assert third == '3'",
    ),
    Case(
        "stale-cache",
        f"import joblib\n@joblib.Memory('memory', verbose=0).cache\ndef words():\n    {READ}\nwords()"
        + MEND
        + "all_words = words()\n---\nthird = all_words[2]",
        says=("`joblib.Memory`", "deletes"),
        check="assert third == '3'",
        choice=1,
    ),
    Case(
        "stale-cache",
        "KEPT = {}\ndef words(name):\n    if name not in KEPT:\n        KEPT[name] = Path(name).read_text().split()\n"
        "    return KEPT[name]\nwords('n.txt')" + MEND + "third = words('n.txt')[2]",
        says=("dict `KEPT`",),
        check="assert third == '3'",
    ),
    Case(
        "stale-cache",
        """
        pickle.dump(['1', '2'], open('words.pkl', 'wb'))
        ---
        Path('n.txt').write_text('1 2 3')
        ---
        if os.path.exists('words.pkl'):
            words = pickle.load(open('words.pkl', 'rb'))
        else:
            words = Path('n.txt').read_text().split()
            pickle.dump(words, open('words.pkl', 'wb'))
        ---
        third = words[2]
        """,
        says=("`n.txt` has changed",),
        check="assert third == '3'",
        choice=1,
    ),
    near_miss("stale-cache", f"@functools.cache\ndef words():\n    {READ}\nwords()" + MEND + "words()[7]"),
    near_miss(
        "stale-cache",
        "import random\n@functools.cache\ndef draw():\n    return random.sample(range(99), random.randint(3, 90))\n"
        "random.seed(1)\nsize = len(draw())\n---\ndraw()[size]",
    ),
)
def test_searches_and_caches(wiped, case):
    write(wiped.folder, PICTURES)
    verify(wiped, case, FORGET)


VOLUME = "NDims = 2\r\nDimSize = 4 4\r\nElementType = MET_SHORT\r\nElementDataFile = {}\r\n"
HEADERS = {
    "whole.mhd": VOLUME.format("whole.raw"),
    "whole.raw": bytes(32),
    "cut.nhdr": "\ufeffNRRD0004\n# a note\ntype: float\nsizes: 4 4\nencoding: raw\ndata file: cut.raw\n",
    "cut.raw": bytes(24),
    "lost.mhd": VOLUME.format("lost.raw"),
}


@cases(
    Case("companion-file", "np.fromfile('cut.raw', 'f4').reshape(4, 4)", says=("24 of the 64 bytes",)),
    Case("companion-file", "open('lost.raw', 'rb')", says=("`lost.raw`, the data of `lost.mhd`, is missing",)),
    near_miss("companion-file", "np.fromfile('whole.raw', 'i2').reshape(5, 4)"),
)
def test_a_header_and_its_data(wiped, case):
    write(wiped.folder, HEADERS)
    verify(wiped, case, "import numpy as np")


def test_only_a_decoder_or_a_dying_process_is_quoted():
    greeting = "E0000 cuda_dnn.cc:8310] Unable to register cuDNN factory: error\nW cannot find TensorRT\n"
    assert native.complaint(greeting) is None
    assert native.complaint(f"libpng error: Read Error\n{greeting}") == "libpng error: Read Error"
    assert native.complaint(f"{greeting}free(): invalid pointer\n") == "free(): invalid pointer"
