"""Packs a portable installation as a wheel.

build_wheel.py PREFIX OUTPUT_FOLDER

pip puts the programs in the environment's bin and the rest in its share, as any installation has
them. So they start without Python, and find NVIDIA's wheels in the same prefix.
"""

import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

# The Python package's core takes Debian's shared Abseil, which needs this glibc.
TAG = "py3-none-manylinux_2_34_x86_64"
# Wide ranges, since PyTorch and JAX pin some of these.
NVIDIA_WHEELS = [
    f"nvidia-cuda-{name}>=13,<14" for name in ("nvcc", "cupti", "nvdisasm", "cuobjdump")
]
SUMMARY = "Finds the kernels that a GPU compiler change made slower, and why"


def metadata(project: dict[str, str], extras: dict[str, list[str]]) -> str:
    lines = [
        "Metadata-Version: 2.1",
        f"Name: {project['name']}",
        f"Version: {project['version']}",
        f"Summary: {SUMMARY}",
        "License: Apache-2.0 WITH LLVM-exception",
        f"Requires-Python: {project['requires-python']}",
        *(f"Requires-Dist: {wheel}" for wheel in NVIDIA_WHEELS),
    ]
    for extra, wheels in extras.items():
        lines.append(f"Provides-Extra: {extra}")
        lines += [f'Requires-Dist: {wheel}; extra == "{extra}"' for wheel in wheels]
    return "\n".join(lines) + "\n"


def entry_points(groups: dict[str, dict[str, str]]) -> str:
    return "".join(
        f"[{group}]\n" + "".join(f"{name} = {value}\n" for name, value in entries.items())
        for group, entries in groups.items()
    )


def main() -> None:
    prefix, output = map(Path, sys.argv[1:])
    package = prefix / "share/gridmark/python"
    project = tomllib.loads((package / "pyproject.toml").read_text())["project"]
    stem = f"{project['name']}-{project['version']}"
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        shutil.copytree(package / "gridmark", root / "gridmark")
        shutil.copytree(prefix / "bin", root / f"{stem}.data/scripts")
        shutil.copytree(prefix / "share", root / f"{stem}.data/data/share")
        info = root / f"{stem}.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(metadata(project, project["optional-dependencies"]))
        (info / "entry_points.txt").write_text(entry_points(project["entry-points"]))
        (info / "WHEEL").write_text(f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {TAG}\n")
        subprocess.run([sys.executable, "-m", "wheel", "pack", root, "-d", output], check=True)


if __name__ == "__main__":
    main()
