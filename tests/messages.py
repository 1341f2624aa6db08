"""The card for an error of which only the words are at hand, as from a device that is not here."""

import contextlib

from trainwatch.engine import diagnose
from trainwatch.notebook.history import Notebook


def card_for(message):
    try:
        raise RuntimeError(message)
    except RuntimeError as error:
        with contextlib.closing(diagnose(error, Notebook({}), seconds=10)) as cards:
            return next(cards)
