#!/usr/bin/env python3
"""Prints a CycloneDX SBOM of the wheel's binary. It compiles nothing.

The crates are those of `cargo tree`. Tools that read `cargo metadata` also list crates that are never built, name
paths of this machine, and miss what is not a crate.
"""

from __future__ import annotations

import json
import re
import subprocess
from pathlib import Path
from typing import Any

Json = dict[str, Any]
ROOT = Path(__file__).resolve().parent.parent


def output(*command: str) -> str:
    return subprocess.check_output(command, cwd=ROOT, text=True)


def find(pattern: str, text: str) -> str:
    found: list[str] = re.findall(pattern, text, re.MULTILINE)
    if not found:
        raise SystemExit(f"packaging/sbom.py is out of date: nothing matches {pattern}")
    return found[0]


def purl(name: str, version: str, kind: str = "cargo") -> str:
    return f"pkg:{kind}/{name}@{version.replace('+', '%2B')}"


def cpe(product: str, version: str) -> str:
    return f"cpe:2.3:a:{product}:{version}:*:*:*:*:*:*:*"


def component(name: str, version: str, licence: str, kind: str, **more: object) -> Json:
    return {
        "type": "library",
        "bom-ref": purl(name, version, kind),
        "name": name,
        "version": version,
        "purl": purl(name, version, kind),
        "licenses": [{"expression": licence.replace("/", " OR ")}],
        **more,
    }


def linked_crates() -> dict[str, set[str]]:
    """Each crate that is linked into the binary, with those that it uses. The first is semula."""
    tree = output("cargo", "tree", "--locked", "--edges=normal,no-proc-macro", "--prefix=depth", "--color=never")
    uses: dict[str, set[str]] = {}
    ancestors: list[str] = []
    for depth, name, version in re.findall(r"^(\d+)(\S+) v(\S+)", tree, re.MULTILINE):
        ancestors[int(depth) :] = [purl(name, version)]
        uses.setdefault(ancestors[-1], set())
        if len(ancestors) > 1:
            uses[ancestors[-2]].add(ancestors[-1])
    return uses


def crate(package: Json, lock: str) -> Json:
    name, version = package["name"], package["version"]
    described = component(name, version, package["license"], "cargo")
    if package["source"]:
        entry = re.escape(f'name = "{name}"\nversion = "{version}"\n')
        described["hashes"] = [{"alg": "SHA-256", "content": find(entry + r'source.*\nchecksum = "(\w+)"', lock)}]
    else:
        del described["purl"]  # It would name a crate on crates.io.
    if package["repository"]:
        described["externalReferences"] = [{"type": "vcs", "url": package["repository"]}]
    return described


def sqlite(carrier: Json) -> Json:
    header = (Path(carrier["manifest_path"]).with_name("sqlite3") / "sqlite3.h").read_text(encoding="utf-8")
    version, source = (find(rf'^#define SQLITE_{name} +"(.+)"', header) for name in ("VERSION", "SOURCE_ID"))
    properties = [{"name": "sqlite_source_id", "value": source}]
    return component("sqlite", version, "blessing", "generic", cpe=cpe("sqlite:sqlite", version), properties=properties)


def runtimes(rustc: str) -> list[Json]:
    rust = find(r"^release: (.+)", rustc)
    zig = find(r"^ziglang==(.+)", (ROOT / "packaging/requirements.txt").read_text(encoding="utf-8"))
    return [
        component("rust-std", rust, "MIT OR Apache-2.0", "generic", cpe=cpe("rust-lang:rust", rust)),
        component(
            "zig-runtime",
            zig,
            "MIT AND Apache-2.0 WITH LLVM-exception",
            "generic",
            description="Zig's compiler-rt and its copy of LLVM's libunwind",
        ),
    ]


def sbom() -> Json:
    rustc = output("rustc", "--version", "--verbose")
    platform = find(r"^host: (.+)", rustc)
    metadata = json.loads(output("cargo", "metadata", "--locked", "--format-version=1", "--filter-platform", platform))
    packages = {purl(package["name"], package["version"]): package for package in metadata["packages"]}
    lock = (ROOT / "Cargo.lock").read_text(encoding="utf-8")

    uses = linked_crates()
    semula, *components = (crate(packages[reference], lock) for reference in uses)
    [carrier] = (reference for reference in uses if packages[reference]["name"] == "libsqlite3-sys")
    for user, part in [(carrier, sqlite(packages[carrier])), *((semula["bom-ref"], part) for part in runtimes(rustc))]:
        components.append(part)
        uses[user].add(part["purl"])
        uses[part["purl"]] = set()

    return {
        "bomFormat": "CycloneDX",
        "specVersion": "1.5",
        "version": 1,
        "metadata": {
            "component": {**semula, "type": "application"},
            "properties": [{"name": "cdx:rustc:sbom:target:triple", "value": platform}],
        },
        "components": sorted(components, key=lambda part: part["purl"]),
        "dependencies": [{"ref": user, "dependsOn": sorted(used)} for user, used in sorted(uses.items())],
    }


if __name__ == "__main__":
    print(json.dumps(sbom(), indent=2))
