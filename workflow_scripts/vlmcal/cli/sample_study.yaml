# Check this study with `vlmcal check study.yaml`, and run it with `vlmcal run study.yaml`.
name: my-study  # the results go to results/my-study/
note: The sample is twelve drawn shapes, far too few for conclusions. Replace it with your own.

models:
  # A name of your choice, and a Hugging Face id or a folder. Add more to compare them.
  smol: {id: HuggingFaceTB/SmolVLM-256M-Instruct}

datasets:
  # A table with the columns image, question and answer. Images are relative to the table.
  # An answer other than yes or no is graded by a further model, which is then downloaded too.
  shapes: {format: table, path: questions.csv}

# Ways to get a confidence. The others are swap, sampling_cot, and six that ask the model for it:
# vanilla, vanilla_cot, punish, top_k, two_stage and linguistic.
strategies: [logit, sampling]
sampling: {n: 20, temperature: 0.7}

# Scores for hallucination-aware calibration. Add vase for the paper's, at about ten times the cost.
hallucination: [mean_nll]

# Remove this line for every analysis that the study supports.
analyses: [overconfidence, posthoc]
