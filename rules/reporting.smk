rule table:
    """Write one table as CSV, Markdown and LaTeX."""
    input:
        source=plan.table_source,
    output:
        multiext("tables/{table}", ".csv", ".md", ".tex", ".prov.json"),
    log:
        "logs/tables/{table}.log",
    wildcard_constraints:
        table="|".join(plan.results.tables),
    conda:
        "../envs/analysis.yaml"
    params:
        job=plan.job("table"),
    shell:
        '"$VLMCAL_PYTHON" -m vlmcal.stages {params.job:q}'
        " --source {input.source:q}"
        " --output {output:q} 2>&1 | tee {log:q} >&2"


rule figure:
    """Draw one figure from one table, and save both."""
    input:
        source=plan.figure_source,
    output:
        multiext("figures/{figure}", ".png", ".pdf", ".csv", ".prov.json"),
    log:
        "logs/figures/{figure}.log",
    wildcard_constraints:
        figure="|".join(plan.results.figures) or "none",
    conda:
        "../envs/analysis.yaml"
    params:
        job=plan.job("figure"),
    shell:
        '"$VLMCAL_PYTHON" -m vlmcal.stages {params.job:q}'
        " --source {input.source:q}"
        " --output {output:q} 2>&1 | tee {log:q} >&2"


rule report:
    """Gather findings, figures and tables into one self-contained page."""
    input:
        statistics=plan.files_of(plan.results.statistics),
        figures=expand("figures/{name}.png", name=plan.results.figures),
        tables=expand("tables/{name}.csv", name=plan.results.tables),
    output:
        multiext("report", ".html", ".prov.json"),
    log:
        "logs/report.log",
    conda:
        "../envs/analysis.yaml"
    params:
        job=plan.job("report"),
    shell:
        '"$VLMCAL_PYTHON" -m vlmcal.stages {params.job:q}'
        " --statistics {input.statistics:q} --figures {input.figures:q} --tables {input.tables:q}"
        " --output {output:q} 2>&1 | tee {log:q} >&2"
