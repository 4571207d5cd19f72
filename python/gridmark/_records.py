"""Records: from files, from a run of the programs, and as a table of pandas."""

import json
import os
import subprocess
import sys
import warnings
from collections.abc import Iterable
from typing import Any

from gridmark import _core
from gridmark._bench import Result

Record = dict[str, Any]
Path = str | os.PathLike[str]


def load_records(*paths: Path) -> list[Record]:
    """The records of files, as `gridmark compare` reads them."""
    records = []
    for path in paths:
        file = _core.call("read", path=os.fspath(path))
        records += file["records"]
        for warning in file["warnings"]:
            warnings.warn(warning, stacklevel=2)
    return records


def read_records(*sources: Path | Iterable[Record | Result], kind: str | None = "run") -> Any:
    """A DataFrame with a row for each record of the files or lists that is of this kind.

    A nested key is a column such as `device.name`. `median_ns` is always there, and is NaN where
    nothing was timed.
    """
    import pandas

    records: list[Record] = []
    for source in sources:
        items = load_records(source) if isinstance(source, str | os.PathLike) else source
        records += (item.record if isinstance(item, Result) else item for item in items)
    frame = pandas.json_normalize([r for r in records if kind in (None, r.get("kind"))])
    first = ["name", "status", "verified", "time_ns.median", "id", "commit", "timestamp"]
    frame = frame.reindex(columns=first + [name for name in frame.columns if name not in first])
    frame.insert(3, "median_ns", frame["time_ns.median"].astype(float))
    frame["verified"] = frame["verified"].eq(True)
    frame["timestamp"] = pandas.to_datetime(frame["timestamp"], utc=True, errors="coerce")
    return frame


def run(suite: Path, *flags: Path) -> list[Result]:
    """`gridmark run SUITE FLAGS...`, in which Python cases default to this environment.

    Each case runs in a worker with a timeout. One that fails raises nothing: see its `status`.
    """
    root = _core.installation()
    if root is None:
        raise _core.Error("Gridmark's programs were not found; put them in PATH")
    command: list[Path] = [root / "bin/gridmark", "run", suite, *flags, "--format", "json"]
    environment = {"GRIDMARK_PYTHON": sys.executable, **os.environ}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if not done.stdout:
        raise _core.Error(done.stderr.strip().removeprefix("error: "))
    return [Result(r) for r in json.loads(done.stdout)["records"] if r["kind"] == "run"]
