"""Load one model's stored heads, and put the test sets through every arm."""

from vlmcal.analyses.heads.predictions import predict
from vlmcal.analyses.heads.training import read_fits
from vlmcal.confidence.replies import read_replies
from vlmcal.stages.job import Job


def run(job: Job) -> None:
    model, (folder,) = job.wildcards["model"], job.inputs["heads"]
    scores = job.scan("scores").filter(model=model).collect()
    stated = read_replies(job.read("baseline")) if job.inputs["baseline"] else None
    predictions = predict(scores, job.read("features"), stated, folder, job.settings)
    job.write(predictions, ".predictions.parquet")
    job.write(read_fits(folder, model), ".fits.parquet")
