# Add your site's account and partition: --default-resources slurm_account=NAME slurm_partition=NAME
executor: slurm
jobs: 100
local-cores: 2
latency-wait: 60 # shared file systems can be slow to show a new file
retries: 2 # memory and run time double each time
show-failed-logs: true
