"""Prompts, strategies, reply parsing and hallucination scores."""
