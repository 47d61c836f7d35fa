# readout:   the swap and yes/no logit readouts, with hidden states
# sample:    every draw on the clean image
# perturb:   the draws on perturbed views
# verbalize: the prompts that ask for a stated confidence
# measure:   a few readouts again, timed and one by one, for the gates
for model_rule in ["readout", "sample", "perturb", "verbalize", "measure"]:

    rule:
        """Put one shard's requests to one model, and store its raw outputs."""
        name:
            model_rule
        input:
            questions=plan.questions,
            images=plan.images,
        output:
            f"{plan.store}/{model_rule}/{{digest}}.parquet",
        log:
            f"logs/{model_rule}/{{digest}}.log",
        wildcard_constraints:
            digest=plan.unfinished(model_rule),
        conda:
            "../envs/model.yaml"
        threads: workflow.cores
        params:
            job=plan.job(model_rule, stage="measure" if model_rule == "measure" else "ask"),
        shell:
            '"$VLMCAL_PYTHON" -m vlmcal.stages {params.job:q}'
            " --questions {input.questions:q} --images {input.images:q}"
            " --output {output:q} 2>&1 | tee {log:q} >&2"
