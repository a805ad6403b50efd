"""`struck eval`: protocols, other trackers' results, the report, and long runs."""

import csv
import json
import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from html.parser import HTMLParser
from pathlib import Path

import cv2
import numpy as np
import pytest
from samples import (  # noqa: F401
    EPOCH,
    IMAGES,
    SMALL,
    SMALL_BOX,
    SMALL_TRUTH,
    TENTH,
    camera,
    header,
    in_an_empty_folder,
    scores,
    struck,
    tracked,
    write_bag,
    write_images,
    write_small_sequence,
)

from struck_ros.evaluation.jobs import Job, run_jobs
from struck_ros.evaluation.protocols import PROTOCOLS, starts_of
from struck_ros.evaluation.scores import columns_of
from struck_ros.evaluation.trackers import Placement, TrackerSpec
from struck_ros.files import drafts_in
from struck_ros.options import TrackerOptions
from struck_ros.sources.bags import composing
from struck_ros.sources.labels.ground_truth import format_boxes
from struck_ros.sources.labels.otb import read_sequences
from struck_ros.sources.labels.stamped import LABEL_COLUMNS, csv_text, label_row
from struck_ros.sources.readers import messages

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")

PERFECT = 20 / 21  # No overlap is above the last threshold.


class Page(HTMLParser):
    def __init__(self):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(Path("out/report.html").read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def pictures(self):
        return [each["alt"] for _, each in self.tags if "image/jpeg" in each.get("src", "")]


def write_results(file, boxes):
    Path(file).parent.mkdir(parents=True, exist_ok=True)
    Path(file).write_text(format_boxes(boxes))


def off_target(first, last):
    boxes = SMALL_TRUTH.copy()
    boxes[first : last + 1, 0] += 60
    return boxes


def boxes_topic(topic, indices, delay=0):
    return [
        (
            topic,
            EPOCH + i * TENTH + delay,
            composing.detections(header(i), {"1": (SMALL.box(i), 0.9)}),
        )
        for i in indices
    ]


def write_labelled_bag(path):
    return write_bag(path, camera() + boxes_topic("/ground_truth", range(30)))


def test_the_report_ranks_shows_failures_and_keeps_names_as_text():
    for name in ("<b>", "=1+1", "Dog"):
        write_small_sequence(f"data/{name}")
        write_results(f"good/{name}.txt", SMALL_TRUTH)
        write_results(f"bad/{name}/{name}_001.txt", off_target(12, 17))
    found = scores("data", "--results", "$<i>$=bad", "--results", "good")
    assert found["ranking"] == ["good", "$<i>$"]
    bad = found["trackers"]["$<i>$"]
    assert (bad["success_auc"], bad["precision"]) == pytest.approx((0.8 * PERFECT, 0.8))
    assert bad["success_curve"] == pytest.approx([0.8] * 20 + [0])
    assert set(bad["attributes"]) == {"scale variation", "deformation", "out-of-plane rotation"}
    assert found["moments"]["Dog"][0]["frames"] == [12, 17]
    page = Page()
    assert page.pictures() == ["$<i>$ is confidently wrong: frame 12 to 17, 0.40 to 0.57\xa0s"] * 3
    assert "<b>" in page.text
    assert not {tag for tag, _ in page.tags} & {"b", "i", "script", "link"}
    links = [each[key] for _, each in page.tags for key in ("src", "href") if key in each]
    assert all(link.startswith(("data:", "#")) for link in links)
    table = list(csv.DictReader(Path("out/scores.csv").read_text().splitlines()))
    assert {row["sequence"] for row in table} == {"<b>", "'=1+1", "Dog"}


@pytest.mark.parametrize(
    ("source", "protocol"), [("Walk", "sre"), ("Walk", "vot"), ("run", "tre"), ("run", "vot")]
)
def test_saved_boxes_score_the_same_again(source, protocol):
    write_small_sequence("Walk", off_target(12, 13))
    struck("convert", "Walk", "run")
    method = "--protocol", protocol, "--runs", 1 if protocol == "vot" else 2
    ours = scores(source, *method)["trackers"]["struck"]
    again = scores(source, *method, "--results", Path("out/struck").rename("saved"))
    for key in ("accuracy", "failures") if protocol == "vot" else ("success_auc", "precision"):
        assert again["trackers"]["saved"][key] == pytest.approx(ours[key], abs=0.003)
        assert ours[key] > 0.5
    if protocol == "vot":
        marks = Path("saved", f"{source}.txt").read_text().splitlines()
        assert "".join(marks[:1] + marks[12:18]) == "1200001"


def test_the_report_leads_with_the_owners_questions_and_says_how_it_was_made():
    for name, last in (("Walk", 12), ("Run.2", 20)):
        write_small_sequence(f"data/{name}")
        write_results(f"other/{name}.txt", off_target(12, last))
    found = scores("data", "--tracker", "struck", "--results", "other", "--device", "cpu")
    text = " ".join(Page().text.split())
    assert re.search("box right on 100.0%.* wrong on 0.0%.* ms a frame.*success AUC", text)
    for column in columns_of(found["trackers"].values()):
        assert column.meaning in text
        values = [row[column.key] for row in found["trackers"]["struck"]["sequences"].values()]
        if column.total == "mean":
            assert found["trackers"]["struck"][column.key] == pytest.approx(np.mean(values))
    assert found["trackers"]["other"]["longest_wrong_seconds"] == pytest.approx(0.3)
    ranking = re.search(r'(?s)id="ranking".*?</table>', Path("out/report.html").read_text())[0]
    assert re.findall('"best">(.*?)<', ranking) == ["100.0%", "100.0%", "0.0%", "0.00"]
    for fact in ("--results other --device cpu", "struck: all on the CPU", time.strftime("%Y-")):
        assert fact in text
    assert found["about"]["machine"] in text


def test_model_labelled_frames_are_counted_in_the_report_also_after_convert():
    rows = [
        [*label_row(1.7e9 + index / 10, "1", box), "model-labelled" * bool(index % 10)]
        for index, box in enumerate(SMALL_TRUTH)
    ]
    Path("run.labels.csv").write_text(csv_text([[*LABEL_COLUMNS, "origin"], *rows]))
    struck("convert", write_bag("run", camera()), "copy")
    scores("run", "copy")
    assert "54 of the labels are model-labelled" in Page().text


def test_results_with_no_id_are_scored_on_a_second_target():
    write_bag("run", camera())
    rows = [label_row(1.7e9 + n / 10, id, box) for n, box in enumerate(SMALL_TRUTH) for id in "12"]
    Path("run.labels.csv").write_text(csv_text([LABEL_COLUMNS, *rows]))
    Path("other").mkdir()
    for name in ("other/run-1.csv", "other/run-2.csv", "one.csv"):
        Path(name).write_text(csv_text([row[0], *row[2:]] for row in [LABEL_COLUMNS, *rows[::2]]))
    for each in scores("run", "--results", "other", "--results", "one.csv")["trackers"].values():
        assert each["sequences"]["run-2"]["precision"] == 1


def test_otbs_later_starts_are_the_toolkits():
    write_images(Path("Tiger1/img"), [IMAGES[0]] * 354)
    Path("Tiger1/groundtruth_rect.txt").write_text("50,50,30,24\n" * 354)
    [tiger] = read_sequences(Path("Tiger1"))
    assert (tiger.timeline.numbers[0] + 1, len(tiger.truth)) == (6, 349)
    images = [6 + start.frame for start in starts_of(tiger, "tre", None)]
    assert (images[:3], images[-1], len(images)) == ([6, 32, 47], 331, 20)
    assert "1.000" in struck("eval", "Tiger1", "--results", "Tiger1/groundtruth_rect.txt")

    Path("Tiger1").rename("Coke")
    for number, first in enumerate((0, 100, 334), 1):  # Another toolkit's starts.
        write_results(f"other/Coke.{number}.txt", np.tile([49, 49, 30, 24], (354 - first, 1)))
    found = scores("Coke", "--protocol", "tre", "--runs", 3, "--results", "other")
    assert found["trackers"]["other"]["precision"] == 1
    assert "start on other frames" in found["warnings"][0]


def test_runs_that_a_protocol_cannot_make_are_refused():
    command = "eval", write_small_sequence("Walk"), "--runs"
    assert "sre has 12" in struck(*command, 13, "--protocol", "sre", exit_code=1)
    assert "ope makes one run" in struck(*command, 2, exit_code=1)


OWN_TRACKERS = """
import os, time, warnings

class Still:
    def init(self, frame, box):
        self.box = box
        with open("processes.txt", "a") as file:
            print(os.getpid(), file=file)

    def update(self, frame):
        frame[:] = 0
        return self.box

class Timid(Still):
    def update(self, frame):
        warnings.warn("a library's warning")
        os.write(2, b"a decoder's warning")
        return False, (0, 0, 0, 0)

class Unscored(Still):
    def getTrackingScore(self):
        return -1

class Faulty(Still):
    def update(self, frame):
        return 1 / 0

class Stuck(Still):
    def update(self, frame):
        time.sleep(600)
"""


@pytest.fixture
def own_trackers(monkeypatch):
    Path("mine.py").write_text(OWN_TRACKERS)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    sys.modules.pop("mine", None)


def processes():
    file = Path("processes.txt")
    return set(map(int, file.read_text().split())) if file.exists() else set()


def test_users_classes_share_one_decoding_of_a_bag_with_our_trackers(own_trackers, monkeypatch):
    decoded, decode = [], messages.decode_raw
    monkeypatch.setattr(messages, "decode_raw", lambda m: decoded.append(1) or decode(m))
    names = "mine:Still", "mine:Timid", "struck"
    command = "eval", write_labelled_bag("run"), "--jobs", 1, "--threads", 1
    struck(*command, *(f"--tracker={name}" for name in names))
    assert len(decoded) == 1 + len(IMAGES)  # The first frame is also tried before any run.
    found = scores("run", *(f"--tracker={name}" for name in names))
    assert "1 of them from the cache" in found["effort"]
    still, timid, ours = (found["trackers"][name] for name in names)
    assert max(still["success_auc"], timid["success_auc"]) < 0.7 < ours["success_auc"]
    assert (still["lost_share"], timid["lost_share"]) == pytest.approx((0, 29 / 30))


def test_spare_cores_do_not_make_a_bag_be_decoded_twice(own_trackers):
    trackers = "--tracker=mine:Still", "--tracker=mine:Timid"
    struck("eval", write_labelled_bag("run"), *trackers, "--jobs", 2)
    assert processes() == {os.getpid()}


def test_a_peer_with_no_score_is_sure_of_its_boxes(own_trackers):
    found = scores(write_small_sequence("Walk"), "--tracker", "mine:Unscored")["trackers"]
    assert found["mine:Unscored"]["mean_confidence"] == 1


def test_a_peer_that_fails_is_named_with_its_sequence(own_trackers):
    command = "eval", write_small_sequence("Walk"), "--tracker"
    fault = struck(*command, "mine:Faulty", exit_code=1)
    assert re.search("Walk: mine:Faulty on frame 1: .*ZeroDivisionError", fault)
    assert "cannot import Gone from mine" in struck(*command, "mine:Gone", exit_code=1)
    assert "no method called init" in struck(*command, "builtins:dict", exit_code=1)
    assert "--peer-weights" in struck(*command, "nano", exit_code=1)
    if hasattr(cv2, "TrackerCSRT"):
        fault = struck(*command, "csrt", "--box", "2,5,150,2", exit_code=1)
        assert re.search(r"Walk: csrt on frame \d+: it could not .* box 2,5,150,2", fault)


@pytest.mark.needs("onnx", "onnxruntime")
def test_a_file_that_is_not_a_peers_weights_is_named():
    Path("vit.onnx").write_text("junk")
    command = "eval", write_small_sequence("Walk"), "--tracker", "vit", "--peer-weights", "."
    assert "vit.onnx as an ONNX model" in struck(*command, exit_code=1)


@pytest.mark.needs("onnx", "onnxruntime")
@pytest.mark.parametrize("name", ["nano", "vit"])
def test_the_network_peers_track(name):
    if "STRUCK_PEERS" not in os.environ:
        pytest.skip("set STRUCK_PEERS to a folder with NanoTrack's and VitTrack's weights")
    weights = "--peer-weights", os.environ["STRUCK_PEERS"]
    found = scores(write_small_sequence("Walk"), "--tracker", name, *weights)["trackers"][name]
    assert found["right_share"] == 1


def test_trackers_on_a_gpu_all_run_in_one_process(own_trackers, monkeypatch):
    monkeypatch.setattr(TrackerSpec, "placement", lambda _: Placement("cuda:0", "on cuda:0"))
    method = "--protocol", "sre", "--runs", 4, "--jobs", 2
    struck("eval", write_small_sequence("Walk"), "--tracker", "mine:Still", *method)
    assert processes() == {os.getpid()}


def test_other_libraries_warnings_stay_off_the_terminal(own_trackers):
    picture = write_small_sequence("歩く") / "img" / "5.png"
    data = picture.read_bytes()  # libpng warns of a text chunk with a wrong checksum.
    picture.write_bytes(data[:33] + b"\0\0\0\1tEXta\0\0\0\0" + data[33:])
    write_results("他.txt", SMALL_TRUTH)  # matplotlib's font lacks this name's letter.
    arguments = "歩く", "--tracker=mine:Timid", "--results=他.txt", "--output=out", "--no-cache"
    command = sys.executable, "-m", "struck_ros", "eval", *arguments, "--threads=1"
    printed = subprocess.run(command, check=True, capture_output=True, text=True).stderr
    assert (
        printed == "1 runs on 1 thread(s) each, 0 of them from the cache\nWrote out/report.html\n"
    )


def wait_until(condition):
    deadline = time.monotonic() + 120  # A guard against hanging.
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_the_workers_of_a_killed_evaluation_exit(own_trackers):
    def is_running(id):
        with suppress(OSError):
            return Path(f"/proc/{id}/stat").read_text().rpartition(") ")[2][0] != "Z"

    arguments = "--tracker=mine:Stuck", "--protocol=sre", "--runs=2", "--jobs=2"
    command = sys.executable, "-m", "struck_ros", "eval", write_small_sequence("Walk"), *arguments
    with subprocess.Popen(command) as process:
        try:
            wait_until(lambda: len(processes()) == 2)
        finally:
            process.kill()
    wait_until(lambda: not any(map(is_running, processes())))


def test_the_next_run_clears_a_killed_ones_drafts_but_not_a_living_ones():
    code = "from struck_ros.files import *\nwith whole_file(Path('big'), False) as draft:\n"
    code += "    draft.write_text('half'); os.kill(os.getpid(), 9)"
    with drafts_in(Path()) as living:
        (living / "half").touch()
        subprocess.run([sys.executable, "-c", code])
        assert len(list(Path().glob(".struck-*/*"))) == 2
        struck("convert", write_small_sequence("Walk"), "run")
        assert [each.resolve() for each in Path().glob(".struck-*")] == [living.resolve()]


def test_results_that_do_not_fit_are_named():
    write_small_sequence("data/Walk")
    write_small_sequence("data/Run")
    write_results("other/walk.txt", SMALL_TRUTH[:29])
    output = struck("eval", "data", "--results", "other", exit_code=1)
    assert "29 boxes for 30 frames" in output
    assert "other has no results called Run" in output
    assert "give a folder" in struck("eval", "data", "--results", "other/walk.txt", exit_code=1)
    write_results("other/walk.txt", SMALL_TRUTH)
    vot = "eval", "data/Walk", "--results", "other", "--protocol", "vot"
    assert "not a run with restarts" in struck(*vot, exit_code=1)


def test_what_track_wrote_can_be_scored_and_is_what_eval_finds():
    tracked(write_labelled_bag("run"), "--bag", "tracks.mcap")
    found = scores("run", "--results", "rows.csv", "--results", "tracks.mcap")["trackers"]
    assert found["rows"]["success_auc"] == pytest.approx(found["tracks"]["success_auc"], abs=0.003)
    assert found["rows"]["success_auc"] > 0.7
    scores("run")
    assert Path("out/struck/run.csv").read_text() == Path("rows.csv").read_text()
    assert (found["tracks"]["dropped_share"], found["tracks"]["latency_ms"]) == (0, 0)


@pytest.mark.parametrize(
    ("column", "cell", "expected"),
    [
        ("note", "", set()),
        ("state", "lost", {"lost_share"}),
        ("confidence", 0.9, {"mean_confidence", "claimed_while_absent"}),
    ],
)
def test_results_get_no_figure_for_a_column_that_they_lack(column, cell, expected):
    write_small_sequence("Walk", np.vstack([SMALL_TRUTH[:20], np.zeros((10, 4))]))
    rows = ([*label_row(index / 30, "1", box), cell] for index, box in enumerate(SMALL_TRUTH))
    Path("other.csv").write_text(csv_text([[*LABEL_COLUMNS, column], *rows]))
    found = scores("Walk", "--results", "other.csv")["trackers"]["other"]
    beliefs = "mean_confidence", "claimed_while_absent", "lost_share", "lost_while_good"
    assert set(found) & {*beliefs, "lost_in_time"} == expected


def test_dropped_frames_and_latency_count_against_a_recorded_node():
    write_labelled_bag("run")
    day = 86_400 * 10**9
    write_bag("prompt", boxes_topic("/tracker/tracks", range(30), TENTH // 2))
    write_bag("late", boxes_topic("/tracker/tracks", range(30), 35 * TENTH // 10))
    write_bag("dropping", boxes_topic("/tracker/tracks", range(0, 30, 5), TENTH // 2))
    wall_clock = boxes_topic("/tracker/tracks", range(30), day + 35 * TENTH // 10)
    write_bag("with_images", wall_clock + camera(delay=day)[::2])
    write_results("three_behind.txt", np.vstack([np.full((3, 4), np.nan), SMALL_TRUTH[:-3]]))
    write_results("held.txt", SMALL_TRUTH[::5].repeat(5, axis=0))
    names = "prompt", "late", "dropping", "with_images", "three_behind.txt", "held.txt"
    found = scores("run", *(f"--results={name}" for name in names))["trackers"]
    auc = {name: each["success_auc"] for name, each in found.items()}
    assert auc["prompt"] == pytest.approx(PERFECT)
    assert auc["late"] == auc["with_images"] == pytest.approx(auc["three_behind"], abs=0.003)
    assert auc["dropping"] == pytest.approx(auc["held"], abs=0.003)
    assert max(auc["late"], auc["dropping"]) < 0.9
    assert found["late"]["latency_ms"] == pytest.approx(350, abs=0.01)
    assert found["dropping"]["dropped_share"] == pytest.approx(0.8)
    write_bag("unsynced", wall_clock)
    assert "--use-sim-time" in struck("eval", "run", "--results", "unsynced", exit_code=1)


def test_key_frames_are_scored_without_the_first():
    write_bag("run", camera())
    truth = off_target(25, 25)
    rows = [label_row(1.7e9 + index / 10, "../cup", truth[index]) for index in (5, 15, 25)]
    rows += [label_row(1.7e9, "mug", truth[0]), label_row(1.7e9 + 2, "mug", [np.nan] * 4)]
    Path("run.labels.csv").write_text(csv_text([LABEL_COLUMNS, *rows]))
    found = scores("run")
    cup, mug = found["trackers"]["struck"]["sequences"].values()
    assert cup["precision"] == 0.5
    assert (mug["claimed_while_absent"], "precision" in mug) == (1, False)
    assert found["moments"]["run-../cup"][0]["frames"] == [25, 25]
    assert {file.name for file in Path("out/struck").iterdir()} == {
        "run-..%2Fcup.csv",
        "run-mug.csv",
    }
    tracked("run", "--id", "mug")
    assert "no target '../cup'; it has mug" in struck(
        "eval", "run", "--results", "rows.csv", exit_code=1
    )
    assert scores("run", "--end", 2)["trackers"]["struck"]["precision"] == 1


def test_with_no_labels_the_report_shows_lost_stretches_and_disagreement():
    write_bag("run", camera(images=IMAGES[:20] + [np.zeros_like(IMAGES[0])] * 20))
    write_results("other.txt", np.vstack([off_target(5, 9)[:20], np.full((20, 4), np.nan)]))
    found = scores("run", "--box", SMALL_BOX, "--tracker", "struck", "--results", "other.txt")
    assert "success_auc" not in found["trackers"]["struck"]
    assert 0.2 < found["trackers"]["struck"]["lost_share"] <= 0.5
    apart, lost = found["moments"]["run"]
    assert (apart["kind"], apart["frames"], apart["seconds"]) == (
        "disagreement",
        [5, 9],
        [0.5, 0.9],
    )
    assert (lost["kind"], lost["frames"][1]) == ("lost", 39)
    captions = [each.partition(":")[0] for each in Page().pictures()]
    assert captions == ["struck and other disagree", "struck says it is lost"]


def test_a_fleets_bags_keep_their_names_and_one_bad_bag_stops_nothing():
    for robot in ("a", "b", "c"):
        write_labelled_bag(f"fleet/{robot}/run")
    Path("fleet/b/run/metadata.yaml").unlink()
    Path("fleet/c/run/run.mcap").write_text("junk")
    for _ in ("afresh", "from the cache"):
        found = scores("fleet", exit_code=1)
        assert list(found["trackers"]["struck"]["sequences"]) == ["a-run", "b-run"]
        assert "mcap recover" in found["skipped"][str(Path("fleet/c/run").resolve())]
        assert "no readable metadata.yaml" in Page().text


def test_a_bags_runs_are_not_reused_for_other_choices():
    def cached(*arguments):
        output = struck("eval", "run", "--jobs", 1, "--threads", 1, *arguments)
        return int(re.search(r"(\d+) of them from the cache", output)[1])

    write_bag(
        "run", camera() + camera("/b", images=IMAGES[::-1]) + boxes_topic("/ground_truth", [0, 9])
    )
    first = "--topic", "/camera/image_raw"
    assert (cached(*first), cached(*first)) == (0, 1)
    assert cached("--topic", "/b") == 0
    for change in (["--end", 2], ["--protocol", "vot"], ["--box", SMALL_BOX]):
        assert cached(*first, *change) == 0
    for box in ("1,2,30,40", "1,2,30,41.5"):
        Path("run.labels.csv").write_text(f"stamp,x,y,width,height\n1700000000,{box}\n")
        assert cached(*first) == 0


def test_a_stopped_evaluation_resumes():
    [sequence] = read_sequences(write_small_sequence("Walk"))
    starts = PROTOCOLS["sre"](sequence.truth, 3)
    jobs = [Job(TrackerSpec(TrackerOptions()), sequence, start) for start in starts]
    outcomes = run_jobs(jobs, 1, 1, Path("cache"))
    first = next(outcomes)
    outcomes.close()
    resumed = list(run_jobs(jobs, 1, 1, Path("cache")))
    assert [each.was_cached for each in resumed] == [True, False, False]
    np.testing.assert_array_equal(resumed[0].value.boxes, first.value.boxes)
    for file in Path("cache").iterdir():
        file.write_bytes(file.read_bytes()[:50])
    assert not any(each.was_cached or each.fault for each in run_jobs(jobs, 1, 1, Path("cache")))


@pytest.mark.needs("distributed")
def test_a_dask_cluster_gives_the_same_boxes():
    from distributed import LocalCluster

    write_labelled_bag("fleet/a")
    write_small_sequence("fleet/b")
    method = "fleet", "--protocol", "sre", "--runs", 3
    scores(*method, "--jobs", 2)  # In other processes, which load compiled code as workers do.
    shutil.move("out", "local")
    where = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=3, **where) as cluster:
        command = "eval", *method, "--cluster", cluster.scheduler_address
        assert "6 runs on 1 thread(s) each, 0 of them" in struck(*command, "--output", "out")
        assert cluster.scheduler.n_tasks > 0
        assert "6 of them from the cache" in struck(*command)
    for file in Path("local/struck").iterdir():
        assert file.read_text() == Path("out/struck", file.name).read_text()
    assert json.loads(Path("out/scores.json").read_text())["skipped"] == {}
