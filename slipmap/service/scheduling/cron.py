"""When a cron line ticks, in its time zone."""

from collections.abc import Iterator
from datetime import datetime
from functools import cache
from itertools import islice
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

from slipmap.schemas.schedules import NextRuns, Timetable
from slipmap_core.errors import InputError

_FIELDS = "minute, hour, day of the month, month and weekday, as in `0 6 * * MON`"


def next_tick(timetable: Timetable, after: float) -> float:
    """Return the first tick after a time, or refuse a timetable that has none."""
    for tick in _ticks(timetable, after):
        return tick.timestamp()
    raise InputError(f"the cron line {timetable.cron!r} names no day that ever comes; change it")


def next_runs(timetable: Timetable, after: float) -> NextRuns:
    next_tick(timetable, after)
    return NextRuns(
        cron_in_words=_parse(timetable, after).explain(),
        next_runs=list(islice(_ticks(timetable, after), 5)),
    )


def _ticks(timetable: Timetable, after: float) -> Iterator[datetime]:
    """Yield the later ticks. A fixed time that a clock change skips or repeats comes once."""
    # In the repeated hour cronsim offers a time that has passed, and local times would hide that.
    return (tick for tick in _parse(timetable, after) if tick.timestamp() > after)


def _parse(timetable: Timetable, after: float) -> CronSim:
    cron, zone = timetable.cron, timetable.timezone
    if zone not in _time_zones():
        raise InputError(f"there is no time zone {zone!r}; give one such as Europe/Lisbon or UTC")
    if len(cron.split()) != 5:
        raise InputError(f"the cron line {cron!r} does not have five fields; give {_FIELDS}")
    try:
        return CronSim(cron, datetime.fromtimestamp(after, ZoneInfo(zone)))
    except CronSimError as error:
        fault = str(error).lower()
        raise InputError(f"the cron line {cron!r} has a {fault}; give {_FIELDS}") from None


@cache
def _time_zones() -> set[str]:
    return available_timezones() - {"localtime"}  # That one differs from machine to machine.
