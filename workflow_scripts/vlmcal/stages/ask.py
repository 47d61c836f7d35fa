"""Put a shard's requests to a model. All four model rules run this, with their own roles."""

from vlmcal.confidence.asking import list_asks
from vlmcal.engine.asks import digest_asks, name_output
from vlmcal.engine.prepared import PreparedImages
from vlmcal.engine.shard import ShardRun
from vlmcal.errors import InputError
from vlmcal.stages.job import Job


def run(job: Job) -> None:
    settings = job.settings
    asks = list_asks(job.read("questions").filter(shard=settings["shard"]), settings)
    if name_output(digest_asks(asks), settings["model"]) != job.wildcards["digest"]:
        raise InputError("the study or its data changed after this run began. Run it again.")
    images = PreparedImages(job.site.store, settings["max_side"])
    shard = ShardRun(
        settings["model"],
        job.site.store,
        images.loader(job.inputs["images"][0]),
        job.site.study_folder,
        job.id,
    )
    job.write(shard.answer(asks, f"{job.record['rule']} {settings['label']}"))
    job.facts.update(shard.facts())
