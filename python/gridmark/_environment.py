"""Names this Python and its packages, as a record's compiler."""

import hashlib
import platform
import sys
from importlib import metadata

# Those that make or hold a GPU's code.
NAMED = ("torch", "triton", "jax", "jaxlib", "cupy", "numba", "tilelang", "flashinfer", "numpy")


def version() -> str:
    """As in "Python 3.12.3, torch 2.11.0, triton 3.6.0, packages 1f0c9a2e"."""
    packages: dict[str, str] = {}
    # The one that comes first in the path is the one that is imported.
    for distribution in metadata.distributions(path=[folder for folder in sys.path if folder]):
        fields = distribution.metadata
        if fields and "Name" in fields:
            packages.setdefault(fields["Name"].lower().replace("_", "-"), fields["Version"])
    digest = hashlib.sha256(repr(sorted(packages.items())).encode()).hexdigest()[:8]
    # Builds for one vendor have names such as cupy-cuda13x and pytorch-triton-rocm.
    named = [
        f"{name} {packages[name]}"
        for stem in NAMED
        for name in sorted(packages)
        if name.removeprefix("pytorch-").split("-")[0] == stem and name.count("-") < 2
    ]
    return ", ".join([f"Python {platform.python_version()}", *named, f"packages {digest}"])
