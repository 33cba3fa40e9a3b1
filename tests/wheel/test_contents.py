"""What the wheel holds, and what it tells a reviewer."""

import email
import json
import os
import re
import subprocess
import zlib
from pathlib import Path

import pytest
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator
from elftools.elf.elffile import ELFFile

ROOT = Path(__file__).resolve().parents[2]


def cargo_tree(edges):
    command = ["cargo", "tree", "--locked", "--prefix=none", "--color=never", f"--edges={edges}"]
    return set(re.findall(r"^(\S+) v(\S+)", subprocess.check_output(command, cwd=ROOT, text=True), re.MULTILINE))


def releases(packages):
    return {(package["name"], package["version"]) for package in packages}


@pytest.fixture(scope="module")
def elf(binary):
    with binary.open("rb") as file:
        yield ELFFile(file)


@pytest.fixture(scope="module")
def sbom(unpacked):
    [path] = unpacked.glob("*.dist-info/sboms/*")
    return json.loads(path.read_bytes())


def test_it_has_the_crates_version_and_licence_and_needs_only_pytest(unpacked):
    [info] = unpacked.glob("*.dist-info")
    metadata = email.message_from_bytes((info / "METADATA").read_bytes())
    assert ("semula", metadata["Version"]) in cargo_tree("normal")
    assert metadata.get_all("Requires-Dist") == ["pytest>=7"]
    assert "Private :: Do Not Upload" in metadata.get_all("Classifier")
    assert (info / "licenses/LICENSE").read_bytes() == (ROOT / "LICENSE").read_bytes()


def test_the_binary_needs_only_glibc_2_28(wheel, elf):
    assert "-py3-none-manylinux_2_28_" in wheel.name
    needed = [
        version.name for _, of_one in elf.get_section_by_name(".gnu.version_r").iter_versions() for version in of_one
    ]
    assert max(tuple(map(int, re.findall(r"\d+", name))) for name in needed) <= (2, 28)
    assert [name for name in needed if not name.startswith("GLIBC_")] == []


def test_no_file_names_a_directory_of_this_machine(unpacked, binary):
    rust = subprocess.check_output(["rustc", "--print", "sysroot"], cwd=ROOT).strip()
    files = set(filter(Path.is_file, unpacked.rglob("*")))
    if "TEST_DEV_PROFILE" in os.environ:
        files.remove(binary)
    for file in files:
        content = file.read_bytes()
        assert [path for path in (bytes(ROOT) + b"/", b"/.cargo/", rust) if path in content] == [], file


def test_the_stripped_binary_carries_its_dependency_list(elf):
    assert not elf.has_section(".symtab")
    listed = json.loads(zlib.decompress(elf.get_section_by_name(".dep-v0").data()))["packages"]
    built = cargo_tree("normal,build")
    assert built <= releases(listed)
    assert cargo_tree("normal,no-proc-macro") <= releases(one for one in listed if one.get("kind") != "build")
    assert not releases(listed) & (cargo_tree("normal,build,dev") - built)


def test_the_sbom_is_valid_and_is_what_the_command_prints(sbom):
    assert JsonStrictValidator(SchemaVersion.V1_5).validate_str(json.dumps(sbom)) is None
    assert sbom == json.loads(subprocess.check_output([ROOT / "packaging/sbom.py"]))
    references = {part["bom-ref"] for part in [sbom["metadata"]["component"], *sbom["components"]]}
    assert {entry["ref"] for entry in sbom["dependencies"]} == references
    used = {reference for entry in sbom["dependencies"] for reference in entry["dependsOn"]}
    assert references - used == {sbom["metadata"]["component"]["bom-ref"]}


def test_the_sbom_lists_what_is_in_the_binary(sbom, binary):
    crates = [part for part in sbom["components"] if part["purl"].startswith("pkg:cargo/")]
    assert releases([sbom["metadata"]["component"], *crates]) == cargo_tree("normal,no-proc-macro")

    # Apart from cargo: the messages of panics name their crates, and SQLite holds the id of its source.
    content = binary.read_bytes()
    named = {name.decode() for name in re.findall(rb"/registry/src/[^/]+/([^/]+)/", content)}
    assert len(named) > 50
    assert named <= {f"{name}-{version}" for name, version in releases(crates)}
    [sqlite] = (part for part in sbom["components"] if part["name"] == "sqlite")
    assert sqlite["properties"][0]["value"].encode() in content
