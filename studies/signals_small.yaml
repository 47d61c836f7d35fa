# The hallucination scores compared, at a size that two CPU cores can run. docs/results.md reports it.
name: signals-small
note: One very small model on a part of two medical data sets.

models:
  smolvlm-500m: {id: HuggingFaceTB/SmolVLM-500M-Instruct}
datasets:
  vqa_rad: {format: vqa_rad, path: vqa_rad, max_images: 10, download: true}
  slake: {format: slake, path: slake, max_images: 20, download: true}

strategies: [sampling, vanilla]
verbalized: {force_confidence: true}
hallucination: [vase, semantic_entropy, radflag, mean_nll, max_nll, nll_spread, image_contrast, probe]
analyses: [overconfidence, signal_cost, hac, cost]
