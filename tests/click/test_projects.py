"""A click goes on inside a project's scripts and files, and behind its own generators."""

import pytest
from stories import Story

SCRIPT = """
    import argparse, sys, torch
    from torch import nn
    import parts
    parser = argparse.ArgumentParser()
    parser.add_argument("--epochs", type=int)
    args = parser.parse_args()
    rows = torch.utils.data.TensorDataset(torch.randn(12, 4), torch.randn(12, 1))
    batches = torch.utils.data.DataLoader(rows, batch_size=4, shuffle=True)
    model = nn.Linear(4, 1)
    optimizer, history = torch.optim.SGD(model.parameters(), 0.1), []
    def train(epoch):
        for number, (inputs, targets) in enumerate(batches):
            optimizer.zero_grad()
            loss = nn.functional.mse_loss(model(inputs), targets)
            loss.backward()
            optimizer.step()
            history.append({in_a_step})
    if __name__ == "__main__":
        for epoch in range(args.epochs):
            train(epoch)
            print(epoch, file=open("train.log", "a"), flush=True)
            best = {after_an_epoch}
        torch.save(model.state_dict(), sys.argv[0].replace(".py", ".pt"))
    """
RIGHT = {"in_a_step": "loss.item()", "after_an_epoch": "min(history)"}


def script(parts="", cell="%run train.py --epochs 2", **slips):
    return cell, {"train.py": SCRIPT.format(**{**RIGHT, **slips}), "parts.py": parts}


@pytest.mark.parametrize(
    "story",
    [
        script(in_a_step="loss«.data[0]|.item()»"),
        script(after_an_epoch="min(«histroy|history»)", cell="width = 3\n%run train.py --epochs 2"),
        script(after_an_epoch="min(«histroy|history»)", cell="%run -i train.py --epochs 2"),
        script(parts="sizes = list(«xrange|range»(3))"),
    ],
    ids=["in-a-step", "after-an-epoch", "shared-variables", "in-an-import"],
)
def test_a_script_goes_on(wiped, story):
    Story(wiped, *story).assert_as_if_right()


def test_a_script_goes_on_after_each_of_two_clicks(wiped):
    """No trial gets past a shell command, so the second slip comes up only after the first click."""
    cell, files = script(
        in_a_step="loss«.data[0]|.item()»", after_an_epoch='os.system("")\n            best = min(«histroy|history»)'
    )
    files["train.py"] = files["train.py"].replace("import argparse,", "import argparse, os,")
    story = Story(wiped, cell, files)
    story.run(is_right=True)
    expected = wiped.evaluate("history")
    story.crash()
    assert "NameError" in wiped.run("%trainwatch apply").error
    assert wiped.evaluate("history") == expected[:3]
    wiped.check("%trainwatch apply")
    assert wiped.evaluate("history") == expected
    assert (wiped.folder / "train.log").read_text().split() == ["0", "1"]


def test_a_script_that_does_not_compile_has_done_nothing(wiped):
    Story(wiped, *script(in_a_step='loss.to("cpu", «async|non_blocking»=True).item()')).assert_as_if_right()


def test_a_script_that_a_click_starts_again_gets_a_card_for_its_next_fault(wiped):
    step = 'loss.to("cpu", «async|non_blocking»=True).item()'
    cell, files = script(in_a_step=step, after_an_epoch='os.system("") and 0 or min(«histroy|history»)')
    files["train.py"] = files["train.py"].replace("import argparse,", "import argparse, os,")
    Story(wiped, cell, files).crash()
    assert "NameError" in wiped.run("%trainwatch apply").error
    assert wiped.evaluate("__import__('trainwatch').last().rule") == "misspelt-name"


def test_a_cell_that_has_gone_on_after_its_script_is_not_run_again(wiped):
    cell = "%run train.py --epochs 2\nhistory.append(0)"
    Story(wiped, *script(in_a_step="loss«.data[0]|.item()»", cell=cell)).assert_only_edits("has already run")


TIMED = """
        MODEL
        def timed(items, title):
            print(title, len(items))
            for count, item in enumerate(items):
                yield count, item
        ---"""
LOOP = """
        def train():
            {before}
            for i, (xb, yb) in {batches}:
                losses.append(step(net, opt, xb, yb))
                if i == 1:
                    print(«lossses|losses»[-1])
        train()
        """


def test_a_loop_goes_on_behind_a_generator_that_hands_on_the_batches(wiped):
    Story(wiped, TIMED + LOOP.format(before="", batches='timed(loader, "epoch")')).assert_as_if_right()


def test_a_generator_in_a_variable_goes_on_once(wiped):
    story = Story(wiped, TIMED + LOOP.format(before='batches = timed(loader, "epoch")', batches="batches"))
    story.run(is_right=True)
    expected = wiped.evaluate("losses")
    story.crash()
    wiped.check("%trainwatch apply")
    assert wiped.evaluate("losses") == expected
    wiped.check("%trainwatch undo")
    assert "nothing has run" in wiped.run("%trainwatch apply").error


def test_a_generator_that_the_error_has_ended_is_made_again(wiped):
    cells = """
        class Rows(torch.utils.data.Dataset):
            def __len__(self):
                return len(X)
            def __getitem__(self, index):
                return X[index].«clnoe|clone»(), y[index]
        def train(rows):
            losses.append(step(net, opt, X, y))
            batches = timed(rows, "epoch")
            for i, (xb, yb) in batches:
                losses.append(step(net, opt, xb, yb))
        ---
        train(DataLoader(Rows(), batch_size=6))
        """
    Story(wiped, TIMED + cells).crash()
    wiped.check("%trainwatch apply")
    assert wiped.evaluate("len(losses)") == 5


def test_the_rest_of_a_function_calls_the_whole_of_it(wiped):
    cells = """
        def depth(tree):
            losses.append(step(net, opt, X, y))
            below = «lne|len»(tree)
            return below and 1 + depth(tree[0])
        MODEL
        ---
        found = depth([[[]]])
        """
    Story(wiped, cells).assert_as_if_right()


def test_a_fault_in_a_worker_of_a_script_gets_its_patch(wiped):
    (wiped.folder / "load.py").write_text(
        "import torch\nclass Rows:\n    def __len__(self): return 2\n"
        "    def __getitem__(self, i): return list(xrange(2))\n"
        "rows = list(torch.utils.data.DataLoader(Rows(), num_workers=1))\n"
    )
    assert [patch["status"] for patch in wiped.run("%run load.py").card["patches"]] == ["verified"]
    wiped.check("%trainwatch apply")
    assert wiped.evaluate("len(rows)") == 2
