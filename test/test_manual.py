"""The commands in the README and the docs run as they are written, and their options agree."""

import re
import shlex
import shutil
from pathlib import Path

import cv2
import pytest
from samples import (  # noqa: F401
    EPOCH,
    in_an_empty_folder,
    struck,
    write_bag,
    write_images,
)

from struck_ros.cli.main import main
from struck_ros.cli.outputs import video_file
from struck_ros.sources.bags import composing
from struck_ros.sources.labels.ground_truth import format_boxes
from struck_ros.sources.scene import Scene

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page.read_text() for page in (ROOT / "README.md", *ROOT.glob("docs/*.md"))}
COMMANDS = {name: main.get_command(None, name) for name in main.list_commands(None)}
LINES = sorted(
    {
        shlex.join(shlex.split(line, comments=True))
        for text in PAGES.values()
        for block in re.findall(r"(?s)```bash\n(.*?)```", text)
        for line in re.findall(r"(?m)^ *struck .*", block.replace("\\\n", ""))
    }
)

# By a pattern that the line has. Other tests run these with a mouse, a cluster or fewer frames.
ONLY_PARSED = {
    "^struck label ": "needs a window",
    " --cluster ": "needs a cluster",
    "^struck bench-crossings ": "needs two sequences",
    "^struck bench$": "takes minutes",
    "^struck bench-node": "takes minutes",
}
OTHER_PROGRAMS_OPTIONS = {"--use-sim-time", "--nthreads"}  # ros2 bag record, dask worker


def needs(line):
    marks = [pytest.mark.needs("timm")] if re.search("hybrid-vgg16|fcnt|backbone", line) else []
    if "csrt" in line and not hasattr(cv2, "TrackerCSRT"):
        marks.append(pytest.mark.skip("needs OpenCV's contrib"))
    return marks


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """What the manual's commands read, under the names that it uses."""
    folder = tmp_path_factory.mktemp("manual")
    scene = Scene((304, 208), (64, 48), length=21, hides=False, travel=0.0)  # at 120,80,64,48
    images, labels, tracks = [], [], []
    for index, frame in enumerate(scene):
        header = composing.header(stamp := EPOCH + index * 2 * 10**9, "lens")  # up to --end 40
        boxes = composing.detections(header, {"1": (scene.box(index), 1.0)})
        images.append(("/camera/image_raw", stamp, composing.raw_image(header, frame.image)))
        labels.append(("/ground_truth", stamp, boxes))
        tracks.append(("/tracker/tracks", stamp, boxes))
    write_bag(folder / "my_bag", images + labels)
    write_bag(folder / "live", tracks)

    few = [scene.image(index) for index in range(3)]
    with video_file(folder / "walk.mp4", 30, overwrite=False) as append:
        for image in few:
            append(image)
    for otb in ("otb", "path/to/otb"):
        write_images(folder / otb / "Woman/img", few)
        (folder / otb / "Woman/groundtruth_rect.txt").write_text(
            lines := format_boxes([scene.box(index) for index in range(3)])
        )
    own_tracker = re.search(r"(?s)```py\n(.*?)```", PAGES["evaluation.md"])[1]
    (folder / "my_trackers.py").write_text(own_tracker)
    (folder / "path/to/eco_boxes").mkdir()
    for name in ("boxes.txt", "path/to/eco_boxes/Woman.txt"):
        (folder / name).write_text(lines)
    return folder


@pytest.mark.usefixtures("in_an_empty_folder")
@pytest.mark.parametrize("line", [pytest.param(line, marks=needs(line)) for line in LINES])
def test_the_command_runs(line, inputs, monkeypatch):
    _, name, *arguments = shlex.split(line)
    given = COMMANDS[name].make_context(name, list(arguments)).params
    if any(re.search(pattern, line) for pattern in ONLY_PARSED):
        return
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # Starting workers would take most of the time.
    shutil.copytree(inputs, ".", dirs_exist_ok=True)
    struck(name, *arguments)
    assert all(given[key].exists() for key in ("output", "video", "bag") if given.get(key))


def test_each_exception_is_needed():
    assert all(any(re.search(pattern, line) for line in LINES) for pattern in ONLY_PARSED)


def options_in(text):
    return set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", text))


def spellings(name):
    """Of each of a command's options."""
    return [
        each for o in COMMANDS[name].params if (each := {*o.opts, *o.secondary_opts} - {o.name})
    ]


def commands_in(text):
    return set(re.findall(r"\bstruck ([a-z-]+)", text)) & set(COMMANDS)


def test_the_options_that_the_training_page_names_exist():
    source = "".join(file.read_text() for file in ROOT.glob("training/*.py"))
    named = options_in(PAGES["training.md"])
    assert named
    assert named <= options_in(source)


@pytest.mark.parametrize("page", sorted(PAGES.keys() - {"training.md"}))
def test_the_options_that_a_page_names_exist(page):
    prose = re.sub(r"(?s)```.*?```", "", PAGES[page])
    for span in re.findall(r"`([^`]+)`", prose):
        if span.startswith(("struck ", "--")):
            # An option on its own belongs to one of the commands that the page is about.
            names = commands_in(span if span.startswith("struck ") else PAGES[page])
            known = {option for name in names for each in spellings(name) for option in each}
            assert names, span
            assert options_in(span) <= known | OTHER_PROGRAMS_OPTIONS | {"--help"}, span


@pytest.mark.parametrize("name", COMMANDS)
def test_each_option_is_named_on_a_page_about_its_command(name):
    named = options_in(" ".join(text for text in PAGES.values() if name in commands_in(text)))
    assert [each for each in spellings(name) if not each & named] == []
