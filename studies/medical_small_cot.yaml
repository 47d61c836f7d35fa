# sampling_cot, the dearest strategy, beside sampling on a part of medical_small.yaml.
name: medical-small-cot
note: >-
  The medical study with two very small models and a part of each data set. None of the paper's
  own models is among them.

models:
  smolvlm-256m: {id: HuggingFaceTB/SmolVLM-256M-Instruct}
  smolvlm-500m: {id: HuggingFaceTB/SmolVLM-500M-Instruct}
datasets:
  vqa_rad: {format: vqa_rad, path: vqa_rad, max_images: 4, download: true}
  slake: {format: slake, path: slake, max_images: 3, download: true}
  vqa_med_2019: {format: vqa_med_2019, path: vqa_med_2019, max_images: 4, download: true}

strategies: [sampling, sampling_cot]
hallucination: []
analyses: [overconfidence, prompting, cost]
