"""Slurm's commands: the batch script, submission, a job's state, and steps inside an allocation."""

import math
import os
import re
import shlex
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from broodswarm.cluster.errors import ClusterError
from broodswarm.cluster.settings import ClusterSettings

ANSWER_SECONDS = 20

ENDED = {"BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY"}
ENDED |= {"PREEMPTED", "TIMEOUT"}
# srun would take these, which describe the job's own tasks, as options for ours.
TASK_SHAPE = (
    *("SLURM_NTASKS", "SLURM_NPROCS", "SLURM_CPUS_PER_TASK", "SRUN_CPUS_PER_TASK"),
    *("SLURM_TRES_PER_TASK", "SLURM_CPU_BIND", "SLURM_MEM_PER_"),
)
# These would override the script's lines, and sites set some of them for every user.
SBATCH_VARIABLES = {
    "SBATCH_JOB_NAME": "job-name",
    "SBATCH_PARTITION": "partition",
    "SBATCH_ACCOUNT": "account",
    "SBATCH_QOS": "qos",
    "SBATCH_TIMELIMIT": "time",
    "SBATCH_MEM_PER_NODE": "mem",
    "SBATCH_OUTPUT": "output",
}
# A user's defaults that would hide our job or its log, or submit it several times.
UNWANTED_DEFAULTS = ("SQUEUE_", "SCANCEL_", "SBATCH_ARRAY_INX", "SBATCH_ERROR", "SBATCH_CLUSTERS")


@dataclass(frozen=True)
class JobState:
    name: str
    """Slurm's word for it, such as PENDING or RUNNING."""
    reason: str
    seconds_left: float
    """Of its time limit."""
    exit_status: int
    origin: str
    """The path of its log."""

    def __str__(self) -> str:
        return self.name if self.reason in ("None", "") else f"{self.name} ({self.reason})"

    @property
    def ended(self) -> bool:
        return self.name in ENDED


def batch_script(settings: ClusterSettings, log: Path, python_path: str, command: Sequence[str]) -> str:
    """A script that becomes `command`, which therefore gets Slurm's signals itself."""
    if "\\" in str(log):
        raise ClusterError(f"Slurm cannot write to a path with a backslash in it: {log}")
    if os.pathsep in python_path:
        raise ClusterError(f"Python cannot import a job's code from a path with a colon in it: {python_path}")
    values = {
        "job-name": settings.name,
        "nodes": settings.nodes,
        "ntasks-per-node": 1,
        "cpus-per-task": settings.cpus_per_node,
        "partition": settings.partition,
        "account": settings.account,
        "time": settings.time,
        "mem": settings.memory,
        "output": str(log).replace("%", "%%"),
        "open-mode": "append",
    }
    options = [f"--{key}={_directive_text(str(value))}" for key, value in values.items() if value is not None]
    # Without --no-kill, the loss of any node ends the whole job.
    options += ["--no-kill", "--requeue", *(["--exclusive"] if settings.cpus_per_node is None else [])]
    options += map(_further_option, settings.options)
    lines = [
        "#!/bin/bash",
        *(f"#SBATCH {option}" for option in options),
        "set -e",
        *settings.setup,
        f"export PYTHONPATH={shlex.quote(python_path)}${{PYTHONPATH:+:$PYTHONPATH}}",
        f"exec {shlex.join(command)}",
    ]
    return "\n".join(lines) + "\n"


def _directive_text(text: str) -> str:
    """Quote for an #SBATCH line, where a backslash escapes anything and nothing is expanded."""
    if "\n" in text or "\r" in text:
        raise ClusterError(f"Slurm cannot take a line break in {text!r}")
    if shlex.quote(text) == text:
        return text
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _further_option(option: str) -> str:
    """`--qos=long`, `--qos long` or `--requeue`, with the value as one word."""
    flag = option.replace("=", " ").split(" ", 1)[0]
    value = option[len(flag) + 1 :]
    if not value:
        return _directive_text(flag)
    return _directive_text(flag) + ("=" if flag.startswith("--") else " ") + _directive_text(value)


def submit(script: Path) -> str:
    """The new job's id."""
    given = re.findall(r"^#SBATCH --([\w-]+)=", os.fsdecode(script.read_bytes()), re.MULTILINE)
    overriding = [name for name, option in SBATCH_VARIABLES.items() if option in given] + ["SBATCH_WAIT"]
    answer = _ask("sbatch", "--parsable", str(script), without=overriding)
    # A site's wrapper may print notices around it.
    if not (ids := re.findall(r"^(\d+)(?:;\S+)?$", answer, re.MULTILINE)):
        raise ClusterError(f"sbatch gave no job id, so see squeue for a job. It said: {answer.strip()!r}")
    return ids[-1]


def job_state(job_id: str) -> JobState | None:
    """None once Slurm has forgotten the job, which is minutes after its end."""
    columns = "--Format=State:|,TimeLeft:|,exit_code:|,Reason:|,STDOUT:"
    try:
        line = _ask("squeue", "--noheader", "--states=all", f"--jobs={job_id}", columns).strip()
    except ClusterError as error:
        if "Invalid job id" in str(error):
            return None
        raise
    if not line:
        return None
    name, time_left, wait_status, reason, origin = line.split("|", 4)
    code, signal = divmod(int(wait_status), 256)
    return JobState(name, reason, _seconds(time_left), 128 + signal % 128 if signal else code % 256, origin)


def _seconds(time_left: str) -> float:
    """From [[days-]hours:]minutes:seconds. Past the limit squeue says INVALID, and without one a word too."""
    if not time_left[:1].isdigit():
        return 0 if time_left == "INVALID" else math.inf
    parts = reversed(re.split("[-:]", time_left))
    return sum(int(part) * unit for part, unit in zip(parts, (1, 60, 3600, 86400), strict=False))


def requeue(job_id: str) -> None:
    _ask("scontrol", "requeue", job_id)


def cancel(job_id: str) -> None:
    _ask("scancel", job_id)


def allocated_hosts() -> list[str]:
    # Slurm is asked, since a step's variables may describe that step alone.
    nodes = _ask("squeue", "--noheader", f"--jobs={os.environ['SLURM_JOB_ID']}", "--format=%N").split()
    if not nodes:
        raise ClusterError(f"SLURM_JOB_ID is {os.environ['SLURM_JOB_ID']}, but that job has no nodes")
    return _ask("scontrol", "show", "hostnames", nodes[0]).split()


def on_every_node(nodes: int, name: str) -> list[str]:
    """An srun that gives one task all that the job has on each node, and outlives any of them."""
    # Where tasks are never bound, srun complains even of --cpu-bind=none.
    binds = re.search(r"^TaskPlugin +=.*(affinity|cgroup)", _ask("scontrol", "show", "config"), re.MULTILINE)
    return [
        *("srun", f"--nodes={nodes}", f"--ntasks={nodes}", "--ntasks-per-node=1", f"--job-name={name}"),
        *("--overlap", "--whole", "--mem=0", "--mpi=none", "--export=ALL"),
        *("--no-kill", "--kill-on-bad-exit=0", "--wait=0", "--input=all", "--quiet"),
        *(["--cpu-bind=none"] if binds else []),
    ]


def step_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not name.startswith(TASK_SHAPE)}


def _ask(*command: str, without: Sequence[str] = ()) -> str:
    environment = {
        name: value
        for name, value in os.environ.items()
        if name not in without and not name.startswith(UNWANTED_DEFAULTS)
    }
    try:
        answer = subprocess.run(
            command,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=ANSWER_SECONDS,
        )
    except FileNotFoundError:
        raise ClusterError(f"{command[0]} was not found: is this a Slurm cluster's login node?") from None
    except subprocess.TimeoutExpired:
        raise ClusterError(f"Slurm did not answer {command[0]} within {ANSWER_SECONDS} s") from None
    if answer.returncode:
        raise ClusterError(f"{command[0]} failed:\n{answer.stderr.strip()}")
    return answer.stdout
