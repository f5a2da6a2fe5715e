"""The manual's examples run, its links lead somewhere, and the commands that it names exist."""

import os
import re
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

import click
import pytest
from markdown_it import MarkdownIt

from cairn.cli import app
from tests import reference
from tests.support import ROOT, cairn_process

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)

# `cairn` where a command can start, up to where that command ends.
INVOCATION = re.compile(
    r"(?:^|[`(]|(?:^\$|&&|\||;|=\S+) +|bin/)cairn +(?!\|)([^\n`;&#)>]*?)(?= \| |[\n`;&#)>]|$)", re.M
)


@cache
def tokens(page):
    blocks = MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))
    return [token for block in blocks for token in (block, *(block.children or ()))]


def examples(name, language):
    return "".join(token.content for token in tokens(ROOT / "docs" / name) if token.info == language)


def anchors(page):
    """The names that GitHub gives to a page's headings."""
    pairs = zip(tokens(page), tokens(page)[1:], strict=False)
    titles = (text.content for opening, text in pairs if opening.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def leads_somewhere(page, link):
    target = (page.parent / unquote(link.path)).resolve() if link.path else page
    return target.exists() and (not link.fragment or link.fragment in anchors(target))


def unknown_words(line):
    """The commands and options in the words after `cairn` that Cairn does not have."""
    command, known = app.cairn, {"--help"}
    for word in re.sub(r"\"[^\"]*\"|'[^']*'", "TEXT", line).split():
        known |= {name for option in command.params for name in (*option.opts, *option.secondary_opts)}
        if isinstance(command, click.Group) and re.fullmatch(r"[a-z][a-z|-]*", word):
            group = command
            for name in word.split("|"):
                if not (command := group.get_command(None, name)):
                    yield name
                    return
        yield from set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", word)) - known


@pytest.mark.skipif(os.name == "nt" or not shutil.which("sh"), reason="the examples are for a POSIX shell")
def test_getting_started_runs_and_does_what_it_says(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    script = examples("getting-started.md", "sh")
    done = subprocess.run(["sh", "-ec", script], cwd=tmp_path, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr
    before, _, after = done.stdout.partition("1 added, 1 superseded. It changes code cited by 1 memory")
    assert "gotcha fresh" in before and "now stale" in after
    teammates = after.rpartition("merge.cairn.driver")[0].partition("merge.cairn.driver")[2]
    assert "30 minutes" in teammates and "8 hours" not in teammates
    assert not subprocess.check_output(["git", "status", "--porcelain"], cwd=tmp_path / "teammate")


@pytest.mark.parametrize("typed, offered", [("cairn sea", "search"), ("cairn review a", "accept")])
def test_the_shell_completes_commands(typed, offered):
    asked = {"_CAIRN_COMPLETE": "bash_complete", "COMP_WORDS": typed, "COMP_CWORD": str(typed.count(" "))}
    assert cairn_process(env=os.environ | asked).out == f"plain,{offered}\n"


def test_the_library_example_runs(repo, capsys):
    exec(examples("library.md", "python"), {})
    assert "Workers are capped at 16." in capsys.readouterr().out


@each_page
def test_every_relative_link_leads_somewhere(page):
    targets = filter(None, (token.attrGet("href") or token.attrGet("src") for token in tokens(page)))
    links = [link for link in map(urlsplit, targets) if not link.scheme]
    assert [link.geturl() for link in links if not leads_somewhere(page, link)] == []


@each_page
def test_every_command_and_option_that_is_named_exists(page):
    code = [token.content for token in tokens(page) if token.type in ("fence", "code_inline")]
    lines = [line for text in code for line in INVOCATION.findall(text.replace("\\\n", " "))]
    lines += [text for text in code if re.fullmatch(".* --.*", text) and text.split()[0] in app.COMMANDS]
    assert [(line, word) for line in lines for word in unknown_words(line)] == []


def test_a_command_or_option_that_does_not_exist_would_be_noticed():
    lines = INVOCATION.findall("$ cairn serch\nA=1 cairn review list|drop && cairn sync --no | sort -r")
    assert [word for line in lines for word in unknown_words(line)] == ["serch", "drop", "--no"]
    assert list(unknown_words("save 'a --b' --kind fact --json --nope")) == ["--nope"]


def test_the_command_reference_is_current():
    assert reference.PAGE.read_text(encoding="utf-8") == reference.page(), "run `python -m tests.reference`"
