# Your cluster. Edit this file, or copy it and set $VLMCAL_CLUSTER to the copy.
# null leaves the choice to SLURM.
account: null
cpu_partition: null
gpu_partition: null
gpu_model: null       # such as a100, for sbatch --gpus=a100:N
gpu_constraint: null  # for sbatch --constraint

gpu_memory_gb: 80     # of one GPU. A model that needs more gets several
gpu_dtype: bfloat16   # what `dtype: auto` means. float16 for GPUs older than the A100
gpus_per_node: 4
cpus: 4               # of each job that runs a neural model
max_memory_gb: 240    # no job asks for more than these two
max_hours: 24
