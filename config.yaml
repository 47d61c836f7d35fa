# The demo study: what `make run` and a bare `snakemake` run. docs/study.md lists every key.
# studies/demo_large.yaml shows much more, and takes longer.
name: demo
note: >-
  This demo is too small for conclusions: it has ten photographs, and its questions and
  reference answers are model-labelled. It shows what the workflow produces.
data_root: demo

models:
  smolvlm-256m: {id: HuggingFaceTB/SmolVLM-256M-Instruct}
datasets:
  photos: {format: scikit_image, path: questions.csv}

# These two read a probability from one pass. They ask only the yes/no questions, which need no judge.
strategies: [swap, logit]
hallucination: []
analyses: [overconfidence, posthoc]
