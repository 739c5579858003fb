"""The README and docs/, held to the files and the commands that they speak of."""

import argparse
import re
from urllib.parse import unquote

import pytest
from conftest import ROOT

from bridge.cli import build_parser

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FOLDERS = "engine|bridge|benchmarks|tests|docs|examples|[a-z]+_scripts"
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def text(page):
    return page.read_text(encoding="utf-8")


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", text(page))


def anchors(page):
    """As GitHub makes them of the headings."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """The file and the anchor of each that stays within the project."""
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        name, _, anchor = unquote(link).partition("#")
        yield (page.parent / name).resolve() if name else page.resolve(), anchor


def options():
    """By command, the spellings of each."""
    (commands,) = (one for one in build_parser()._actions if isinstance(one, argparse._SubParsersAction))
    return {
        name: [one.option_strings for one in parser._actions if one.option_strings and one.dest != "help"]
        for name, parser in commands.choices.items()
    }


def flags(words):
    return set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", words))


@each_page
def test_every_link_leads_to_its_file_and_heading(page):
    broken = [
        f"{path.name}#{anchor}"
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert broken == []


@each_page
def test_every_source_file_that_is_named_exists(page):
    named = re.findall(rf"(?<![\w/.-])(?:{FOLDERS})/[\w./-]*[\w/]", text(page))
    assert [name for name in named if not (ROOT / name).exists()] == []


def test_the_readme_leads_to_every_page():
    linked = {path for path, _ in links(PAGES[0])}
    assert [page.name for page in PAGES[1:] if page.resolve() not in linked] == []


@pytest.mark.parametrize("command", options())
def test_every_option_is_on_a_page_that_names_its_command(command):
    pages = (text(page) for page in PAGES[1:] if f"cuelatch {command}" in text(page))
    described = flags("\n".join(pages))
    assert [names for names in options()[command] if described.isdisjoint(names)] == []


@each_page
def test_examples_use_only_the_options_of_their_command(page):
    known = {name: {flag for names in own for flag in names} | {"--help"} for name, own in options().items()}
    examples = re.findall(rf"cuelatch ({'|'.join(known)}) ([^`#&|;\n]*)", text(page).replace("\\\n", ""))
    assert [(name, flag) for name, words in examples for flag in flags(words) - known[name]] == []
