"""Every kind of report in a real browser. It needs ``chromium`` on the path, and Playwright."""

import os
import shutil

import numpy as np
import pandas as pd
import pytest
from report_logs import KICKS, auction_table, auctions, images, kicks

import ppenvs
import pplearn
from pplearn.cli import main
from pplearn.report.sweep import sweep_page

CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not installed")
playwright = pytest.importorskip("playwright.sync_api")

OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
PHONE = {"width": 360, "height": 740}
PAPER = {"width": 672, "height": 1000}  # A4, less the margins
LEAST_PIXELS = 8  # of a figure's smallest label on a phone

WIDTH = "document.documentElement.scrollWidth"
PANELS = "[...document.images].map(image => [image.naturalWidth, image.clientWidth])"
LABELS = """[...document.querySelectorAll("text")].map(text => {
    const box = text.getBoundingClientRect(), all = text.ownerSVGElement.getBoundingClientRect();
    const inside = box.left > all.left - 1 && box.right < all.right + 1
        && box.top > all.top - 1 && box.bottom < all.bottom + 1;
    const share = parseFloat(getComputedStyle(text).fontSize)
        / text.ownerSVGElement.viewBox.baseVal.width;
    return {text: text.textContent, inside, share};
})"""


def long_names():
    table = auction_table()
    table["firm"] = table.firm * 20
    table["site" * 15] = (table.lot % 2).map({0: "北" * 50, 1: "W" * 80})
    return auctions(table, bins=4, context="site" * 15)


def sweep_results():
    """Two learners on two datasets, of whose cells one failed."""
    levels = [["duel", "poker"], ["cloning", "plug_in"], [50, 100], [0, 1]]
    cells = pd.MultiIndex.from_product(levels, names=["dataset", "learner", "size", "seed"])
    scores = np.random.default_rng(0).random(len(cells))
    results = cells.to_frame(index=False).assign(
        arguments="{}", player=0, metric="exploitability", status="ok", error=None, seconds=0.1
    )
    results = results.assign(score=scores, normalized=2 * scores)
    results.loc[0, ["status", "error", "score", "normalized"]] = [
        "failed",
        "W" * 200,
        np.nan,
        np.nan,
    ]
    return results


LOGS = {
    "scripts": kicks,
    "long names": long_names,
    "field": lambda: auctions(auction_table().assign(appraisal=3e6), scale="appraisal"),
    "parts": lambda: ppenvs.generate(ppenvs.make_game("llg", types=3, actions=3), episodes=500),
    "wide matrix": lambda: ppenvs.generate(
        ppenvs.make_game("first_price", types=2, actions=8), episodes=500
    ),
    "moves": lambda: ppenvs.generate("kuhn", episodes=500),
}
COMMANDS = {
    "run": "run --types 4 --actions 4 --episodes 1000",
    "online": "online campaign --rounds 20 --runs 2 --learners exp3 ucb1",
}


@pytest.fixture(scope="module")
def tab():
    """One tab for all the reports, since each new one starts a process."""
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    with playwright.sync_playwright() as driver:
        # Chromium has no sandbox for root. Playwright passes --no-sandbox where this is false.
        browser = driver.chromium.launch(
            executable_path=CHROMIUM, args=OFFLINE, chromium_sandbox=not is_root
        )
        yield browser.new_page(offline=True)


def write_report(kind, folder):
    if kind in LOGS:
        pplearn.log_page(pplearn.fit(LOGS[kind]())).save(folder / "report.html")
        return
    if kind == "sweep":
        sweep_page(sweep_results(), {"duel": 200, "poker": 200}).save(folder / "report.html")
        return
    assert main([*COMMANDS[kind].split(), "--out", str(folder)]) == 0


@pytest.mark.parametrize("kind", [*LOGS, *COMMANDS, "sweep"])
def test_a_report_works_offline_on_a_phone_and_in_print(kind, tab, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    report = tmp_path / "out/report.html"
    report.parent.mkdir()
    write_report(kind, report.parent)

    tab.set_viewport_size(PHONE)
    tab.emulate_media(media="screen")
    requests, complaints = [], []
    tab.on("request", lambda request: requests.append(request.url))
    tab.on("console", lambda message: complaints.append(message.text))  # as of a blocked request
    tab.goto(report.as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [report.as_uri()]
    assert not complaints
    assert tab.evaluate(WIDTH) <= PHONE["width"]
    panels = tab.evaluate(PANELS)
    assert panels
    assert all(natural > 0 for natural, _ in panels)

    tab.set_viewport_size(PAPER)
    tab.emulate_media(media="print")
    assert tab.evaluate(WIDTH) <= PAPER["width"]
    assert tab.pdf(format="A4").startswith(b"%PDF")

    # Labels that are text are drawn in the reader's fonts, so Matplotlib's leave no empty boxes.
    drawn = set()
    for svg, (_, pixels) in zip(images(report.read_text("utf-8")), panels, strict=True):
        assert "DejaVuSans-" not in svg  # the name of a glyph that was stored as a shape
        tab.set_content(svg[svg.index("<svg") :])
        for label in tab.evaluate(LABELS):
            assert label["inside"], label
            assert label["share"] * pixels >= LEAST_PIXELS, label
            drawn.add(label["text"].replace("\u200e", ""))
    assert drawn >= set(KICKS) if kind == "scripts" else drawn
