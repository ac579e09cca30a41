"""Runs each page's `python` and `console` blocks in order, and follows its links.

A page shares one namespace and one folder. In a `console` block, a line that starts with `$ ` is a
command and the rest is sample output. `<!-- not run -->` on the line before a block skips it.
"""

import re
import shlex
import subprocess
from pathlib import Path

import pytest

from tfbivae.cli import main

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("trainers/*.md")])
BLOCK = re.compile(r"^( *<!-- not run -->\n+)?( *)```(\w*)\n(.*?)^\2```$", re.MULTILINE | re.DOTALL)


def examples(text):
    """The language and code of each block to run. Blank lines in front keep its line numbers."""
    for block in BLOCK.finditer(text):
        skipped, indent, language, code = block.groups()
        if not skipped and language in ("python", "console"):
            before = "\n" * text.count("\n", 0, block.start(4))
            yield language, before + re.sub(f"(?m)^{indent}", "", code)


def run_command(line):
    words = shlex.split(line, comments=True)
    if words[0] == "tfbivae" and not {"|", ">", "<", "&&"} & set(words):
        status = main(words[1:])  # in this process, which has paid for TensorFlow's import
    else:
        status = subprocess.run(["bash", "-eo", "pipefail", "-c", line], timeout=600).returncode
    assert status == 0, line


def run_page(page):
    namespace = {"__name__": page.stem}
    for language, code in examples(page.read_text(encoding="utf-8")):
        if language == "python":
            exec(compile(code, page, "exec"), namespace)
        else:
            lines = re.findall(r"^\$ (.+)", code.replace("\\\n", ""), re.MULTILINE)
            assert lines, f"a console block has no line that starts with '$ ': {code.strip()}"
            for line in lines:
                run_command(line)


def pages(wanted=lambda text: True):
    chosen = [page for page in PAGES if wanted(page.read_text(encoding="utf-8"))]
    return pytest.mark.parametrize("page", chosen, ids=lambda page: str(page.relative_to(ROOT)))


@pages(lambda text: any(examples(text)))
def test_examples_run(page, shop_folder):
    run_page(page)


@pytest.mark.parametrize(
    "block",
    ["python\nraise AssertionError", "console\n$ tfbivae nothing", "console\n$ false | cat"],
)
def test_a_broken_example_fails_unless_it_is_marked(block, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(f"```sh\nfalse\n```\n\n<!-- not run -->\n```{block}\n```\n")
    run_page(page)
    page.write_text(f"Text.\n\n```{block}\n```\n")
    with pytest.raises(AssertionError):
        run_page(page)


def prose(page):
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


@pages()
def test_links_lead_to_files_and_headings(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
