"""Lists the files beside a case's own that it imports, without running any of them.

Takes the file, the function's name and its params as JSON. Prints a JSON list of paths, or a string
that says why the function cannot be a case. It runs as a script, in any Python from 3.10.
"""

import ast
import difflib
import json
import sys
from collections.abc import Iterator
from pathlib import Path

# Gridmark gives these to a function that takes them.
SUPPLIED = ("device", "seed")


class Refusal(Exception):
    pass


def import_root(path: Path) -> Path:
    """The first folder above the file that is no package."""
    folder = path.parent
    while (folder / "__init__.py").is_file() and folder != folder.parent:
        folder = folder.parent
    return folder


def files_of_module(root: Path, parts: list[str]) -> Iterator[Path]:
    for count in range(len(parts) + 1):
        stem = root.joinpath(*parts[:count])
        candidates = [stem / "__init__.py"]
        if count > 0:
            candidates += [Path(f"{stem}.py"), *stem.parent.glob(f"{stem.name}.*so")]
        yield from filter(Path.is_file, candidates)


def imported_files(path: Path, tree: ast.Module, roots: list[Path]) -> Iterator[Path]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            modules, starts = [alias.name for alias in node.names], roots
        elif isinstance(node, ast.ImportFrom):
            modules = [f"{node.module or ''}.{alias.name}".strip(".") for alias in node.names]
            starts = list(path.parents[node.level - 1 : node.level]) if node.level else roots
        else:
            continue
        for root in starts:
            for module in modules:
                yield from files_of_module(root, module.split("."))


def check_function(path: Path, tree: ast.Module, name: str, params: list[str]) -> None:
    """Refuses only what is sure to fail. A name that is bound in another way is tried later."""
    functions = {node.name: node for node in tree.body if isinstance(node, ast.FunctionDef)}
    function = functions.get(name)
    if function is None:
        text = ast.dump(tree)
        if repr(name.split(".")[0]) in text or "name='*'" in text or "id='globals'" in text:
            return
        near = difflib.get_close_matches(name, functions, 1)
        hint = f"did you mean '{near[0]}'?" if near else f"it has {', '.join(functions) or 'none'}"
        raise Refusal(f"{path} has no function '{name}'; {hint}")
    if function.decorator_list:
        return
    where, signature = f"{path}:{function.lineno}: {name}", function.args
    taken = [argument.arg for argument in signature.args + signature.kwonlyargs]
    if signature.kwarg is None and (unknown := [key for key in params if key not in taken]):
        raise Refusal(
            f"{where} does not take '{unknown[0]}', only: {', '.join(taken) or 'nothing'}"
        )
    required = signature.args[: max(len(signature.args) - len(signature.defaults), 0)]
    keywords = zip(signature.kwonlyargs, signature.kw_defaults, strict=True)
    required += [argument for argument, default in keywords if default is None]
    if missing := [a.arg for a in required if a.arg not in (*params, *SUPPLIED)]:
        raise Refusal(f"{where} needs '{missing[0]}'; give it in 'params', or with --dims")


def scan(path: Path, function: str, params: list[str]) -> list[str]:
    roots = [path.parent, import_root(path)]
    found = [path, *files_of_module(roots[1], list(path.parent.relative_to(roots[1]).parts))]
    for file in found:
        if file.suffix != ".py":
            continue
        try:
            tree = ast.parse(file.read_bytes(), file)
        except (SyntaxError, ValueError) as error:
            line, cause = getattr(error, "lineno", None) or 1, getattr(error, "msg", error)
            raise Refusal(f"{file}:{line}: {cause}") from error
        except OSError as error:
            raise Refusal(f"{file}: {error.strerror}") from error
        if file == path:
            check_function(path, tree, function, params)
        found += sorted(set(imported_files(file, tree, roots)).difference(found))
    return sorted({str(file) for file in found if file != path})


if __name__ == "__main__":
    try:
        print(json.dumps(scan(Path(sys.argv[1]), sys.argv[2], list(json.loads(sys.argv[3])))))
    except Refusal as refusal:
        print(json.dumps(str(refusal)))
