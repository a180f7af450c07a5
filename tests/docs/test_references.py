"""What the manual links to and names is there, and its lists leave nothing out."""

import functools
import re
import shlex

import pytest

import nybble as ny
from manual import PAGES, ROOT, blocks_in, name_of, prose, read
from support.programs import nybble

API = ROOT / "docs/api.md"


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """The relative ones, each as a path and an anchor."""
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_resolve(page):
    for target, anchor in links(page):
        assert target.exists()
        assert not anchor or anchor in anchors(target), target


def test_the_readme_links_every_page():
    readme, *others = PAGES
    assert set(others) <= {target for target, _ in links(readme)}


@functools.cache
def flags_of(command):
    """An unknown command would print the help of the program itself."""
    usage = nybble(command, "--help").stdout
    assert f"nybble {command}" in usage, f"there is no command {command}"
    listed = re.findall(r"^ +(-[^A-Z\n]*?)(?:  | [A-Z]|$)", usage, re.MULTILINE)
    return set(re.findall(r"-[\w-]+", " ".join(listed)))


def shell_lines():
    """The words of each line."""
    for block in blocks_in("sh", "console"):
        for line in block.code.replace("\\\n", " ").splitlines():
            if block.language == "sh" or line.startswith("$ "):
                yield shlex.split(line.removeprefix("$ "), comments=True)


def test_commands_take_the_flags_shown():
    calls = [
        words[at + 1 :]
        for words in shell_lines()
        for at, word in enumerate(words[:-1])
        if word in ("nybble", "scripts/run")
    ]
    assert {"generate", "finetune", "inspect"} < {command for command, *_ in calls}
    for command, *arguments in calls:
        flags = {word.partition("=")[0] for word in arguments if re.match(r"--?[a-z]", word)}
        assert flags <= flags_of(command), command


def test_scripts_exist():
    scripts = {word for words in shell_lines() for word in words if word.startswith("scripts/")}
    assert "scripts/test" in scripts
    assert [script for script in scripts if not (ROOT / script).is_file()] == []


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_python_names_exist(page):
    for name in set(re.findall(r"`ny\.([\w.]+)", prose(page))):
        functools.reduce(getattr, name.split("."), ny)


def test_the_api_page_lists_every_header():
    folder = ROOT / "include/nybble"
    headers = {path.relative_to(folder).as_posix() for path in folder.rglob("*.h")}
    first_cells = " ".join(re.findall(r"^\|[^|]*", read(API), re.MULTILINE))
    assert set(re.findall(r"`([\w/]+\.h)`", first_cells)) == headers - {"nybble.h"}


def test_the_api_page_lists_every_option_and_variable():
    options = re.findall(r"^(?:option|set)\((NYBBLE_\w+)", read(ROOT / "CMakeLists.txt"), re.M)
    sources = "".join(map(read, (ROOT / "src").rglob("*.cpp")))
    variables = re.findall(r'getenv\("(\w+)"', sources)
    assert options
    assert variables
    assert {*options, *variables} <= set(re.findall(r"`(\w+)`", read(API)))
