# The yes/no benchmark at a size that two CPU cores can run. docs/results.md reports it.
name: decisions-small
note: >-
  The yes/no benchmark with two very small models and other question families than the paper's.
  For the cars, a no means that no such damage was annotated.
protocol: {sealed: true}

models:
  smolvlm-256m: {id: HuggingFaceTB/SmolVLM-256M-Instruct, size: 256M, dtype: bfloat16}
  smolvlm-500m: {id: HuggingFaceTB/SmolVLM-500M-Instruct, size: 500M, dtype: bfloat16}
datasets:
  vqa_rad: &medical
    format: vqa_rad
    path: vqa_rad
    max_images: 120
    download: true
    paraphrase: "Judging by this image: {question}"
    split: {dev: 0.5, test: 0.5}
  slake: {<<: *medical, format: slake, path: slake, max_images: 60}
  scratch: &cars
    format: roboflow_coco
    path: car_damage/test
    max_images: 300
    classes: [cizik]
    question: Is there a scratch on this car?
    paraphrase: Does this car have scratched paintwork?
    split: {dev: 0.5, test: 0.5}
  broken:
    <<: *cars
    classes: [kirik-kayip]
    question: Does this car have a broken or missing part?
    paraphrase: Is any part of this car broken or gone?

strategies: [swap]
hallucination: []
gates: {items: 10}
benchmark:
  comparisons: {size: [smolvlm-500m, smolvlm-256m]}
  incumbent: {model: smolvlm-256m}
analyses: [gates, benchmark, declared, usability, operating_point, few_labels, paraphrase, dev_vs_test,
           incumbent]
