# The heads study of "Calibrated Yes/No Visual Decisions with Small Open Vision-Language Models".
# Its item lists and collected test photos are not public. docs/reproducing.md says what to supply.
name: heads
protocol: {sealed: true}

models:
  qwen3-vl-2b: {id: Qwen/Qwen3-VL-2B-Instruct, dtype: bfloat16, batch_size: 1}
assistants:
  # The paper's rater and baseline was a commercial model. Any capable one can stand in.
  rater: {id: Qwen/Qwen3-VL-32B-Instruct}

datasets:
  baggage_train: &baggage
    format: open_images
    path: open_images/oidv7-train-annotations-human-imagelabels.csv
    family: baggage
    classes: [Luggage and bags, Luggage, Suitcase, Hand luggage, Duffel bag]
    question: Is there any travel baggage in this photo?
    definition: >-
      Yes if any recognisable suitcase, trunk, cabin bag, duffel bag or large travel backpack can be
      seen, however small. Handbags, everyday backpacks and instrument or equipment cases do not count.
    split: train
    sample: {train: {yes: 856, no: 1823}}
  baggage_val:  # the paper's 357 test photos (107 yes) come from these two files together
    <<: *baggage
    path: open_images/oidv7-val-annotations-human-imagelabels.csv
    source: Open Images
    split: test
    sample: {test: {yes: 27, no: 62}}
  baggage_test:
    <<: *baggage
    path: open_images/oidv7-test-annotations-human-imagelabels.csv
    source: Open Images
    split: test
    sample: {test: {yes: 80, no: 188}}

  luggage_conditions:  # set the format and the classes to those of your export
    <<: &damage
      family: damage
      question: Is this suitcase damaged?
      definition: >-
        Yes for structural damage: a cracked, dented or holed shell, torn fabric, or a wheel, handle,
        strap or zip that is broken or gone. Scratches, dirt and stickers are not damage.
      classes: [damaged]
    format: roboflow_csv
    path: luggage_conditions
    split: {dev: 0.75, test: 0.25}
    sample: {dev: {yes: 90, no: 359}, test: {yes: 74, no: 74}}  # the test is the benchmark's F1
  mendeley:
    <<: *damage
    format: folders
    path: mendeley_bags
    split: {train: 0.9, test: 0.1}
    sample: {train: 279, test: 32}
  datacluster: {<<: *damage, format: folders, path: datacluster, split: train, sample: {train: 48}}
  # Your own photos, from sources that no training set uses. The paper had 148 and 96.
  collected_damaged: {path: collected/damaged.csv, family: damage, split: test, sample: {test: 148}}
  collected_intact: {path: collected/intact.csv, family: damage, split: test, sample: {test: 96}}

review: {model: rater, datasets: [baggage_val, baggage_test]}

strategies: [swap]
hallucination: []
bootstrap: {unit: item}
heads:
  tasks:
    damage:
      secondary: {in_source: [luggage_conditions], second_source: [mendeley]}
    baggage: {near_ceiling: true}
  shared_question: Is there any travel baggage in this photo, and is it damaged?
  criteria: {threshold: 0.9, coverage: 0.6, accuracy: 0.88, ceiling_auroc: 0.98, ceiling_low: 0.96,
             shared_auroc: 0.02, shared_coverage: 0.1}
  chain: {gate: baggage, then: damage}
  prevalence: 0.05
  baseline: {model: rater}
analyses: [gates, head_fits, heads, learning_curve, prevalence, chaining, head_secondary, source_probe,
           published_decisions]
