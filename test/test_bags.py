"""Bags as a source, and as an output."""

import resource
import signal
import sqlite3
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import yaml
from rosbags import rosbag2
from rosbags.typesys import Stores, get_typestore
from samples import (  # noqa: F401
    EPOCH,
    IMAGES,
    SMALL_BOX,
    SMALL_TRUTH,
    TENTH,
    boxes_in,
    camera,
    header,
    in_an_empty_folder,
    scores,
    struck,
    tracked,
    write_bag,
    write_images,
    write_ros1_bag,
    write_small_sequence,
)

from struck_ros.cli.outputs import video_file
from struck_ros.geometry import overlap
from struck_ros.sources.bags import composing
from struck_ros.sources.bags.finding import find_bag
from struck_ros.sources.bags.message_types import DETECTIONS, IMAGE, IMAGE_TYPES, standard_types
from struck_ros.sources.bags.reading import list_topics
from struck_ros.sources.labels.datasets import find_items
from struck_ros.sources.labels.stamped import LABEL_COLUMNS, csv_text, label_row
from struck_ros.sources.readers.footage import Stretch
from struck_ros.sources.readers.opening import open_source

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")

STAMPS = [(EPOCH + index * TENTH) / 1e9 for index in range(len(IMAGES))]
STRUCK = [sys.executable, "-m", "struck_ros"]


def assert_has_frames(path, indices=range(len(IMAGES)), **choices):  # noqa: B008
    frames = list(open_source(Path(path), **choices))
    assert [frame.stamp for frame in frames] == pytest.approx(
        [STAMPS[i] for i in indices], abs=1e-6
    )
    np.testing.assert_array_equal([frame.image for frame in frames], [IMAGES[i] for i in indices])


def write_split_bag(folder, storage="MCAP", compression="NONE"):
    """Twelve parts, so that run_10 must come after run_9."""
    parts, files = np.array_split(np.arange(len(IMAGES)), 12), []
    Path(folder).mkdir()
    for number, part in enumerate(parts):
        messages = camera()[part[0] : part[-1] + 1]
        own = write_bag(Path("parts", f"{folder}_{number}"), messages, storage, compression)
        [file] = own.glob(f"{folder}_*")
        files.append(file.rename(Path(folder, file.name)))
    metadata = yaml.safe_load((own / "metadata.yaml").read_text())
    about = metadata["rosbag2_bagfile_information"]
    about["relative_file_paths"] = [file.name for file in files]
    about["topics_with_message_count"][0]["message_count"] = len(IMAGES)
    Path(folder, "metadata.yaml").write_text(yaml.safe_dump(metadata))
    return files


@pytest.mark.parametrize(
    ("storage", "compression"),
    [(s, c) for s in ("MCAP", "SQLITE3") for c in ("NONE", "FILE", "MESSAGE")]
    + [("MCAP", "STORAGE")],
)
def test_a_split_bag_is_the_same_however_it_is_given(storage, compression, caplog):
    files = write_split_bag("run", storage, compression)
    for path in ("run", "run/metadata.yaml", files[3]):
        assert_has_frames(path)
    assert not caplog.text
    Path("run/metadata.yaml").unlink()
    for path in ("run", files[3]):
        assert_has_frames(path)
    assert "no readable metadata.yaml" in caplog.text


@pytest.mark.parametrize("folder", ["run", "run_2026_05_01-10_00_00"])
def test_the_parts_of_a_lyrical_bag_begin_with_their_number(folder):
    files = [
        file.rename(file.with_name(f"{number}_run_2026_05_01-10_{number:02}_{11 - number:02}.mcap"))
        for number, file in enumerate(write_split_bag(folder))
    ]
    Path(folder, "metadata.yaml").unlink()
    for path in (folder, files[3]):
        assert_has_frames(path)


@pytest.mark.parametrize("compression", [None, "BZ2", "LZ4"])
def test_ros1_bags(compression):
    assert_has_frames(write_ros1_bag("old.bag", camera(), compression))


def test_a_folder_of_ros1_parts_is_one_bag_and_other_folders_are_not():
    Path("split").mkdir()
    write_ros1_bag("split/2024-05-01-10-00-00_0.bag", camera()[:10])
    last = write_ros1_bag("split/2024-05-01-10-00-01_1.bag", camera()[10:])
    assert_has_frames("split")
    assert find_items(Path("split")) == [Path("split")]
    assert_has_frames(last, range(10, 30))
    last.rename("split/another.bag")
    with pytest.raises(ValueError, match=r"not one bag.*another\.bag"):
        open_source(Path("split"))


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
def test_paths_with_spaces_accents_and_signs(storage):
    Path("plain").mkdir()
    write_bag("plain/run", camera(), storage)
    assert_has_frames(Path("plain").rename("caméra #1 ?%20") / "run")


def test_a_humble_bag_has_no_definitions():
    write_bag("run", camera(), "SQLITE3")
    with sqlite3.connect("run/run.db3") as database:
        database.execute("DROP TABLE message_definitions")
        database.execute("UPDATE schema SET schema_version = 3")
    assert_has_frames("run")


# The encodings that `ros2 bag record` gives a type whose definition it cannot find.
@pytest.mark.parametrize("encoding", ["unknown", ""])
def test_a_database_with_undefined_types(encoding):
    boxes = ("/boxes", EPOCH, composing.detections(header(0), {}))
    write_bag("run", [*camera(), boxes], "SQLITE3")
    for kind in (DETECTIONS, IMAGE):
        with sqlite3.connect("run/run.db3") as database:
            change = "SET encoding = ?, encoded_message_definition = '' WHERE topic_type = ?"
            database.execute(f"UPDATE message_definitions {change}", (encoding, kind))
        assert_has_frames("run")


@pytest.mark.parametrize("encoding", ["ros2msg", "unknown", ""])
def test_a_file_from_the_mcap_library_with_unknown_types_on_other_topics(encoding):
    mcap = pytest.importorskip("mcap.writer")
    with Path("run.mcap").open("wb") as file:
        writer = mcap.Writer(file, compression=mcap.CompressionType.LZ4, chunk_size=100_000)
        writer.start("ros2")
        definition = standard_types().generate_msgdef(IMAGE, ros_version=2)[0].encode()
        image = writer.register_schema(IMAGE, "ros2msg", definition)
        custom = writer.register_schema("acme/msg/Odd", encoding, b"gone/Missing ??? field")
        images = writer.register_channel("/image", "cdr", image)
        odd = writer.register_channel("/odd", "cdr", custom)
        for _, logged, message in camera():
            writer.add_message(odd, logged, b"\xff", logged)
            writer.add_message(images, logged, composing.serialised(message), logged)
        writer.finish()
    assert_has_frames("run.mcap")


@pytest.mark.parametrize(
    ("image", "codec", "format"),
    [
        (IMAGES[0], "png", "bgr8; png compressed bgr8"),
        (IMAGES[0].astype(np.uint16), "png", "bgr16; png compressed bgr16"),
        (IMAGES[0][..., 0].astype(np.uint16), "png", "mono16; png compressed "),
        (IMAGES[0].astype(np.uint16), "jpeg", "bgr8; jpeg compressed bgr8"),
    ],
)
def test_a_compressed_image_names_its_pixels_for_image_transport(image, codec, format):
    assert composing.compressed_image(header(0), image, codec).format == format


def test_the_image_topic_is_found_or_the_choices_are_listed():
    packed = [
        ("/right/compressed", logged, composing.compressed_image(header(i), IMAGES[i], "png"))
        for i, (_, logged, _) in enumerate(camera())
    ]
    write_bag("run", camera("/left")[:5] + packed)
    fault = struck("track", "run", "--box", SMALL_BOX, exit_code=1)
    assert "several image topics" in fault
    assert "/left (5 frames), /right/compressed (30 frames)" in fault
    assert_has_frames("run", range(5), topic="left")
    assert_has_frames("run", topic="/right")
    assert "no images on /up" in struck(
        "track", "run", "--box", "1,1,9,9", "--topic", "/up", exit_code=1
    )
    write_bag("blind", [("/boxes", EPOCH, composing.detections(header(0), {}))])
    assert f"/boxes ({DETECTIONS})" in struck("track", "blind", "--box", SMALL_BOX, exit_code=1)


def test_header_stamps_are_used_and_log_times_where_those_are_zero():
    assert_has_frames(write_bag("late", camera(delay=987 * TENTH)))
    unstamped = camera()
    for _, _, message in unstamped[::2]:
        message.header = composing.header(0, "lens")
    assert_has_frames(write_bag("unstamped", unstamped))


def test_start_and_end_pick_a_stretch():
    write_bag("run", camera(delay=5 * TENTH))
    assert_has_frames("run", range(7, 13), stretch=Stretch(0.7, 1.2))
    rows = tracked("run", "--start", 0.65, "--end", 1.2, box=",".join(map(str, SMALL_TRUTH[7])))
    assert [row["frame"] for row in rows] == ["7", "8", "9", "10", "11", "12"]
    assert overlap(boxes_in(rows), SMALL_TRUTH[7:13]).min() > 0.7
    command = "track", "run", "--box", SMALL_BOX
    assert "the nearest is at 2.900" in struck(*command, "--start", 9, exit_code=1)
    assert "up to the end" in struck(*command, "--start", 2, "--end", 1, exit_code=1)


@pytest.mark.parametrize("glitches", [[0], [3], [9], [9, 10], [29]])
@pytest.mark.parametrize("seconds", [120, -120])
def test_a_glitch_in_a_stamp_does_not_move_the_stretch(glitches, seconds):
    messages = camera()
    for index in glitches:
        messages[index][2].header = header(index + 10 * seconds)
    frames = open_source(write_bag("run", messages), stretch=Stretch(0.7, 1.2))
    assert [shot.number for shot in frames.shots()] == list(range(7, 13))


def test_a_pause_or_a_late_message_is_no_glitch():
    def frame(index, logged):
        return "/image", EPOCH + logged * TENTH, composing.raw_image(header(index), IMAGES[0])

    times = [(0, 0), *((index, index) for index in range(100, 106)), (106, 150), (151, 151)]
    frames = open_source(write_bag("run", [frame(*each) for each in times]))
    assert frames.timeline().elapsed == pytest.approx([index / 10 for index, _ in times])


@pytest.mark.parametrize("name", ["a.bag.active", "a.orig.bag", "a", "a.mp4", "a.mcap", "a.BAG"])
def test_a_bag_is_read_under_any_name(name):
    assert_has_frames(write_ros1_bag("old.bag", camera()).rename(name))
    for storage in ("MCAP", "SQLITE3"):
        [file] = write_bag(storage, camera(), storage).glob(f"{storage}*")
        assert_has_frames(file.replace(name))


@pytest.mark.parametrize("profile", ["ros1", "", "acme"])
@pytest.mark.parametrize("is_indexed", [True, False])
def test_an_mcap_file_of_any_profile(profile, is_indexed):
    from mcap.writer import Writer

    with Path("run.mcap").open("wb") as file:
        writer = Writer(file, use_chunking=is_indexed, use_statistics=is_indexed)
        writer.start(profile)
        definition = get_typestore(Stores.ROS1_NOETIC).generate_msgdef(IMAGE)[0].encode()
        schema = writer.register_schema("sensor_msgs/Image", "ros1msg", definition)
        channel = writer.register_channel("/image", "ros1", schema)
        for _, logged, message in camera():
            data = standard_types().cdr_to_ros1(composing.serialised(message), IMAGE)
            writer.add_message(channel, logged, bytes(data), logged)
        writer.finish()
    assert_has_frames("run.mcap")


def test_bags_that_other_programs_wrote(real_files):
    def images(name):
        bag = find_bag(real_files / name)
        topics = (each.name for each in list_topics(bag) if each.type in IMAGE_TYPES)
        return {name: [frame.image for frame in open_source(bag.path, name)] for name in topics}

    raw, packed = images("raw.bag"), images("compressedDepth.bag")
    pairs = [(raw[name.rpartition("/")[0]], depths) for name, depths in packed.items()]
    assert pairs
    for [expected, *_], [depth, *_] in pairs:
        near = (expected.squeeze() > 0) & (depth > 0)
        np.testing.assert_allclose(depth[near], expected.squeeze()[near], rtol=0.01)
        assert near.any()
    for name in ("compressed.bag", "aruco_images.bag", "single_depth_color_640x480.bag"):
        assert images(name)
    with pytest.raises(ValueError, match=r"no ROS images.* as json"):
        open_source(real_files / "custom-camera-model.mcap")


def test_eval_starts_on_the_first_frame_that_can_be_decoded_and_scores_around_the_broken():
    messages = camera()
    for index in (0, 9, 29):
        messages[index][2].data = messages[index][2].data[:99]
    rows = (label_row(stamp, "1", box) for stamp, box in zip(STAMPS, SMALL_TRUTH, strict=True))
    Path("run.labels.csv").write_text(csv_text([LABEL_COLUMNS, *rows]))
    found = scores(write_bag("run", messages))
    assert found["trackers"]["struck"]["precision"] == 1
    assert "skipped 2, such as frame 9" in found["warnings"][0]


def test_broken_frames_are_skipped_and_counted(caplog):
    messages = camera()
    messages[4][2].data = messages[4][2].data[:99]
    messages[9] = (*messages[9][:2], b"\x00\x01\x00\x00 torn")
    assert_has_frames(write_bag("run", messages), [i for i in range(30) if i not in (4, 9)])
    assert "read 28 frames and skipped 2, such as frame 4" in caplog.text
    with pytest.raises(ValueError, match=r"cannot decode any frame.*99 bytes"):
        list(open_source(write_bag("all", messages[4:5])))


def test_an_mcap_file_cut_anywhere_gives_the_frames_before_the_cut(caplog):
    whole = (write_bag("run", camera(images=IMAGES * 3), "MCAP") / "run.mcap").read_bytes()
    Path("run/metadata.yaml").write_text("")
    for cut in [len(whole) - 1, *np.random.default_rng(0).integers(2**20 + 2**17, len(whole), 6)]:
        for tail in (b"", bytes(4096)):
            Path("run/run.mcap").write_bytes(whole[:cut] + tail * bool(cut % 2))
            images = [frame.image for frame in open_source(Path("run"))]
            assert len(images) >= (cut - 2**20 - 2**17) // IMAGES[0].size
            np.testing.assert_array_equal(images[:-1], (IMAGES * 3)[: len(images) - 1])
    assert "was cut short" in caplog.text


def test_other_damage_says_how_to_repair_it():
    database = write_bag("run", camera(), "SQLITE3") / "run.db3"
    for file, repair in ((database, ".recover"), (write_ros1_bag("old.bag", camera()), "reindex")):
        file.write_bytes(file.read_bytes()[:500_000])
        assert repair in struck("track", file, "--box", SMALL_BOX, exit_code=1)
    Path("junk.mcap").write_text("junk")
    assert "mcap recover" in struck("track", "junk.mcap", "--box", SMALL_BOX, exit_code=1)


def test_the_whole_parts_of_a_split_bag_are_used(caplog):
    files = write_split_bag("run", "SQLITE3")
    files[-1].write_bytes(files[-1].read_bytes()[:9000])
    files[1].unlink()
    assert_has_frames("run", [0, 1, 2, *range(6, 28)])
    assert "run_1.db3 is missing" in caplog.text
    assert "going on without the rest of run_11.db3" in caplog.text


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
def test_frames_are_streamed(storage):
    def peak(repeats):
        frames = open_source(write_bag(f"run{repeats}", camera(images=IMAGES * repeats), storage))
        tracemalloc.start()
        assert sum(1 for _ in frames) == 30 * repeats
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(2) + 4 * IMAGES[0].size > peak(20)


@pytest.mark.parametrize("output", [["run"], ["run.mcap", "--encoding", "png"]])
def test_a_sequence_gives_the_same_boxes_and_scores_as_a_lossless_bag(output):
    truth = SMALL_TRUTH.copy()
    truth[10:17] = np.nan
    write_small_sequence("Walk", truth)
    assert "30 frames" in struck("convert", "Walk", *output)
    np.testing.assert_array_equal(boxes_in(tracked(output[0])), boxes_in(tracked("Walk")))
    found = scores("Walk", output[0])["trackers"]["struck"]["sequences"]
    for key in ("success_auc", "precision", "claimed_while_absent"):
        assert found["run"][key] == pytest.approx(found["Walk"][key])


def test_convert_takes_a_video_with_labels_or_without():
    with video_file(Path("walk.mp4"), 10, overwrite=False) as append:
        for image in IMAGES:
            append(image)
    labels = write_small_sequence("Walk") / "groundtruth_rect.txt"
    struck("convert", "walk.mp4", "bare", "--encoding", "jpeg")
    assert open_source(Path("bare")).rate == pytest.approx(10)
    assert "no labels" in struck("eval", "bare", exit_code=1)
    assert "20 frames" in struck("convert", "walk.mp4", "run", "--labels", labels, "--start", 1)
    assert scores("run")["trackers"]["struck"]["success_auc"] > 0.6


@pytest.mark.parametrize("pixels", [IMAGES[0][..., 0], IMAGES[0].astype(np.uint16) * 200])
def test_convert_keeps_grey_and_deep_images(pixels):
    struck("convert", write_images(Path("frames"), [pixels]), "run.mcap")
    [(image, _)] = open_source(Path("run.mcap"))
    np.testing.assert_array_equal(image.squeeze(), pixels)


def test_the_tracks_bag_lines_up_with_the_original():
    reader = pytest.importorskip("mcap.reader")
    rows = tracked(write_bag("run", camera(delay=7)), "--id", "=1+1", "--bag", "tracks.mcap")
    assert rows[0]["id"] == "'=1+1"
    with Path("tracks.mcap").open("rb") as file:
        records = list(reader.make_reader(file, validate_crcs=True).iter_messages())
    by_topic = {"/tracker/tracks": [], "/tracker/outlines": []}
    for schema, channel, record in records:
        message = standard_types().deserialize_cdr(record.data, schema.name)
        assert record.log_time == EPOCH + len(by_topic[channel.topic]) * TENTH + 7
        assert message.header == header(len(by_topic[channel.topic]))
        by_topic[channel.topic].append(message)
    for box, tracks, outlines in zip(boxes_in(rows), *by_topic.values(), strict=True):
        [found] = tracks.detections
        assert found.id == "=1+1"
        assert found.bbox.center.position.x == pytest.approx(box[0] + box[2] / 2, abs=0.01)
        assert max(point.y for point in outlines.points) == pytest.approx(box[1] + box[3], abs=0.01)


@pytest.mark.needs("rclpy", "vision_msgs")
def test_ros_reads_the_tracks_that_we_write():
    from rclpy.serialization import deserialize_message
    from vision_msgs.msg import Detection2DArray

    tracked(write_bag("run", camera()[:2]), "--bag", "tracks")
    with rosbag2.Reader("tracks") as bag:
        connection, _, data = next(bag.messages(bag.topics["/tracker/tracks"].connections))
    upstream = "RIHS01_214274120007f4a683866481336b70310268cfa107aebe9d594a6acf75bda968"
    assert connection.digest == upstream
    [found] = deserialize_message(data, Detection2DArray).detections
    assert (found.id, found.bbox.size_x) == ("1", pytest.approx(30))
    assert found.results[0].hypothesis.score > 0.8


def test_no_bag_or_folder_is_replaced_unasked():
    write_bag("run", camera()[:3])
    command = "track", "run/run.mcap", "--box", SMALL_BOX
    struck(*command, "--bag", "tracks")
    assert "--overwrite" in struck(*command, "--bag", "tracks", exit_code=1)
    struck(*command, "--bag", "tracks", "--overwrite")
    Path("tracks/notes.txt").touch()
    assert "not just a bag" in struck(*command, "--bag", "tracks", "--overwrite", exit_code=1)
    for output in (["--bag", "run"], ["--bag", "run/run.mcap"], ["--output", "run/metadata.yaml"]):
        assert "different files" in struck(*command, *output, "--overwrite", exit_code=1)
    assert_has_frames("run", range(3))


def test_an_interrupted_run_leaves_nothing(tmp_path):
    write_bag("run", camera(images=IMAGES * 10), compression="STORAGE")
    boxes = ["--box", SMALL_BOX] * 10  # More rows than a pipe holds, so it cannot finish.
    command = [*STRUCK, "track", "run", *boxes, "--bag", "tracks", "--video", "out.mp4"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"frame,")
        process.send_signal(signal.SIGTERM)
        process.communicate()
    assert process.returncode
    assert [path.name for path in tmp_path.iterdir()] == ["run"]


@pytest.mark.parametrize(
    "command", [["convert", "Walk", "out"], ["eval", "Walk", "--output", "out", "--jobs", "1"]]
)
def test_a_full_disk_is_named_and_earlier_files_are_intact(command):
    def contents():
        return {file: file.read_bytes() for file in Path("out").rglob("*") if file.is_file()}

    write_small_sequence("Walk")
    struck(*command)
    earlier = contents()
    result = subprocess.run(
        [*STRUCK, *command, "--overwrite", *["--no-cache"] * ("eval" in command)],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)),
        capture_output=True,
        text=True,
    )
    assert result.returncode == 1
    assert "Error: cannot write" in result.stderr
    assert "File too large" in result.stderr
    assert contents() == earlier


def test_track_imports_only_what_it_needs():
    code = "from struck_ros.cli.main import main; import sys; main(standalone_mode=False); "
    code += "print(*sys.modules, file=sys.stderr)"
    arguments = "track", write_images(Path("frames"), IMAGES[:2]), "--box", SMALL_BOX
    run = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)
    assert "struck_ros.cli.track" in (loaded := set(run.stderr.split()))
    assert not loaded & {"torch", "rosbags", "joblib", "matplotlib", "distributed", "jinja2"}
