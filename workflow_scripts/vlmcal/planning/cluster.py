"""A site's SLURM settings. None of them lives in a study file."""

import os
from typing import Annotated

from pydantic import Field, PositiveFloat, PositiveInt

from vlmcal.locations import SLURM_PROFILE
from vlmcal.paths import with_home
from vlmcal.study.loading import load_settings
from vlmcal.study.section import OneOf, Section, Text

VARIABLE = "VLMCAL_CLUSTER"


class Cluster(Section):
    account: Text | None = None
    cpu_partition: Text | None = None
    gpu_partition: Text | None = None
    gpu_model: Text | None = None
    gpu_constraint: Text | None = None
    gpu_memory_gb: PositiveFloat = 80
    gpu_dtype: Annotated[str, OneOf(["bfloat16", "float16"])] = "bfloat16"
    gpus_per_node: PositiveInt = 4
    cpus: PositiveInt = 4
    max_memory_gb: float = Field(default=240, ge=1)
    max_hours: float = Field(default=24, ge=0.05)


def read_cluster() -> Cluster:
    file = with_home(os.environ.get(VARIABLE) or SLURM_PROFILE / "site.yaml")
    return load_settings(Cluster, file, "cluster file")
