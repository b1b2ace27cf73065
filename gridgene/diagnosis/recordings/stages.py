"""A recording as a sequence of stages: each fault, change of type, interruption and reclose."""

import cmath
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import groupby

import numpy as np

from gridgene.diagnosis.recordings import fault_rules
from gridgene.diagnosis.recordings.tracking import Track
from gridgene.phasors import BALANCED, TO_SEQUENCES, FaultType

DEAD_PU = 0.05
SAG_PU = 0.95
OPEN_POLE_PU = 0.2  # What the live phases induce in an open one.
OPEN_POLE_BEAT_PU = 0.1  # That voltage beats slowly; a faster change is the pole closing.
SOUND_PU = (0.88, 1.12)
SUDDEN_PU = 0.01  # A change from one half cycle to the next that drift does not explain.
MIN_ROWS = 4  # Any step smears over two rows, and over three when a breaker's poles part in turn.
SHORTEST_DEAD_TIME_S = 0.2  # No breaker recloses sooner.
LONGEST_CLEARING_S = 1.0


class Condition(StrEnum):
    NORMAL = "normal"
    FAULT = "fault"
    SAG = "sag"
    OPEN_POLE = "open pole"
    DEAD = "dead"
    OPEN = "open"  # The voltage is there, but the line carries no current.
    UNRECORDED = "unrecorded"


@dataclass(frozen=True)
class Stage:
    """A fault's times are good to a quarter of a cycle, and the others to half a cycle.

    `neutral_shift` marks an earth fault on an isolated or resonant-earthed network, `reclose` a stage
    that a breaker began by closing again, and `self_clearing` a fault that went out by itself in one loop.
    """

    start_s: float
    end_s: float
    condition: Condition
    fault_type: FaultType = FaultType.NONE
    neutral_shift: bool = False
    reclose: bool = False
    self_clearing: bool = False


@dataclass(frozen=True)
class _Run:
    first: int
    stop: int
    condition: Condition
    fault_type: FaultType = FaultType.NONE
    neutral_shift: bool = False

    def __len__(self) -> int:
        return self.stop - self.first


def find_stages(track: Track, duration_s: float) -> tuple[Stage, ...]:
    conditions = _conditions(track)
    sequences = _sequences(track, conditions)
    runs = _merged([_Run(row, row + 1, condition) for row, condition in enumerate(conditions)])
    runs = _merged(_lasting(runs, sequences))
    runs = _merged([part for index in range(len(runs)) for part in _typed(runs, index, sequences, track)])
    starts_s = [0.0, *(float(track.times_s[run.first]) for run in runs[1:])]
    stages = [
        Stage(start_s, end_s, run.condition, _as_labelled(run.fault_type, track), run.neutral_shift)
        for run, start_s, end_s in zip(runs, starts_s, [*starts_s[1:], duration_s], strict=True)
    ]
    return tuple(stages)


def first_fault(stages: Sequence[Stage]) -> Stage | None:
    """The first that lasted or, if all cleared themselves, the first of those."""
    faults = (stage for stage in stages if stage.condition is Condition.FAULT)
    return min(faults, key=lambda stage: stage.self_clearing, default=None)


def overlaid(stages: Sequence[Stage], new: Stage) -> tuple[Stage, ...]:
    """`new` in place of whatever stood in its time. Neighbours of one kind become one stage."""
    earlier = [replace(one, end_s=min(one.end_s, new.start_s)) for one in stages if one.start_s < new.start_s]
    later = [replace(one, start_s=max(one.start_s, new.end_s)) for one in stages if one.end_s > new.end_s]
    groups = groupby([*earlier, new, *later], lambda stage: replace(stage, start_s=0, end_s=0))
    return tuple(replace(run[0], end_s=run[-1].end_s) for run in (list(group) for _, group in groups))


def _conditions(track: Track) -> list[Condition]:
    components = track.phases @ TO_SEQUENCES
    positive = np.abs(components[:, 1])
    drifts = np.nan_to_num(np.hypot(np.diff(positive, prepend=positive[0]), positive * track.turns))
    conditions = []
    faulted_rows = 0
    pole_open = False
    for row, (lowest, middle, highest) in enumerate(np.sort(np.abs(track.phases)).tolist()):
        condition = _condition(components[row].tolist(), highest, drifts[row])
        # A bolted earth fault looks the same as an open pole, which can only follow a fault.
        others_sound = condition is Condition.FAULT and SOUND_PU[0] < middle <= highest < SOUND_PU[1]
        opens = faulted_rows >= MIN_ROWS - 1 and lowest < OPEN_POLE_PU
        pole_open = others_sound and (opens or (pole_open and track.changes[row] < OPEN_POLE_BEAT_PU))
        faulted_rows += condition is Condition.FAULT and lowest >= OPEN_POLE_PU
        faulted_rows *= condition is not Condition.NORMAL
        conditions.append(Condition.OPEN_POLE if pole_open else condition)
    return conditions


def _sequences(track: Track, conditions: list[Condition]) -> list[list[complex]]:
    """Each row's V0, V1 and V2, with the phase jump since the last calm row.

    After a dead time or a gap there is no such row, and the highest phase is taken to have kept its angle.
    """
    sudden = (track.changes > SUDDEN_PU) | (np.abs(track.turns) > 2 * SUDDEN_PU)
    sudden = np.convolve(sudden, [1, 1, 1])[1:-1] > 0  # A step begins and ends in the rows beside.
    jumps = np.zeros(len(conditions))
    blind = True
    for row, condition in enumerate(conditions):
        calm = condition is Condition.NORMAL and not sudden[row]
        blind = condition in (Condition.DEAD, Condition.UNRECORDED) or (blind and not calm)
        if blind:
            highest = np.abs(track.phases[row]).argmax()
            jumps[row] = -cmath.phase(track.phases[row, highest] / BALANCED[highest])
        elif not calm:
            jumps[row] = jumps[row - 1] + sudden[row] * track.turns[row]
    return (track.phases @ TO_SEQUENCES * np.exp(1j * jumps)[:, None]).tolist()


def _condition(components: list[complex], highest_phase: float, drift: float) -> Condition:
    _, positive, negative = components
    if cmath.isnan(positive):
        return Condition.UNRECORDED
    if highest_phase < DEAD_PU:
        return Condition.DEAD
    if fault_rules.is_neutral_shift(*components) or fault_rules.is_unbalanced(
        positive, negative, highest_phase, drift
    ):
        return Condition.FAULT
    return Condition.SAG if abs(positive) < SAG_PU else Condition.NORMAL


def _merged(runs: list[_Run]) -> list[_Run]:
    groups = [list(group) for _, group in groupby(runs, lambda run: (run.condition, run.fault_type))]
    return [replace(group[0], stop=group[-1].stop) for group in groups]


def _lasting(runs: list[_Run], sequences: list[list[complex]]) -> list[_Run]:
    """Without the rows that straddle a change. A brief fault between healthy rows is no such straddle."""

    def lasts(run: _Run) -> bool:
        opens_healthy = run.first == 0 and run.condition is Condition.NORMAL
        return len(run) >= MIN_ROWS or opens_healthy or run.condition is Condition.UNRECORDED

    groups = [(long, list(group)) for long, group in groupby(runs, lasts)]
    kept = []
    for index, (long, group) in enumerate(groups):
        if long:
            kept += group
        elif 0 < index < len(groups) - 1:
            sides = {groups[index - 1][1][-1].condition, groups[index + 1][1][0].condition}
            kept += _brief_fault(group, sequences) if sides == {Condition.NORMAL} else []
    return kept or [max(runs, key=len)]


def _brief_fault(runs: list[_Run], sequences: list[list[complex]]) -> list[_Run]:
    """A fuse clears within a cycle. So brief a change must be large, since switching rings as long."""
    first = runs[0].first
    stop = runs[-1].stop
    row = max(sequences[first:stop], key=lambda row: abs(row[0]) + abs(row[1] - 1) + abs(row[2]))
    if fault_type := fault_rules.brief_fault_type(*row):
        return [_Run(first, stop, Condition.FAULT, fault_type, fault_rules.is_neutral_shift(*row))]
    return []


def _typed(runs: list[_Run], index: int, sequences: list[list[complex]], track: Track) -> list[_Run]:
    run = runs[index]
    if run.condition is Condition.FAULT and run.fault_type is FaultType.NONE:
        return _split_by_type(run, sequences)
    if run.condition in (Condition.SAG, Condition.DEAD) and _is_three_phase(runs, index, sequences, track):
        return [replace(run, condition=Condition.FAULT, fault_type=FaultType.ABC)]
    return [run]


def _split_by_type(run: _Run, sequences: list[list[complex]]) -> list[_Run]:
    rows = dict(enumerate(sequences[run.first : run.stop], run.first))
    shifted = {index: row for index, row in rows.items() if fault_rules.is_neutral_shift(*row)}
    struck = _struck_phase(list(shifted.values())) if shifted else FaultType.NONE
    typed = [
        _Run(
            index,
            index + 1,
            run.condition,
            struck if index in shifted else fault_rules.unbalanced_type(*row),
            index in shifted,
        )
        for index, row in rows.items()
    ]
    parts = [part for part in _merged(typed) if len(part) >= MIN_ROWS]
    if not parts:
        commonest = Counter(part.fault_type for part in typed[1:-1] or typed).most_common(1)[0][0]
        return [replace(run, fault_type=commonest, neutral_shift=commonest is struck)]
    return [replace(parts[0], first=run.first), *parts[1:]]


def _struck_phase(rows: list[list[complex]]) -> FaultType:
    """Read at V0's first high peak: once an arc goes out, V0 rings on and drifts past every phase in turn."""
    sizes = np.abs([row[0] for row in rows])
    peaks = (np.diff(sizes, append=0) <= 0) & (sizes > 0.7 * sizes.max())
    zero, positive, _ = rows[int(peaks.argmax())]
    return fault_rules.neutral_shift_type(zero, positive)


def _is_three_phase(runs: list[_Run], index: int, sequences: list[list[complex]], track: Track) -> bool:
    """Whether a sag or a loss of voltage is a fault. Swings and run-downs are neither sudden nor steady."""
    run = runs[index]
    if index == 0 or len(run) < MIN_ROWS:
        return False
    following = runs[index + 1].condition if index + 1 < len(runs) else None
    duration_s = track.times_s[run.stop - 1] - track.times_s[run.first]
    if len(run) < 2 * MIN_ROWS and runs[index - 1].condition is following is Condition.NORMAL:
        lowest = min(abs(row[1]) for row in sequences[run.first : run.stop])
        if lowest < fault_rules.MOTOR_START_PU:  # Too brief to be seen steady, and for anything but a fault.
            return True
    earlier, settled, later, last = (
        abs(sequences[row][1]) for row in (max(run.first - 2, 0), run.first + 2, run.first + 3, run.stop - 3)
    )
    if run.condition is Condition.DEAD:
        # A bolted fault nearby leaves a steady trace until the breaker opens.
        trace = settled > 0.01 and abs(later - settled) < 0.1 * settled and last < settled / 3
        return trace or (following in (Condition.NORMAL, Condition.SAG) and duration_s < SHORTEST_DEAD_TIME_S)
    step = abs(earlier - settled)
    depth = 1 - settled
    if not (step > 0.3 * depth and abs(later - settled) < 0.1 * min(step, settled + 0.1)):
        return False
    ends_in_a_step = following in (Condition.NORMAL, Condition.DEAD) and abs(last - settled) < 0.15 * depth
    recovered = run.stop + 2 < len(sequences) and abs(abs(sequences[run.stop + 2][1]) - last) > 0.7 * min(
        depth, last
    )
    cleared = ends_in_a_step and recovered and duration_s < LONGEST_CLEARING_S
    return fault_rules.is_three_phase_fault(sequences[run.first + 2][1], cleared)


def _as_labelled(fault_type: FaultType, track: Track) -> FaultType:
    if not track.reversed_rotation or fault_type is FaultType.NONE:
        return fault_type
    letters = set(fault_type.translate(str.maketrans("BC", "CB")))
    return next(kind for kind in FaultType if set(kind) == letters)


def with_recloses(stages: Sequence[Stage]) -> tuple[Stage, ...]:
    """After a fault: voltage that returns to an open line, or a fault that returns after a dead time."""
    marked = []
    fault_end_s = None
    was_open = False
    for stage in stages:
        is_fault = stage.condition is Condition.FAULT
        energised = is_fault or stage.condition is Condition.NORMAL
        restrikes = stage.neutral_shift or stage.self_clearing  # with no breaker's help
        tripping = is_fault and not restrikes
        waited = fault_end_s is not None and stage.start_s - fault_end_s >= SHORTEST_DEAD_TIME_S
        marked.append(replace(stage, reclose=waited and energised and (was_open or tripping)))
        was_open = stage.condition in (Condition.DEAD, Condition.OPEN, Condition.OPEN_POLE) or (
            was_open and not energised
        )
        fault_end_s = stage.end_s if is_fault else fault_end_s
    return tuple(marked)
