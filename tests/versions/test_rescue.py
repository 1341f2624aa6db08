BUTTONS = "application/vnd.trainwatch.buttons+json"

TRAINER = """
import torch
from torch import nn

class Trainer:
    def __init__(self):
        self.net = nn.Sequential(nn.Linear(2, 1))
        self.opt = torch.optim.Adam(self.net.parameters())

def fit(steps, trainer=None):
    trainer, losses = trainer or Trainer(), []
    for _ in range(steps):
        trainer.net(torch.ones(2)).sum().backward()
        trainer.opt.step()
        losses.append(1.0)
    layer = trainer.net[0]
    raise OSError("the disk is gone")
"""


def labels(crash):
    return [button["label"] for button in (crash.shown(BUTTONS) or {"buttons": []})["buttons"]]


def test_rescue_binds_new_names_once_and_saves_without_overwriting(wiped):
    wiped.check(TRAINER + "rescued_net = 'mine'")
    crash = wiped.run("fit(3)")
    assert "`trainer.net` is trained" in crash.text and "Rescue model" in labels(crash)
    wiped.check("assert 'rescued_opt' not in globals()")

    assert "%trainwatch rescue rescued.pt" in wiped.check("%trainwatch rescue").printed
    assert "Already rescued" in wiped.check("%trainwatch rescue").printed
    wiped.check("""
assert sorted(n for n in globals() if n.startswith("rescued")) == [
    "rescued_losses", "rescued_net", "rescued_net_2", "rescued_opt", "rescued_trainer"]
assert rescued_net == "mine" and rescued_trainer.net is rescued_net_2 and len(rescued_losses) == 3
""")

    wiped.check("%trainwatch rescue my run.pt")
    saved = (wiped.folder / "my run.pt").read_bytes()
    assert "File exists" in wiped.run("%trainwatch rescue my run.pt").error
    assert "No such file" in wiped.run("%trainwatch rescue nowhere/run.pt").error
    assert (wiped.folder / "my run.pt").read_bytes() == saved
    wiped.check("""
fresh, saved = Trainer(), torch.load("my run.pt")
fresh.net.load_state_dict(saved["net"]), fresh.opt.load_state_dict(saved["opt"])
assert torch.equal(fresh.net[0].weight, rescued_net_2[0].weight)
""")


def test_an_untrained_model_or_one_with_a_name_needs_no_rescue(wiped):
    wiped.check(TRAINER)
    for cell in ("fit(0)", "kept = {'best': Trainer()}\nfit(3, kept['best'])"):
        crash = wiped.run(cell)
        assert "rescue" not in crash.text and "Rescue model" not in labels(crash)
        assert "no trained model" in wiped.run("%trainwatch rescue").error


def test_the_button_keeps_nothing_alive_and_knows_its_own_crash(wiped):
    wiped.check(TRAINER + "import gc, sys, weakref\nfrom trainwatch.frontends.watch import Trainwatch")
    wiped.run("fit(3)")
    wiped.check("""
button = next(b for b in Trainwatch.active.cards.last.buttons if b.label == "Rescue model")
model = weakref.ref(sys.last_traceback.tb_next.tb_next.tb_frame.f_locals["trainer"].net)
""")
    wiped.run("fit(4)")
    wiped.check("gc.collect()\nassert model() is None")
    assert "This card's model is gone" in wiped.run("button.press()").error


def test_an_interrupt_gets_one_line_where_a_trained_model_would_be_lost(wiped):
    wiped.check("import signal" + TRAINER.replace('raise OSError("the disk is gone")', "signal.raise_signal(2)"))
    for cell in ("fit(0)", "kept = Trainer()\nfit(3, kept)"):
        assert not wiped.run(cell).printed
    stopped = wiped.run("fit(3)")
    assert stopped.reply["ename"] == "KeyboardInterrupt" and stopped.card is None
    assert stopped.printed == (
        "`trainer.net` is trained, and only the stopped function holds the weights. `%trainwatch rescue` keeps them.\n"
    )
    wiped.check("%trainwatch rescue")
    wiped.check("assert rescued_opt.state[rescued_net[0].weight]['step'] == 3")
