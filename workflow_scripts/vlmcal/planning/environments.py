"""Refuse to start a run whose jobs would not find their backend's environment."""

from vlmcal import registry
from vlmcal.errors import InputError
from vlmcal.planning.plan import Plan
from vlmcal.planning.workload import Workload


def refuse_missing_environments(plan: Plan) -> None:
    """A model whose requests are all in the store is never loaded, and so needs none."""
    workload = Workload(plan)
    for job in plan.model_jobs:
        try:
            registry.backend[job.settings.model.backend].check_environment()
        except InputError as error:
            if not plan.is_finished(job) and workload.missing(job):
                raise InputError(f"models.{job.model}: {error}") from None
