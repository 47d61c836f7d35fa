rule table:
    """Write one table as CSV, Markdown and LaTeX."""
    input:
        source=lambda wildcards: plan.inputs_of("tables", wildcards.table),
    output:
        csv=report(
            "tables/{table}.csv",
            caption="caption.rst",
            category=wiring.category,
            labels={"result": "{table}", "kind": "table"},
        ),
        md="tables/{table}.md",
        tex="tables/{table}.tex",
        sidecar="tables/{table}.prov.json",
    log:
        "logs/tables/{table}.log",
    wildcard_constraints:
        table="|".join(plan.results.tables),
    cache: wiring.cached
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        job=wiring.job("table"),
        inputs=wiring.inputs,
    shell:
        '"$VLMCAL_PYTHON" -m vlmcal.stages.table {params.job:q}'
        " --source {input.source:q}"
        " --output {output:q} 2>&1 | tee {log:q} >&2"


rule figure:
    """Draw one figure from one table, and save both."""
    input:
        source=lambda wildcards: plan.inputs_of("figures", wildcards.figure),
    output:
        png=report(
            "figures/{figure}.png",
            caption="caption.rst",
            category=wiring.category,
            labels={"result": "{figure}", "kind": "figure"},
        ),
        pdf="figures/{figure}.pdf",
        csv="figures/{figure}.csv",
        sidecar="figures/{figure}.prov.json",
    log:
        "logs/figures/{figure}.log",
    wildcard_constraints:
        figure="|".join(plan.results.figures) or "none",
    cache: wiring.cached
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        job=wiring.job("figure"),
        inputs=wiring.inputs,
    shell:
        '"$VLMCAL_PYTHON" -m vlmcal.stages.figure {params.job:q}'
        " --source {input.source:q}"
        " --output {output:q} 2>&1 | tee {log:q} >&2"


rule report:
    """Gather findings, figures and tables into one self-contained page."""
    input:
        statistics=plan.files_of(plan.results.statistics),
        figures=expand("figures/{name}.png", name=plan.results.figures),
        figure_pdfs=expand("figures/{name}.pdf", name=plan.results.figures),
        figure_data=expand("figures/{name}.csv", name=plan.results.figures),
        tables=expand("tables/{name}.csv", name=plan.results.tables),
    output:
        multiext("report", ".html", ".findings.json", ".prov.json"),
    log:
        "logs/report.log",
    cache: wiring.cached
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        job=wiring.job("report"),
        inputs=wiring.inputs,
    shell:
        '"$VLMCAL_PYTHON" -m vlmcal.stages.report {params.job:q}'
        " --statistics {input.statistics:q} --figures {input.figures:q}"
        " --figure_pdfs {input.figure_pdfs:q} --figure_data {input.figure_data:q}"
        " --tables {input.tables:q}"
        " --output {output:q} 2>&1 | tee {log:q} >&2"


onsuccess:
    wiring.copy_linked_results()
    wiring.keep_provenance()
    wiring.tell_of_unused_gpus()


onerror:
    wiring.copy_linked_results()
