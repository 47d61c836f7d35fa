rule duplicates:
    """Find the test photos that repeat a training or development photo."""
    input:
        photos=expand("work/datasets/{dataset}.photos.parquet", dataset=DATASETS),
    output:
        multiext("work/duplicates", ".parquet", ".prov.json"),
    log:
        "logs/duplicates.log",
    cache: wiring.cached
    conda:
        "../envs/analysis.yaml"
    resources:
        **wiring.resources("duplicates"),
    params:
        job=wiring.job("duplicates"),
        inputs=wiring.inputs,
    shell:
        '"$VLMCAL_PYTHON" -m vlmcal.stages.duplicates {params.job:q}'
        " --photos {input.photos:q}"
        " --output {output:q} 2>&1 | tee {log:q} >&2"


rule label:
    """Settle the labels: drop duplicates, apply the review, and withhold what is sealed."""
    input:
        duplicates="work/duplicates.parquet" if plan.has_both_sides else [],
        ratings=lambda wildcards: plan.raw_outputs("ratings", **wildcards),
        stamp=".snakemake/stamp",
    output:
        multiext("work/labels/{dataset}", ".items.parquet", ".review.parquet", ".prov.json"),
    log:
        "logs/label/{dataset}.log",
    cache: wiring.cached
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        job=wiring.job("label"),
        inputs=wiring.inputs,
    shell:
        '"$VLMCAL_PYTHON" -m vlmcal.stages.label {params.job:q}'
        " --duplicates {input.duplicates:q} --ratings {input.ratings:q}"
        " --output {output:q} 2>&1 | tee {log:q} >&2"


rule sheet:
    """Hand the unconfirmed labels to a person."""
    input:
        review="work/labels/{dataset}.review.parquet",
    output:
        folder=directory("review/{dataset}"),
        sidecar="review/{dataset}.prov.json",
    log:
        "logs/sheet/{dataset}.log",
    cache: wiring.cached
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        job=wiring.job("sheet"),
        inputs=wiring.inputs,
    shell:
        '"$VLMCAL_PYTHON" -m vlmcal.stages.sheet {params.job:q}'
        " --review {input.review:q}"
        " --output {output:q} 2>&1 | tee {log:q} >&2"
