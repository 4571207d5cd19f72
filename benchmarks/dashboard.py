#!/usr/bin/env python3
"""Times `gridmark report` on a history, and how long Chromium takes to show each of its pages."""

import argparse
import json
import os
import re
import signal
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from urllib.parse import quote

GRIDMARK = Path(__file__).resolve().parent.parent / "build/bin/gridmark"
# Chromium opens a blank page first and waits this long, so that its start is not in the figures.
START_SECONDS = 5
GIVE_UP_SECONDS = 60
# It logs the time since the navigation began, once the frame that has the page has been drawn.
PROBE = """<script>
(function wait() {
  if (!document.querySelector("main :is(h1, h2)")) return setTimeout(wait, 5);
  requestAnimationFrame(() => setTimeout(() => console.log("shown after", performance.now())));
})();
</script>"""


def seconds_to_show(page: Path, view: str, scratch: Path) -> float:
    start = scratch / "start.html"
    target = json.dumps(f"{page.as_uri()}#{view}")
    start.write_text(
        f"<script>setTimeout(() => location = {target}, {1000 * START_SECONDS})</script>"
    )
    command = [
        *("timeout", str(GIVE_UP_SECONDS), "chromium", "--headless", "--no-sandbox"),
        *("--no-first-run", "--disable-background-networking", "--enable-logging=stderr"),
        *("--window-size=1280,800", f"--user-data-dir={tempfile.mkdtemp(dir=scratch)}"),
        start.as_uri(),
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, process_group=0) as browser:
        try:
            for line in browser.stderr or []:
                if shown := re.search(r"shown after ([\d.]+)", line):
                    return float(shown[1]) / 1000
        finally:
            os.killpg(browser.pid, signal.SIGKILL)
    raise SystemExit(f"Chromium did not show #{view}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("history", type=Path, help="history_scale.py can make one")
    parser.add_argument("-o", "--output", type=Path, help="keep the dashboard in this folder")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        scratch = Path(name)
        site = (arguments.output or scratch / "site").resolve()
        start = time.perf_counter()
        report = subprocess.Popen([GRIDMARK, "report", arguments.history, "-o", site])
        _, status, usage = os.wait4(report.pid, 0)
        if status != 0:
            raise SystemExit("gridmark report failed")
        print(
            f"report: {time.perf_counter() - start:.0f} s,",
            f"{usage.ru_utime + usage.ru_stime:.0f} s of CPU time, {usage.ru_maxrss / 1e6:.2f} GB",
        )
        text = (site / "index.html").read_text()
        size = sum(path.stat().st_size for path in site.rglob("*") if path.is_file())
        print(f"site: {size / 1e6:.0f} MB, of which index.html has {len(text) / 1e6:.1f} MB")

        page = scratch / "timed.html"
        page.write_text(text.replace("</body>", f"{PROBE}</body>"))
        (scratch / "gridmark-data").symlink_to(site / "gridmark-data")
        summary = json.loads(text.split('id="summary">')[1].split("</script>")[0])
        first = summary["commits"][0]["name"]
        views = {
            "first screen": "",
            "a case": f"case={summary['runs'][0]['id']}",
            "the first commit against the last": f"page=commits&base={quote(first)}",
            "trends": "page=trends",
        }
        for title, view in views.items():
            times = [seconds_to_show(page, view, scratch) for _ in range(arguments.repeats)]
            print(f"{title}: {statistics.median(times):.2f} s, at most {max(times):.2f} s")


if __name__ == "__main__":
    main()
