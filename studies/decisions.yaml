# The benchmark of "Calibrated Yes/No Visual Decisions with Small Open Vision-Language Models".
# The paper's item lists are not public, so these are seeded samples of the same sizes.
# docs/reproducing.md says what to download, and maps the paper's results to the outputs.
name: decisions
protocol: {sealed: true}

models:
  qwen3.5-0.8b: {<<: &run {dtype: bfloat16, batch_size: 1}, id: Qwen/Qwen3.5-0.8B}
  qwen3.5-2b: {<<: *run, id: Qwen/Qwen3.5-2B}
  qwen3.5-4b: {<<: *run, id: Qwen/Qwen3.5-4B}
  qwen3.5-9b: {<<: *run, id: Qwen/Qwen3.5-9B}
  # These four run their publishers' code. Read it, then give each a `revision` and `trust_code: true`.
  intern-decision-0.8b: {<<: *run, id: internlm/Intern-Decision-0.8B}
  intern-decision-2b: {<<: *run, id: internlm/Intern-Decision-2B}
  intern-decision-4b: {<<: *run, id: internlm/Intern-Decision-4B}
  clef-flash: {<<: *run, id: Cloudflare/clef-flash}
  qwen3-vl-2b: {<<: *run, id: Qwen/Qwen3-VL-2B-Instruct}
  qwen3-vl-4b: {<<: *run, id: Qwen/Qwen3-VL-4B-Instruct}
  qwen3-vl-8b: {<<: *run, id: Qwen/Qwen3-VL-8B-Instruct}
  gemma-4-12b: {<<: *run, id: google/gemma-4-12B-it}

datasets:
  damage:  # F1. Set the format and the classes to those of your export.
    format: roboflow_csv
    path: luggage_conditions
    classes: [damaged]
    question: Is this suitcase damaged?
    paraphrase: Does this suitcase show any damage?
    split: {dev: 0.75, test: 0.25}  # as in heads.yaml, whose training set leaves this test out
    sample: {dev: 120, test: {yes: 74, no: 74}}
  attributes:  # F2
    format: gqa
    path: gqa
    paraphrase: "Judging by this image: {question}"
    split: {dev: 0.5, test: 0.5}
    sample: {dev: 189, test: 174}
  presence:  # F3
    format: pope
    path: pope
    paraphrase: Does the image contain {subject}?
    split: {dev: 0.5, test: 0.5}
    sample: {dev: 301, test: 299}
  colour:  # F4
    format: abo
    path: abo
    paraphrase: Is {subject} the main colour of this bag?
    split: {dev: 0.5, test: 0.5}
    sample: {dev: 288, test: 288}

strategies: [released, swap]
hallucination: []
bootstrap: {unit: item}  # the paper's choice; docs/method.md says why it is not the default
margins: {auroc: 0.02, brier: 0.01, aurc: 0.01}
benchmark:
  comparisons:
    P1: [intern-decision-0.8b, qwen3.5-0.8b]
    P2: [intern-decision-2b, qwen3.5-2b]
    P3: [intern-decision-4b, qwen3.5-4b]
    P4: [clef-flash, qwen3.5-9b]
    P5: [qwen3.5-2b, qwen3-vl-2b]
    P6: [qwen3.5-4b, qwen3-vl-4b]
    P7: [qwen3.5-9b, qwen3.5-2b]
    P8: [intern-decision-2b, qwen3-vl-2b]
    P9: [clef-flash, qwen3-vl-2b]
  equal_readouts: [P1, P2, P3, P4]
  usability: {threshold: 0.9, coverage: 0.5, accuracy: 0.88, families: 0.75}
  few_labels: {sizes: [100, 200], draws: 20}
  incumbent: {model: qwen3-vl-2b, max_size: 4B}
analyses: [gates, benchmark, declared, usability, operating_point, few_labels, paraphrase, dev_vs_test,
           incumbent, published_decisions]
