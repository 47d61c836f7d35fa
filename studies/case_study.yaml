# Section 8 of "Calibrated Yes/No Visual Decisions with Small Open Vision-Language Models":
# a 4-bit model on an Apple laptop, against a hosted model. docs/reproducing.md says what to supply.
name: case-study
protocol: {sealed: true}

models:
  qwen3-vl-2b-4bit: {id: mlx-community/Qwen3-VL-2B-Instruct-4bit, backend: mlx, size: 2B}
assistants:
  hosted:  # it is sent the test photos, once the study is unsealed
    id: <hosted model>  # name one that your provider serves. The paper's was GPT-5 nano
    backend: openai
    server:
      base_url: null  # your provider's. The key goes in $VLMCAL_API_KEY
      # A reasoning model takes no temperature, and counts its thoughts among its tokens.
      extra_body: {temperature: null, max_tokens: null, max_completion_tokens: 4096}

datasets:
  damage:  # the benchmark's F1. Set the format and the classes to those of your export.
    format: roboflow_csv
    path: luggage_conditions
    classes: [damaged]
    question: Is this suitcase damaged?
    split: {dev: 0.75, test: 0.25}
    sample: {dev: 120, test: {yes: 74, no: 74}}

strategies: [swap]
hallucination: []
metrics: {thresholds: [0.8, 0.9]}
benchmark: {target: 0.95}
rivals: {models: [hosted], verdicts: [damaged, wear, intact], means_yes: damaged}
analyses: [benchmark, operating_point, rivals]
