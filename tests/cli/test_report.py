"""The dashboard, as headless Chromium shows it from a file."""

import html
import json
import random
import re
import shlex
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import pytest
from conftest import (
    BUILD,
    call,
    gridmark,
    gridmark_json,
    history_with_a_step,
    record,
    runs_of,
    write,
    write_records,
)

NAME = "tensor<4xf32> </script><img src=x onerror=alert(1)>"

# Goes through the steps, each an address or a script, and leaves what it saw in the document.
WALK = """<script>(async () => {
  const seen = [];
  for (const step of STEPS) {
    if (step.startsWith("js:")) eval(step.slice(3));
    else history.replaceState(null, "", "#" + step);
    await new Promise((done) => setTimeout(done, 10));  // A click draws the page anew by itself.
    await render();
    const main = document.querySelector("main");
    const texts = (selector) => [...main.querySelectorAll(selector)].map((one) => one.innerText);
    seen.push({
      address: location.hash.slice(1), html: main.innerHTML, text: main.innerText,
      sections: texts("section"), tile_texts: texts(".tiles > *"), row_texts: texts("tbody tr"),
      charts: Object.fromEntries(Object.values(Chart.instances).map(({canvas, scales, data}) =>
        [canvas.ariaLabel, {x: [scales.x.min, scales.x.max], y: [scales.y.min, scales.y.max],
          sets: Object.fromEntries(data.datasets.map((set) => [set.label, set.data]))}])),
    });
  }
  document.body.append(element("output", {}, JSON.stringify(seen)));
})()</script>"""


@dataclass
class Page:
    address: str
    html: str
    text: str
    sections: list
    tile_texts: list
    row_texts: list
    charts: dict

    def card(self, title):
        return next((text for text in self.sections if text.startswith(title)), "")

    def tile(self, caption):
        (figure,) = [text.split("\n")[0] for text in self.tile_texts if caption in text]
        return figure

    def row(self, name):
        (text,) = [text for text in self.row_texts if text.split("\t")[0] == name]
        return text

    def verdicts(self):
        """Those of the command that the page offers."""
        command = shlex.split(re.search(r"gridmark (compare .*)", self.text).group(1))
        return {case["name"]: case["verdict"] for case in gridmark_json(*command, code=1)["cases"]}

    def sparklines(self):
        lines = re.findall(r'points="([^"]*)"', self.html)
        return [[-float(point.split(",")[1]) for point in line.split()] for line in lines]


def show(*steps):
    """What the page shows after each step. One browser does them all, as its start is slow."""
    walk = WALK.replace("STEPS", json.dumps(steps).replace("<", "\\u003c"))
    page = Path("site/index.html").read_text().replace("</body>", walk + "</body>")
    flags = [
        "--no-sandbox",
        "--no-first-run",
        "--disable-background-networking",
        "--user-data-dir=profile",
        "--enable-logging=stderr",
        "--virtual-time-budget=5000",
    ]
    address = write("site/walk.html", page).as_uri()
    result = call("chromium", "--headless", *flags, "--dump-dom", address)
    assert not re.findall(r":CONSOLE.*", result.stderr)
    seen = re.search(r"<output[^>]*>(.*)</output>", result.stdout, re.DOTALL).group(1)
    return [Page(**page) for page in json.loads(html.unescape(seen))]


def report(records, *flags):
    gridmark("history", "add", "h.db", write_records("r.jsonl", records))
    gridmark("report", "h.db", "-o", "site", *flags)


def series(name, levels, code=None, **fields):
    """A case with a little noise. Its code changes with its level. A field may be a function."""
    noise = random.Random(name)
    return [
        record(name, i, level * noise.gauss(1, 0.002), binary_hash=code or f"b{level}")
        | {key: value(i) if callable(value) else value for key, value in fields.items()}
        for i, level in enumerate(levels)
        if level
    ]


def card(uuid, device="h100"):
    return {"name": device, "uuid": uuid}


def percent(text):
    return float(text.replace("\N{MINUS SIGN}", "-").rstrip("%"))


def test_the_first_screen_says_what_got_slower_and_since_when():
    records = history_with_a_step([NAME, "also"], ["steady"])
    records += [record("gone", i, 70, device={"name": "mi300x"}) for i in range(50)]
    records += [
        record("broken", 58, 9),
        record("broken", 59, 0, status="crash", error="<b>fault</b>", samples_ns=[]),
    ]
    report(records, "--suite", "nightly.toml")
    first, filtered, case = show("", "q=also", "case=id-also")
    assert "<img" not in first.html and "<b>fault" not in first.html
    for phrase in ["2 cases got slower since c40", NAME, "<b>fault</b>"]:
        assert phrase in first.text
    assert "mi300x" in first.card("Devices that did not report")
    assert not re.search(r'(src|href)="(https?:)?//', Path("site/index.html").read_text())
    assert "1 case got slower" in filtered.text
    assert len(case.charts["Median time"]["sets"]["Median time"]) == 60
    assert re.search(r"gridmark run nightly.toml .*id-also", case.text)


def test_every_page_shows_real_records():
    (run, *_) = [
        r
        for r in runs_of("quick", "--device", "cpu", "--baseline", "-o", "r.jsonl")
        if "time_ns" in r["baseline"]
    ]
    gridmark("report", "r.jsonl", "-o", "site")
    others = ["changes", "trends", "commits", "models", "roofline", "failures"]
    case, baseline, compiled, *rest = show(
        f"case={run['id']}", *(f"page={page}" for page in ["baseline", "compile", *others])
    )
    assert run["kernels"][-1]["name"] in case.text
    model = run["name"].split()[0]
    assert model in baseline.text and model in compiled.text
    assert all(page.text for page in rest)


def test_an_empty_history_has_a_page_but_an_empty_file_is_refused():
    gridmark("history", "add", "h.db", write("empty.jsonl", ""))
    gridmark("report", "h.db", "-o", "site")
    assert all("nothing to show yet" in page.text for page in show("", "page=commits"))
    assert "no records to report" in gridmark("report", "empty.jsonl", "-o", "none", code=2).stderr
    gridmark("report", "missing.jsonl", "-o", "none", code=2)
    assert not Path("none").exists()


def test_a_report_that_is_cut_short_leaves_the_old_one_whole():
    def add(commit):
        kernels = [{"name": "long" * 2000, "median_ns": commit}]  # Too much for one file.
        records = [record(f"k{i}", commit, 1000, kernels=kernels) for i in range(450)]
        gridmark("history", "add", "h.db", write_records("r.jsonl", records))

    def data():
        return {path.name: path.read_bytes() for path in Path("site/gridmark-data").glob("*.js")}

    add(1)
    gridmark("report", "h.db", "-o", "site")
    old = data()
    add(2)
    # The page is written last, and is the only file that is over this limit.
    limit = f"--fsize={Path('site/index.html').stat().st_size - 10_000}"
    cut = call("prlimit", limit, BUILD / "bin/gridmark", "report", "h.db", "-o", "site", code=None)
    assert cut.returncode != 0 and old and old.items() < data().items()
    assert "gridmark run SUITE --id id-k7" in show("case=id-k7")[0].text
    gridmark("report", "h.db", "-o", "site")
    page = Path("site/index.html").read_text()
    assert len(data()) == len(old) and all(name in page for name in data())
    assert show("page=commits")[0].tile("within noise") == "450"


def test_each_regression_is_listed_with_its_cause():
    def compilation(name, i, seconds, registers, spills):
        kernel = {"name": "main", "registers": registers, "spill_bytes": spills, "shared_bytes": 0}
        statistics = dict.fromkeys(["cpu_time_ns", "wall_time_ns"], seconds * 10**9)
        statistics |= {"peak_memory_bytes": 1, "binary_bytes": 900, "kernels": [kernel]}
        return record(name, i, 0, kind="compile", samples_ns=[], compile=statistics)

    def driver(i):
        return "580" if i < 25 else "590"

    def kernels(i):
        times = {"first": 40_000, "_Z6secondILi32EEvPf": 60_000 if i < 10 else 80_000}
        return [{"name": name, "median_ns": ns} for name, ns in times.items()]

    records = series("coded", [1e5] * 10 + [1.2e5] * 30, kernels=kernels)
    records += series("driven", [1e5] * 25 + [1.1e5] * 15, code="same", driver=driver)
    records += series("lately", [1e5] * 38 + [1.25e5] * 2)
    records += series("unnamed", [1e5] * 38 + [1.25e5] * 2, binary_hash="")
    for i in range(3):
        records += series(f"undone{i}", [1e5] * 12 + [1.3e5] * 10 + [1e5] * 18)
    records += series("improved", [1e5] * 30 + [8e4] * 10)
    failure = {"status": "timeout", "samples_ns": []}
    records += [r | failure if i % 9 == 4 else r for i, r in enumerate(series("shaky", [1e5] * 40))]
    for i in range(40):
        records.append(compilation("tedious", i, 1 if i < 20 else 2, 40, 0))
        records.append(compilation("hungry", i, 1, *((40, 0) if i < 39 else (60, 16))))
    report(records)
    first, reverts, case, coded = show(
        "", "page=changes&kind=reverts", "case=id-driven", "case=id-coded"
    )
    assert "second<32>" in coded.text and "_Z" not in coded.text

    lasting = first.card("Slower, and it has lasted")
    assert "Since c10" in lasting and "second<32> time 60.00 µs → 80.00 µs" in lasting
    assert "driven" not in lasting and "undone" not in lasting
    assert not re.search(r"\d us\b", first.text)
    environment = first.card("Slower because of the environment")
    assert "driven" in environment and "580 to 590" in environment
    assert [p["x"] for p in case.charts["Median time"]["sets"]["Driver changed"]] == [25] * 3
    # The latest commit has the binary of the one before, but that one changed it.
    assert re.search(r"Since c38.*\s+lately\n.*\n.*code changed", lasting)
    assert re.search(r"Since c38[\s\S]*unnamed", first.card("Slower lately"))
    assert "same binary" not in first.text
    compiled = first.card("Compile time, registers")
    for phrase in ["registers 40 → 60", "spills 0 B → 16 B", "compile time 1 s → 2 s"]:
        assert phrase in compiled
    assert "shaky" in first.card("Flaky") and first.tile("flaky") == "1"
    assert first.tile("speed-ups") == "1"
    assert "3 changes" in reverts.text and "Undoes the change at c12" in reverts.text


def test_a_cases_own_mark_has_the_last_word_on_a_fresh_slowdown():
    levels = [1e5] * 38 + [1.25e5] * 2
    report(series("mine", levels, binary_hash="") + series("other", levels, binary_hash=""))
    gridmark("history", "mark", "h.db", "c38", "mine", "--state", "open", "--note", "Not this one")
    gridmark("history", "expect", "h.db", "c38")
    gridmark("report", "h.db", "-o", "site")
    lately = show("")[0].card("Slower lately")
    assert "mine" in lately and "other" not in lately


def test_charts_show_the_step_whatever_else_happened():
    levels = [1e5] * 8 + [1.1e5] * 392
    records = series("old", levels)
    records[200]["samples_ns"] = [5e6] * 3
    records[-1]["samples_ns"] = [1.1e5 + i for i in range(20)] + [9e6]
    records += series("brief", [1e5] * 20 + [7e4] * 8 + [1e5] * 372)
    report(records)
    first, faster, case, whole, trends, recent = show(
        "",
        "page=changes&kind=faster",
        "case=id-old",
        "case=id-old&scale=full",
        "page=trends",
        "case=id-old&last=50",
    )
    for line in [*first.sparklines()[:2], *faster.sparklines()]:
        assert sum(abs(height - line[0]) > 10 for height in line) >= 5
    history = case.charts["Median time"]
    assert 9e4 < history["y"][0] < history["y"][1] < 1.2e5
    assert [point["x"] for point in history["sets"]["Off the scale"]] == [200]
    assert "Off the scale: 1 point, at 5 ms" in case.text
    assert case.charts["Distribution of the samples"]["x"][1] < 1.2e5
    assert whole.charts["Median time"]["y"][1] > 5e6
    assert trends.charts["Geometric mean of h100"]["y"][1] < 1.2
    assert recent.charts["Median time"]["x"] == pytest.approx([350, 399], abs=1)


def test_the_geometric_mean_moves_only_with_real_changes():
    def pool(i):
        return card(f"GPU-{i * 7 % 3}", "pool")

    def swapped(i):
        return card("GPU-a" if i < 15 else "GPU-b", "swapped")

    skip = {"status": "skipped", "skip_reason": "unchanged", "samples_ns": []}
    records = series("slowed", [1e3] * 20 + [1.21e3] * 20, tags=["gemm"])
    records += [r | skip if i else r for i, r in enumerate(series("skipped", [5e4] * 40))]
    records += series("leaves", [9e6] * 10) + series("comes", [0] * 30 + [7] * 10)
    speeds = [1e5 * (1, 1.2, 0.9)[i * 7 % 3] for i in range(40)]
    records += series("pooled", speeds, code="same", device=pool)
    records += series("moved", [1e5] * 15 + [1.2e5] * 25, code="same", device=swapped)
    report(records)
    trends, pooled, moved = show("page=trends", "case=id-pooled", "case=id-moved")

    def means(group):
        return [point["y"] for point in trends.charts[f"Geometric mean of {group}"]["sets"][""]]

    assert means("gemm") == pytest.approx([1] * 20 + [1.21] * 20, rel=0.015)
    assert means("h100") == pytest.approx([1] * 20 + [1.1] * 20, rel=0.015)
    assert means("pool") == pytest.approx([1] * 40, rel=0.015)
    assert trends.charts["Geometric mean of swapped"]["y"] == pytest.approx([1, 1], rel=0.015)
    sets = pooled.charts["Median time"]["sets"]
    assert {"GPU-0", "GPU-1", "GPU-2"} <= set(sets) and "Card changed" not in sets
    assert "Card changed at c15: GPU-a → GPU-b" in moved.text


def test_any_two_commits_are_compared():
    skip = {"status": "skipped", "skip_reason": "unchanged", "samples_ns": []}
    records = series("slowed", [1e5] * 30 + [1.2e5] * 50)
    records += series("spiked", [1e5] * 70 + [1.5e5] + [1e5] * 9, binary_hash=str)
    records += series("just faster", [0] * 78 + [1e5, 8e4])
    records += series("steady", [1e5] * 80) + series("new", [0] * 40 + [1e5] * 40)
    records += [r | skip if i else r for i, r in enumerate(series("skipped", [5e4] * 80))]
    records += series(
        "pooled", [1e5, 1.2e5] * 40, code="same", device=lambda i: card(f"GPU-{i % 2}")
    )
    odd = f"-it's $HOME & {NAME}"
    report([r | {"commit": odd} if r["commit"] == "c5" else r for r in records])
    forwards, backwards, unknown, latest = show(
        f"page=commits&base={quote(odd)}&new=c70",
        f"page=commits&base=c70&new={quote(odd)}",
        "page=commits&base=nope",
        "page=commits",
    )
    assert re.search(r"slower: changed at c30\s+other code", forwards.row("slowed"))
    assert "faster" in backwards.row("slowed")
    assert "faster: changed at c79" in latest.row("just faster")
    assert "unsure" in forwards.row("spiked") and forwards.tile("slower") == "1"
    assert re.search(r"within noise\s+same code", forwards.row("skipped"))
    assert "within noise" in forwards.row("pooled") and "other card" in forwards.row("pooled")
    assert "only in new" in forwards.row("new")
    mean = percent(forwards.tile("geometric mean of 5"))
    assert mean == pytest.approx(100 * ((1.2 * 1.5) ** 0.2 - 1), abs=0.5)
    assert "No one measured commit is named nope" in unknown.text
    assert "<img" not in forwards.html and forwards.verdicts()["slowed"] == "regressed"


def test_two_compilers_or_devices_are_compared_by_model():
    def run(model, compiler, device, ns):
        target = {"h100": "sm_90a", "mi300x": "gfx942"}[device]
        name = f"{model} {target} by {compiler} @ {device}"
        return record(name, 0, ns, device={"name": device}, target=target)

    records = [run("gemm", "nvcc", "h100", 1000), run("gemm", "triton", "h100", 2000)]
    records += [run("conv", "nvcc", "h100", 1000), run("conv", "triton", "h100", 1125)]
    records += [run("scan", "nvcc", "h100", 500), run("gemm", "hipcc", "mi300x", 800)]
    report(records)
    compilers, devices = show("page=models", "page=models&base_device=h100&new_device=mi300x")
    assert compilers.tile("triton against nvcc, geometric mean of 2") == "+50.0%"
    assert "+100%" in compilers.row("gemm") and "scan" in compilers.card("Only nvcc")
    assert compilers.verdicts()["gemm"] == "regressed"
    assert percent(devices.tile("geometric mean of 1")) == -20
    assert "nvcc → hipcc" in devices.row("gemm") and "conv" in devices.card("Only h100")


def test_commits_have_their_authors_and_users_text_stays_text():
    subjects = {20: f"Unmeasured {NAME}", 21: f"Retile {NAME} <!--"}
    stream = ""
    for i in range(40):
        subject = subjects.get(i, f"Step {i}")
        stream += (
            f"commit refs/heads/main\ncommitter Author &amp; Co{i} <a@example.org> {i} +0000\n"
        )
        stream += f"data {len(subject)}\n{subject}\n"
    call("git", "init", "-q", "-b", "main", "repo")
    call("git", "-C", "repo", "fast-import", "--quiet", input=stream)
    names = call("git", "-C", "repo", "rev-list", "--reverse", "main").stdout.split()
    levels = [1e5] * 20 + [0] + [1.2e5] * 19
    fields = {"commit": names.__getitem__, "tags": [NAME], "device": card(NAME, NAME)}
    records = [r for name in ["linked", "scripted"] for r in series(name, levels, **fields)]
    gridmark("history", "add", "h.db", write_records("r.jsonl", records), "--repo", "repo")
    url = 'https://example.org/7?a="b"&c=<d>'
    gridmark(
        "history",
        "mark",
        "h.db",
        names[21],
        "linked",
        "--state",
        "open",
        "--link",
        url,
        "--note",
        NAME,
    )
    gridmark("report", "h.db", "-o", "site", "--title", NAME)

    pick = """js:const box = document.querySelector(".picker input");
              box.value = "co21 retile";
              box.dispatchEvent(new Event("input"));
              box.dispatchEvent(new KeyboardEvent("keydown", {key: "Enter", bubbles: true}));"""
    script = (
        'js:openChanges.find((one) => !one.state).link = "javascript:alert(1)";'
        'openChanges.forEach((one) => (one.state = "open"));'
    )
    pages = show("", script, "page=commits", pick, "page=trends", "page=changes", "case=id-linked")
    first, scripted, _, picked, *_ = pages
    assert f"{subjects[21]} · Author &amp; Co21" in first.text
    assert "1 unmeasured commit before it" in first.text
    assert subjects[20] in html.unescape(first.html)
    assert f"open {NAME} example.org/7" in first.text
    assert "javascript:alert(1)" in scripted.text
    links = {html.unescape(href) for href in re.findall(r'href="([^#"][^"]*)"', scripted.html)}
    assert links == {url}
    assert f"base={names[21]}&new={names[39]}" in picked.address
    assert all("<img" not in page.html for page in pages)
