"""The forecast, and PyTorch's MemTracker, against recorded peaks.

usage: python benchmarks/forecast.py WORKLOADS.py PEAKS.jsonl [NAME...] [--record BATCH... [--device cuda]]

The workloads file defines `WORKLOADS` (name: model builder, batch builder), `OPTIMIZERS` and `train_step`. A recorded
peak covers the model, the batch and two steps. `--record` measures such peaks here and appends them. To compare with
peaks from a GPU takes no GPU.
"""

import argparse
import gc
import itertools
import json
import runpy
import statistics
import time

import torch

import trainwatch


def prepare(workloads, row, device="cpu"):
    build, batch = workloads["WORKLOADS"][row["workload"]]
    model, tensors = build().train().to(device), (tensor.to(device) for tensor in batch(row["batch"]))
    return model, workloads["OPTIMIZERS"][row["optimizer"]](model.parameters()), *tensors, row["amp"]


def train(workloads, row):
    args = prepare(workloads, row, row["device"])
    for _ in range(2):
        workloads["train_step"](*args)


def true_peak(workloads, row):
    gc.collect()
    if row["device"] == "cuda":
        torch._C._cuda_clearCublasWorkspaces()  # each row starts as a new process does
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
        train(workloads, row)
        return torch.cuda.max_memory_allocated()
    with torch.profiler.profile(profile_memory=True) as profile:
        train(workloads, row)
    events = [event for event in profile.profiler.kineto_results.events() if event.name() == "[memory]"]
    return max(itertools.accumulate(event.nbytes() for event in sorted(events, key=lambda event: event.start_ns())))


def memtracker_peak(workloads, row):
    from torch._subclasses.fake_tensor import FakeTensorMode
    from torch.distributed._tools.mem_tracker import MemTracker

    class OneMode(FakeTensorMode):
        def __deepcopy__(self, memo):  # `nn.TransformerEncoder` copies its layer, and tensors of two modes do not mix
            return self

    with OneMode():
        args, tracker = prepare(workloads, row), MemTracker()
        tracker.track_external(*args[:4])
        with tracker:
            for _ in range(2):
                workloads["train_step"](*args)
                tracker.reset_mod_stats()
    return sum(snapshot["Total"] for snapshot in tracker.get_tracker_snapshot("peak").values())


def timed_forecast(workloads, row, args, capacity):
    started = time.process_time()
    forecast = trainwatch.forecast(
        workloads["train_step"], *args, batch=args[2:4], device=row["device"], capacity=capacity
    )
    return forecast, time.process_time() - started


def compare(workloads, row, with_memtracker):
    args, result = prepare(workloads, row), {}
    _, result["with room"] = timed_forecast(workloads, row, args, 4 * row["peak"] + 2**30)
    # One byte too little: a forecast that says "fits" here is wrong. It also rehearses the ways out.
    forecast, result["without"] = timed_forecast(workloads, row, args, row["peak"] - 1)
    result["ours"] = forecast.peak / row["peak"] - 1
    result["false fit"] = forecast.fits or (forecast.largest_batch or 0) >= row["batch"]
    if with_memtracker:
        try:
            result["MemTracker"] = memtracker_peak(workloads, row) / row["peak"] - 1
        except Exception as error:
            print(f"  MemTracker fails: {type(error).__name__}")
    return result


def rows_to_record(name, sizes, device):
    """On a GPU each batch size runs with both optimizers, and AdamW with mixed precision."""
    row = {"workload": name, "device": device, "torch": torch.__version__}
    if device == "cpu":
        pairs = zip(sizes, itertools.cycle(["adamw", "sgd"]))
    else:
        row["gpu"], pairs = torch.cuda.get_device_name(), itertools.product(sizes, ["sgd", "adamw"])
    for size, optimizer in pairs:
        yield {**row, "batch": size, "optimizer": optimizer, "amp": device == "cuda" and optimizer == "adamw"}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workloads")
    parser.add_argument("peaks")
    parser.add_argument("names", nargs="*")
    parser.add_argument("--record", nargs="+", type=int, metavar="BATCH")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu", help="where to record")
    parser.add_argument("--no-memtracker", action="store_true")
    options = parser.parse_args()
    workloads = runpy.run_path(options.workloads)
    names = options.names or list(workloads["WORKLOADS"])

    if options.record:
        for row in (row for name in names for row in rows_to_record(name, options.record, options.device)):
            with open(options.peaks, "a") as file:
                print(json.dumps({**row, "peak": true_peak(workloads, row)}), file=file)
        return

    with open(options.peaks) as file:
        rows = [row for row in map(json.loads, file) if row["workload"] in names]
    print(
        f"{'workload':16}{'batch':>6} {'optimizer':10}{'true MiB':>9}{'ours':>8}{'MemTracker':>11}{'fits':>7}{'not':>7}"
    )
    trainwatch.forecast(lambda: torch.ones(1) + 1 + 1 + 1 + 1)  # the first one imports the engine
    results = []
    for row in rows:
        results.append(result := compare(workloads, row, not options.no_memtracker))
        theirs = f"{result['MemTracker']:+.1%}" if "MemTracker" in result else "-"
        print(
            f"{row['workload']:16}{row['batch']:6} {row['optimizer']:10}{row['peak'] / 2**20:9.0f}"
            f"{result['ours']:+8.2%}{theirs:>11}{result['with room']:6.1f}s{result['without']:6.1f}s",
            flush=True,
        )
    for tool in ("ours", "MemTracker"):
        if errors := [abs(result[tool]) for result in results if tool in result]:
            print(f"{tool}: median error {statistics.median(errors):.2%}, worst {max(errors):.2%} ({len(errors)} runs)")
    print(f'"fits" that does not fit: {sum(result["false fit"] for result in results)}')
    for case in ("with room", "without"):
        times = [result[case] for result in results]
        print(f"CPU time {case}: median {statistics.median(times):.2f} s, slowest {max(times):.2f} s")


if __name__ == "__main__":
    main()
