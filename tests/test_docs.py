"""The manual's examples run, and its links lead somewhere."""

import re
import runpy
import shlex
from pathlib import Path

import gymnasium
import pytest

import ppenvs
from ppenvs.games import registry
from ppenvs.mechanisms import MECHANISMS

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.fixture(autouse=True)
def own_registries(monkeypatch):
    """A game that a page registers does not outlive its test."""
    before = set(gymnasium.registry)
    monkeypatch.setattr(registry, "_GAMES", dict(registry._GAMES))
    mechanisms = set(MECHANISMS)
    yield
    for name in set(MECHANISMS) - mechanisms:
        del MECHANISMS[name]
    for added in set(gymnasium.registry) - before:
        del gymnasium.registry[added]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, command):
    text, namespace = page.read_text("utf-8"), {"__name__": "page"}
    for language, code in re.findall(
        r"^```(python|bash)\n(.*?)^```", text, re.DOTALL | re.MULTILINE
    ):
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
        for line in code.replace("\\\n", " ").splitlines() if language == "bash" else ():
            if line.startswith("pplearn "):
                assert command(*shlex.split(line, comments=True)[1:])
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings
            ]


@pytest.mark.parametrize(
    "script", sorted(ROOT.glob("examples/*.py")), ids=lambda script: script.name
)
def test_example(script, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out


def test_the_game_pages_are_current():
    page = runpy.run_path(str(ROOT / "docs/build_games.py"))["page"]
    for name in ppenvs.game_names() + ppenvs.staged_game_names():
        assert (ROOT / f"docs/games/{name}.md").read_text("utf-8") == page(name), (
            "run python docs/build_games.py"
        )
