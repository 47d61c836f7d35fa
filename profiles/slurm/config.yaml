# Snakemake's flags for SLURM. Your account, partitions and GPUs go in site.yaml.
executor: slurm
jobs: 100         # in the queue at once
local-cores: 2    # for the small steps, which stay on the submitting host
retries: 2        # each with more memory and time, resuming from the store
latency-wait: 60  # seconds for a network file system to show a job's output
