# import_outputs: an import whose outputs need no model to be graded
# judge_import:   one with open answers that the judge must see
for import_rule, is_judged in {"import_outputs": False, "judge_import": True}.items():

    rule:
        """Read outputs that were made elsewhere, and grade them."""
        name:
            import_rule
        input:
            dataset=lambda wildcards: plan.joined_items(wildcards.name),
            stamp=".snakemake/stamp",
        output:
            multiext(
                "work/imports/{name}",
                ".scores.parquet",
                ".answers.parquet",
                ".items.parquet",
                ".prov.json",
            ),
        log:
            "logs/imports/{name}.log",
        wildcard_constraints:
            name=wiring.imports(import_rule),
        cache: wiring.cached
        conda:
            "../envs/model.yaml" if is_judged else "../envs/analysis.yaml"
        threads: wiring.threads(workflow.cores) if is_judged else 1
        resources:
            **wiring.resources(import_rule),
        params:
            job=wiring.job(import_rule),
            inputs=wiring.inputs,
        shell:
            '"$VLMCAL_PYTHON" -m vlmcal.stages.import_outputs {params.job:q}'
            " --items {input.dataset:q}"
            " --output {output:q} 2>&1 | tee {log:q} >&2"


rule calibrate_imports:
    """Calibrate all imported models in one job, so that no name from a file becomes a path."""
    input:
        scores="scores.parquet",
    output:
        multiext(
            "work/calibration/imported/all", ".calibrated.parquet", ".fits.parquet", ".prov.json"
        ),
    log:
        "logs/calibrate_imports.log",
    cache: wiring.cached
    conda:
        "../envs/analysis.yaml"
    resources:
        **wiring.resources("calibrate_imports"),
    params:
        job=wiring.job("calibrate_imports"),
        inputs=wiring.inputs,
    shell:
        '"$VLMCAL_PYTHON" -m vlmcal.stages.calibrate {params.job:q}'
        " --scores {input.scores:q} --states"
        " --output {output:q} 2>&1 | tee {log:q} >&2"
