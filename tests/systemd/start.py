"""Installs examples/semula.service by the commands at its head, and starts it under a real systemd.

That systemd is the first process of a throwaway container, and knows no unit but these. All that it can write to is
in memory, apart from a cgroup of its own. Usage, as root: start.py PATH_OF_SEMULA
"""

import contextlib
import json
import os
import pathlib
import re
import shlex
import signal
import subprocess
import sys
import tempfile
import time

UNIT = pathlib.Path("examples/semula.service")
SETTINGS = "/etc/semula/semula.env"
PATH = "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
# An env file as people write them, which is no systemd syntax.
ANSWERER = """export SEMULA_ANSWERER_COMMAND='["python3", "-IS",
  "/opt/answerers/answerer.py"]'
"""
CONTAINER = """
    bwrap --unshare-pid --unshare-net --unshare-uts --unshare-ipc --unshare-cgroup
    --as-pid-1 --die-with-parent --new-session
    --cap-add ALL --cap-drop CAP_SYS_MODULE --cap-drop CAP_SYS_TIME --cap-drop CAP_SYS_BOOT --cap-drop CAP_SYS_RAWIO
    --ro-bind /usr /usr --symlink usr/bin /bin --symlink usr/sbin /sbin
    --symlink usr/lib /lib --symlink usr/lib64 /lib64
    --proc /proc --ro-bind /proc/sys /proc/sys --ro-bind /sys /sys --dev /dev
    --tmpfs /etc --tmpfs /run --tmpfs /var --tmpfs /opt --tmpfs /usr/local --perms 1777 --tmpfs /tmp
"""
BOOT = r"""
    test ! -w /proc/sys/kernel/core_pattern
    mkdir -p /etc/systemd/system/semula.service.d /usr/local/bin /var/lib /var/log
    mkdir -m 1777 /var/tmp
    printf 'root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/nonexistent:/bin/false\n' >/etc/passwd
    printf 'root:x:0:\nnogroup:x:65534:\n' >/etc/group
    systemd-id128 new >/etc/machine-id
    cd /etc/systemd/system
    for target in sysinit basic multi-user; do printf '[Unit]\nDefaultDependencies=no\n' >$target.target; done
    # There is no journal here.
    printf '[Service]\nStandardError=truncate:/var/log/semula\n' >semula.service.d/log.conf
    # As on a real machine. Credentials reach a service that way.
    mount --make-rshared /
    export container=test SYSTEMD_UNIT_PATH=$PWD SYSTEMD_GENERATOR_PATH=/none SYSTEMD_ENVIRONMENT_GENERATOR_PATH=/none
    exec /lib/systemd/systemd --unit=multi-user.target --log-target=null
"""


def skip(reason):
    print(f"SKIPPED: the unit was not started, since {reason}")
    sys.exit(0)


def wait_for(what, condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)


def new_cgroup(stack):
    """A child of this process's cgroup, so that the limits on that still hold."""
    mount = re.search(r"^\S+ (\S+) cgroup2 ", pathlib.Path("/proc/mounts").read_text(), re.MULTILINE)
    own = re.search(r"^0::(.*)", pathlib.Path("/proc/self/cgroup").read_text(), re.MULTILINE)
    if not (mount and own):
        skip("cgroup2 is not mounted")
    try:
        cgroup = pathlib.Path(tempfile.mkdtemp(prefix="semula-test-", dir=mount[1] + own[1]))
    except OSError as error:
        skip(f"no cgroup can be made: {error.strerror}")

    @stack.callback
    def remove():
        wait_for("the container to end", lambda: "populated 0" in (cgroup / "cgroup.events").read_text())
        for directory, _, _ in os.walk(cgroup, topdown=False):
            os.rmdir(directory)

    return cgroup


class Machine:
    def __init__(self, stack, semula):
        if os.geteuid() != 0:
            skip("that takes root")
        cgroup = new_cgroup(stack)
        command = ["sh", "-ec", 'echo $$ >"$0/cgroup.procs"; exec "$@"', cgroup, *CONTAINER.split()]
        command += ["--bind", cgroup, "/sys/fs/cgroup"]
        options = {"env": {"PATH": PATH}, "stdin": subprocess.DEVNULL, "text": True, "umask": 0o022}
        trial = subprocess.run([*command, "mount", "--make-rshared", "/"], check=False, capture_output=True, **options)
        if trial.returncode:
            skip(f"no container can be made: {trial.stderr.strip()}")

        command += ["--ro-bind", semula, "/src/target/release/semula"]
        command += ["--ro-bind", "examples", "/src/examples", "--ro-bind", "policy", "/src/policy"]
        command += ["--info-fd", "1", "sh", "-ec", BOOT]
        container = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, **options))
        self.pid = json.load(container.stdout)["child-pid"]

        @stack.callback
        def end():
            # The end of the first process is the end of them all, and runs no shutdown.
            if container.poll() is None:
                os.kill(self.pid, signal.SIGKILL)

        def is_up():
            assert container.poll() is None, "systemd ended"
            # Until systemd runs, that process may still have the real machine's files.
            is_systemd = pathlib.Path(f"/proc/{self.pid}/comm").read_text() == "systemd\n"
            return is_systemd and self.works("systemctl is-system-running")

        wait_for("systemd", is_up)

    def run(self, script, stdin=""):
        command = ["nsenter", f"--target={self.pid}", "--all", "--root", "--wd", "sh", "-ec", f"cd /src\n{script}"]
        environment = {"PATH": PATH, "SEMULA_DATA_DIR": "/var/lib/semula"}
        return subprocess.run(
            command, check=False, input=stdin, env=environment, capture_output=True, text=True, timeout=60, umask=0o022
        )

    def works(self, script):
        return self.run(script).returncode == 0

    def do(self, script, stdin=""):
        done = self.run(script, stdin)
        assert done.returncode == 0, f"{script}\n{done.stdout}{done.stderr}{self.log()}"
        return done.stdout.strip()

    def log(self):
        return self.run("cat /var/log/semula").stdout

    def show(self, name):
        return self.do(f"systemctl show --value --property={name} semula")

    def restart(self, settings):
        # reset-failed clears the count of starts, of which systemd allows five in ten seconds.
        self.do(f"systemctl stop semula; systemctl reset-failed; cat >{SETTINGS}; systemctl start semula", settings)

    def expect_serving(self):
        def is_serving():
            assert self.show("SubState") == "running", self.log()
            return self.works("semula project list")

        wait_for("the server", is_serving)
        assert not re.search("warn|error", self.log(), re.IGNORECASE), self.log()

    def expect_failed(self, status, text=""):
        wait_for("the server to exit", lambda: self.show("SubState") in ["failed", "auto-restart", "dead"])
        found = [self.show(name) for name in ["SubState", "ExecMainStatus", "NRestarts"]]
        assert found == ["failed", str(status), "0"] and text in self.log(), (found, self.log())

    def ask(self, prompt):
        call = json.dumps({"model": "m", "messages": [{"role": "user", "content": prompt}]})
        reply = self.do(
            'curl -sS --fail-with-body -H "authorization: Bearer $(cat /var/lib/semula/operator.key)"'
            f" -H 'content-type: application/json' -d {shlex.quote(call)} http://127.0.0.1:8080/v1/chat/completions"
        )
        return json.loads(reply)["choices"][0]["message"]["content"]


def check(machine):
    machine.do("\n".join(re.findall(r"^#     (.+)", UNIT.read_text(), re.MULTILINE)))
    assert machine.show("UnitFileState") == "enabled"
    machine.expect_serving()
    print("systemd: the unit installs, and serves with an empty env file")

    machine.do("install -D -m 0644 examples/answerer.py /opt/answerers/answerer.py")
    project = json.dumps({"answerer": True, "max_misses": 9, "fail_fast": True})
    for profile in ["offline", "network"]:
        machine.restart(f"{ANSWERER}SEMULA_ANSWERER_CONFINE={profile}\n")
        machine.expect_serving()
        machine.do(f"semula project settings default --set '{project}'")
        assert machine.ask(profile).endswith(f"You said: {profile}")
    machine.restart("")
    machine.expect_serving()
    for profile in ["offline", "network"]:
        assert machine.ask(profile).endswith(f"You said: {profile}")
    print("systemd: under the site policy, each profile records a call, which is replayed after a restart")

    machine.restart(ANSWERER)
    machine.expect_failed(78, "site-confinement")
    machine.run(f"rm {SETTINGS}; systemctl reset-failed; systemctl start semula")
    machine.expect_failed(243)
    print("systemd: refused settings and a missing env file cause no restart")

    machine.restart("")
    machine.expect_serving()
    machine.do(f"kill -KILL {machine.show('MainPID')}")
    wait_for("a restart to be due", lambda: machine.show("SubState") == "auto-restart")
    print("systemd: a crash causes one")


if __name__ == "__main__":
    # So that the cgroup is removed then too.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    with contextlib.ExitStack() as stack:
        check(Machine(stack, sys.argv[1]))
