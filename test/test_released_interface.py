"""All that the docs of release 0.1.0 show still works, whatever today's docs say.

`test_node.py` checks the node's topics and services against the same file.
"""

import re
import shlex

import pytest
from samples import RELEASED

import struck_ros
from struck_ros.cli.main import main
from struck_ros.options import describe
from struck_ros.ros.launching import launch_arguments
from struck_ros.ros.options import NodeOptions, PlayerOptions
from struck_ros.trackers.presets import preset


@pytest.mark.parametrize("lines", RELEASED["examples"])
def test_the_python_examples_print_a_box(lines, capsys):
    exec("\n".join(lines), {})
    assert re.match(r"[\d.]+(,[\d.]+){3} ", capsys.readouterr().out)


def test_the_python_names_in_the_prose_exist():
    for owner, names in (
        (struck_ros.MultiTracker(), "clear warm_up insights placement save load"),
        (
            struck_ros.ForestClassifier(trees=100, oblique=True),
            "fit partial_fit predict_proba predict",
        ),
        (struck_ros, "Box State Tracker"),
        (struck_ros.Estimate, "lost"),
    ):
        assert [name for name in names.split() if not hasattr(owner, name)] == []


def test_the_commands_take_their_options():
    for line in RELEASED["commands"]:
        _, name, *arguments = shlex.split(line)
        main.get_command(None, name).make_context(name, arguments)
    for name, options in RELEASED["options"].items():
        parameters = main.get_command(None, name).params
        assert set(options.split()) <= {o for p in parameters for o in (*p.opts, *p.secondary_opts)}


def test_the_trackers_keep_their_names():
    assert all(map(preset, RELEASED["trackers"].split()))


def test_the_parameters_and_launch_arguments_exist():
    for released, options in (
        (RELEASED["node_parameters"], NodeOptions),
        (RELEASED["player_parameters"], PlayerOptions),
    ):
        assert set(released.split()) <= {name for name, _, _ in describe(options)}
    assert set(RELEASED["launch_arguments"].split()) <= set(launch_arguments())
