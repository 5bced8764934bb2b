# snakemake --profile workflow/profiles/slurm     (see docs/tasks/cluster.md)
executor: slurm
jobs: 100
latency-wait: 30   # shared file systems show new files late
# default-resources:
#   slurm_account: my-account
#   slurm_partition: my-partition
