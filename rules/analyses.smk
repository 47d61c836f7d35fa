rule calibrate:
    """Calibrate one model's confidences out of fold, with every method."""
    input:
        scores="scores.parquet",
        states="work/states/{model}.parquet" if plan.fitted_hac_scores else [],
    output:
        multiext("work/calibration/{model}", ".calibrated.parquet", ".fits.parquet", ".prov.json"),
    log:
        "logs/calibrate/{model}.log",
    cache: wiring.cached
    conda:
        "../envs/analysis.yaml"
    resources:
        **wiring.resources("calibrate"),
    params:
        job=wiring.job("calibrate"),
        inputs=wiring.inputs,
    shell:
        '"$VLMCAL_PYTHON" -m vlmcal.stages.calibrate {params.job:q}'
        " --scores {input.scores:q} --states {input.states:q}"
        " --output {output:q} 2>&1 | tee {log:q} >&2"


rule statistics:
    """Compute the numbers that answer one research question."""
    input:
        source=lambda wildcards: plan.inputs_of("statistics", wildcards.statistic),
    output:
        multiext("work/statistics/{statistic}", ".parquet", ".prov.json"),
    log:
        "logs/statistics/{statistic}.log",
    wildcard_constraints:
        statistic=wiring.statistics("statistics"),
    cache: wiring.cached
    conda:
        "../envs/analysis.yaml"
    resources:
        **wiring.resources("statistics"),
    params:
        job=wiring.job("statistics"),
        inputs=wiring.inputs,
    shell:
        '"$VLMCAL_PYTHON" -m vlmcal.stages.statistics {params.job:q}'
        " --source {input.source:q}"
        " --output {output:q} 2>&1 | tee {log:q} >&2"


rule views:
    """Make the perturbed views of one image, to show them."""
    input:
        dataset=expand("work/datasets/{dataset}.photos.parquet", dataset=DATASETS[:1]),
    output:
        multiext("work/statistics/views", ".parquet", ".prov.json"),
    log:
        "logs/views.log",
    cache: wiring.cached
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        job=wiring.job("views"),
        inputs=wiring.inputs,
    shell:
        '"$VLMCAL_PYTHON" -m vlmcal.stages.views {params.job:q}'
        " --dataset {input.dataset:q}"
        " --output {output:q} 2>&1 | tee {log:q} >&2"


rule published:
    """Set our numbers beside the medical paper's."""
    input:
        source=plan.inputs_of("statistics", "published"),
    output:
        multiext("work/statistics/published", ".parquet", ".prov.json"),
    log:
        "logs/published.log",
    cache: wiring.cached
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        job=wiring.job("published"),
        inputs=wiring.inputs,
    shell:
        '"$VLMCAL_PYTHON" -m vlmcal.stages.statistics {params.job:q}'
        " --source {input.source:q}"
        " --output {output:q} 2>&1 | tee {log:q} >&2"
