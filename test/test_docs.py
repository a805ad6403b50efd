import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = [
    code for page in PAGES for code in re.findall(r"(?s)```python\n(.*?)```", page.read_text())
]


@pytest.mark.parametrize("code", EXAMPLES, ids=range(len(EXAMPLES)))
def test_python_examples_print_a_box(code, capsys):
    exec(code, {})
    assert re.match(r"[\d.]+(,[\d.]+){3} ", capsys.readouterr().out)


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def test_links_lead_somewhere():
    for page in (*PAGES, ROOT / "CHANGELOG.md"):
        for link, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
            place = page.parent / link if link else page
            assert place.exists(), f"{page.name}: {link}"
            assert not anchor or anchor in anchors(place), f"{page.name}: {link}#{anchor}"


def test_the_version_is_the_same_everywhere():
    version = re.search(r'version="(.*)"', (ROOT / "setup.py").read_text())[1]
    assert f"<version>{version}</version>" in (ROOT / "package.xml").read_text()
    assert f"\n## {version}\n" in (ROOT / "CHANGELOG.md").read_text()
