# The heads study at a size that two CPU cores can run. docs/results.md reports it.
name: heads-small
note: >-
  Heads for two kinds of car damage, on two very small models. Training and test photos come from
  one source, and a no means that no such damage was annotated.
protocol: {sealed: true}

models:
  smolvlm-256m: {id: HuggingFaceTB/SmolVLM-256M-Instruct, size: 256M, dtype: bfloat16}
  smolvlm-500m: {id: HuggingFaceTB/SmolVLM-500M-Instruct, size: 500M, dtype: bfloat16}
datasets:
  scratch: &cars
    format: roboflow_coco
    path: car_damage/test
    max_images: 300
    classes: [cizik]
    question: Is there a scratch on this car?
    split: {train: 0.5, test: 0.5}
  broken: {<<: *cars, classes: [kirik-kayip], question: "Does this car have a broken or missing part?"}

strategies: [swap]
hallucination: []
heads:
  tasks: {scratch: {}, broken: {}}
  shared_question: Does this car have a scratch, and does it have a broken or missing part?
  learning_curve: {sizes: [25, 50, 100]}
  chain: {gate: broken, then: scratch}
analyses: [head_fits, heads, learning_curve, prevalence, chaining]
