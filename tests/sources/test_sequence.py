import random
import re
from datetime import datetime, timedelta
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flawmap import SettingError
from flawmap.sources.fields import FramePattern
from flawmap.sources.sequence import arrange


def at(seconds):
    return datetime(2027, 1, 4, 23, 59, 56) + timedelta(seconds=seconds)


COUNTED = {
    "plain": lambda n: f"f{n}",
    "six digits": lambda n: f"{n:06d}",
    "six digits, running": lambda n: f"{120031 + n}",
    "twelve digits": lambda n: f"img{n:012d}",
    "after a time": lambda n: f"{at(n):%Y%m%d_%H%M%S}_{n:05d}",
    "after a slow clock": lambda n: f"{at(n / 3):%Y-%m-%d %H.%M.%S}-{n:03d}",
    "before a time": lambda n: f"{n:05d}_{at(n):%Y%m%d%H%M%S}",
    "before a camera": lambda n: f"f{n:04d}_cam1",
    "beside a position": lambda n: f"f{n}_{1000 + 517 * n + n % 2}mm",
    "in subfolders": lambda n: f"{n // 4}/f{n}",
    "wrapping": lambda n: f"f{(9996 + n) % 10000:04d}",
    "wrapping at 16 bits": lambda n: f"f{(65530 + n) % 65536}",
    "wrapping after a time": lambda n: f"{at(n):%Y%m%dT%H%M%S}_{(997 + n) % 1000:03d}",
    "positions": lambda n: f"pos{n * 128 + n % 3}",
}
TIMED = {
    "date and time": lambda n: f"{at(n):%Y%m%d_%H%M%S}",
    "time of day": lambda n: f"{at(n):%H%M%S}",
    "uneven times": lambda n: f"{at(1.6 * n - 3650):%H%M%S}",
    "with dashes": lambda n: f"cam2 {at(n):%H-%M-%S}",
    "milliseconds": lambda n: f"{at(0.37 * n):%Y%m%d_%H%M%S_%f}"[:-3],
    "since 1970": lambda n: f"{1799107200000 + 333 * n}",
}


def arranged(names, pattern=None):
    paths = [Path("coil", f"{name}.png") for name in names]
    order = arrange(random.Random(0).sample(paths, len(paths)), pattern and FramePattern.parse(pattern))
    assert list(order.missing) == paths
    return list(order.missing.values()), order.caveat


@pytest.mark.parametrize("name", COUNTED.values(), ids=COUNTED)
def test_missing_frames_are_found_and_none_are_invented(name):
    assert arranged(map(name, range(10)))[0] == [0] * 10
    assert arranged(map(name, [0, 1, 2, 5, 6, 7, 8, 9]))[0] == [0, 0, 0, 2, 0, 0, 0, 0]


@pytest.mark.parametrize("name", TIMED.values(), ids=TIMED)
def test_times_give_the_order_and_say_that_gaps_cannot_be_detected(name):
    missing, caveat = arranged(map(name, range(10)))
    assert (missing, "cannot be detected" in caveat) == ([0] * 10, True)


@given(st.integers(0, 10**6), st.sets(st.integers(3, 60)))
def test_a_counter_accounts_for_its_whole_range(first, later):
    numbers = sorted({0, 1, 2} | later)
    assert sum(arranged(f"f{first + n:08d}" for n in numbers)[0]) == numbers[-1] + 1 - len(numbers)


@pytest.mark.parametrize(
    "name",
    [
        lambda n, k: f"f{n}_{('top', 'bottom')[k]}",
        lambda n, k: f"cam{k}_f{n}",
        lambda n, k: f"f{n}_cam{k}",
        lambda n, k: f"{k}/f{n}",
        lambda n, k: f"C-4041{k}/f{n + 6 * k}",
        lambda n, k: f"4041{k}/f{n + 6 * k}",
        lambda n, k: f"cam{k}_{at(n + k / 2):%Y%m%d%H%M%S%f}",
        lambda n, k: f"{k}/{at(n + k / 2):%Y%m%d%H%M%S%f}",
    ],
)
def test_two_series_are_refused_with_a_pattern_that_picks_one(name):
    series = [[Path(f"in/{name(n, k)}.png") for n in range(6)] for k in (0, 1)]
    with pytest.raises(SettingError, match="two cameras") as refusal:
        arrange(series[0] + series[1])
    pattern = FramePattern.parse(re.search('--frame-pattern "(.*?)"', str(refusal.value))[1])
    assert [path for path in series[0] + series[1] if pattern.match(path)] in series


def test_a_pattern_joins_folders_whose_count_starts_again():
    missing, caveat = arranged(["a1/f0", "a1/f1", "a1/f3", "a2/f0", "a2/f1"], "a{t}/f{n}")
    assert (missing, "starts again" in caveat) == ([0, 0, 1, 0, 0], True)
