"""Choices, from real rules: on the card, in its JSON, under the buttons and with the magic."""

import pytest

BUTTONS = "application/vnd.trainwatch.buttons+json"
DAYS = "import pandas as pd\ndf = pd.DataFrame({'day': ['01/02/2024', '01/03/2024']})"
MONTHS = "df['month'] = df['day'].dt.month"


def primary(result):
    return [button["label"] for button in result.shown(BUTTONS)["buttons"] if button.get("primary")]


def test_rivals_stand_side_by_side_with_what_they_give(wiped):
    wiped.check(DAYS)
    result = wiped.run(MONTHS)
    first, second = result.card["choices"]
    assert (first["gives"], second["gives"]) == ("1 February 2024, 1 March 2024", "2 January 2024, 3 January 2024")
    assert not result.card["patches"] and not primary(result)
    assert first["costs"] == [{"kind": "guess", "text": first["cost"], "count": None}]
    assert "To take it: %trainwatch apply 2" in result.text and "verified" not in result.text
    assert "**Choice (runs):** Parse the dates" in wiped.check("%trainwatch report").shown("text/plain")


def test_a_plain_apply_takes_no_choice_and_a_numbered_one_can_be_undone(wiped):
    wiped.check(DAYS)
    wiped.run(MONTHS)
    assert "`%trainwatch apply 2`" in wiped.run("%trainwatch apply").error
    assert "the card has 2" in wiped.run("%trainwatch apply 3").error
    assert wiped.evaluate("list(df)") == ["day"]
    for number, months in ((2, [1, 1]), (1, [2, 3])):
        wiped.check(f"%trainwatch apply {number}")
        assert wiped.evaluate("df.month.tolist()") == months
        wiped.check("%trainwatch undo")


def test_the_choices_of_a_cell_that_failed_earlier_stay_choices(wiped):
    wiped.check(DAYS)
    wiped.run("months = df['day'].dt.month")
    card = wiped.run("last = months.max()").card
    assert not card["patches"] and len(card["choices"]) == 2


def test_only_a_verified_patch_has_the_primary_button(wiped):
    assert primary(wiped.run("height = 1\nheigth")) == ["Apply fix"]
    (wiped.folder / "growing_module.py").touch()
    wiped.check("import os, sys\nsys.path.insert(0, os.getcwd())\nimport growing_module")
    (wiped.folder / "growing_module.py").write_text("def added(): pass")
    result = wiped.run("growing_module.added()")
    assert result.card["patches"][0]["untried"] and not primary(result)
    assert result.shown(BUTTONS)["buttons"][0]["label"] == "Apply fix (not tried)"
    assert "&#10003;" not in "".join(bundle["text/html"] for bundle in result.bundles("text/html"))


def csv(text, encoding="utf-8"):
    return f"import pandas as pd\nopen('a.csv', 'wb').write({text.encode(encoding)!r})"


READ = "df = pd.read_csv('a.csv', sep=';')"
TOTAL = f"{READ}\nz = df['a'].astype(float).sum()"
DAY = f"{READ}\nz = df['a'].dt.day[0]"
TWO_MODELS = """import torch
net = torch.nn.Linear(1, 1)
saved = {name: {'weight': torch.ones(1, 1), 'bias': torch.ones(1) * n} for name, n in (('last', 1), ('best', 2))}"""
WORD = f"{READ}\nz = df['a'][0]"


@pytest.mark.parametrize(
    ("setup", "cell", "right"),
    [
        (csv("a\n13/01/2024\n02/03/2024"), DAY, 13),
        (csv("a\n02/03/2024\n01/13/2024"), DAY, 3),
        (csv("a;b\n1,250;1\n0,750;1"), TOTAL, 2),
        (csv("a;b\n1,250;1\n750;1"), TOTAL, 2000),
        (csv("a;b\n1.250,5;1\n0,5;1"), TOTAL, 1251),
        (csv("a\nMünchen\n", "cp1252"), WORD, "München"),
        (csv("a\n日本語\n", "utf-16"), WORD, "日本語"),
    ],
)
def test_what_the_data_settles_is_a_patch(wiped, setup, cell, right):
    wiped.check(setup)
    assert not wiped.run(cell).card["choices"]
    wiped.check("%trainwatch apply")
    wiped.check(f"assert z == {right!r}, z")


@pytest.mark.parametrize(
    ("setup", "cell", "right"),
    [
        (csv("a;b\n1,250;1\n2,500;1"), TOTAL, 3.75),
        (csv("a\nŁódź\n", "cp1250"), WORD, "Łódź"),
        (csv("a\n東京都\n", "cp932"), WORD, "東京都"),
        (csv("a\nЖизнь и Любящий\n", "cp1251"), WORD, "Жизнь и Любящий"),
        (
            "import pandas as pd\ndf = pd.DataFrame({'cost1': [1], 'Cost_1': [2], 'Cost 1': [3]})",
            "z = df['cost_1'][0]",
            3,
        ),
        ("n = 5 / 2", "z = len(range(n))", 3),
        (TWO_MODELS, "net.load_state_dict(saved)\nz = net.bias.item()", 2),
    ],
)
def test_what_it_leaves_open_is_among_the_choices(wiped, setup, cell, right):
    wiped.check(setup)
    card = wiped.run(cell).card
    assert not card["patches"]
    results = []
    for number in range(1, len(card["choices"]) + 1):
        wiped.check(f"%trainwatch apply {number}")
        results.append(wiped.evaluate(f"bool(z == {right!r})"))
        wiped.check("%trainwatch undo")
    assert results.count(True) == 1, card["choices"]


def test_a_count_that_does_not_occur_is_not_read_by_its_position(wiped):
    card = wiped.run("import pandas as pd\nzeros = pd.Series([1, 1]).value_counts()[0]").card
    assert not card["patches"] and "does not occur" in card["choices"][0]["cost"]
