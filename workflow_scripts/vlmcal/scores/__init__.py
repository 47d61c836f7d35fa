"""The hallucination scores. Each has the draws that it needs, and its formula."""
