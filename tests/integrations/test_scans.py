"""Medical scans that SimpleITK reads, and answers that diskcache keeps."""

from crashes import Case, cases, near_miss, verify

SCANS = """
import glob, os
import numpy as np, SimpleITK as sitk
from torch.utils.data import DataLoader
def write(end, packs=False):
    os.mkdir("scans")
    for number in range(3):
        voxels = np.random.default_rng(number).integers(0, 999, (4, 8, 8), dtype="int16")
        sitk.WriteImage(sitk.GetImageFromArray(voxels), f"scans/{number}.{end}", packs)
class Scans:
    def __init__(self, end):
        self.files = sorted(glob.glob(f"scans/*.{end}"))
    def __len__(self):
        return len(self.files)
    def __getitem__(self, at):
        return sitk.GetArrayFromImage(sitk.ReadImage(self.files[at]))
"""


@cases(
    Case(
        "companion-file",
        """
        write("mhd")
        os.truncate("scans/1.raw", 100)
        ---
        os.write(2, b"E0000 cannot find the GPU's driver\\n")
        list(DataLoader(Scans("mhd"), num_workers=1))
        """,
        says=("`scans/1.raw`", "100 of the 512 bytes", "ideal = 512 : actual = 100", "sample 1"),
    ),
    Case(
        "companion-file", "write('mhd', True)\nos.truncate('scans/2.zraw', 90)\n---\nScans('mhd')[2]", says=("90 of",)
    ),
    Case(
        "companion-file",
        "write('nhdr', True)\nos.truncate('scans/2.raw.gz', 90)\n---\nScans('nhdr')[2]",
        says=("middle of its compressed data",),
    ),
    Case(
        "companion-file",
        """
        write("hdr")
        os.remove("scans/0.img")
        os.remove("scans/2.img")
        ---
        reader = sitk.ImageFileReader()
        reader.SetFileName("scans/0.hdr")
        reader.Execute()
        """,
        says=("`scans/0.img`", "is missing", "1 of the 2 other headers"),
    ),
    Case("companion-file", "write('mha')\nos.truncate('scans/2.mha', 400)\n---\nScans('mha')[2]", says=("400 of",)),
    near_miss("companion-file", "write('mhd')\n---\nsitk.ReadImage('scans/7.mhd')"),
)
def test_a_scan(wiped, case):
    verify(wiped, case, SCANS)


def test_only_one_functions_answers_leave_the_disk_cache(wiped):
    wiped.check(
        """
import diskcache, glob, pathlib
store = diskcache.FanoutCache("store", shards=2)
@store.memoize(typed=True)
def notes(folder):
    return glob.glob(f"{folder}/*.txt")
@store.memoize()
def square(number):
    return number**2
square(3)
"""
    )
    cell = "first = notes('.')[0]"
    assert "has to be cleared" in wiped.run(cell).text
    (wiped.folder / "a.txt").touch()
    card = wiped.run(cell).card
    assert card["rule"] == "stale-cache" and not card["patches"]
    assert [(each["status"], each["costs"][0]["kind"]) for each in card["choices"]] == [("verified", "files")]
    assert wiped.evaluate("notes('.')") == []
    wiped.check("%trainwatch apply 1")
    assert wiped.evaluate("(first, square.__cache_key__(3) in store)") == ("./a.txt", True)
