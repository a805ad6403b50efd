import csv
import json
import resource
import subprocess
import sys

import click
import cv2
import numpy as np
import pytest
from samples import BOX, SCENE, TRUTH, in_an_empty_folder, struck, write_sequence  # noqa: F401

from struck_ros.cli.common import print_table
from struck_ros.cli.outputs import video_file
from struck_ros.geometry import overlap
from struck_ros.sources.labels.ground_truth import read_boxes
from struck_ros.sources.readers.opening import open_source
from struck_ros.sources.scene import Scene

needs_csrt = pytest.mark.skipif(not hasattr(cv2, "TrackerCSRT"), reason="needs OpenCV's contrib")
pytestmark = pytest.mark.usefixtures("in_an_empty_folder")


@pytest.fixture
def folder(tmp_path):
    return write_sequence(tmp_path / "data" / "caméra [b] 1")


@pytest.fixture
def video(tmp_path):
    with video_file(tmp_path / "caméra 1.mp4", 30, overwrite=False) as append:
        for frame in SCENE:
            append(frame.image)
    return tmp_path / "caméra 1.mp4"


@pytest.mark.parametrize("kind", ["folder", "video"])
def test_track_writes_a_row_per_frame_and_a_video(kind, request, tmp_path):
    source = request.getfixturevalue(kind)
    struck("track", source, "--box", BOX, "--output", "boxes.csv", "--video", "out.mp4")
    header, *rows = csv.reader((tmp_path / "boxes.csv").read_text().splitlines())
    assert ",".join(header) == "frame,stamp,id,x,y,width,height,confidence,state"
    figures = np.array([row[:-1] for row in rows], float)
    np.testing.assert_allclose(figures[:, :3], [(i, i / 30, 1) for i in range(20)], atol=1e-3)
    assert overlap(figures[:, 3:7], TRUTH).min() > 0.8
    assert {row[-1] for row in rows} == {"tracking"}
    assert len(list(open_source(tmp_path / "out.mp4"))) == 20


def test_track_prints_several_targets(folder):
    lines = struck("track", folder, "--box", BOX, "--box", "-10.5,300,70,50").splitlines()
    assert [line.split(",")[2] for line in lines[1:]] == ["1", "2"] * 20


@pytest.mark.parametrize(
    ("arguments", "fault"),
    [
        (["--box", "1,2,3"], "a box is four numbers"),
        (["--box", "900,0,50,50"], "outside the image (the frame is 640x480)"),
        (["--box", BOX, "--tracker", "nope"], "choose from struck, hybrid"),
        (["--box", BOX, "--device", "cuda:99"], "cuda:99 was asked for"),
        (["--box", BOX, "--video", "out.txt"], "a video ends in .mp4"),
    ],
)
def test_bad_input_is_named_and_leaves_no_file(folder, tmp_path, arguments, fault):
    assert fault in struck("track", folder, "--output", "boxes.csv", *arguments, exit_code=1)
    assert [path.name for path in tmp_path.iterdir()] == ["data"]


def test_unreadable_sources_are_named(tmp_path):
    (tmp_path / "junk.mp4").write_text("junk")
    assert "cannot read junk.mp4" in struck("track", "junk.mp4", "--box", BOX, exit_code=1)
    assert "absent.mp4 does not exist" in struck("track", "absent.mp4", "--box", BOX, exit_code=1)
    assert "holds no images" in struck("track", ".", "--box", BOX, exit_code=1)


def test_earlier_files_are_kept_unless_a_whole_new_one_is_asked_for(folder, video, tmp_path):
    (earlier := tmp_path / "boxes.csv").write_text("earlier")
    command = "track", folder, "--box", BOX, "--output", earlier
    assert "--overwrite" in struck(*command, exit_code=1)
    (folder / "img" / "21.jpg").write_text("broken")
    assert "21.jpg" in struck(*command, "--overwrite", exit_code=1)
    assert earlier.read_text() == "earlier"
    (folder / "img" / "21.jpg").unlink()
    struck(*command, "--overwrite")
    assert earlier.read_text().startswith("frame,")
    onto_itself = "track", video, "--box", BOX, "--video", video, "--overwrite"
    assert "different files" in struck(*onto_itself, exit_code=1)


def test_a_video_that_does_not_fit_on_the_disk_is_an_error(folder, tmp_path):
    name = "out.mp4"
    struck("track", folder, "--box", BOX)  # Compiles, which the limit below would disturb.
    result = subprocess.run(
        [sys.executable, "-m", "struck_ros", "track", folder, "--box", BOX, "--video", name],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000)),
        capture_output=True,
        text=True,
    )
    assert result.returncode == 1
    assert "Error: cannot write" in result.stderr
    assert "File too large" in result.stderr
    assert not (tmp_path / name).exists()


def test_a_full_disk_under_standard_output_is_one_plain_error(folder, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    with open("/dev/full", "w") as full:
        command = [sys.executable, "-m", "struck_ros", "track", folder, "--box", BOX]
        result = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert result.returncode == 1
    assert result.stderr == "Error: cannot write to standard output: No space left on device\n"


def test_system_errors_are_given_in_words(folder, tmp_path):
    (tmp_path / "file").touch()
    track = "track", folder, "--box", BOX
    assert "Error: absent: No such file" in struck(*track, "--load-targets", "absent", exit_code=1)
    assert "cannot write to" in struck(*track, "--output", "file/in/boxes.csv", exit_code=1)
    assert "is a file" in struck("eval", folder, "--output", "file", exit_code=2)


@needs_csrt
def test_eval_scores_beside_csrt(folder, tmp_path):
    table = struck("eval", "data", "--tracker", "Struck", "--tracker", "csrt", "--output", "out")
    scores = json.loads((tmp_path / "out" / "scores.json").read_text())["trackers"]
    for name in ("struck", "csrt"):
        boxes = read_boxes(tmp_path / "out" / name / f"{folder.name}.txt")
        assert overlap(boxes, TRUTH).mean() == pytest.approx(scores[name]["success_auc"], abs=0.04)
        assert scores[name]["success_auc"] > 0.75
        assert f"{scores[name]['success_auc']:.3f}" in table
    assert folder.name in table
    assert "--overwrite" in struck("eval", "data", "--output", "out", exit_code=1)


def test_eval_reuses_runs_only_for_the_same_settings_and_files(folder, tmp_path):
    def evaluate(*arguments):
        return struck("eval", folder, "--protocol", "sre", "--runs", 3, "--threads", 1, *arguments)

    first = evaluate("--jobs", 2, "--output", "out")
    assert "3 runs on 1 thread(s) each, 0 of them from the cache" in first
    assert len(list((tmp_path / "out" / "struck").iterdir())) == 3
    assert evaluate("--jobs", 1) in first.replace(", 0 of them", ", 3 of them")
    assert "0 of them" in evaluate("--jobs", 1, "--no-cache")
    assert "0 of them" in evaluate("--jobs", 1, "--seed", 1)
    (folder / "img" / "7.jpg").write_bytes((folder / "img" / "8.jpg").read_bytes())
    assert "0 of them" in evaluate("--jobs", 1)


def test_eval_reports_a_bad_sequence_and_scores_the_rest(folder):
    (write_sequence(folder.with_name("Bad")) / "img" / "20.jpg").unlink()
    output = struck("eval", "data", exit_code=1)
    assert "20 boxes for 19 images" in output
    assert any(folder.name in row and "struck" in row for row in output.splitlines())


def test_paper_names_a_bad_sequence_before_it_runs_any(folder):
    (write_sequence(folder.with_name("Bad")) / "img" / "20.jpg").unlink()
    output = struck("paper", "struck-2", "data", exit_code=1)
    assert "20 boxes for 19 images" in output
    assert "runs on" not in output


def test_csrt_without_contrib_says_what_to_install(folder, monkeypatch):
    monkeypatch.delattr(cv2, "TrackerCSRT", raising=False)
    assert "opencv-contrib-python" in struck("eval", folder, "--tracker", "csrt", exit_code=1)


@needs_csrt
def test_bench_has_a_row_per_case_and_tracker():
    table = struck("bench", "--tracker", "struck", "--tracker", "kcf", "--frames", 3, "--soak", 20)
    placement, *rows = (line.split() for line in table.strip().splitlines())
    assert " ".join(placement) == "struck: all on the CPU"
    assert [row[2] for row in rows[2:10]] == ["struck", "kcf"] * 4
    assert all(float(row[-1]) > 0.7 for row in rows[2:10:2])
    assert [row[0] for row in (*rows[12:14], *rows[16:])] == ["struck", "kcf", "struck"]
    assert len(rows[-1]) == 8


ROS = pytest.mark.needs("rclpy", "vision_msgs", "cv_bridge")


@pytest.mark.parametrize("how", [[], pytest.param(["--node"], marks=ROS)])
def test_demo_leaves_a_video_of_boxes_and_support_vectors(tmp_path, how):
    (tmp_path / "demo.mp4").write_text("the user's own")
    subprocess.run([sys.executable, "-m", "struck_ros", "demo", *how], check=True)
    assert (tmp_path / "demo.mp4").read_text() == "the user's own"
    video = open_source(tmp_path / "demo-2.mp4")
    assert video.length == 240
    *_, (last, _) = video
    blue, green, red = last.astype(int).transpose(2, 0, 1)
    x, y, width, _ = map(round, Scene().box(239))
    assert (green - red)[y - 4 : y + 5, x + 10 : x + width - 10].max(axis=0).min() > 80
    assert ((red - np.maximum(blue, green))[:, 640:] > 50).sum() > 1000


@pytest.mark.parametrize(("is_terminal", "tables"), [(True, 2), (False, 1)])
def test_a_table_is_split_to_fit_a_terminal(capsys, monkeypatch, is_terminal, tables):
    monkeypatch.setenv("COLUMNS", "40")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: is_terminal)
    print_table(["name"], [f"figure {n}" for n in range(5)], [["cup", *"vwxyz"], [], ["mug", "u"]])
    shown = click.unstyle(capsys.readouterr().out)
    assert shown.count("cup") == shown.count("mug") == tables
    assert set("uvwxyz") <= set(shown.split())
    assert (max(map(len, shown.splitlines())) <= 40) == is_terminal
