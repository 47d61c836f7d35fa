"""Data sets, tables, images, perturbations and splits."""
