MEMORY = "application/vnd.trainwatch.memory+json"
MIB = 2**20


def gpumem(kernel, words=""):
    return kernel.check(f"%gpumem {words}").shown(MEMORY)


def sizes(report):
    return {holder["name"]: round(holder["bytes"] / MIB) for holder in report["holders"] if holder["bytes"] > MIB}


def test_free_releases_what_only_out_and_the_traceback_hold(kernel):
    kernel.check("import numpy as np\nkept = np.ones(2**22)\nkept")
    shown = kernel.check("np.ones(2**23)").reply["execution_count"]
    small = kernel.check("6 * 7").reply["execution_count"]
    kernel.run("def train():\n    batch = np.ones(2**23)\n    raise KeyboardInterrupt\ntrain()")
    before = gpumem(kernel)
    assert sizes(before) == {"kept": 32, f"Out[{shown}]": 64, "batch in train()": 64}
    assert {"output", "traceback"} <= {finding["kind"] for finding in before["findings"]}

    after = gpumem(kernel, "free")
    assert sizes(after) == {"kept": 32}
    assert after["released"]["cpu"] > 120 * MIB
    kernel.check(f"assert kept.all() and Out[{small}] == _ == 42")


def test_what_keeps_growing_is_named_and_what_is_only_large_is_not(kernel):
    kernel.check("import numpy as np\nsteady = [np.ones(2**22)]\nlog = {'outputs': []}")
    for _ in range(3):
        kernel.check("log['outputs'] += [np.ones(2**19) for i in range(4)]")
    report = gpumem(kernel)
    [growing] = [finding for finding in report["findings"] if finding["kind"] == "growing"]
    assert growing["holder"] == "log" and "4, then 8, then 12 items" in growing["text"]
    kernel.check("once = {'outputs': []}\nmore = np.ones(2**21)")
    kernel.check("once['outputs'] += [np.ones(2**19) for i in range(4)]")
    assert "once" not in {finding["holder"] for finding in gpumem(kernel)["findings"]}
    uses = [use["bytes"]["cpu"] for use in report["history"]]
    assert uses[-1] - uses[-4] > 40 * MIB


def test_forked_workers_are_not_charged_with_the_pages_that_they_share(kernel):
    kernel.check("import multiprocessing\ndata = b'x' * 2**28\npool = multiprocessing.get_context('fork').Pool(3)")
    assert 0 < gpumem(kernel)["devices"][-1]["parts"]["workers"] < 128 * MIB


def test_a_librarys_small_locals_are_one_holder(wiped):
    wiped.check("import heapq\ndef rank(scan):\n    raise KeyboardInterrupt")
    wiped.run("%%time\nheapq.nlargest(2, [bytes(2**22), bytes(2**21), b''], key=rank)")
    pinned = {holder["name"]: holder["bytes"] for holder in gpumem(wiped)["holders"] if holder["place"] == "traceback"}
    assert list(pinned) == ["scan in rank()", "iterable in nlargest()", "small locals in library code"]
    assert [round(size / MIB) for size in pinned.values()] == [4, 2, 0]


def test_names_stay_text_and_values_stay_out(kernel):
    kernel.check("globals()['<img src=x>'] = 'hunter2' * 2**20")
    [bundle] = kernel.check("%gpumem").bundles(MEMORY)
    assert "&lt;img src=x&gt;" in bundle["text/html"] and "<img" not in bundle["text/html"]
    assert "<img src=x>" in bundle["text/plain"] and "hunter2" not in str(bundle)
    assert "takes `free` or nothing" in kernel.run("%gpumem fre").error


def test_unloading_leaves_no_thread_magic_or_file(kernel, tmp_path):
    kernel.check("import threading, time\ntime.sleep(0.2)\n%unload_ext trainwatch\ntime.sleep(0.1)")
    kernel.check("assert not [thread for thread in threading.enumerate() if 'trainwatch' in thread.name]")
    assert not kernel.run("%gpumem").ok
    assert not list((tmp_path / "cache").rglob("*.json"))
