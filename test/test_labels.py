"""Ground truth in each layout, stamped labels, and `struck label`."""

from itertools import groupby
from pathlib import Path

import cv2
import numpy as np
import pytest
from rosbags import rosbag1
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from samples import (  # noqa: F401
    EPOCH,
    IMAGES,
    SMALL,
    SMALL_TRUTH,
    TENTH,
    camera,
    header,
    in_an_empty_folder,
    struck,
    write_bag,
    write_images,
    write_small_sequence,
)
from screen import needs_screen, on_a_screen

from struck_ros.cli.labelling import Labeller
from struck_ros.cli.window import KeyFrame
from struck_ros.sources import Frame
from struck_ros.sources.bags import composing
from struck_ros.sources.bags.detections import read_detections
from struck_ros.sources.bags.finding import Topic
from struck_ros.sources.bags.message_types import DETECTIONS
from struck_ros.sources.labels.datasets import Selection, find_items, read_item
from struck_ros.sources.labels.ground_truth import read_boxes
from struck_ros.sources.labels.recordings import frames_of
from struck_ros.sources.labels.stamped import LABEL_COLUMNS, csv_text, label_row, read_stamped
from struck_ros.sources.readers.footage import Stretch

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")

NONE = [np.nan] * 4


def read(path, **choices):
    items = find_items(Path(path))
    return {each.name: each for item in items for each in read_item(item, Selection(**choices))}


def empty_images(folder, count):
    Path(folder).mkdir(parents=True)
    for number in range(1, count + 1):
        Path(folder, f"{number:06}.jpg").touch()


@pytest.mark.parametrize(
    ("name", "images", "first", "labels"),
    [("David", 770, 300, 471), ("Freeman3", 474, 1, 460), ("freeman4", 297, 1, 283)],
)
def test_otbs_irregular_sequences_and_any_other_mismatch(name, images, first, labels):
    empty_images(f"{name}/img", images)
    Path(name, "groundtruth_rect.txt").write_text("1,1,9,9\n" * labels)
    files = read(name)[name].frames.files
    assert (int(files[0].stem), len(files)) == (first, labels)
    with pytest.raises(ValueError, match=f"{labels} boxes for {images} images"):
        read(Path(name).rename("Other"))


def test_vot_polygons_count_from_zero():
    empty_images("vot/sequences/ball/color", 3)
    diamond, square = "20,10,30,20,20,30,10,20", "4,4,10,10"
    Path("vot/sequences/ball/groundtruth.txt").write_text(f"{diamond}\n{square}\nnan,nan,nan,nan\n")
    ball, side = read("vot")["ball"], 200**0.5 + 1
    expected = [[20 - side / 2, 20 - side / 2, side, side], [4, 4, 10, 10], NONE]
    np.testing.assert_allclose(ball.truth, expected)
    assert ball.corners[1].tolist() == [[4, 4], [14, 4], [14, 14], [4, 14]]
    Path("vot/sequences/ball/groundtruth.txt").write_text("1,5;2,5;3,5;4,5\n" * 3)
    with pytest.raises(ValueError, match="decimal points"):
        read("vot")


def test_got10k_marks_absence_and_withholds_test_labels():
    for name, lines in (("val/GOT-10k_Val_000001", 4), ("test/GOT-10k_Test_000001", 1)):
        empty_images(f"got/{name}", 4)
        Path("got", name, "groundtruth.txt").write_text("5.0000,6.0000,7.0000,8.0000\n" * lines)
    Path("got/val/GOT-10k_Val_000001/cover.label").write_text("8\n0\n3\n8\n")
    Path("got/val/GOT-10k_Val_000001/absence.label").write_text("0\n0\n0\n1\n")
    test, val = read("got").values()
    np.testing.assert_array_equal(val.truth, [[5, 6, 7, 8], NONE, [5, 6, 7, 8], NONE])
    assert (val.labelled.sum(), test.labelled.sum()) == (4, 1)


def test_lasot_marks_occlusion_and_leaving_the_view():
    empty_images("lasot/cat/cat-1/img", 3)
    Path("lasot/cat/cat-1/groundtruth.txt").write_text("5,6,7,8\n" * 3)
    Path("lasot/cat/cat-1/full_occlusion.txt").write_text("0,1,0")
    Path("lasot/cat/cat-1/out_of_view.txt").write_text("0,0,1\n")
    np.testing.assert_array_equal(read("lasot")["cat-1"].truth, [[4, 5, 7, 8], NONE, NONE])
    Path("lasot/cat/cat-1/out_of_view.txt").write_text("0,0")
    with pytest.raises(ValueError, match=r"2 cells.* 3 frames"):
        read("lasot")


def test_uav123s_parts_share_their_videos_images():
    # First and last images, as the benchmark has them.
    parts = {"car1_1": (1, 751), "car1_2": (751, 1627), "car1_s": (1, 9), "bird1_2": (775, 800)}
    for video, count in (("car1", 1627), ("car1_s", 9), ("bird1", 800)):
        empty_images(f"uav/data_seq/UAV123/{video}", count)
    for folder, files in (("UAV123", parts), ("UAV20L", {"car1": (1, 1627)})):
        Path("uav/anno", folder).mkdir(parents=True)
        for name, (first, last) in files.items():
            lines = "5,6,7,8\n" + "NaN,NaN,NaN,NaN\n" * (last - first)
            Path("uav/anno", folder, f"{name}.txt").write_text(lines)
    found = {name: each.frames.files for name, each in read("uav").items()}
    assert {name: (int(f[0].stem), int(f[-1].stem)) for name, f in found.items()} == parts
    assert read("uav/anno/UAV20L")["car1"].frames.length == 1627
    assert list(read("uav/anno/UAV123/car1_2.txt")) == ["car1_2"]


def test_uav123_at_ten_frames_a_second():
    parts = {"bird1_1": (1, 85), "bird1_2": (259, 493), "uav1_1": (1, 519), "uav1_2": (519, 793)}
    Path("uav/anno/UAV123_10fps").mkdir(parents=True)
    for video in ("bird1", "uav1"):
        empty_images(f"uav/data_seq/UAV123_10fps/{video}", 800)
    for name, (first, last) in parts.items():
        Path(f"uav/anno/UAV123_10fps/{name}.txt").write_text("5,6,7,8\n" * (last - first + 1))
    found = {name: each.frames for name, each in read("uav").items()}
    assert {n: (int(f.files[0].stem), int(f.files[-1].stem)) for n, f in found.items()} == parts
    assert found["uav1_1"].rate == 10


def test_vots_masks_are_taken_by_their_bounds():
    rng, lines, expected = np.random.default_rng(0), [], []
    for share in (0.9, *[0.1] * 29):
        mask = rng.random((4, 5)) < share
        runs = [0] * int(mask[0, 0]) + [len(list(run)) for _, run in groupby(mask.ravel())]
        lines.append("m" + ",".join(map(str, [10, 20, 5, 4, *runs])))
        bounds = np.add(cv2.boundingRect(mask.view(np.uint8)), (10, 20, 0, 0))
        expected.append(bounds if mask.any() else NONE)
    write_images(Path("ball/color"))
    Path("ball/groundtruth.txt").write_text("\n".join(lines))
    np.testing.assert_array_equal(read("ball")["ball"].truth, expected)
    as_a_file = read("ball/color", labels="ball/groundtruth.txt")
    np.testing.assert_array_equal(as_a_file["color"].truth, expected)


@pytest.mark.parametrize("line", ["m10,,4,3,1,2", "m10,20,4,3,1,12"])
def test_a_mask_that_is_not_whole_is_refused(line):
    Path("masks.txt").write_text(line)
    with pytest.raises(ValueError, match="line 1: a mask has an empty cell, or more pixels"):
        read_boxes(Path("masks.txt"))


def test_a_mot_sequence():
    empty_images("mot/train/MOT17-02/img1", 4)
    (folder := Path("mot/train/MOT17-02/gt")).mkdir()
    Path("mot/train/MOT17-02/seqinfo.ini").write_text("[Sequence]\nframeRate=25\n")
    rows = "1,1,11,21,30,40,1,1,1", "2,1,12,21,30,40,1,1,0.0", "4,1,13,21,30,40,1,1,0.3"
    others = "2,7,5,6,7,8,1,1,1", "3,7,5,6,7,8,0,1,1", "1,9,5,6,7,8,0,7,1"
    (folder / "gt.txt").write_text("\n".join(rows + others))
    one, seven = read("mot").values()
    assert (one.name, seven.name, one.timeline.stamps[1]) == ("MOT17-02-1", "MOT17-02-7", 0.04)
    np.testing.assert_array_equal(one.truth, [[10, 20, 30, 40], NONE, NONE, [12, 20, 30, 40]])
    assert (one.labelled.all(), seven.labelled.tolist()) == (True, [True, True, False, True])
    (folder / "gt.txt").write_text("1,-1,5,6,7,8,0.9\n")
    with pytest.raises(ValueError, match="starts with 1 and -1"):
        read("mot")
    (folder / "gt.txt").write_text("1,1,5,6,7,8,1\n2,1,,6,7,8,1\n")
    with pytest.raises(ValueError, match="but 6 on the one for frame 2"):
        read("mot")


CVAT = """<?xml version="1.0" encoding="utf-8"?>
<annotations><version>1.1</version>
  <meta><task><mode>interpolation</mode><start_frame>0</start_frame><stop_frame>6</stop_frame>
    <original_size><width>160</width><height>120</height></original_size></task></meta>
  <track id="0" label="cup" source="manual">
    <box frame="1" outside="0" occluded="1" keyframe="1" xtl="10" ytl="20" xbr="40.5" ybr="60"/>
    <box frame="2" outside="1" occluded="0" keyframe="1" xtl="10" ytl="20" xbr="40" ybr="60"/>
    <box frame="4" outside="0" keyframe="1" xtl="10" ytl="20" xbr="30" ybr="60" rotation="90.00"/>
    <box frame="5" outside="1" occluded="0" keyframe="1" xtl="10" ytl="20" xbr="40" ybr="60"/>
  </track>
  <track id="1" label="cup"><polygon frame="3" outside="0" points="5,9;15,2;8,22"/></track>
</annotations>"""


def test_cvats_xml_for_video():
    (file := Path("annotations.xml")).write_text(CVAT)
    box, polygon = read(write_bag("run", camera()), labels=str(file)).values()
    assert (box.name, np.flatnonzero(box.labelled).tolist()) == ("run-cup-0", [1, 2, 3, 4, 5, 6])
    expected = [[10, 20, 30.5, 40], NONE, NONE, [0, 30, 40, 20], NONE, NONE]
    np.testing.assert_allclose(box.truth[1:7], expected, atol=1e-9)
    assert polygon.truth[3].tolist() == [5, 2, 10, 20]
    for change, fault in {
        ("160", "320"): "labels a 320x120 video",
        ("track", "image"): "CVAT for video",
        ("xbr", "right"): "lacks 'xbr'",
        ("</annotations>", ""): "cannot read annotations.xml",
    }.items():
        file.write_text(CVAT.replace(*change))
        with pytest.raises(ValueError, match=fault):
            read("run", labels=str(file))


def test_a_csv_by_frame_number():
    Path("run.labels.csv").write_text("Frame no;Track ID;x;y;w;h\n2;a;1;2,5;30;40\n29;a;;;;\n")
    [found] = read(write_bag("run", camera())).values()
    assert (found.id, np.flatnonzero(found.labelled).tolist()) == ("a", [2, 29])
    assert read("run", stretch=Stretch(0.2, 1))["run"].truth[0].tolist() == [1, 2.5, 30, 40]
    for rows, fault in {
        "1,1,2,3,4\n30,1,2,3,4": "may count from 1",
        "1,1,2,3,4\n1,1,2,3,4": "two rows for frame 1",
        "1.5,1,2,3,4": "whole number",
        '1,1.100,"2,5",3,4': "x has a point",
    }.items():
        Path("run.labels.csv").write_text(f"frame,x,y,w,h\n{rows}")
        with pytest.raises(ValueError, match=fault):
            read("run")


def test_corners_with_no_header_are_refused():
    corners = np.tile([90, 60, 130, 100], (30, 1))
    with pytest.raises(ValueError, match=r"seems to hold corners.* 160x120"):
        read(write_small_sequence("Walk", corners))
    file = Path("Walk/groundtruth_rect.txt")
    file.write_text("x,y,width,height\n" + file.read_text())
    assert read("Walk")["Walk"].truth[0].tolist() == [90, 60, 130, 100]


def test_a_stretch_of_a_benchmark_sequence_keeps_its_labels():
    part = read(write_small_sequence("Walk"), stretch=Stretch(0.5, 0.6))["Walk"]
    np.testing.assert_allclose(part.truth, SMALL_TRUTH[15:19], atol=0.01)
    np.testing.assert_array_equal([frame.image for frame in part.frames], IMAGES[15:19])


@pytest.mark.parametrize(
    "text",
    [
        "stamp,id,x,y,width,height\n0.5,1,10,20.5,30,40\n0.75,1,,,,\n",
        "stamp\tx\ty\tw\th\r\n0.5\t10\t20.5\t30\t40\r\n\r\n0.75\t0\t0\t0\t0",
        '\ufeffBy stamp\n\n"H";"Width";"Y";"X";"Stamp"\n40;30;20,5;10;0,5\n;;;;\n;;;;0,75\n',
        "stamp  x  y width height\n  0.5 10 20.5 30 40\n0.75 NaN NaN NaN NaN\n",
    ],
)
def test_stamped_labels_read_alike_however_they_were_saved(text):
    Path("labels.csv").write_bytes(text.encode())
    [(id, rows)] = read_stamped(Path("labels.csv")).items()
    assert (id, rows.stamps.tolist()) == ("1", [0.5, 0.75])
    np.testing.assert_array_equal(rows.boxes, [[10, 20.5, 30, 40], NONE])


@pytest.mark.parametrize(
    ("rows", "fault"),
    [
        ("1700000000.0,1,2,,4", "line 2: a box needs"),
        ("1700000000.0,1,5,2,5,3,4", "7 cells for 5 columns"),
        ('1700000000.0,"1,234",2,3,4', "x is not a plain number"),
        (",1,2,30,40", "no stamp"),
        ("1700000000.0,inf,2,30,40", "line 2: its box is infinite"),
        ("1700000000.05,1,2,30,40\n1700000000.1,1,2,30,40", "1 of 2 stamps.* 30 frames"),
        ("0.1,1,2,30,40", "1 of 1 stamps.* 30 frames"),
        ("1.7E+09,1,2,30,40\n1.7E+09,2,2,30,40", "two rows for stamp"),
        ("1700000000.0,,,,", "none of its 30 frames has a labelled box"),
    ],
)
def test_doubtful_stamped_labels_are_refused(rows, fault):
    Path("run.labels.csv").write_text(f"stamp,x,y,width,height\n{rows}\n")
    with pytest.raises(ValueError, match=fault):
        read(write_bag("run", camera()))


@pytest.mark.parametrize("other", ["Cup", "cup."])
def test_one_id_spelt_two_ways_is_refused(other):
    Path("labels.csv").write_text(f"stamp,id,x,y,w,h\n0,cup,1,2,3,4\n1,{other},1,2,3,4\n")
    with pytest.raises(ValueError, match=f"'cup' and '{other}'"):
        read_stamped(Path("labels.csv"))


def test_an_accent_in_an_id_may_be_stored_either_way():
    Path("labels.csv").write_text("stamp,id,x,y,w,h\n0,\xe9,1,2,3,4\n1,e\u0301,1,2,3,4\n", "utf-8")
    assert len(read_stamped(Path("labels.csv"))["\xe9"].boxes) == 2


def test_an_id_in_another_encoding_is_refused():
    Path("labels.csv").write_text("stamp,id,x,y,w,h\n0,é,1,2,3,4\n1,è,1,2,3,4\n", "cp1252")
    with pytest.raises(ValueError, match=r"line 2.*UTF-8"):
        read_stamped(Path("labels.csv"))


@pytest.mark.parametrize(
    "names", ["top,left,height,width", "# y x h w", "y [px], x [px], h [px], w [px]"]
)
def test_a_header_gives_the_order_of_a_line(names):
    Path("boxes.txt").write_text(f"{names}\n2,1,40,30\n")
    assert read_boxes(Path("boxes.txt")).tolist() == [[0, 1, 30, 40]]


@pytest.mark.parametrize("names", ["left,top,right,bottom", "cx,cy,w,h", "x_center y_center w h"])
def test_a_header_of_corners_or_centres_is_refused(names):
    Path("boxes.txt").write_text(f"{names}\n2,1,40,30\n")
    with pytest.raises(ValueError, match="must be x, y, width, height"):
        read_boxes(Path("boxes.txt"))


def test_any_id_survives_a_round_trip_as_text():
    rng = np.random.default_rng(0)
    ids = {"".join(rng.choice(list("=+-@'\",;<b>é1"), rng.integers(1, 6))) for _ in range(200)}
    rows = [label_row(1.0, id, (1, 2, 3, 4)) for id in ids]
    assert not any(row[1][0] in "=+-@" for row in rows)
    Path("labels.csv").write_text(csv_text([LABEL_COLUMNS, *rows]), "utf-8")
    assert set(read_stamped(Path("labels.csv"))) == ids


def test_stamps_find_their_frames_in_any_order():
    rng = np.random.default_rng(0)
    for _ in range(50):
        frames = rng.permutation(40) / 10
        chosen = rng.permutation(40)[:15]
        stamps = np.append(frames[chosen] + rng.uniform(-0.009, 0.009, 15), (0.15, -1, 9))
        assert frames_of(stamps, frames, 0.01).tolist() == [*chosen, -1, -1, -1]
    assert frames_of(np.array([1.0, 1, 2]), np.array([0.0, 1, 1, 2]), 0.01).tolist() == [1, 2, 3]


def test_labels_on_a_topic_may_be_sparse_absent_and_for_several_targets(caplog):
    def labels(index, *ids):
        boxes = {id: (SMALL.box(index), 1.0) for id in ids}
        return "/people", EPOCH + 40 * TENTH + index, composing.detections(header(index), boxes)

    write_bag("run", [*camera(), labels(3, "a"), labels(8, "a", "b"), labels(9), labels(50, "a")])
    assert "--labels /people" in struck("eval", "run", exit_code=1)
    a, b = read("run", labels="people").values()
    assert (a.name, b.name) == ("run-a", "run-b")
    assert np.flatnonzero(a.labelled).tolist() == [3, 8, 9]
    assert (np.flatnonzero(a.present).tolist(), np.flatnonzero(b.present).tolist()) == ([3, 8], [8])
    np.testing.assert_allclose(a.truth[8], SMALL_TRUTH[8])
    assert "1 of 4 stamps" in caplog.text


def test_ros1s_detections_have_another_layout():
    types = get_typestore(Stores.ROS1_NOETIC)
    for name, fields in {
        "ObjectHypothesisWithPose": "int64 id\nfloat64 score",
        "BoundingBox2D": "geometry_msgs/Pose2D center\nfloat64 size_x\nfloat64 size_y",
        "Detection2D": "Header header\nObjectHypothesisWithPose[] results\nBoundingBox2D bbox",
        "Detection2DArray": "Header header\nDetection2D[] detections",
    }.items():
        types.register(get_types_from_msg(fields, f"vision_msgs/msg/{name}"))
    make = {name.rpartition("/")[2]: kind for name, kind in types.types.items()}
    stamped = make["Header"](0, header(0).stamp, "")
    bbox = make["BoundingBox2D"](make["Pose2D"](50.0, 40.0, np.pi / 2), 20.0, 10.0)
    found = make["Detection2D"](stamped, [make["ObjectHypothesisWithPose"](3, 0.75)], bbox)
    with rosbag1.Writer("old.bag") as writer:
        data = types.serialize_ros1(make["Detection2DArray"](stamped, [found]), DETECTIONS)
        writer.write(writer.add_connection("/boxes", DETECTIONS, typestore=types), 5, data)
    [rows] = read_detections([Path("old.bag").absolute()], Topic("/boxes", DETECTIONS)).values()
    np.testing.assert_allclose([*rows.boxes[0], *rows.confidence], [45, 30, 10, 20, 0.75])


def test_the_labeller_scales_turns_and_clips_boxes():
    def drag(*corners):
        labeller.on_mouse(cv2.EVENT_LBUTTONDOWN, *corners[:2])
        labeller.on_mouse(cv2.EVENT_LBUTTONUP, *corners[2:])

    labeller = Labeller([KeyFrame.of(Frame(np.zeros((1440, 2560), np.uint16), 0.0))] * 4)
    drag(110, 70, 100, 50)
    drag(5, 5, 5, 5)
    for key in " a":
        labeller.on_key(key)
    drag(1, 1, 50, 50)
    for key in "x ":
        labeller.on_key(key)
    drag(1270, 700, 1400, 800)
    assert labeller.boxes == {0: (200, 100, 20, 40), 1: None, 3: (2540, 1400, 20, 40)}
    assert not labeller.is_done
    labeller.on_key("\r")
    assert labeller.is_done


def test_label_with_no_display_says_so(monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    assert "no display" in struck("label", write_bag("run", camera()), exit_code=1)


@needs_screen
def test_label_in_a_real_window():
    write_bag("run", camera())
    Path("run.labels.csv").write_text("stamp,id,x,y,width,height\n1700000000.5,cup,1,2,30,40\n")
    assert "--add" in struck("label", "run", exit_code=1)
    with on_a_screen("label", "run", "--frames", "3", "--start", "1", "--add") as screen:
        screen.drag(100, 60, 160, 140)
        screen.press("space", "a", "q")
        screen.output()
    cup, drawn = read("run").values()
    assert np.flatnonzero(cup.labelled).tolist() == [5]
    assert np.flatnonzero(drawn.labelled).tolist() == [10, 20]
    np.testing.assert_allclose(drawn.truth[[10, 20]], [[50, 30, 30, 40], NONE], atol=1)
