rule calibrate:
    """Calibrate one model's confidences out of fold, with every method."""
    input:
        scores="scores.parquet",
    output:
        multiext("work/calibration/{model}", ".calibrated.parquet", ".fits.parquet", ".prov.json"),
    log:
        "logs/calibrate/{model}.log",
    conda:
        "../envs/analysis.yaml"
    params:
        job=plan.job("calibrate"),
    shell:
        '"$VLMCAL_PYTHON" -m vlmcal.stages {params.job:q}'
        " --scores {input.scores:q}"
        " --output {output:q} 2>&1 | tee {log:q} >&2"


rule statistics:
    """Compute the numbers that answer one research question."""
    input:
        source=plan.statistic_source,
    output:
        multiext("work/statistics/{statistic}", ".parquet", ".prov.json"),
    log:
        "logs/statistics/{statistic}.log",
    wildcard_constraints:
        statistic="|".join(plan.statistics),
    conda:
        "../envs/analysis.yaml"
    params:
        job=plan.job("statistics", stage="analyse"),
    shell:
        '"$VLMCAL_PYTHON" -m vlmcal.stages {params.job:q}'
        " --source {input.source:q}"
        " --output {output:q} 2>&1 | tee {log:q} >&2"


rule views:
    """Make the perturbed views of one image, to show them."""
    input:
        dataset=plan.frames("photos")[0],
    output:
        multiext("work/statistics/views", ".parquet", ".prov.json"),
    log:
        "logs/views.log",
    conda:
        "../envs/analysis.yaml"
    params:
        job=plan.job("views"),
    shell:
        '"$VLMCAL_PYTHON" -m vlmcal.stages {params.job:q}'
        " --dataset {input.dataset:q}"
        " --output {output:q} 2>&1 | tee {log:q} >&2"


rule published:
    """Set our numbers beside the medical paper's."""
    input:
        ours=plan.ours_to_compare(),
    output:
        multiext("work/statistics/published", ".parquet", ".prov.json"),
    log:
        "logs/published.log",
    conda:
        "../envs/analysis.yaml"
    params:
        job=plan.job("published"),
    shell:
        '"$VLMCAL_PYTHON" -m vlmcal.stages {params.job:q}'
        " --ours {input.ours:q}"
        " --output {output:q} 2>&1 | tee {log:q} >&2"
