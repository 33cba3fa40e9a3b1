"""pip installs the wheel where there is no compiler, and its binary records and replays."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest


def run(command, project, environment):
    done = subprocess.run(
        command, check=False, cwd=project, env=environment, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def records_and_replays(project, path, answerer, sandbox=()):
    environment = {"PATH": path, "HOME": str(project), "USER": "tester"}
    semula = [*sandbox, "semula", "run", "--recordings", "recordings"]
    app = ["--", "python3", "examples/eval.py"]
    recorded = run([*semula, *app], project, {**environment, "SEMULA_ANSWERER_COMMAND": json.dumps(answerer)})
    assert "semula: 0 hits, 4 recorded, 0 failed." in recorded
    replayed = run([*semula, "--mode", "strict", *app], project, environment)
    assert "semula: 4 hits, 0 recorded, 0 failed." in replayed


def test_in_a_clean_virtualenv_with_nothing_else_on_the_path(wheel, project):
    run([sys.executable, "-m", "venv", "venv"], project, os.environ)
    path = str(project / "venv/bin")
    run(["pip", "install", wheel.name], project, {**os.environ, "PATH": path})
    records_and_replays(project, path, ["examples/answerer.py"])
    assert "--semula-store" in run(["pytest", "--help"], project, {"PATH": path})


def test_on_a_system_with_glibc_2_28_and_python_3_9(wheel, project):
    conda = Path(os.environ["TEST_CONDA"])
    if not conda.exists():
        pytest.skip("glibc 2.28 is installed with micromamba")
    [system] = conda.glob("*-conda-linux-gnu/sysroot")
    # None of this machine's libraries is inside, so the supervisor too runs on the old one.
    sandbox = [
        *("/usr/bin/bwrap", "--unshare-net", "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"),
        *("--ro-bind", system / "lib64", "/lib64", "--ro-bind", system / "usr", "/usr", "--symlink", "lib64", "/lib"),
        *("--ro-bind", conda, conda, "--bind", project, project),
    ]
    path = f"{project}/site/bin:{conda}/bin:/usr/bin"
    assert run([*sandbox, "getconf", "GNU_LIBC_VERSION"], project, {"PATH": path}) == "glibc 2.28\n"

    pip = [*sandbox, "python3", "-m", "pip"]
    run([*pip, "install", "--no-index", "--no-deps", "--target", "site", wheel.name], project, {"PATH": path})
    records_and_replays(project, path, [f"{conda}/bin/python3", f"{project}/examples/answerer.py"], sandbox)
