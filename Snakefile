from vlmcal.snakemake_glue.launch import load_workflow

plan, wiring = load_workflow(workflow)
MODELS, DATASETS = list(plan.study.models), list(plan.study.datasets)


workdir: plan.folder


include: "rules/data.smk"
include: "rules/models.smk"
include: "rules/labels.smk"
include: "rules/imports.smk"
include: "rules/scores.smk"
include: "rules/analyses.smk"
include: "rules/heads.smk"
include: "rules/reporting.smk"


rule all:
    default_target: True
    input:
        plan.targets,
