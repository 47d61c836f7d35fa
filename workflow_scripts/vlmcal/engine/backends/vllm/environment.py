"""Find and create vLLM's environment. It pins a torch and a transformers that differ from ours."""

import os
import subprocess
import sys
from pathlib import Path

from vlmcal.errors import InputError
from vlmcal.locations import WORKFLOW
from vlmcal.paths import with_home

VARIABLE = "VLMCAL_VLLM"
REQUIREMENTS = WORKFLOW / "envs" / "vllm.txt"
UNFINISHED = ".unfinished"  # lies in the environment while it is being installed
# These hold whatever the user has set: vLLM reports and fetches nothing, and talks on loopback.
PRIVATE = {
    "VLLM_NO_USAGE_STATS": "1",
    "DO_NOT_TRACK": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}
DEFAULTS = {
    # In one process the engine schedules repeatably, and its errors arrive with their cause.
    "VLLM_ENABLE_V1_MULTIPROCESSING": "0",
    "VLLM_WORKER_MULTIPROC_METHOD": "spawn",
    "VLLM_LOGGING_LEVEL": "WARNING",
}


def folder() -> Path:
    usual = Path(os.environ.get("XDG_DATA_HOME") or "~/.local/share") / "vlmcal" / "vllm"
    return with_home(os.environ.get(VARIABLE) or usual)


def python() -> Path:
    """The environment's interpreter. This only looks at files, so it works on a login node."""
    root = folder()
    remedy = (
        f"Run 'vlmcal setup vllm', or set ${VARIABLE} to an environment that has vLLM. On a "
        "cluster, the nodes must see that folder too."
    )
    if not root.is_absolute():  # jobs run in another folder
        raise InputError(f"${VARIABLE} must be an absolute path, such as {root.absolute()}.")
    if (root / UNFINISHED).exists():
        raise InputError(f"vLLM's environment in {root} was not installed to its end. {remedy}")
    if not ((root / "bin/python").exists() and any(root.glob("lib/*/site-packages/vllm"))):
        raise InputError(f"there is no environment with vLLM in {root}. {remedy}")
    return root / "bin/python"


def variables() -> dict[str, str]:
    """The variables of a process in the environment, into which none of our packages may leak."""
    inherited = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "PYTHONHOME")}
    path = os.pathsep.join([str(folder() / "bin"), *os.get_exec_path()])  # vLLM runs its own ninja
    return DEFAULTS | inherited | PRIVATE | {"PATH": path, "PYTHONNOUSERSITE": "1"}


def create() -> Path:
    """Install the pinned packages, into a new environment or into one that this made before."""
    root = folder().absolute()
    mark = root / REQUIREMENTS.name
    if root.exists() and not mark.exists() and (root.is_file() or any(root.iterdir())):
        raise InputError(
            f"{root} was not made by this command, and is left as it is. Set ${VARIABLE} to a new "
            "folder."
        )
    install = [str(root / "bin/python"), "-I", "-m", "pip", "install", "--requirement", str(mark)]
    try:
        root.mkdir(parents=True, exist_ok=True)
        (root / UNFINISHED).touch()
        mark.write_bytes(REQUIREMENTS.read_bytes())
        subprocess.run([sys.executable, "-m", "venv", root], check=True)
        subprocess.run(install, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        cause = error.strerror if isinstance(error, OSError) else "see the messages above"
        raise InputError(
            f"vLLM could not be installed in {root} ({cause}). It needs Linux, a package index and "
            f"about 10 GB. Mend that, or set ${VARIABLE} to another folder, and run this again."
        ) from None
    (root / UNFINISHED).unlink()
    return root
