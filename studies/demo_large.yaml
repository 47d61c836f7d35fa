# The larger demo: two models, open questions, four strategies and every analysis that they support.
name: demo-large
note: >-
  This demo is too small for conclusions: it has ten photographs, and its questions and
  reference answers are model-labelled. It shows what the workflow produces.
data_root: ../demo

models:
  smolvlm-256m: {id: HuggingFaceTB/SmolVLM-256M-Instruct}
  smolvlm-500m: {id: HuggingFaceTB/SmolVLM-500M-Instruct}
datasets:
  photos: {format: scikit_image, path: questions.csv}

strategies: [sampling, vanilla, swap, logit]
verbalized: {force_confidence: true}  # models this small leave out the confidence line
perturbation: {views: 4}              # the papers use 10; fewer keeps the demo short
