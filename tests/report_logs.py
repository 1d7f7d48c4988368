"""Small logs whose reports have known contents, and a reader of those reports."""

import base64
import re
from html import unescape
from xml.etree import ElementTree

import numpy as np
import pandas as pd

import ppenvs

KICKS = ["左に蹴る", "إلى اليمين", "👨‍👩‍👧 <b>$x^$", "می‌زنم"]
DIVES = ["左", "يمين", "🧤", "<img src=http://localhost/a>"]


def kicks():
    """Every kick against every dive, 25 times: 10 goals if they match, and otherwise 20."""
    rows = [
        (kick, dive, float(repeat < (10 if row == column else 20)))
        for row, kick in enumerate(KICKS)
        for column, dive in enumerate(DIVES)
        for repeat in range(25)
    ]
    table = pd.DataFrame(rows, columns=["キック", "الحارس", "goals_scored"])
    return ppenvs.import_log(
        table.sample(frac=1, random_state=0),
        actions=["キック", "الحارس"],
        reward="goals_scored",
        types=[],
        keep_copies=True,
        reward_range=(0, 1),
    )


def auction_table(count=300):
    """Two firms with values in the millions, who bid 80 to 95% of them."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"lot": np.arange(2 * count) // 2, "firm": ["Alder", "Birch"] * count})
    table["worth"] = rng.uniform(1e6, 5e6, len(table)).round(-3)
    table["offer"] = (table.worth * rng.uniform(0.8, 0.95, len(table))).round(-3)
    return table


def auctions(table, **options):
    roles = {"episode": "lot", "player": "firm", "types": "worth", "actions": "offer"}
    return ppenvs.import_log(table, **roles, **({"rules": "first_price"} | options))


def words(html):
    """The text that a reader sees."""
    body = re.sub(r"</?bdi>", "", html.partition("<body>")[2])
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", body)).split())


def tables(html):
    """Each table, as rows of texts with the header first."""

    def cells(row):
        return [words(f"<body>{cell}") for cell in re.findall(r"<t[hd]\b[^>]*>(.*?)</t[hd]>", row)]

    found = re.findall(r"<table>(.*?)</table>", html, re.DOTALL)
    return [list(map(cells, re.findall(r"<tr>(.*?)</tr>", table))) for table in found]


def images(html):
    """The source of each panel."""
    encoded = re.findall(r'src="data:image/svg\+xml;base64,([^"]*)"', html)
    return [base64.b64decode(each).decode() for each in encoded]


def labels(svg):
    """The texts of a panel, without the marks that keep their direction."""
    texts = ElementTree.fromstring(svg).iterfind(".//{*}text")
    return [text.text.replace("\u200e", "") for text in texts]
