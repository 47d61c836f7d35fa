# The medical study at a size that two CPU cores can run. docs/results.md reports it.
name: medical-small
note: >-
  The medical study with two very small models and a part of each data set. None of the paper's
  own models is among them.

models:
  smolvlm-256m: {id: HuggingFaceTB/SmolVLM-256M-Instruct}
  smolvlm-500m: {id: HuggingFaceTB/SmolVLM-500M-Instruct}
datasets:
  vqa_rad: {format: vqa_rad, path: vqa_rad, max_images: 18, download: true}
  slake: {format: slake, path: slake, max_images: 25, download: true}
  vqa_med_2019: {format: vqa_med_2019, path: vqa_med_2019, max_images: 12, download: true}

strategies: [sampling, vanilla, vanilla_cot, punish, top_k, two_stage, linguistic, logit]
verbalized: {force_confidence: true}
