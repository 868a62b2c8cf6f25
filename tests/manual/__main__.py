"""Run what the README, docs/ and examples/ show: python3 -m tests.manual BUILD [PAGE]...

With no pages named it checks everything, and leaves the server's OpenAPI description and all the
traffic in BUILD/manual for validate.mjs.
"""

import json
import os
import sys
import urllib.request
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.manual.clients import check_clients
from tests.manual.images import check_image_examples
from tests.manual.links import broken_links
from tests.manual.pages import INERT, PAGES, ROOT, ci_targets, read_page, unmentioned_examples
from tests.manual.reader import follow_page
from tests.manual.recorder import Exchange, recording
from tests.manual.rules import check_rules
from tests.manual.tour import tour
from tools.serve import serving


def check_beyond_pages(build: Path, traffic: list[Exchange]) -> list[str]:
    with serving(str(build / "gradserve")) as url, recording(url, traffic) as recorder:
        with urllib.request.urlopen(f"{url}/openapi.json", timeout=300) as response:
            document = response.read()
        (build / "manual/openapi.json").write_bytes(document)
        recorder.place = "tests/manual/tour.py"
        problems = tour(recorder.url, json.loads(document))
        recorder.place = "tests/manual/images.py"
        return problems + check_image_examples(recorder.url)


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    build, chosen = Path(sys.argv[1]).resolve(), [Path(name) for name in sys.argv[2:]]
    (build / "manual").mkdir(exist_ok=True)
    os.environ.pop("GRADSERVE_API_KEY", None)
    os.environ["no_proxy"] = "*"
    targets = ci_targets((ROOT / ".ci/run").read_text())
    pages = [read_page(os.path.relpath(file, ROOT), file.read_text(), targets)
             for file in chosen or PAGES]
    problems = [problem for page in pages for problem in page.problems]
    traffic: list[Exchange] = []
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        checks = [pool.submit(follow_page, build, page, traffic) for page in pages]
        if not chosen:
            problems += unmentioned_examples(pages)
            problems += [problem for file in PAGES for problem in broken_links(file)]
            checks += [pool.submit(check_beyond_pages, build, traffic),
                       pool.submit(check_clients, str(build / "gradserve")),
                       pool.submit(check_rules, build)]
        problems += [problem for check in checks for problem in check.result()]
    if not chosen:
        (build / "manual/traffic.jsonl").write_text("".join(json.dumps(x) + "\n" for x in traffic))

    fates = Counter("run" if block.runs else "left to another target" if "by" in block.marks
                    else "not run" for page in pages for block in page.blocks
                    if block.language not in INERT and "sample" not in block.marks)
    print("Blocks in the manual:", ", ".join(f"{count} {fate}" for fate, count in fates.items()))
    if problems:
        sys.exit("\n".join(problems) + "\ntests/manual/pages.py has the rules for code blocks.")


if __name__ == "__main__":
    main()
