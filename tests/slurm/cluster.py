"""A private Slurm of two nodes with two GPUs each. It needs root, and a network namespace of its
own, in which it listens on loopback alone."""

import os
import subprocess
from pathlib import Path

from harness import wait_until

NODES = "n1", "n2"

CONFIGURATION = """\
ClusterName=private
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=16817
SlurmUser=root
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket={home}/munge.socket
StateSaveLocation={home}/state
SlurmdSpoolDir={home}/%n
SlurmctldPidFile={home}/controller.pid
SlurmdPidFile={home}/%n.pid
MailProg=/bin/true
TaskProlog={home}/prolog
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1,bf_interval=1
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
GresTypes=gpu
NodeName=n1 NodeHostname=localhost NodeAddr=127.0.0.1 Port=16821 CPUs=2 Gres=gpu:2
NodeName=n2 NodeHostname=localhost NodeAddr=127.0.0.1 Port=16822 CPUs=2 Gres=gpu:2
PartitionName=usual Nodes=ALL Default=YES PriorityTier=1 PreemptMode=CANCEL
PartitionName=urgent Nodes=ALL PriorityTier=2 PreemptMode=OFF
"""

# Both nodes are this machine. This gives each its own mock GPUs, if the test has made some.
PROLOG = """\
#!/bin/sh
[ -z "$MOCK_GPUS" ] || echo "export MOCK_GPU=$MOCK_GPUS/$SLURMD_NODENAME"
"""


class Cluster:
    def __init__(self, home: Path):
        self.home = home
        self.variables = {"SLURM_CONF": str(home / "slurm.conf")}
        self._daemons = []

    def _start(self, name, *command):
        with open(self.home / f"{name}.log", "w") as log:
            env = {**os.environ, **self.variables}
            self._daemons.append(subprocess.Popen(command, env=env, stdout=log, stderr=log))

    def _start_as(self, host, command):
        script = f'mount --bind "$0" /etc/hosts && hostname {host} && exec {command}'
        self._start(host, "unshare", "--uts", "--mount", "sh", "-c", script, self.home / "hosts")

    def ask(self, *command):
        env = {**os.environ, **self.variables}
        return subprocess.check_output(list(map(str, command)), env=env, text=True).strip()

    def _configure(self):
        home = self.home
        (home / "slurm.conf").write_text(CONFIGURATION.format(home=home))
        (home / "hosts").write_text("127.0.0.1 localhost n1 n2\n")
        (home / "prolog").write_text(PROLOG)
        (home / "prolog").chmod(0o755)
        lines = (f"NodeName={node} Name=gpu File={home}/{node}-gpu[0-1]\n" for node in NODES)
        (home / "gres.conf").write_text("".join(lines))
        for node in NODES:
            (home / node).mkdir()
            for gpu in 0, 1:
                (home / f"{node}-gpu{gpu}").symlink_to(os.devnull)  # it must be a device

    def start(self):
        home = self.home
        self._configure()
        assert self.ask("ip", "-oneline", "link").count("state UP") == 0, "use `make test-slurm`"
        self.ask("ip", "link", "set", "lo", "up")
        self.ask("ip", "address", "add", "127.0.0.2/8", "dev", "lo")  # or no name resolves
        self.ask("mungekey", "--create", "--keyfile", home / "munge.key")
        files = [f"--{kind}-file={home}/munge.{kind}" for kind in ("key", "pid", "seed")]
        socket = home / "munge.socket"
        self._start("munge", "munged", "-F", "-f", "--origin=127.0.0.1", "-S", socket, *files)
        wait_until(socket.exists, "munge")
        self._start_as("localhost", "slurmctld -D -c")
        for node in NODES:
            self._start_as(node, f"slurmd -D -N {node}")
        wait_until(lambda: self.ask("sinfo", "-h", "-t", "idle", "-o", "%D") == "2", "the nodes")

    def jobs(self):
        """Those that are queued or running, a task of an array at a time."""
        fields = "id", "name", "state", "node"
        lines = self.ask("squeue", "-h", "-r", "-o", "%i|%j|%T|%N").splitlines()
        return [dict(zip(fields, line.split("|"))) for line in lines]

    def await_quiet(self, seconds=120):
        wait_until(lambda: not self.jobs(), "the queue to empty", seconds, pause=0.2)

    def clear(self):
        for job in self.jobs():
            self.ask("scancel", job["id"])
        self.await_quiet()

    def stop(self):
        for daemon in reversed(self._daemons):
            daemon.terminate()
            daemon.wait()
