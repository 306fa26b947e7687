#!/bin/bash
# One layer's distance matrix as two SLURM arrays and a last small job.
#
#   submit.sh INPUT MODEL LAYER SHARDS OUTPUT
#
# Set PROTCURVE_CACHE to a folder that every node sees. If jobs are killed, run the same line again.
set -euo pipefail
input=$1 model=$2 layer=$3 shards=$4 output=$5
: "${PROTCURVE_CACHE:?name a folder that every node sees}"
task=$(dirname "$0")/task.sh

after() { sbatch --parsable --kill-on-invalid-dep=yes --dependency="afterok:${1%%;*}" "${@:2}"; }
distances=(distances "$input" --model "$model" --layer "$layer" --max-memory 7G -o "$output")

embedded=$(sbatch --parsable --array="1-$shards" "$task" "$shards" embed "$input" --model "$model" --layers "$layer")
compared=$(after "$embedded" --array="1-$shards" "$task" "$shards" "${distances[@]}")
# On a network file system, the last shards may not yet see each other's tiles. This job completes the output.
after "$compared" "$task" 1 "${distances[@]}"
