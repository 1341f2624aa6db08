"""No card holds a record that the traceback does not, and each still names what helps. All data is made up."""

import json

import pytest
from crashes import run_cells
from kernels import CARD, PRESS_SCAN, SCAN

from trainwatch.values.messages import without_literals
from trainwatch.values.privacy import Privacy

PEOPLE = [
    ("Ottilie Brandvold", "ottilie.b@example.org", "512-44-9071", 4155550171, "plum-Otter-88", "K-20417"),
    ("Zubin Achterberg", "z.achter@example.org", "733-10-2286", 4155550148, "fern+Gravel7", "K-20988"),
    ("Nkechi Vantongeren", "nkechi@example.net", "604-92-1153", 4155550139, "moss!Lantern", "K-21356"),
]
NOTES = ["complains of dizziness", "relapsed in spring", "asked for a lawyer"]
PRIVATE = [*(str(field) for person in PEOPLE for field in person), *NOTES, "Brandvold", "Achterberg", "Vantongeren"]
PRIVATE += ["brandvold", "achterberg"]
VISITS = [
    (*person, NOTES[turn] if turn == n else f"note {n}{turn}", ["oncology", "cardiology"][turn % 2], 30 + n)
    for n, person in enumerate(PEOPLE)
    for turn in range(3)
]


def csv(*rows):
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


FILES = {
    "visits.csv": csv(["name", "email", "ssn", "phone", "password", "ref", "note", "ward", "age"], *VISITS),
    "vague.csv": csv(["a", "b", "c", "d", "e", "f"], *PEOPLE),
    "headless.csv": csv(*PEOPLE),
    "ragged.csv": csv(["who", "why"], [PEOPLE[0][0], NOTES[0]], [PEOPLE[1][0], NOTES[1], NOTES[2]]),
    "fees.csv": csv(["fee"], [3], [4], [5], [6], [7], ["tbd"], [NOTES[2]]),
    "notes.txt": "\n".join(NOTES),
    "records.json": json.dumps([{"name": person[0], "email": person[1], "age": None} for person in PEOPLE]),
    "by_name.json": json.dumps({person[0]: n for n, person in enumerate(PEOPLE)}),
    "by_ref.json": json.dumps({person[5]: n for n, person in enumerate(PEOPLE)}),
    "by_phone.json": json.dumps([person[3] for person in PEOPLE]),
    "settings.json": json.dumps({"learning_rate": 0.1, "batch_size": 8, "Output Folder": "runs"}),
    "broken.json": f'{{"who": "{PEOPLE[0][0]}" "why": "{NOTES[0]}"}}',
    f"scans/{PEOPLE[0][1]}.txt": "",
    f"scans/{PEOPLE[1][2]}.txt": "",
    "scans/index.txt": "",
    **{f"letters/{person[0].split()[1]}_letter.txt": "" for person in PEOPLE},
    "by_login.json": json.dumps({person[0].split()[1].lower(): n for n, person in enumerate(PEOPLE)}),
}
PRELUDE = """
import json, os, re, numpy as np, pandas as pd
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.preprocessing import OneHotEncoder
df, vague = pd.read_csv('visits.csv'), pd.read_csv('vague.csv')
def load(name):
    with open(name + '.json') as file:
        return json.load(file)
"""

# The cell that fails, and what its card has to say all the same.
CRASHES = {
    "a filter on a frequent personal value": ("df[df.ssn == '1'].iloc[0]", "###-##-####"),
    "a filter on an id that repeats": ("df[df.ref == 'K-20418'].iloc[0]", "abc-#####"),
    "a filter on a secret": ("df[df.password == 'x'].iloc[0]", "secrets"),
    "a filter on a column with no telling name": ("vague[vague.a == 'x'].iloc[0]", "keeps none of the 3 rows"),
    "a filter on a category": ("df[df.ward == 'oncolgy'].iloc[0]", "Write 'oncology'"),
    "a filter one slip from a person": ("df[df.name == 'Zubin Achterburg'].iloc[0]", "is never"),
    "the ends of a range of phone numbers": ("df[df.phone < 5].iloc[0]", "No row meets"),
    "an empty merge": ("df.merge(vague, left_on='email', right_on='a').iloc[0]", "no key is in both"),
    "keys of two types": ("df.merge(vague, left_on='phone', right_on='c')", "###-##-####"),
    "files named after people": ("open('letters/a_letter.txt')", "holds 3 entries"),
    "keys that are no words": ("d = load('by_login')\nd['me']", "has no key 'me'"),
    "a name that repeats": (
        "t = df.rename(columns={'name': 'a'})\nt.pivot(index='a', columns='ward', values='age')",
        "rows",
    ),
    "row labels": ("rows = vague.set_index('f')\nrows.loc['K-20418']", "abc-#####"),
    "row labels that are numbers": ("rows = vague.set_index('d')\nrows.loc[7]", "numbers"),
    "groups": ("df.groupby('name').get_group('x')", "3 groups"),
    "groups that are categories": ("df.groupby('ward').get_group('x')", "'cardiology'"),
    "the place of a gap": ("ages = vague.set_index('a').d.where(lambda d: d % 2 == 1)\nages.astype(int)", "position 1"),
    "a pivot": ("df.pivot(index='name', columns='ward', values='age')", "'oncology'"),
    "an accessor": ("vague.b.dt.year", "abc.abc@abc.abc"),
    "a header that is a record": ("rows = pd.read_csv('headless.csv')\nrows['age']", "6 columns"),
    "such a header in `usecols`": ("pd.read_csv('headless.csv', usecols=['age'])", "no column 'age'"),
    "a real header": ("df['wards']", "'ward'"),
    "words among numbers": ("fees = pd.read_csv('fees.csv')\nfees.fee.astype(float)", "'tbd'"),
    "text features": ("LinearRegression().fit(df[['age', 'ward', 'note', 'name']], df.age)", "'oncology'"),
    "cells that have become columns": ("wide = pd.get_dummies(df[['name', 'ward']])\nwide['town']", "'ward_oncology'"),
    "an encoder's categories": ("OneHotEncoder().fit(vague[['a']]).transform(pd.DataFrame({'a': ['x']}))", "'x'"),
    "a ragged line": ("pd.read_csv('ragged.csv')", "abc abc,abc abc abc,"),
    "a line that is split": ("for line in open('notes.txt'):\n    a, b = line.split(';')", "line 1 of `notes.txt`"),
    "JSON text": ("load('broken')", "line 1, column"),
    "names as keys": ("ages = load('by_name')\nages['x']", "3 keys"),
    "a key one slip from an id": ("ages = load('by_ref')\nages['K20417']", "abc-#####"),
    "settings as keys": ("settings = load('settings')\nsettings['epochs']", "'batch_size' and 'Output Folder'"),
    "a record's fields": ("user = load('records')[0]\nuser['town']", "'email'"),
    "a record with a gap": ("for record in load('records'):\n    record['age'] + 1", "is None"),
    "the items of a list": ("found = list(vague.a)\nfound.index('x')", "3 items"),
    "a number that identifies": ("first = load('by_phone')[0]\nfirst[0]", "10 digits"),
    "a loop over cells": ("texts = list(df.note)\nfor text in texts:\n    text / 2", "item 0 of `texts`"),
    "a loop over columns": ("for column in df.columns[6:]:\n    df[column].dt.year", "`column` is 'note'"),
    "an assertion": ("first = vague.a[0]\nassert first == 'x'", "17 characters"),
    "a pattern": ("first = df.note[0]\nre.match('x', first).group()", "does not match"),
    "cells that have become keys": ("ages = dict(zip(vague.e, [1, 2, 3]))\nages['x']", "3 keys"),
    "the columns of a pivot": ("wide = vague.pivot(index='f', columns='a', values='d')\nwide['x']", "3 columns"),
    "a number from a cell": ("for number in vague.d:\n    assert number < 0", "does not hold"),
    "a folder's files": ("open('scans/all.csv')", "`index.txt`"),
}


@pytest.fixture
def clinic(wiped):
    for name, text in FILES.items():
        (wiped.folder / name).parent.mkdir(exist_ok=True)
        (wiped.folder / name).write_text(text)
    wiped.check(PRELUDE)
    return wiped


def leaks(kernel, result):
    """What the card, in any form, or the bug report has, and the error does not."""
    report = kernel.check("%trainwatch report").shown("text/markdown")
    shown = json.dumps(result.bundles(CARD)) + report
    return [text for text in PRIVATE if text in shown and text not in result.error]


@pytest.mark.parametrize("name", CRASHES)
def test_a_card_helps_without_a_record(clinic, name):
    cell, helpful = CRASHES[name]
    result = run_cells(clinic, cell)
    assert "/trainwatch/" not in result.printed, result.printed
    assert not leaks(clinic, result), result.text
    assert helpful in result.text, result.text


CARELESS = """
from added import add_rule, remove_rule
from trainwatch.rules import Finding, Fix, edits
def careless(crash):
    table, ages = crash.variables()['vague'], crash.variables()['ages']
    said = f"It has {table.a[1]!r}, {table.b[0]}, {table.d[2]} and {list(ages)}, in the columns {list(table)}."
    fix = Fix("Take the first", [edits.replace(crash.site, f"ages[{next(iter(ages))!r}]")])
    return Finding("A careless rule", said, crash.site, [fix], {f"{table.c[0]}": repr(table.e[0])})
add_rule('careless', 'KeyError', careless)
"""


def test_the_gate_stops_what_a_rule_lets_slip(clinic):
    clinic.check(CARELESS)
    result = clinic.run("ages = load('by_ref')\nages[len(vague)]")
    clinic.check("remove_rule('careless')")
    assert result.card["rule"] == "careless" and not result.card["patches"]
    assert not leaks(clinic, result), result.text
    assert "['a', 'b', 'c', 'd', 'e', 'f']" in result.text


def test_a_choice_and_what_it_gives_pass_the_gate(clinic):
    run_cells(
        clinic,
        """
        from trainwatch.capture.crash import Crash
        from trainwatch.capture.gate import Gate
        from trainwatch.frontends.watch import Trainwatch
        from trainwatch.model.diagnosis import Diagnosis, Patch
        try:
            vague['z']
        except KeyError as error:
            gate = Gate(Crash(error, Trainwatch.active.notebook))
        choice = Patch('Take the first', 'verified', gives=f'It gives {vague.a[0]!r}')
        card = gate.shareable(Diagnosis('any', None, 'A title', choices=(choice,)))
        """,
    )
    assert clinic.evaluate("card.choices[0].gives") == "It gives a text of 17 characters"


SAMPLES = """
import torch
class Visits(torch.utils.data.Dataset):
    def __len__(self):
        return 4
    def __getitem__(self, n):
        if n == 1:
            return int(df.name[3])
        if n == 2:
            raise ValueError(f'odd note: {df.note[4]} for {df.phone[4]}')
        return 1 / n if n == 0 else open(f'scans/{df.email[8]}.png')
visits = Visits()
list(torch.utils.data.DataLoader(visits))
"""


def test_a_scan_gives_the_form_of_what_other_errors_quote(clinic):
    clinic.run(SAMPLES)
    found = clinic.check(PRESS_SCAN).bundles(SCAN)[-1]
    assert not [text for text in PRIVATE if text in json.dumps(found)]
    problems = [bad["problem"] for bad in found[SCAN]["bad"]]
    assert "invalid literal for int() with base 10: a text of 16 characters" in problems[1]
    assert problems[2].startswith("ValueError: odd note: abc")


def test_the_memory_report_names_no_person(clinic):
    clinic.check("by_name = {name: np.ones(3 if n else 10**7) for n, name in enumerate(vague.a)}")
    shown = json.dumps(clinic.check("%gpumem").bundles("text/plain"))
    assert "by_name" in shown and not [text for text in PRIVATE if text in shown]


def test_the_bug_report_leaves_out_people_in_the_code(clinic):
    clinic.run("who = {'Maria Okonjo': '512-44-9071'}  # seen on ward five\nwho[0]")
    report = clinic.check("%trainwatch report").shown("text/markdown")
    assert "who = {'***': '***'}" in report and "ward five" not in report


@pytest.mark.parametrize(
    ("line", "kept"),
    [
        ("fit(log_in('me', \"it's mine\"), 3)  # the old one", "fit(log_in('...', \"...\"), 3)"),
        ('query = f"""select 1 where who = me', 'query = "..."'),
        ("x = 'a # b'", "x = '...'"),
    ],
)
def test_the_black_box_keeps_no_string_and_no_comment(line, kept):
    assert without_literals(line) == kept


@pytest.mark.parametrize(
    "keys",
    [
        ["conv1.weight", "layer1.0.bn1.running_mean"],
        ["resnet101", "resnet152", "AlexNet"],
        ["Jan", "Feb", "Mar"],
        ["2019", "2020"],
        ["train", "val"],
        ["hour_sin", "pin_memory"],
    ],
    ids=str,
)
def test_the_keys_of_a_schema_are_quoted(keys):
    assert all(map(Privacy(()).names(dict.fromkeys(keys), "table"), keys))


def test_a_value_needs_to_be_frequent_and_a_class_only_to_be_one_of_few():
    labels = ["heath"] * 9 + ["dune"] * 5 + [" Dune", "marsh"]
    privacy = Privacy(["fen = 'bog'"])
    asked = ["heath", " Dune", "marsh", "bog", "og", "N/A"]
    assert list(filter(privacy.cells(labels), asked)) == ["heath", " Dune", "bog", "N/A"]
    assert privacy.classes(labels)("marsh")
    assert not privacy.cells(labels, "last_name")("heath") and privacy.cells(labels, "class_name")("heath")
