"""A real SLURM on one machine, with fake GPUs.

Its namespaces have only loopback and their own /etc/slurm, so several can run at once.
"""

import os
import shutil
import stat
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

# Snakemake's plugin strips $SLURM_CONF, so the configuration has to lie in the usual place.
CONFIGURATION = Path("/etc/slurm")
SLURM_CONF = """
ClusterName=vlmcal
SlurmctldHost=localhost(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket={scratch}/munge.socket
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=1000
ReturnToService=2
KillWait=2
MinJobAge=3600
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
GresTypes=gpu
StateSaveLocation={scratch}/state
SlurmdSpoolDir={scratch}/spool
SlurmctldPidFile={scratch}/slurmctld.pid
SlurmdPidFile={scratch}/slurmd.pid
SlurmctldLogFile={scratch}/slurmctld.log
SlurmdLogFile={scratch}/slurmd.log
NodeName=localhost NodeAddr=127.0.0.1 CPUs=4 RealMemory=32000 Gres=gpu:a100-80gb:2
PartitionName=other Nodes=localhost Default=YES
PartitionName=cpu Nodes=localhost
PartitionName=gpu Nodes=localhost
"""


class RefusedError(Exception):
    pass


class Slurm:
    def __init__(self, holder):
        # Entering a mount namespace resets the working folder.
        enter = f'exec nsenter --target={holder} --net --uts --mount env --chdir="$PWD" "$@"'
        self.prefix = ["sh", "-c", enter, "sh"]

    def __call__(self, *command):
        done = subprocess.run([*self.prefix, *map(str, command)], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def jobs(self):
        """The scheduler's own records."""
        lines = self("scontrol", "show", "job", "--oneliner").splitlines()
        words = (line.split() for line in lines if line.startswith("JobId="))
        return [dict(word.split("=", 1) for word in line if "=" in word) for line in words]


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.2)


@contextmanager
def one_machine_slurm(configuration=CONFIGURATION):
    files = [configuration / name for name in ("slurm.conf", "gres.conf")]
    if any(map(os.path.lexists, files)) or os.environ.get("SLURM_CONF"):
        raise RefusedError(f"SLURM is configured here ({configuration}). Use another machine.")
    if os.geteuid() or not all(map(shutil.which, ["slurmctld", "munged", "ip"])):
        raise RefusedError("this needs root, and Debian's slurm-wlm, munge and iproute2.")

    with ExitStack() as stack:

        def daemon(*command):
            process = stack.enter_context(subprocess.Popen(list(map(str, command))))
            stack.callback(process.terminate)
            return process

        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm")))
        scratch.chmod(0o755)
        holder = daemon("unshare", "--net", "--uts", "--mount", "sleep", "infinity").pid
        wait_for(lambda: Path(f"/proc/{holder}/comm").read_text() == "sleep\n")
        slurm = Slurm(holder)
        slurm("hostname", "localhost")
        slurm("ip", "link", "set", "lo", "up")
        slurm("ip", "address", "add", "127.0.0.2/8", "dev", "lo")  # or no name resolves

        for number in (0, 1):
            os.mknod(scratch / f"gpu{number}", stat.S_IFCHR | 0o666, os.makedev(1, 3 + 2 * number))
        (scratch / "munge.key").write_bytes(os.urandom(128))
        (scratch / "munge.key").chmod(0o600)
        (scratch / "etc").mkdir()
        (scratch / "etc/slurm.conf").write_text(SLURM_CONF.format(scratch=scratch))
        (scratch / "etc/gres.conf").write_text(f"Name=gpu Type=a100-80gb File={scratch}/gpu[0-1]\n")
        configuration.mkdir(exist_ok=True)
        slurm("mount", "--bind", scratch / "etc", configuration)

        places = {"socket": "socket", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
        options = (f"--{flag}={scratch}/munge.{ending}" for flag, ending in places.items())
        daemon(*slurm.prefix, "munged", "--foreground", "--force", *options)
        wait_for((scratch / "munge.socket").exists)
        daemon(*slurm.prefix, "slurmctld", "-D", "-c")
        daemon(*slurm.prefix, "slurmd", "-D", "-c")
        wait_for(lambda: "idle" in slurm("sinfo", "--noheader", "--format=%t").split())
        try:
            yield slurm
        finally:
            slurm("scancel", "--user=root")
            wait_for(lambda: not slurm("squeue", "--noheader"))
