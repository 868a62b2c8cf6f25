"""Links within the manual, to files and to headings."""

import re
from pathlib import Path

from tests.manual.pages import ROOT

FENCED = re.compile(r"^ *```.*?^ *```$", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\]\((?!\w+:)([^)#\s]*)(?:#([^)\s]*))?\)")


def prose(page: Path) -> str:
    return FENCED.sub("", page.read_text())


def anchors(page: Path) -> set[str]:
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)}


def broken_links(page: Path) -> list[str]:
    problems = []
    for link in LINK.finditer(re.sub(r"`[^`\n]*`", "", prose(page))):
        target = page.parent / link[1] if link[1] else page
        if not target.exists() or (link[2] and link[2] not in anchors(target)):
            problems.append(f"{page.relative_to(ROOT)}: the link {link[0][2:-1]} leads nowhere")
    return problems
