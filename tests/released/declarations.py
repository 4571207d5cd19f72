"""Writes a C++ statement for each public name in a release's installed headers.

A statement uses its name as a program could have: it calls a function with arguments of the
released types, or names a field with its type. So it still compiles after a field or a parameter
with a default is added, and no longer after a name, a type or the order of fields has changed.
program/program.cc defines the helpers.
"""

import json
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Node = dict[str, Any]


def read_declarations(include: Path, headers: list[str]) -> Iterator[Node]:
    command = ["clang++-22", "-std=c++20", f"-I{include}", "-fsyntax-only", "-xc++", "-"]
    command += ["-Xclang", "-ast-dump=json", "-Xclang", "-ast-dump-filter=gridmark"]
    source = "".join(f"#include <{header}>\n" for header in headers)
    dump = subprocess.check_output(command, input=source, text=True)
    for text in re.findall(r"^\{$.*?^\}$", dump, re.MULTILINE | re.DOTALL):
        yield json.loads(text)


def children(node: Node, kind: str) -> list[Node]:
    return [child for child in node.get("inner", []) if child.get("kind") == kind]


class Scope:
    """A namespace or a class, as seen from the namespace gridmark."""

    def __init__(self, node: Node, outer: "Scope | None", known: dict[str, dict[str, str]]) -> None:
        self.node = node
        self.name = f"{outer.prefix}{node['name']}" if outer else ""
        self.prefix: str = f"{self.name}::" if outer else ""
        self.is_class = node["kind"] == "CXXRecordDecl"
        # The full names of what may be named briefly here. A namespace spans several headers.
        self.known = known
        self.nested = self.known.setdefault(self.name, {})
        if outer:
            self.nested |= outer.nested
            for enum in children(node, "EnumDecl"):
                if "scopedEnumTag" not in enum:
                    names = [n["name"] for n in children(enum, "EnumConstantDecl")]
                    self.nested |= {name: self.prefix + name for name in names}
            for kind in ("CXXRecordDecl", "EnumDecl", "TypeAliasDecl", "VarDecl"):
                names = [n["name"] for n in children(node, kind) if not n.get("isImplicit")]
                self.nested |= {name: self.prefix + name for name in names}

    def type_of(self, node: Node) -> str:
        written: str = node["type"]["qualType"]
        return re.sub(r"(?<![:\w])\w+", lambda word: self.nested.get(word[0], word[0]), written)

    def public_members(self) -> Iterator[Node]:
        is_public = self.node.get("tagUsed") != "class"
        for member in self.node.get("inner", []):
            if member["kind"] == "AccessSpecDecl":
                is_public = member["access"] == "public"
            elif is_public and not member.get("isImplicit") and not member.get("explicitlyDeleted"):
                yield member

    def calls(self, function: Node) -> Iterator[str]:
        """One with all of the arguments, and one without those that have defaults."""
        signature = self.type_of(function)
        result = re.sub(r"\((?:[^()]|\([^()]*\))*\)[ a-z&]*$", "", signature).strip()
        callee = self.prefix + function["name"]
        if function["kind"] == "CXXConstructorDecl":
            callee = result = self.name
        elif self.is_class and function.get("storageClass") != "static":
            constness = "const " if signature.endswith("const") else ""
            callee = f"An<{constness}{self.name}&>().{function['name']}"
        parameters = children(function, "ParmVarDecl")
        for given in (parameters, [p for p in parameters if "init" not in p]):
            call = f"{callee}({', '.join(f'An<{self.type_of(p)}>()' for p in given)})"
            yield f"{call};" if result in ("void", "auto") else f"Take<{result}>({call});"

    def statements(self) -> Iterator[str]:
        fields = []
        for member in self.public_members():
            kind, name = member["kind"], self.prefix + member.get("name", "")
            if kind == "NamespaceDecl" or member.get("completeDefinition"):
                yield from Scope(member, self, self.known).statements()
            elif kind in ("FunctionDecl", "CXXMethodDecl", "CXXConstructorDecl"):
                if not self.node.get("definitionData", {}).get("isAbstract"):
                    yield from self.calls(member)
            elif kind == "FieldDecl":
                fields.append(member["name"])
                yield f"HasField<{self.type_of(member)}>(&{name});"
            elif kind == "VarDecl":
                yield f"(void){name};"
            elif kind == "TypeAliasDecl":
                yield f"Take<{self.type_of(member)}>(An<{name}>());"
            elif kind == "EnumDecl":
                for constant in children(member, "EnumConstantDecl"):
                    yield f"Take<{name}>({name}::{constant['name']});"
        if fields and self.node["definitionData"].get("isAggregate") and "bases" not in self.node:
            designated = ", ".join(f".{field} = Any()" for field in fields)
            yield f"(void)sizeof({self.name}{{{designated}}});"


def statements(include: Path, headers: list[str]) -> list[str]:
    """Those of each header, after a comment that names it."""
    found = {header: [f"// {header}"] for header in headers}
    known: dict[str, dict[str, str]] = {}
    for root in read_declarations(include, headers):
        if root["kind"] == "NamespaceDecl":
            header = str(Path(root["loc"]["file"]).relative_to(include))
            found[header] += Scope(root, None, known).statements()
    return list(dict.fromkeys(line for lines in found.values() for line in lines))
