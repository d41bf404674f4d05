"""Every link in the manual leads somewhere."""

import re

import pytest
from harness import REPOSITORY

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    links = re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose(page))
    assert links
    for name, anchor in links:
        target = page.parent / name if name else page
        assert target.exists() and (not anchor or anchors(target).count(anchor) == 1), anchor
