"""Score each product tracker with one part taken out at a time.

Usage: python scripts/ablation.py TRACKER PROTOCOL RUNS SEQUENCE...
"""

import sys
from dataclasses import replace
from pathlib import Path

from struck_ros.cli.evaluating import new_pool
from struck_ros.evaluation.jobs import Job, run_jobs
from struck_ros.evaluation.protocols import PROTOCOLS
from struck_ros.evaluation.scores import score_runs
from struck_ros.evaluation.trackers import TrackerSpec
from struck_ros.options import TrackerOptions
from struck_ros.sources.labels.otb import read_sequences
from struck_ros.trackers.dense import TrackerSettings
from struck_ros.trackers.presets import PRESETS


def variants(tracker: str) -> dict[str, TrackerSettings]:
    whole = PRESETS[tracker]
    found = {"nothing": whole}
    for cue in whole.cues[1:]:
        others = tuple(each for each in whole.cues if each is not cue)
        found[type(cue).__name__.removesuffix("Settings")] = replace(whole, cues=others)
    if tracker == "struck":  # The other parts are the same in all three.
        found["size filter"] = replace(whole, size_filter=None)
        found["momentum"] = replace(whole, momentum=0.0)
        found["search"] = replace(whole, searches=False)
    return found


def main(tracker: str, protocol: str, runs: str, *folders: str) -> None:
    sequences = [each for folder in folders for each in read_sequences(Path(folder))]
    starts, pool = (
        {each: PROTOCOLS[protocol](each.truth, int(runs)) for each in sequences},
        new_pool(),
    )
    for without, settings in variants(tracker).items():
        spec = TrackerSpec(TrackerOptions(tracker), settings)
        jobs = [Job(spec, each, start) for each in sequences for start in starts[each]]
        outcomes = list(run_jobs(jobs, pool.processes, 1, pool.cache_folder))
        done = [(job.sequence, run) for job, (run, *_) in zip(jobs, outcomes, strict=True) if run]
        found = score_runs(
            [(each, [run for own, run in done if own is each]) for each in sequences]
        )
        print(f"without {without}: {found['success_auc']:.3f} {found['precision']:.3f}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
