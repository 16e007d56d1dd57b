from datetime import UTC, datetime

import pytest

from slipmap.schemas.schedules import Timetable
from slipmap.service.scheduling.cron import next_runs, next_tick
from slipmap_core.errors import InputError


def fired(cron, day):
    """Look every ten minutes of one UTC day, as a scheduler might; return the ticks in UTC."""
    timetable = Timetable(cron=cron, timezone="Europe/Berlin")
    start = int(datetime.fromisoformat(f"{day}T00:00Z").timestamp()) - 1
    ticks = {next_tick(timetable, now) for now in range(start, start + 86_400, 600)}
    return [f"{datetime.fromtimestamp(t, UTC):%H:%M}" for t in sorted(ticks) if t < start + 86_400]


def test_a_time_that_comes_twice_ticks_once():
    assert fired("30 2 * * *", "2026-10-25") == ["00:30"]


def test_a_time_that_is_skipped_ticks_when_the_clocks_have_changed():
    assert fired("30 2 * * *", "2026-03-29") == ["01:00"]


@pytest.mark.parametrize("day", ["2026-03-29", "2026-10-25"])
def test_an_hourly_line_keeps_its_pace(day):
    assert fired("0 * * * *", day) == [f"{hour:02}:00" for hour in range(24)]


def test_next_runs_are_in_the_time_zone():
    new_year = datetime(2026, 1, 1, tzinfo=UTC).timestamp()
    found = next_runs(Timetable(cron="0 6 * * MON", timezone="Asia/Kathmandu"), new_year)
    assert found.cron_in_words == "At 06:00 on Monday"
    assert found.next_runs[1].isoformat() == "2026-01-12T06:00:00+05:45"


@pytest.mark.parametrize(
    ("cron", "timezone", "cause"),
    [
        ("* * * * * *", "UTC", "five fields"),
        ("@daily", "UTC", "five fields"),
        ("0 0 31 2 *", "UTC", "bad day-of-month"),
        ("0 0 */20 * 1#2", "UTC", "no day that ever comes"),
        ("0 0 * * *", "Europe", "no time zone"),
        ("0 0 * * *", "../UTC", "no time zone"),
    ],
)
def test_a_bad_timetable_is_refused_with_the_cause(cron, timezone, cause):
    with pytest.raises(InputError, match=cause):
        next_runs(Timetable(cron=cron, timezone=timezone), 1.8e9)
