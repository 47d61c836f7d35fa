"""All the code that knows Snakemake: its launch, flags, cache, dry run and run lock."""
