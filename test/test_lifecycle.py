"""The state machine of a target's life."""

from struck_ros import State
from struck_ros.targets.lifecycle import RECOVERY_FRAMES, Lifecycle, Stage
from struck_ros.trackers.confidence import ConfidenceSettings, Rating

SURE, FAIR, UNLIKELY = (Rating(each, each) for each in (0.99, 0.7, 0.2))


def stages(life, *ratings):
    return [life.advance(each) or life.stage for each in ratings]


def steady():
    life = Lifecycle(ConfidenceSettings())
    life.start(SURE)
    return life


def test_four_unlikely_frames_in_a_row_lose_a_target():
    assert Stage.LOST not in stages(steady(), *[UNLIKELY] * 3, FAIR, *[UNLIKELY] * 3)
    assert stages(steady(), *[UNLIKELY] * 4) == [*[Stage.UNCERTAIN] * 3, Stage.LOST]


def test_a_dip_that_stays_likely_needs_no_recovery():
    assert stages(steady(), FAIR, SURE) == [Stage.UNCERTAIN, Stage.STEADY]


def test_a_target_recovers_after_doubt_a_break_or_a_move_by_the_search():
    doubted, broken, moved = steady(), steady(), steady()
    doubted.advance(UNLIKELY)
    broken.lose()
    moved.advance(FAIR, was_relocated=True)
    assert (broken.state, broken.rating.confidence) == (State.LOST, 0)
    for life in doubted, broken, moved:
        assert set(stages(life, *[SURE] * (RECOVERY_FRAMES - 1))) == {Stage.RECOVERING}
        assert life.state is State.TRACKING
        assert stages(life, SURE) == [Stage.STEADY]
