import re


wildcard_constraints:
    dataset="|".join(map(re.escape, DATASETS)) or "none",
    model="|".join(map(re.escape, plan.study.all_models)) or "none",
    shard=r"\d+",


rule ingest:
    """Read a data set, check it, and name its images by content."""
    input:
        stamp=".snakemake/stamp",
    output:
        multiext("work/datasets/{dataset}", ".photos.parquet", ".questions.parquet", ".prov.json"),
    log:
        "logs/ingest/{dataset}.log",
    cache: wiring.cached
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        job=wiring.job("ingest"),
        inputs=wiring.inputs,
    shell:
        '"$VLMCAL_PYTHON" -m vlmcal.stages.ingest {params.job:q}'
        " --output {output:q} 2>&1 | tee {log:q} >&2"


rule preprocess:
    """Make a shard's images upright, RGB and small enough."""
    input:
        questions="work/datasets/{dataset}.questions.parquet",
    output:
        directory("work/images/{dataset}/shard-{shard}"),
    log:
        "logs/preprocess/{dataset}/shard-{shard}.log",
    conda:
        "../envs/analysis.yaml"
    resources:
        **wiring.resources("preprocess"),
    params:
        job=wiring.job("preprocess"),
    shell:
        '"$VLMCAL_PYTHON" -m vlmcal.stages.preprocess {params.job:q}'
        " --questions {input.questions:q}"
        " --output {output:q} 2>&1 | tee {log:q} >&2"
