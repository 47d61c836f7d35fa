# The full study of "Overconfidence and Calibration in Medical VQA". It needs GPUs: the 38B model
# takes two of 80 GB. docs/reproducing.md maps the paper's tables and figures to the outputs.
name: medical

models:
  # Appendix D draws 100 times for models up to 8B. Every other analysis uses the first 20.
  qwen3-vl-2b: {id: Qwen/Qwen3-VL-2B-Instruct, sampling: &hundred {ablation_n: 100}}
  qwen3-vl-8b: {id: Qwen/Qwen3-VL-8B-Instruct, sampling: *hundred}
  qwen3-vl-32b: {id: Qwen/Qwen3-VL-32B-Instruct}
  internvl3-2b: {id: OpenGVLab/InternVL3-2B-hf, sampling: *hundred}
  internvl3-8b: {id: OpenGVLab/InternVL3-8B-hf, sampling: *hundred}
  internvl3-38b: {id: OpenGVLab/InternVL3-38B-hf}
  llava-next-7b: {id: llava-hf/llava-v1.6-mistral-7b-hf, sampling: *hundred}
  llava-next-34b: {id: llava-hf/llava-v1.6-34b-hf}

# Looked for under $VLMCAL_DATA, and downloaded to there if missing.
datasets:
  vqa_rad: {format: vqa_rad, path: vqa_rad, download: true}
  slake: {format: slake, path: slake, download: true}
  vqa_med_2019: {format: vqa_med_2019, path: vqa_med_2019, download: true}

strategies: [sampling, sampling_cot, vanilla, vanilla_cot, punish, top_k, two_stage, linguistic]
hallucination: [vase, semantic_entropy, radflag]
shards: 4

# A model chooses its tiles by an image's size, so VASE's perturbed views keep the clean one's.
perturbation: {keep_size: true}

# The paper's choices, where vlmcal's defaults differ. docs/method.md gives the reasons.
images: {max_side: null}
sampling: {filters: checkpoint}
judge: {kind: llm, id: Qwen/Qwen3-4B-Instruct-2507, clustering: transitive}
calibration: {group_by: question, headline: platt_confidence}
metrics: {ace_ties: cut}
