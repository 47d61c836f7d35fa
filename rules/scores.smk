JUDGE_RULE = "llm_judge" if plan.models.judge["kind"] == "llm" else "judge"


rule parse:
    """Read answers and stated confidences out of raw outputs."""
    input:
        outputs=plan.outputs("scores"),
        stamp=plan.stamp,
    output:
        multiext("work/answers/{model}/{dataset}", ".parquet", ".prov.json"),
    log:
        "logs/parse/{model}/{dataset}.log",
    conda:
        "../envs/analysis.yaml"
    params:
        job=plan.job("parse"),
    shell:
        '"$VLMCAL_PYTHON" -m vlmcal.stages {params.job:q}'
        " --outputs {input.outputs:q}"
        " --output {output:q} 2>&1 | tee {log:q} >&2"


rule:
    """Cluster sampled answers and grade all answers. The llm judge has its own rule, for a GPU."""
    name:
        JUDGE_RULE
    input:
        answers=plan.frames("answers"),
        datasets=plan.frames("items"),
    output:
        multiext("work/judged", ".parquet", ".prov.json"),
    log:
        "logs/judge.log",
    conda:
        "../envs/model.yaml"
    threads: workflow.cores
    params:
        job=plan.job(JUDGE_RULE, stage="judge"),
    shell:
        '"$VLMCAL_PYTHON" -m vlmcal.stages {params.job:q}'
        " --answers {input.answers:q} --items {input.datasets:q}"
        " --output {output:q} 2>&1 | tee {log:q} >&2"


rule cluster:
    """Cluster the draws behind the hallucination scores."""
    input:
        answers=plan.frames("answers"),
    output:
        multiext("work/clusters", ".parquet", ".prov.json"),
    log:
        "logs/cluster.log",
    conda:
        "../envs/model.yaml"
    threads: workflow.cores
    params:
        job=plan.job("cluster"),
    shell:
        '"$VLMCAL_PYTHON" -m vlmcal.stages {params.job:q}'
        " --answers {input.answers:q}"
        " --output {output:q} 2>&1 | tee {log:q} >&2"


rule score:
    """Gather one row for each model, item, strategy and wording."""
    input:
        judged="work/judged.parquet",
        answers=plan.frames("answers"),
        clusters=plan.frames("clusters"),
    output:
        multiext("scores", ".parquet", ".prov.json"),
    log:
        "logs/score.log",
    conda:
        "../envs/analysis.yaml"
    params:
        job=plan.job("score"),
    shell:
        '"$VLMCAL_PYTHON" -m vlmcal.stages {params.job:q}'
        " --judged {input.judged:q} --answers {input.answers:q} --clusters {input.clusters:q}"
        " --output {output:q} 2>&1 | tee {log:q} >&2"


rule timings:
    """Gather one model's timed runs."""
    input:
        runs=plan.outputs("measured"),
        stamp=plan.stamp,
    output:
        multiext("work/timings/{model}", ".parquet", ".prov.json"),
    log:
        "logs/timings/{model}.log",
    conda:
        "../envs/analysis.yaml"
    params:
        job=plan.job("timings"),
    shell:
        '"$VLMCAL_PYTHON" -m vlmcal.stages {params.job:q}'
        " --runs {input.runs:q}"
        " --output {output:q} 2>&1 | tee {log:q} >&2"
