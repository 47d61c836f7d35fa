# Your cluster. Edit this file, or copy it and set $VLMCAL_CLUSTER to the copy.
# null leaves the choice to SLURM.
account: null
qos: null
cpu_partition: null
sbatch_flags: []      # for every job, such as [--exclude=node7, --mail-type=FAIL]

# For the jobs that hold GPUs.
gpu_partition: null
gpu_account: null     # if it is not `account`
gpu_qos: null         # if it is not `qos`
gpu_model: null       # such as a100-80gb, for sbatch --gpus=a100-80gb:N
gpu_constraint: null  # for sbatch --constraint
gres: null            # gpu or gpu:a100 asks by --gres=gpu:a100:N instead. Also gpu,lscratch:100
gpu_sbatch_flags: []  # besides `sbatch_flags`

gpu_memory_gb: 80     # of one GPU. A model that needs more gets several
gpu_dtype: bfloat16   # float16 for GPUs older than the A100. `dtype: auto` means this,
                      # unless the store already has the model's work in another precision
gpus_per_node: 4
cpus: 4               # of each job that runs a neural model
max_memory_gb: 240    # no job asks for more than these two
max_hours: 24

max_queue_hours: 168   # a job that is pending or suspended for longer is given up
max_stuck_minutes: 30  # the same for a held job, and for a SLURM that does not answer
