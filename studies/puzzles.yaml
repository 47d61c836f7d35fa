# Multiple choice at a size that two CPU cores can run. docs/results.md reports it.
name: puzzles
models:
  smolvlm-256m: {id: HuggingFaceTB/SmolVLM-256M-Instruct}
  smolvlm-500m: {id: HuggingFaceTB/SmolVLM-500M-Instruct}
datasets:
  puzzlevqa: {path: puzzlevqa/questions.jsonl}
strategies: [logit, swap, sampling, vanilla]
verbalized: {force_confidence: true}
hallucination: [semantic_entropy, radflag]
