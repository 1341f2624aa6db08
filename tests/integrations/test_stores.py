"""No trial or scan writes to a store that native code keeps."""

import lmdb
import pytest
from kernels import PRESS_SCAN

CACHING = """
import h5py, numpy as np, torch
class Features(torch.utils.data.Dataset):
    def __init__(self): self.file = h5py.File("features.h5", "a")
    def __len__(self): return 4
    def __getitem__(self, index):
        assert index != 2
        return self.file.require_dataset(str(index), (3,), "f4", data=np.ones(3))[:]
features = Features()
"""


@pytest.mark.parametrize("is_allowed", [False, True])
def test_a_trial_leaves_an_lmdb_database_as_it_was(wiped, is_allowed):
    """Its C types name no module, and so look like Python's own."""
    with lmdb.open(str(wiped.folder / "store")) as store, store.begin(write=True) as change:
        change.put(b"key", b"old")
    wiped.check("import lmdb, math" + "\n%trainwatch allow lmdb.Environment" * is_allowed)
    cell = "math.sqtr(4)\nwith lmdb.open('store').begin(write=True) as change:\n    change.put(b'key', b'new')"
    [patch] = wiped.run(cell).card["patches"]
    assert ("may write" if is_allowed else "`lmdb.Environment` runs native code") in patch["trial"]
    with lmdb.open(str(wiped.folder / "store")) as store, store.begin() as look:
        assert look.get(b"key") == b"old"


def test_a_scan_adds_nothing_through_the_datasets_open_file(wiped):
    wiped.check(CACHING)
    wiped.run("list(torch.utils.data.DataLoader(features))")
    scanned = wiped.check(PRESS_SCAN)
    assert "`h5py.require_dataset`" in scanned.shown("text/plain")
    assert wiped.evaluate("list(features.file)") == ["0", "1"]
