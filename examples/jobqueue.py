"""One layer's distance matrix on Dask workers that dask-jobqueue submits to SLURM.

Set PROTCURVE_CACHE to a folder that every node sees. If the run is cut off, start it again.
"""

import argparse

from dask_jobqueue import SLURMCluster

import protcurve as pc


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("input")
    parser.add_argument("output")
    parser.add_argument("--interface", required=True, help="the cluster's private network, such as ib0")
    parser.add_argument("--model", default="facebook/esm2_t12_35M_UR50D")
    parser.add_argument("--layer", type=int, default=9)
    parser.add_argument("--jobs", type=int, default=8)
    parser.add_argument("--cores", type=int, default=8, help="of each job")
    arguments = parser.parse_args()

    proteins = pc.read(arguments.input)
    cluster = SLURMCluster(
        cores=arguments.cores,
        processes=arguments.cores,
        memory=f"{3 * arguments.cores}GB",
        walltime="4:00:00",
        interface=arguments.interface,
        scheduler_options={"dashboard_address": None},
    )
    with cluster, cluster.get_client() as client:
        cluster.scale(jobs=arguments.jobs)
        layers = pc.embed(proteins, arguments.model, layers=[arguments.layer], scheduler=client)
        pc.write_distances(layers[arguments.layer], arguments.output, max_memory="1G", scheduler=client)
    print(pc.load_distances(arguments.output))


if __name__ == "__main__":
    main()
