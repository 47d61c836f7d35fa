rule duplicates:
    """Find the test photos that repeat a training or development photo."""
    input:
        photos=plan.frames("photos"),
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
        '"$VLMCAL_PYTHON" -m vlmcal.stages {params.job:q}'
        " --photos {input.photos:q}"
        " --output {output:q} 2>&1 | tee {log:q} >&2"


rule label:
    """Settle the labels: drop duplicates, apply the review, and withhold what is sealed."""
    input:
        duplicates=plan.frames("duplicates"),
        ratings=wiring.outputs("ratings"),
        stamp=wiring.stamp,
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
        '"$VLMCAL_PYTHON" -m vlmcal.stages {params.job:q}'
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
        '"$VLMCAL_PYTHON" -m vlmcal.stages {params.job:q}'
        " --review {input.review:q}"
        " --output {output:q} 2>&1 | tee {log:q} >&2"
