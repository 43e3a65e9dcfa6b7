"""Spread an evaluation over a Dask cluster. Needs `pip install distributed`.

    python examples/evaluate_with_dask.py DATASET --tracker dcf --tracker opencv-csrt --report report

With --scheduler, every worker needs cvdeeptrack, and the dataset and any model files at the same paths
as here. The report is written on this machine, and an interrupted run resumes from it.
"""

import argparse

from distributed import Client, LocalCluster

from cvdeeptrack.evaluation import evaluate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("dataset")
    parser.add_argument("--tracker", action="append", required=True, help="repeat to compare")
    parser.add_argument("--report", metavar="DIR")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="default: start a cluster on this machine")
    parser.add_argument("--workers", type=int, help="the size of that local cluster")
    args = parser.parse_args()

    # One thread for each worker, so that trackers do not slow each other through the GIL.
    cluster = args.scheduler or LocalCluster(
        n_workers=args.workers, threads_per_worker=1, dashboard_address="127.0.0.1:0"
    )
    with Client(cluster) as client:
        results = evaluate(args.dataset, args.tracker, args.report, executor=client.get_executor(pure=False))
    if not args.scheduler:
        cluster.close()
    for name, entry in results.items():
        if entry["clips"]:
            print(f"{name}: AUC {entry['auc']:.3f} on {len(entry['clips'])} clips, {entry['fps']:.0f} fps")
    if any(entry["errors"] for entry in results.values()):
        raise SystemExit("Some clips failed.")


if __name__ == "__main__":
    main()
