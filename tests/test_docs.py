"""The manual's examples run and print what it shows, and its links lead somewhere."""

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
PAGES = [
    ROOT / "README.md",
    *sorted(ROOT.glob("docs/*.md")),
    *sorted(ROOT.glob("docs/results/*.md")),
]
BLOCK = r"((?:(?!```).*\n)*)```\n"
EXAMPLE = re.compile(rf"^```(python|bash)\n{BLOCK}(?:\n```text\n{BLOCK})?", re.MULTILINE)
"""A block's language, its code, and the output that is shown right after it, if any."""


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


def matches(shown, printed):
    """Whether a page shows what was printed, apart from spacing. Three dots stand for any text."""
    parts = [r"\s+".join(map(re.escape, part.split())) for part in shown.split("...")]
    return re.fullmatch(".*".join(parts), printed.strip(), re.DOTALL) is not None


def test_a_shown_output_must_be_all_that_was_printed():
    assert matches("gap  0.01...\n...\ndone", "gap 0.0123\nsolving\ndone\n")
    assert not matches("gap 0.01", "gap 0.0123")
    assert not matches("gap 0.02...", "gap 0.0123")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, command, capsys):
    text, namespace = page.read_text("utf-8"), {"__name__": "page"}
    for language, code, shown in EXAMPLE.findall(text):
        if language == "python":
            if "openspiel" in code:
                pytest.importorskip("pyspiel")  # which Windows lacks
            exec(compile(code, page.name, "exec"), namespace)
            printed = capsys.readouterr().out
        else:
            lines = code.replace("\\\n", " ").splitlines()
            commands = [shlex.split(line, comments=True) for line in lines]
            outputs = [command(*words[1:]) for words in commands if words[:1] == ["pplearn"]]
            assert all(outputs)
            printed = "".join(map(str, outputs))
        assert not shown or matches(shown, printed), f"this was printed:\n{printed}"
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
