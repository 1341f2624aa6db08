"""The button that loads every sample."""

from kernels import PRESS_SCAN, SCAN
from photos import with_photos


def test_it_lists_every_bad_sample(wiped):
    with_photos(wiped, cut=[1, 14], rgba=[7]).run("list(DataLoader(photos, 4, num_workers=1))")
    (wiped.folder / "img" / "11.png").unlink()
    found = wiped.check(PRESS_SCAN).shown(SCAN)
    assert (found["scanned"], found["total"]) == (16, 16)
    assert [(bad["index"], bad["file"]) for bad in found["bad"]] == [(i, f"img/{i:02d}.png") for i in (1, 7, 11, 14)]
    for bad, words in zip(found["bad"], ("truncated", "(8, 8, 4) where most have shape (8, 8, 3)", "not exist")):
        assert words in bad["problem"]


def test_sizes_may_differ_under_the_users_own_collate(wiped):
    with_photos(wiped, cut=[1], wide=[7]).run("list(DataLoader(photos, 4, collate_fn=list))")
    assert [bad["index"] for bad in wiped.check(PRESS_SCAN).shown(SCAN)["bad"]] == [1]


def test_it_scans_the_items_of_a_pool_and_changes_nothing(wiped):
    with_photos(wiped, cut=[1, 14]).check(
        "seen = []\ndef mean(path):\n    seen.append(random.random())\n    return cv2.imread(path).mean()"
    )
    wiped.run("with mp.Pool(1) as pool:\n    pool.map(mean, paths)")
    wiped.check("state = random.getstate()")
    assert [bad["index"] for bad in wiped.check(PRESS_SCAN).shown(SCAN)["bad"]] == [1, 14]
    wiped.check("assert not seen and state == random.getstate()")


def test_it_stops_before_a_write_that_it_cannot_redirect(wiped):
    with_photos(wiped, cut=[1]).check(
        "import pandas as pd\nclass Caching(Photos):\n    def __getitem__(self, i):\n"
        "        if i == 12: pd.DataFrame().to_html('cache')\n        return super().__getitem__(i)"
    )
    wiped.run("caching = Caching(paths)\nlist(DataLoader(caching, 4))")
    result = wiped.check(PRESS_SCAN)
    assert result.shown(SCAN)["scanned"] == 12 and "would write a file" in result.bundles(SCAN)[-1]["text/plain"]
    assert not (wiped.folder / "cache").exists()


def test_it_shows_progress_and_an_interrupt_keeps_what_was_found(wiped):
    with_photos(wiped, cut=[0]).check(
        "class Endless(Photos):\n    def __len__(self): return 10**9\n"
        "    def __getitem__(self, i): return i or super().__getitem__(i)\nendless = Endless(paths)"
    )
    wiped.run("list(DataLoader(endless, 4, collate_fn=list))")
    request = wiped.send(PRESS_SCAN)
    wiped.collect(request, until=lambda result: "1 failed" in (result.shown("text/plain") or ""))
    wiped.interrupt()
    result = wiped.collect(request)
    assert result.ok and "you stopped it" in result.bundles(SCAN)[-1]["text/plain"]
    assert [bad["index"] for bad in result.shown(SCAN)["bad"]] == [0]
    wiped.check("open('free', 'w').close()")  # the guards are gone


def test_the_button_keeps_no_dataset_alive(wiped):
    with_photos(wiped, cut=[1]).run("list(DataLoader(photos, 4))")
    wiped.check(
        "import gc, weakref\nfrom trainwatch.frontends.watch import Trainwatch\ncard = Trainwatch.active.cards.last"
    )
    wiped.run("gone = weakref.ref(photos)\ndel photos\nraise ValueError")
    wiped.check("gc.collect()\nassert gone() is None")
    assert "is gone" in wiped.run("next(b for b in card.buttons if 'Scan' in b.label).press()").error
