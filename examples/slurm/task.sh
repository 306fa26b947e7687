#!/bin/bash
#SBATCH --job-name=protcurve
#SBATCH --cpus-per-task=8
#SBATCH --mem=8G
#SBATCH --time=4:00:00
#SBATCH --requeue
#
# One task of an array: task.sh SHARDS COMMAND ARGUMENTS...
# The count is an argument, since SLURM's own count shrinks when only some tasks are submitted again.
exec protcurve "${@:2}" --shard "${SLURM_ARRAY_TASK_ID:-1}/$1"
