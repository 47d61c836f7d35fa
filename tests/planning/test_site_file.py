"""What a site file accepts, Snakemake's plug-in accepts too, and sbatch gets it word for word."""

import argparse
import shlex
from types import SimpleNamespace

import pytest
from snakemake_executor_plugin_slurm.submit_string import get_submit_command
from snakemake_executor_plugin_slurm.utils import set_gres_string
from snakemake_executor_plugin_slurm.validation import validate_slurm_extra

from vlmcal.errors import InputError
from vlmcal.planning.cluster import gpus_of, read_cluster, sbatch_arguments
from vlmcal.planning.resources import Need, request
from vlmcal.snakemake_glue.executor import Executor

ON_A_CPU, ON_TWO_GPUS = Need(4, 60), Need(4, 60, gpu_gb=100, threaded=True)


@pytest.fixture
def site(tmp_path, monkeypatch):
    def read(text):
        (tmp_path / "site.yaml").write_text(text)
        monkeypatch.setenv("VLMCAL_CLUSTER", str(tmp_path / "site.yaml"))
        return read_cluster()

    return read


class Resources(dict):
    __getattr__ = dict.get


def submitted(asked):
    """The flags of the plug-in's own command, after its own checks."""
    job = SimpleNamespace(resources=Resources(asked), threads=1)
    executor = object.__new__(Executor)
    executor._partitions, executor._fallback_partition = None, ""
    validate_slurm_extra(job)
    given = dict.fromkeys(["run_uuid", "slurm_logfile", "comment_str"], "x") | {
        "account": next(executor.get_account_arg(job)),
        "partition": executor.get_partition_arg(job),
        "workdir": None,
    }
    return options(shlex.split(get_submit_command(job, given) + set_gres_string(job))[9:])


def options(words):
    parser = argparse.ArgumentParser(allow_abbrev=False)
    for names in ["-A --account", "-p --partition", "-t --time", "-C --constraint", "--mem"]:
        parser.add_argument(*names.split())
    known, others = parser.parse_known_args(words)
    return {*others, *(f"--{name}={value}" for name, value in vars(known).items() if value)}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("gpu_model: a100", {"--gpus=a100:2"}),
        ("gpu_model: a100-80gb", {"--gpus=a100-80gb:2"}),
        ("gres: gpu", {"--gres=gpu:2"}),
        ("gres: gpu:1", {"--gres=gpu:2"}),
        ("gres: gpu:3g.40gb:3", {"--gres=gpu:3g.40gb:3"}),
        ("gres: tmp:9G,gpu\ngpu_model: h100-nvl", {"--gres=tmp:9G,gpu:h100-nvl:2"}),
        ("gres: lscratch:100", {"--gpus=2", "--gres=lscratch:100"}),
    ],
)
def test_each_way_to_ask_for_gpus(site, text, expected):
    cluster = site(f"{text}\ngpu_partition: g\ncpu_partition: c")
    asked = request(ON_TWO_GPUS, cluster, 1)
    flags = submitted(asked)
    assert {flag for flag in flags if flag.startswith(("--gpus", "--gres"))} == expected
    assert flags == options(sbatch_arguments(asked))
    assert gpus_of(asked) == (3 if text.endswith(":3") else 2)
    assert not any("--g" in flag for flag in submitted(request(ON_A_CPU, cluster, 1)))


def test_gpu_jobs_have_their_own_keys_and_text_stays_text(site):
    cluster = site("""
        account: 007
        qos: normal
        cpu_partition: a,b
        sbatch_flags: --mail-user Mary-Jane@example.org --wckey '$(id) -p `id`; x'
        gpu_account: lab$gpu
        gpu_qos: it's long
        gpu_partition: gpu
        gpu_constraint: "[a100|h100]&nvlink"
        gpu_sbatch_flags: [--exclusive, --reservation my lab]
    """)
    shared = {"--mail-user=Mary-Jane@example.org", "--wckey=$(id) -p `id`; x"}
    shared |= {"--time=60", "--mem=4000"}
    on_a_cpu = {"--account=007", "--qos=normal", "--partition=a,b", "--cpus-per-task=1"}
    on_gpus = {"--account=lab$gpu", "--qos=it's long", "--partition=gpu", "--cpus-per-task=4"}
    on_gpus |= {"--constraint=[a100|h100]&nvlink", "--exclusive", "--reservation=my lab"}
    for need, expected in [
        (ON_A_CPU, shared | on_a_cpu | {"--ntasks=1"}),
        (ON_TWO_GPUS, shared | on_gpus | {"--nodes=1", "--gpus=2"}),
    ]:
        asked = request(need, cluster, 1)
        assert submitted(asked) == options(sbatch_arguments(asked)) == expected


@pytest.mark.parametrize(
    ("text", "remedy"),
    [
        ("gpu_model: a100:2", "is no GPU type"),
        ("gres: gpu:a100:many", "is not name"),
        ("gres: gpu; id", "is not name"),
        ("gres: gpu:a100,gpu:h100", "keep one 'gpu' entry"),
        ("gres: gpu:8", "more GPUs than 'gpus_per_node'"),
        ("{gres: 'gpu:a100', gpu_model: h100}", "name different GPUs"),
        ("sbatch_flags: --qos=long", "Use 'qos' or 'gpu_qos' instead"),
        ("sbatch_flags: --part gpu", "Use 'cpu_partition' or 'gpu_partition'"),
        ("gpu_sbatch_flags: [--mem-per-gpu=9G]", "Use 'max_memory_gb'"),
        ("sbatch_flags: [--job-name=mine]", "could not run or follow a job"),
        ("sbatch_flags: -x node7", "as one long flag"),
        ("sbatch_flags: --wckey='open", "No closing quotation"),
        ("sbatch_flags: {exclude: node7}", "valid list"),
        ('account: "a\\nb"', "line break"),
    ],
)
def test_what_would_fail_at_submission_is_refused_when_it_is_read(site, text, remedy):
    with pytest.raises(InputError, match=remedy):
        site(text)
