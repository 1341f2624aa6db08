"""A click goes on from the statement that failed, and nothing before it runs again."""

import sys

import pytest
from kernels import BUTTONS
from stories import Story

IN_A_CELL = {
    "after-the-loop": """
        for epoch in range(3):
            for xb, yb in loader:
                losses.append(step(net, opt, xb, yb))
            torch.save(net.state_dict(), "last.pt")
        print(min(«lossses|losses»))
        """,
    "in-a-shuffled-epoch": """
        for epoch in range(3):
            print("epoch", epoch)
            for i, (xb, yb) in enumerate(loader, 1):
                xb, yb = xb.to("cpu"), yb.to("cpu")
                losses.append(step(net, opt, xb, yb))
                if epoch == 1 and i == 2:
                    print(«lossses|losses»[-1])
        """,
    "with-workers": """
        for epoch in range(2):
            loader = DataLoader(TensorDataset(X, y), batch_size=3, shuffle=True, num_workers=1)
            for xb, yb in loader:
                losses.append(step(net, opt, xb, yb))
                if len(losses) == 3:
                    print(«lossses|losses»[-1])
        """,
    "pieces-of-a-permutation": """
        for epoch in range(2):
            for rows in torch.randperm(24).split(5):
                losses.append(step(net, opt, X[rows], y[rows]))
                if len(losses) == 7:
                    print(«lossses|losses»[-1])
        """,
    "zipped-slices": """
        for xb, yb in zip(X.split(6), y.split(6)):
            losses.append(step(net, opt, xb, yb))
            if len(losses) == 3:
                print(«lossses|losses»[-1])
        """,
    "own-generator": """
        def batches(size):
            for start in range(0, len(X), size):
                yield X[start : start + size], y[start : start + size]
        for xb, yb in batches(6):
            losses.append(step(net, opt, xb, yb))
            if len(losses) == 2:
                print(«lossses|losses»[-1])
        """,
    "an-iterator-with-a-name": """
        batches = itertools.cycle([(X[:9], y[:9]), (X[9:], y[9:])])
        for turn in itertools.count(1):
            losses.append(step(net, opt, *next(batches)))
            if turn == 3:
                print(«lossses|losses»[-1])
                break
        """,
    "while-and-else": """
        epoch = 0
        while (epoch := epoch + 1) < 5:
            losses.append(step(net, opt, X, y))
            if epoch < 3:
                continue
            print(«lossses|losses»[-1])
        else:
            print("done")
        """,
    "folds": """
        from sklearn.model_selection import KFold
        for fold, (rows, _) in enumerate(KFold(3, shuffle=True, random_state=1).split(X)):
            losses.append(step(net, opt, X[rows], y[rows]))
            if fold == 1:
                print(«lossses|losses»[-1])
        """,
    "folds-from-the-global-generator": """
        from sklearn.model_selection import KFold
        for rows, _ in KFold(3, shuffle=True).split(X):
            losses.append(step(net, opt, X[rows], y[rows]))
            if len(losses) == 2:
                print(«lossses|losses»[-1])
        """,
    "a-slice-of-a-loader": """
        for xb, yb in itertools.islice(loader, 3):
            losses.append(step(net, opt, xb, yb))
            if len(losses) == 2:
                print(«lossses|losses»[-1])
        """,
    "two-slips": """
        for epoch in range(4):
            losses.append(step(net, opt, X, y))
            if epoch == 1:
                print(«lossses|losses»[-1])
            if epoch == 2:
                best = min(«losess|losses»)
        """,
    "a-forward-that-the-failing-statement-had-made": """
        losses.append(step(net, opt, X, y))
        scores = net(X)«|.detach()».numpy()
        """,
    "rows-of-a-table": """
        for label, row in pd.DataFrame({"n": [9, 9, 12]}, index=list("abc")).iterrows():
            losses.append(step(net, opt, X[: row.n], y[: row.n]))
            if label == "b":
                print(«lossses|losses»[-1])
        """,
    "an-open-file-and-its-writer": """
        with open("log.csv", "w", newline="") as file:
            writer = csv.writer(file)
            for epoch in range(4):
                writer.writerow([epoch, step(net, opt, X, y)])
                if epoch == 2:
                    print(«epcoh|epoch»)
        """,
    "a-half-written-file": """
        losses.append(step(net, opt, X, y))
        with open("result.json", "w") as file:
            json.dump({"steps": 1, "best": np.float32(losses[0])«|.item()»}, file)
        """,
    "finally": """
        try:
            for epoch in range(4):
                losses.append(step(net, opt, X, y))
                if epoch == 2:
                    print(«lossses|losses»[-1])
        finally:
            torch.save(net.state_dict(), "last.pt")
        """,
    "a-late-branch-that-depends-on-data": """
        for epoch in range(4):
            losses.append(step(net, opt, X, y))
            if epoch % 2:
                kept = net[0].weight«|.detach()».numpy().copy()
        """,
    "timed": """
        %%time
        for epoch in range(3):
            losses.append(step(net, opt, X, y))
            if epoch == 1:
                best = min(«lossses|losses»)
        """,
    "a-magic-in-the-rest": """
        losses.append(step(net, opt, X, y))
        best = min(«lossses|losses»)
        for n in range(2):
            %env TURN={n}
        turn = os.environ.pop("TURN")
        """,
}
IN_FRAMES = {
    "closure": """
        def fit(epochs):
            model, steps = build(), 0
            optimizer = torch.optim.Adam(model.parameters())
            def one_epoch():
                nonlocal steps
                for xb, yb in loader:
                    step(model, optimizer, xb, yb)
                    steps += 1
                    if steps == 6:
                        print(«stepps|steps»)
            for _ in range(epochs):
                one_epoch()
            return model, steps
        ---
        model, steps = fit(3)
        """,
    "super-and-private-names": """
        class Base:
            def __init__(self):
                self.model, self.__seen = build(), []
                self.opt = torch.optim.SGD(self.model.parameters(), 0.1)
            def run(self):
                for epoch in range(3):
                    self.__seen.append([step(self.model, self.opt, xb, yb) for xb, yb in loader])
                    if epoch == 1:
                        print(«epcoh|epoch», len(self.__seen))
                return self
        class App(Base):
            def run(self):
                print("start")
                return super().run()
        ---
        app = App().run()
        """,
    "constructor": """
        class Fitted:
            def __init__(self):
                self.model = build()
                self.loss = step(self.model, torch.optim.SGD(self.model.parameters(), 0.1), X, y)
                print(self.«losss|loss»)
        ---
        fitted = Fitted()
        """,
    "decorators": """
        def logged(function):
            @functools.wraps(function)
            def wrapper(*args):
                print("calling")
                result = function(*args)
                print("called")
                return result
            return wrapper
        @torch.no_grad()
        def evaluate(model):
            print("evaluating")
            scores = «modle|model»(X)
            return scores.requires_grad
        @logged
        def fit(model):
            losses.append(step(model, opt, X, y))
            return evaluate(model)
        ---
        has_graph = fit(net)
        """,
}
TRAINER = """
    import torch
    STEPS = []
    class Trainer:
        def __init__(self, net, opt, loader):
            self.net, self.opt, self.loader = net, opt, loader
        def fit(self, epochs):
            for epoch in range(epochs):
                self.train_epoch(epoch)
            return len(STEPS)
        def train_epoch(self, epoch):
            for xb, yb in self.loader:
                self.opt.zero_grad()
                loss = torch.nn.functional.cross_entropy(self.net(xb), yb)
                loss.backward()
                self.opt.step()
                STEPS.append(epoch)
                if len(STEPS) == 10:
                    report(loss)
    def report(loss):
        with open("train.log", "a") as log:
            log.write(f"{loss.«itme|item»():.3f}\\n")
    """


@pytest.mark.parametrize("name", [*IN_A_CELL, *IN_FRAMES])
def test_it_goes_on(wiped, name):
    story = Story(wiped, "\n        MODEL\n        ---" + {**IN_A_CELL, **IN_FRAMES}[name])
    patch = story.assert_as_if_right()
    assert not patch["runs"] and not patch["resets"]
    assert story.printed_once or name == "timed"


@pytest.mark.skipif(sys.version_info < (3, 10), reason="an AttributeError keeps its object from Python 3.10 on")
def test_a_result_that_the_error_has_kept_is_not_computed_again(wiped):
    cells = """
        MODEL
        def train():
            return torch.tensor([step(net, opt, xb, yb) for xb, yb in loader]).mean()
        ---
        for epoch in range(2):
            losses.append(train().«itme|item»())
        """
    Story(wiped, cells).assert_as_if_right()
    Story(wiped, "MODEL\n---\nbest = net(X).«agrmax|argmax»(1)").assert_as_if_right()


HALFWAY = {
    "in a loop": """
        for turn, (xb, yb) in enumerate(loader):
            opt.zero_grad()
            hidden = net[0](xb).tanh()
            loss = nn.functional.cross_entropy(net[1](hidden), yb)
            if turn == 2:
                losses.append(loss.«itme|item»())
            loss.backward()
            opt.step()
        """,
    "in a helper that is passed a graph": """
        def damped(out, turn):
            return out.«tnah|tanh»() if turn == 2 else out
        ---
        for turn, (xb, yb) in enumerate(loader):
            opt.zero_grad()
            nn.functional.cross_entropy(damped(net(xb), turn), yb).backward()
            opt.step()
        """,
    "across cells": """
        out = net(X)
        ---
        loss = nn.functional.cross_entropy(out, y)
        ---
        loss.«bakward|backward»()
        opt.step()
        """,
    "after the backward": """
        for turn, (xb, yb) in enumerate(loader):
            opt.zero_grad()
            loss = nn.functional.cross_entropy(net(xb), yb)
            loss.backward()
            opt.step()
            if turn == 2:
                losses.append(loss.«itme|item»())
        """,
    "after the backward, in a helper": """
        def learn(xb, yb, turn):
            opt.zero_grad()
            loss = nn.functional.cross_entropy(net(xb), yb)
            loss.backward()
            opt.step()
            return loss.«itme|item»() if turn == 2 else 0
        ---
        for turn, (xb, yb) in enumerate(loader):
            losses.append(learn(xb, yb, turn))
        """,
}


@pytest.mark.parametrize("place", HALFWAY)
def test_a_click_after_undo_has_the_graph_that_the_first_one_used_up(wiped, place):
    model = """
        net = nn.Sequential(nn.Linear(4, 8), nn.Linear(8, 2))
        opt, losses = torch.optim.Adam(net.parameters(), 0.05), []
        ---"""
    Story(wiped, model + HALFWAY[place]).assert_as_if_right()


@pytest.mark.parametrize(("skip", "head"), [("«skpi|skip»", "head"), ("skip", "«haed|head»")])
def test_a_batch_counts_once_in_the_norms_of_a_model_that_failed_halfway(wiped, skip, head):
    cells = f"""
        class Block(nn.Module):
            def __init__(self):
                super().__init__()
                self.norm = nn.BatchNorm1d(4)
            def forward(self, x):
                skip = x
                x = self.norm(x)
                return x + {skip}
        class Net(nn.Module):
            def __init__(self):
                super().__init__()
                self.stem, self.blocks, self.head = nn.BatchNorm1d(4), nn.Sequential(Block(), Block()), nn.Linear(4, 2)
            def forward(self, x):
                x = self.stem(x)
                x = self.blocks(x)
                return self.{head}(x)
        net = Net()
        opt = torch.optim.Adam(net.parameters())
        ---
        for xb, yb in loader:
            step(net, opt, xb, yb)
        """
    Story(wiped, cells).assert_as_if_right()


def test_a_call_through_super_into_a_library_has_its_effect(wiped):
    cells = """
        class Log(list):
            def append(self, value):
                super().append(round(value))
                return len(self)
        records = Log()
        ---
        print(records.append(1.2), «recrods|records»)
        """
    Story(wiped, cells).assert_as_if_right()


def test_a_generator_that_is_handed_to_a_library_draws_each_number_once(wiped):
    cells = """
        MODEL
        g = torch.Generator().manual_seed(1)
        ---
        for turn in range(3):
            rows = torch.randint(24, (6,), generator=g)
            xb = X[«rwos|rows»]
            losses.append(step(net, opt, xb, y[rows]))
        """
    Story(wiped, cells).assert_as_if_right()


def test_it_goes_on_frames_deep_in_a_file(wiped):
    cells = "import trainer\nMODEL\n---\nsteps = trainer.Trainer(net, opt, loader).fit(4)"
    patch = Story(wiped, cells, {"trainer.py": TRAINER}).assert_as_if_right()
    assert patch["resumes"]["file"].endswith("trainer.py") and "log.write" in patch["resumes"]["source"]
    wiped.check("assert steps == 16")


def test_a_second_fault_in_the_same_epoch_is_resumed_too(wiped):
    cells = """
        MODEL
        ---
        def fit():
            for epoch in range(2):
                for i, (xb, yb) in enumerate(loader):
                    losses.append(step(net, opt, xb, yb))
                    if (epoch, i) == (1, 0):
                        print(«lossses|losses»[-1])
                        os.times()  # the trial ends here
                    if (epoch, i) == (1, 2):
                        print(«epcoh|epoch»)
        ---
        fit()
        """
    story = Story(wiped, cells)
    story.run(is_right=True)
    expected = wiped.evaluate("losses")
    story.crash()
    second = wiped.run("%trainwatch apply")
    assert second.card["error"]["type"] == "NameError" and "epcoh" in second.card["failed_at"]["source"]
    wiped.check("%trainwatch apply")
    assert wiped.evaluate("losses") == expected


def test_the_last_expression_is_shown(wiped):
    Story(wiped, "total = 6 * 7\n«totl|total»").crash()
    results = [m for m in wiped.check("%trainwatch apply").messages if m["msg_type"] == "execute_result"]
    assert [m["content"]["data"]["text/plain"] for m in results] == ["42"]


def test_a_figure_that_the_cell_had_begun_is_drawn_whole(wiped):
    cells = """
        import matplotlib.pyplot as plt
        get_ipython().events.register("post_execute", close := lambda: plt.close("all"))  # as the inline backend does
        MODEL
        ---
        losses.append(step(net, opt, X, y))
        plt.plot([1, 2])
        plt.plot(«lossses|losses»)
        lines = len(plt.gca().lines)
        """
    Story(wiped, cells).crash()
    wiped.check("%trainwatch apply")
    wiped.check("get_ipython().events.unregister('post_execute', close)\nassert (lines, len(losses)) == (2, 1)")


def test_a_trial_does_not_reach_hooks_on_all_optimizers(wiped):
    cells = """
        steps = []
        import sys
        hook = getattr(sys.modules["torch.optim.optimizer"], "register_optimizer_step_post_hook", None)
        handle = hook and hook(lambda *args: steps.append(1))
        MODEL
        ---
        for epoch in range(4):
            losses.append(step(net, opt, X, y))
            if epoch == 1:
                print(«lossses|losses»)
        """
    assert Story(wiped, cells).crash()["status"] == "verified"
    wiped.check("handle and handle.remove()\nassert len(steps) == 2 or not hook")


DOUBTS = {
    "cannot be taken up in the middle": """
        for epoch in range(2):
            for rows in np.array_split(np.random.permutation(24), 3):
                losses.append(step(net, opt, X[rows], y[rows]))
                if len(losses) == 5:
                    print(«lossses|losses»[-1])
        """,
    "taken up in the middle": """
        for (xb, yb), _ in zip(loader, itertools.cycle(loader)):
            losses.append(step(net, opt, xb, yb))
            if len(losses) == 2:
                print(«lossses|losses»[-1])
        """,
    "has already cleaned up": """
        log = open("train.log", "w")
        try:
            for epoch in range(3):
                print(step(net, opt, X, y), file=log)
                if epoch == 1:
                    print(«epcoh|epoch»)
        finally:
            log.close()
        """,
    "has closed its block": """
        import tempfile
        with tempfile.TemporaryDirectory() as folder:
            losses.append(step(net, opt, X, y))
            print(«foldr|folder»)
        """,
    "train `net` again": """
        def train():
            return nn.functional.mse_loss(net(X), X[:, :2]) + step(net, opt, X, y)
        curve = train()«|.detach()».numpy()
        """,
    "would have to train `net` again": "\n        print(step(net, opt, X, y), «lossses|losses»)\n        ",
}


@pytest.mark.parametrize("reason", DOUBTS)
def test_where_it_cannot_go_on_it_names_the_statement_and_runs_nothing(wiped, reason):
    Story(wiped, "\n        MODEL\n        ---" + DOUBTS[reason]).assert_only_edits(reason)


@pytest.mark.parametrize(
    ("between", "reason"),
    [("for epoch in range(9): pass", "has changed `epoch`"), ("1 / 0", "would have to train `net` again")],
)
def test_later_cells_can_take_away_the_place_to_go_on_from(wiped, between, reason):
    cells = """
        MODEL
        def report():
            losses.append(step(net, opt, X, y))
            if len(losses) == 2:
                print(«lossses|losses»)
        ---
        for epoch in range(3):
            report()
        """
    story = Story(wiped, cells)
    story.crash()
    card = story.failed.shown(BUTTONS)["card"]
    wiped.run(between)
    click = wiped.run(f"%trainwatch --click apply {card} 0")
    assert "nothing has run" in click.error and reason in click.shown("text/plain")
    wiped.check("assert len(losses) == 2")


@pytest.mark.parametrize(
    "look",
    [
        "print(net, len(losses))\nfirst = next(iter(loader))",
        "for name, p in net.named_parameters():\n    print(name, p.shape)",
        "xb, yb = next(iter(loader))",  # the next epoch binds them anew
    ],
)
def test_a_look_at_the_variables_does_not(wiped, look):
    cells = """
        MODEL
        ---
        for epoch in range(3):
            for xb, yb in loader:
                losses.append(step(net, opt, xb, yb))
            if epoch == 1:
                print(«lossses|losses»[-1])
        """
    story = Story(wiped, cells)
    story.run(is_right=True)
    expected = wiped.evaluate("losses")
    story.crash()
    wiped.check(look)
    wiped.check("%trainwatch apply")
    assert wiped.evaluate("losses") == expected


@pytest.mark.parametrize("name", ["total", "best", "rate", "i"])
def test_a_later_cell_that_takes_a_name_which_the_loop_still_needs_is_in_doubt(wiped, name):
    cells = """
        MODEL
        rate = 2
        ---
        for epoch in range(2):
            total = 0
            for i, (xb, yb) in enumerate(loader):
                best = step(net, opt, xb, yb)
                if i == 1:
                    print(«lossses|losses»)
                total += 1
                losses.append(best * rate)
        """
    Story(wiped, cells).crash()
    wiped.check(f"{name} = 0")
    assert f"has changed `{name}`" in wiped.run("%trainwatch apply").shown("text/plain")
