"""What particular architectures need, by the `model_type` of their config."""

# Asked for a letter, SmolVLM often spends its first token on "Answer".
LETTER_PREFIXES = {"idefics3": "Answer:", "smolvlm": "Answer:"}
