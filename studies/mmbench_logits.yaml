# Published outputs of 26 models, analysed without running any. docs/results.md reports it.
name: mmbench-logits
note: >-
  The option logits of 26 models on MMBench's dev split, from Kostumov, Nutfullin, Pilipenko and
  Ilyushin, "Uncertainty-Aware Evaluation for Vision-Language Models" (2024). They are the files
  output/MODEL/mmbench.pkl of github.com/EnSec-AI/VLM-Uncertainty-Bench (MIT licence, commit
  24c9226f3a), which studies/convert_mmbench_logits.py turns into one table. The 4,377 items are
  rotations of the options of 1,176 questions, and each question is one group. Options E and F are
  never right.

imports:
  mmbench:
    path: vlm_logits/mmbench_logits.parquet
    # Sizes are those in the names. The names of seven models give none. A lineage is a set of
    # names that differ in nothing but their size.
    models:
      MobileVLM-1.7B: {size: 1.7B, lineage: MobileVLM}
      MobileVLM-3B: {size: 3B, lineage: MobileVLM}
      MobileVLM_V2-1.7B: {size: 1.7B, lineage: MobileVLM_V2}
      MobileVLM_V2-3B: {size: 3B, lineage: MobileVLM_V2}
      MobileVLM_V2-7B: {size: 7B, lineage: MobileVLM_V2}
      Yi-VL-6B: {size: 6B, lineage: Yi-VL}
      Yi-VL-34B: {size: 34B, lineage: Yi-VL}
      llava-v1.5-7b: {size: 7B, lineage: llava-v1.5}
      llava-v1.5-13b: {size: 13B, lineage: llava-v1.5}
      llava-v1.6-vicuna-7b: {size: 7B, lineage: llava-v1.6-vicuna}
      llava-v1.6-vicuna-13b: {size: 13B, lineage: llava-v1.6-vicuna}
      llava-v1.6-mistral-7b: {size: 7B}
      llava-v1.6-34b: {size: 34B}
      MoE-LLaVA-StableLM-1.6B-4e: {size: 1.6B}
      MoE-LLaVA-Qwen-1.8B-4e: {size: 1.8B}
      MoE-LLaVA-Phi2-2.7B-4e: {size: 2.7B}
      internlm-xcomposer2-7b: {size: 7B}
      internlm-xcomposer2-vl-7b: {size: 7B}
      mplug-owl2-llama2-7b: {size: 7B}
