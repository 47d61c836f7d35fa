rule parse:
    """Read answers and stated confidences out of raw outputs."""
    input:
        outputs=lambda wildcards: plan.raw_outputs("scores", **wildcards),
        stamp=".snakemake/stamp",
    output:
        multiext("work/answers/{model}/{dataset}", ".parquet", ".prov.json"),
    log:
        "logs/parse/{model}/{dataset}.log",
    cache: wiring.cached
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        job=wiring.job("parse"),
        inputs=wiring.inputs,
    shell:
        '"$VLMCAL_PYTHON" -m vlmcal.stages.parse {params.job:q}'
        " --outputs {input.outputs:q}"
        " --output {output:q} 2>&1 | tee {log:q} >&2"


rule:
    """Cluster sampled answers and grade all answers. The llm judge has its own rule, for a GPU."""
    name:
        plan.judge_rule
    input:
        answers=expand("work/answers/{model}/{dataset}.parquet", model=MODELS, dataset=DATASETS),
        datasets=expand("work/labels/{dataset}.items.parquet", dataset=DATASETS),
    output:
        multiext("work/judged", ".parquet", ".prov.json"),
    log:
        "logs/judge.log",
    cache: wiring.cached
    conda:
        "../envs/model.yaml"
    threads: wiring.threads(workflow.cores)
    resources:
        **wiring.resources(plan.judge_rule),
    params:
        job=wiring.job(plan.judge_rule),
        inputs=wiring.inputs,
    shell:
        '"$VLMCAL_PYTHON" -m vlmcal.stages.judge {params.job:q}'
        " --answers {input.answers:q} --items {input.datasets:q}"
        " --output {output:q} 2>&1 | tee {log:q} >&2"


rule cluster:
    """Cluster the draws behind the hallucination scores."""
    input:
        answers=expand("work/answers/{model}/{dataset}.parquet", model=MODELS, dataset=DATASETS),
    output:
        multiext("work/clusters", ".parquet", ".prov.json"),
    log:
        "logs/cluster.log",
    cache: wiring.cached
    conda:
        "../envs/model.yaml"
    threads: wiring.threads(workflow.cores)
    resources:
        **wiring.resources("cluster"),
    params:
        job=wiring.job("cluster"),
        inputs=wiring.inputs,
    shell:
        '"$VLMCAL_PYTHON" -m vlmcal.stages.cluster {params.job:q}'
        " --answers {input.answers:q}"
        " --output {output:q} 2>&1 | tee {log:q} >&2"


rule score:
    """Gather one row for each model, item, strategy and wording."""
    input:
        judged="work/judged.parquet" if MODELS else [],
        answers=expand("work/answers/{model}/{dataset}.parquet", model=MODELS, dataset=DATASETS),
        clusters="work/clusters.parquet" if plan.has_sampled_scores else [],
        imported=plan.frames("imported"),
        overridden=plan.frames("overridden"),
    output:
        multiext("scores", ".parquet", ".prov.json"),
    log:
        "logs/score.log",
    cache: wiring.cached
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        job=wiring.job("score"),
        inputs=wiring.inputs,
    shell:
        '"$VLMCAL_PYTHON" -m vlmcal.stages.score {params.job:q}'
        " --judged {input.judged:q} --answers {input.answers:q} --clusters {input.clusters:q}"
        " --imported {input.imported:q} --overridden {input.overridden:q}"
        " --output {output:q} 2>&1 | tee {log:q} >&2"


rule corrections:
    """List the judge's verdicts, beside the user's checks and overrides."""
    input:
        graded=plan.files_of(["judged", "imported"]),
        labels=plan.frames("all_items"),
    output:
        multiext(
            "work/corrections",
            ".verdicts.parquet",
            ".unused.parquet",
            ".overridden.parquet",
            ".prov.json",
        ),
    log:
        "logs/corrections.log",
    cache: wiring.cached
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        job=wiring.job("corrections"),
        inputs=wiring.inputs,
    shell:
        '"$VLMCAL_PYTHON" -m vlmcal.stages.corrections {params.job:q}'
        " --graded {input.graded:q} --items {input.labels:q}"
        " --output {output:q} 2>&1 | tee {log:q} >&2"


rule timings:
    """Gather one model's timed runs."""
    input:
        outputs=lambda wildcards: plan.raw_outputs("measured", **wildcards),
        stamp=".snakemake/stamp",
    output:
        multiext("work/timings/{model}", ".parquet", ".prov.json"),
    log:
        "logs/timings/{model}.log",
    cache: wiring.cached
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        job=wiring.job("timings"),
        inputs=wiring.inputs,
    shell:
        '"$VLMCAL_PYTHON" -m vlmcal.stages.gather {params.job:q}'
        " --outputs {input.outputs:q}"
        " --output {output:q} 2>&1 | tee {log:q} >&2"


rule states:
    """Gather the hidden states of one model's greedy answers, for the probe."""
    input:
        outputs=lambda wildcards: plan.raw_outputs("scores", rule="sample", **wildcards),
        stamp=".snakemake/stamp",
    output:
        multiext("work/states/{model}", ".parquet", ".prov.json"),
    log:
        "logs/states/{model}.log",
    cache: wiring.cached
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        job=wiring.job("states"),
        inputs=wiring.inputs,
    shell:
        '"$VLMCAL_PYTHON" -m vlmcal.stages.states {params.job:q}'
        " --outputs {input.outputs:q}"
        " --output {output:q} 2>&1 | tee {log:q} >&2"


rule rivals:
    """Gather one rival's verdicts."""
    input:
        outputs=lambda wildcards: plan.raw_outputs("rival", **wildcards),
        stamp=".snakemake/stamp",
    output:
        multiext("work/rivals/{model}", ".parquet", ".prov.json"),
    log:
        "logs/rivals/{model}.log",
    cache: wiring.cached
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        job=wiring.job("rivals"),
        inputs=wiring.inputs,
    shell:
        '"$VLMCAL_PYTHON" -m vlmcal.stages.gather {params.job:q}'
        " --outputs {input.outputs:q}"
        " --output {output:q} 2>&1 | tee {log:q} >&2"
