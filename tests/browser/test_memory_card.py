"""The card of `%gpumem` for kept graphs."""

import pytest
from lab import LOAD
from playwright.sync_api import expect

pytestmark = [pytest.mark.xdist_group("browser"), pytest.mark.long]

BUILD = """import torch
net = torch.nn.Sequential(*(torch.nn.Linear(8, 8) for _ in range(20)))
history = {'loss': []}"""
TRAIN = """for step in range(300):
    loss = net(torch.ones(2, 8)).square().mean()
    loss.backward()
    history['loss'].append(loss)"""
KEPT = "len(history['loss']), type(history['loss'][0]).__name__"


def test_its_button_edits_the_training_cell_and_does_not_run_it(lab):
    lab.create(LOAD, BUILD, TRAIN, "%gpumem")
    lab.run_all()
    lab.click("Apply and free (not tried)")
    lab.sees("The graphs of history are dropped")
    assert lab.texts[2] == TRAIN.replace("append(loss)", "append(loss.item())")
    assert lab.evaluate(KEPT) == "(300, 'float')"
    lab.click("Undo")
    lab.sees("their graphs are gone")
    assert (lab.texts[2], lab.evaluate(KEPT)) == (TRAIN, "(300, 'Tensor')")
    expect(lab.button("Apply and free (not tried)")).to_be_visible()


def test_a_widget_frees_them_too(plain_lab):
    plain_lab.create(LOAD, BUILD, TRAIN, "%gpumem")
    plain_lab.run_all()
    plain_lab.button("Apply and free (not tried)").click()
    plain_lab.sees("Copy the text below")
    assert plain_lab.evaluate(KEPT) == "(300, 'float')"
