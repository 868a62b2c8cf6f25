"""The checker's own test: pages that it must fault."""

from pathlib import Path

from tests.manual.pages import read_page
from tests.manual.reader import follow_page

REQUEST = '```json\n{"inputs": {"x": 1}, "outputs": ["x"]}\n```\n'
REPLY = '```json reply\n{"outputs": {"x": {"dtype": "float32", "shape": [], "data": [1]}}}\n```\n'
FAULTY = [
    "Run:\n\n    make it\n",
    "```\ntrue\n```\n",
    "```bash\ntrue\n```\n",
    "```text\ncurl http://127.0.0.1:8080/healthz\n```\n",
    "```sh by=nothing\ntrue\n```\n",
    "```sh needs=luck\ntrue\n```\n",
    "```sh skip\ntrue\n```\n",
    "```json reply\n{}\n```\n",
    "```sh\nfalse | cat\ntrue\n```\n",
    "- In a list:\n  ```sh\n  false\n  ```\n",
    "```sh\nmake no-such-target\n```\n",
    "```sh fails\ntrue\n```\n",
    "```sh\ncurl http://127.0.0.1:8080/nothing || true\n```\n",
    "```sh server\ngradserve --no-such-flag\n```\n",
    "```python\nraise SystemExit(1)\n```\n",
    "```json\n{}\n```\n",
    REQUEST + REPLY.replace("[1]", "[2]"),
    "```sh\necho a 1.5 b\n```\n```text output\n... 1.6 b\n```\n",
    "```sh\necho a 1.5 b\n```\n```text output\na 1.5\n```\n",
]
SOUND = [
    REQUEST + REPLY,
    "```sh\nmake test  # left out\necho a 1.50001 b c\n```\n```text output\na  1.5 ... c\n```\n",
    "```sh server\ngradserve --port 9000 --api-key k\n```\n"
    "```sh\ncurl localhost:8080/v1/ops\n```\n```text output\n...KEY...\n```\n",
]


def check_rules(build: Path) -> list[str]:
    sections = FAULTY + SOUND
    page = read_page("rules", "".join(f"# Section\n\n{text}\n" for text in sections), {"test"})
    found = page.problems + follow_page(build, page, [])
    lines = [int(problem.split(":")[1]) for problem in found]
    problems, first = [], 0
    for text in sections:
        last = first + text.count("\n") + 3
        if any(first < line <= last for line in lines) != (text in FAULTY):
            problems.append(f"the checker is wrong about:\n{text}")
        first = last
    return problems
