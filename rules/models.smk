rule ask:
    """Load a model once, put all of a shard's requests to it, and store its raw outputs."""
    input:
        questions=wiring.for_each_shard("work/datasets/{dataset}.questions.parquet"),
        images=wiring.for_each_shard("work/images/{dataset}/shard-{shard}"),
        earlier=wiring.earlier_load,
    output:
        temp(touch(".snakemake/asked/{digest}")),
    log:
        "logs/ask/{digest}.log",
    conda:
        "../envs/model.yaml"
    threads: wiring.threads(workflow.cores)
    resources:
        **wiring.resources("ask"),
    params:
        jobs=wiring.shared_jobs,
    shell:
        '"$VLMCAL_PYTHON" -m vlmcal.stages.ask {params.jobs:q} 2>&1 | tee {log:q} >&2'


# readout:   the swap and yes/no logit readouts, with hidden states
# sample:    every draw on the clean image
# perturb:   the draws on perturbed views
# verbalize: the prompts that ask for a stated confidence
for model_rule in wiring.sharing_rules:

    rule:
        """Name one of the outputs that `ask` has stored. This runs nothing."""
        name:
            model_rule
        input:
            wiring.receipt,
        output:
            # `update` keeps Snakemake from deleting what is already there.
            update(f"{plan.store}/{model_rule}/{{digest}}.parquet"),
        wildcard_constraints:
            digest=wiring.unfinished(model_rule),


# One of those four does its own work if a flag singles it out, as `--until sample` does.
# `measure` always does: it asks for a few readouts again, timed and one by one, for the gates.
for model_rule in [*plan.alone, "measure"]:

    rule:
        """Put one shard's requests to one model, and store its raw outputs."""
        name:
            model_rule
        input:
            questions=wiring.for_each_shard("work/datasets/{dataset}.questions.parquet"),
            images=wiring.for_each_shard("work/images/{dataset}/shard-{shard}"),
        output:
            # `update` keeps Snakemake from deleting what another run has just put there.
            update(f"{plan.store}/{model_rule}/{{digest}}.parquet"),
        log:
            f"logs/{model_rule}/{{digest}}.log",
        wildcard_constraints:
            digest=wiring.unfinished(model_rule),
        conda:
            "../envs/model.yaml"
        threads: wiring.threads(workflow.cores)
        resources:
            **wiring.resources(model_rule),
        params:
            job=wiring.job(model_rule),
            stage="measure" if model_rule == "measure" else "ask",
        shell:
            '"$VLMCAL_PYTHON" -m vlmcal.stages.{params.stage} {params.job:q}'
            " --questions {input.questions:q} --images {input.images:q}"
            " --output {output:q} 2>&1 | tee {log:q} >&2"
