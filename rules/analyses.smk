rule calibrate:
    """Calibrate one model's confidences out of fold, with every method."""
    input:
        scores="scores.parquet",
        states=wiring.states,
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
        '"$VLMCAL_PYTHON" -m vlmcal.stages {params.job:q}'
        " --scores {input.scores:q} --states {input.states:q}"
        " --output {output:q} 2>&1 | tee {log:q} >&2"


rule statistics:
    """Compute the numbers that answer one research question."""
    input:
        source=wiring.statistic_source,
        states=wiring.states,
    output:
        multiext("work/statistics/{statistic}", ".parquet", ".prov.json"),
    log:
        "logs/statistics/{statistic}.log",
    wildcard_constraints:
        statistic="|".join(wiring.statistics),
    cache: wiring.cached
    conda:
        "../envs/analysis.yaml"
    resources:
        **wiring.resources("statistics"),
    params:
        job=wiring.job("statistics"),
        inputs=wiring.inputs,
    shell:
        '"$VLMCAL_PYTHON" -m vlmcal.stages {params.job:q}'
        " --source {input.source:q} --states {input.states:q}"
        " --output {output:q} 2>&1 | tee {log:q} >&2"


rule views:
    """Make the perturbed views of one image, to show them."""
    input:
        dataset=plan.frames("photos")[0],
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
        '"$VLMCAL_PYTHON" -m vlmcal.stages {params.job:q}'
        " --dataset {input.dataset:q}"
        " --output {output:q} 2>&1 | tee {log:q} >&2"


rule published:
    """Set our numbers beside the medical paper's."""
    input:
        ours=wiring.ours_to_compare(),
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
        '"$VLMCAL_PYTHON" -m vlmcal.stages {params.job:q}'
        " --ours {input.ours:q}"
        " --output {output:q} 2>&1 | tee {log:q} >&2"
