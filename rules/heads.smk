rule features:
    """Gather one model's hidden states."""
    input:
        outputs=lambda wildcards: plan.raw_outputs("scores", rule="readout", **wildcards),
        stamp=".snakemake/stamp",
    output:
        multiext("work/features/{model}", ".parquet", ".prov.json"),
    log:
        "logs/features/{model}.log",
    cache: wiring.cached
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        job=wiring.job("features"),
        inputs=wiring.inputs,
    shell:
        '"$VLMCAL_PYTHON" -m vlmcal.stages.features {params.job:q}'
        " --outputs {input.outputs:q}"
        " --output {output:q} 2>&1 | tee {log:q} >&2"


rule fit_heads:
    """Fit one model's heads on the training and development splits."""
    input:
        scores="scores.parquet",
        features="work/features/{model}.parquet",
    output:
        folder=directory("heads/{model}"),
        sidecar="heads/{model}.prov.json",
    log:
        "logs/fit_heads/{model}.log",
    cache: wiring.cached
    conda:
        "../envs/analysis.yaml"
    resources:
        **wiring.resources("fit_heads"),
    params:
        job=wiring.job("fit_heads"),
        inputs=wiring.inputs,
    shell:
        '"$VLMCAL_PYTHON" -m vlmcal.stages.fit_heads {params.job:q}'
        " --scores {input.scores:q} --features {input.features:q}"
        " --output {output:q} 2>&1 | tee {log:q} >&2"


rule apply_heads:
    """Put the test sets through one model's stored heads."""
    input:
        scores="scores.parquet",
        features="work/features/{model}.parquet",
        # Snakemake has no checksum for a folder, so its sidecar tells when it has changed.
        heads=ancient("heads/{model}"),
        fitted="heads/{model}.prov.json",
        baseline=plan.raw_outputs("baseline"),
    output:
        multiext("work/heads/{model}", ".predictions.parquet", ".fits.parquet", ".prov.json"),
    log:
        "logs/apply_heads/{model}.log",
    cache: wiring.cached
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        job=wiring.job("apply_heads"),
        inputs=wiring.inputs,
    shell:
        '"$VLMCAL_PYTHON" -m vlmcal.stages.apply_heads {params.job:q}'
        " --scores {input.scores:q} --features {input.features:q} --heads {input.heads:q} --baseline {input.baseline:q}"
        " --output {output:q} 2>&1 | tee {log:q} >&2"


rule probe:
    """Compute, for one model, a statistic that fits many heads."""
    input:
        scores="scores.parquet",
        features="work/features/{model}.parquet",
    output:
        multiext("work/probes/{probe}/{model}", ".parquet", ".prov.json"),
    log:
        "logs/probe/{probe}/{model}.log",
    wildcard_constraints:
        probe=wiring.statistics("probe"),
    cache: wiring.cached
    conda:
        "../envs/analysis.yaml"
    resources:
        **wiring.resources("probe"),
    params:
        job=wiring.job("probe"),
        inputs=wiring.inputs,
    shell:
        '"$VLMCAL_PYTHON" -m vlmcal.stages.probe {params.job:q}'
        " --scores {input.scores:q} --features {input.features:q}"
        " --output {output:q} 2>&1 | tee {log:q} >&2"
