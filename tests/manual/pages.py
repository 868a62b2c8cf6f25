"""The code blocks of the manual. The words after a fence say what becomes of each:

    sh, python, js    It is run as written, and must succeed.
      ... fails       It is run, and must end with a status other than 0.
      sh server       It starts a server, moved to a free port of loopback, which the blocks up to
                      the next heading talk to.
      ... by=TARGET   It is not run: `make TARGET`, which .ci/run calls, does the same.
      ... needs=X,Y   It is not run, for want of some of NEEDS.
    json              It is posted to /v1/run.
    json reply        It is what the block before it prints. Numbers may differ by rounding.
    text output       The same as text, in which "..." stands for anything.
    json sample, and the languages in INERT, are left alone.

In a block that is run, a line `make TARGET` is left out if .ci/run calls that target.
"""

import re
import textwrap
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]

RUN = {"sh", "python", "js"}
INERT = {"text", "c", "glsl", "yaml", "ini", "toml", "make", "diff", "promql", "haproxy"}
NEEDS = {"gpu", "cluster", "docker", "download", "peers", "root", "minutes"}
QUOTES = {"json reply", "text output"}

PART = re.compile(r"^(?P<margin> *)(?P<fence>```+|~~~+)(?P<info>.*)\n"
                  r"(?P<body>(?:.*\n)*?)(?P=margin)(?P=fence)$"
                  r"|^(?P<heading>#+ )|(?<=\n\n)(?P<indented>(?:    |\t)\s*\S)", re.MULTILINE)
MAKE = re.compile(r"^\s*(?:\w+=\S+ +)*make +([\w-]+)[^;&|\n]*$", re.MULTILINE)
COMMAND = re.compile(r"^\s*(\$ |(make|curl|docker|kubectl|sudo|pip|npm|python3) |examples/\S+ "
                     r"|(build/)?gradserve (--|run |inspect ))", re.MULTILINE)


def ci_targets(script: str) -> set[str]:
    return set(re.findall(r"\bmake +(?:-\S+ +)*([\w-]+)", re.sub(r"(?m)^\s*#.*", "", script)))


@dataclass
class Block:
    place: str
    section: int
    language: str
    marks: dict[str, str]
    text: str
    quote: "Block | None" = None

    @property
    def runs(self) -> bool:
        return self.language in RUN | {"json"} and not self.marks.keys() & {"by", "needs", "sample"}


@dataclass
class Page:
    name: str
    blocks: list[Block] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def complaint(block: Block, targets: set[str]) -> str | None:
    """Say why a block is not accounted for."""
    allowed = {"by", "needs"} | {"sh": {"server", "fails"}, "json": {"sample"}}.get(
        block.language, {"fails"})
    if block.language in INERT:
        return "a command belongs in an sh block" if COMMAND.search(block.text) else None
    if block.language not in RUN | {"json"}:
        return f'a block cannot have the language "{block.language}"'
    if unknown := block.marks.keys() - allowed:
        return f"a block of {block.language} cannot be marked {', '.join(sorted(unknown))}"
    if "by" in block.marks and block.marks["by"] not in targets:
        return f".ci/run does not call make {block.marks['by']}"
    if "needs" in block.marks and not set(block.marks["needs"].split(",")) <= NEEDS:
        return f"needs= takes {', '.join(sorted(NEEDS))}"
    return None


def read_page(name: str, text: str, targets: set[str]) -> Page:
    page, section = Page(name), 0
    for part in PART.finditer(text):
        place = f"{name}:{text.count(chr(10), 0, part.start()) + 1}"
        if part["heading"]:
            section += 1
            continue
        if part["indented"]:
            page.problems.append(f"{place}: a code block must be fenced, and name its language")
            continue
        language, *words = part["info"].split() or [""]
        marks = {key: value for key, _, value in (word.partition("=") for word in words)}
        block = Block(place, section, language, marks, textwrap.dedent(part["body"]))
        if part["info"].strip() in QUOTES:
            if page.blocks and page.blocks[-1].language not in INERT and not page.blocks[-1].quote:
                page.blocks[-1].quote = block
            else:
                page.problems.append(f"{place}: this follows no command or request")
        elif problem := complaint(block, targets):
            page.problems.append(f"{place}: {problem}")
        else:
            if language == "sh" and block.runs:
                block.text = MAKE.sub(lambda m: "" if m[1] in targets else m[0], block.text)
            page.blocks.append(block)
    return page


def unmentioned_examples(pages: list[Page]) -> list[str]:
    """Name each program and request in examples/ that the manual neither uses nor repeats."""
    blocks = [block for page in pages for block in page.blocks]
    commands = "".join(block.text for block in blocks if block.language == "sh")
    requests = [block.text.split() for block in blocks if block.language == "json" and block.runs]
    return [f"examples/{file.name}: no command in the manual runs or posts it"
            for file in sorted(ROOT.glob("examples/*.*"))
            if (file.suffix == ".json" or file.read_bytes().startswith(b"#!"))
            and f"examples/{file.name}" not in commands
            and file.read_text().split() not in requests]
