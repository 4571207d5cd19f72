"""Adds the measuring core, which CMake builds, to the package."""

import os
import shutil
import tempfile
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.build_py import build_py

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("GRIDMARK_BUILD", HERE.parent / "build"))
PLACES = [HERE / "gridmark/lib", BUILD / "share/gridmark/python/gridmark/lib"]


class BuildWithCore(build_py):
    def run(self) -> None:
        super().run()
        # Without it, the package looks for the core beside Gridmark's programs.
        if core := next((place for place in PLACES if place.is_dir()), None):
            shutil.copytree(core, Path(self.build_lib) / "gridmark/lib", dirs_exist_ok=True)


class ForThisPlatform(Distribution):
    def has_ext_modules(self) -> bool:
        return True


# An installation's folder may be read-only, and a checkout should stay clean.
with tempfile.TemporaryDirectory() as scratch:
    setup(
        cmdclass={"build_py": BuildWithCore},
        distclass=ForThisPlatform,
        options={"build": {"build_base": scratch}},
    )
