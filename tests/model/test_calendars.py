from datetime import date

import pytest

from airflow_dq_provider.model.calendars import calendar_error, find_calendar, holiday_on, holidays_between, is_day_off
from airflow_dq_provider.model.errors import InvalidInputError


@pytest.mark.parametrize(
    ("written", "proper"),
    [("US", "US"), (" de-by ", "DE-BY"), ("nyse", "NYSE"), ("usa", "USA"), ("de-augsburg", "DE-Augsburg")],
)
def test_a_name_may_be_in_any_case(written, proper):
    assert (find_calendar(written), calendar_error(written)) == (proper, None)


@pytest.mark.parametrize(
    ("written", "hint"),
    [
        ("Germany", "Did you mean 'DE' (Germany)?"),
        ("united states", "Did you mean 'US' (United States)?"),
        ("NYSX", "Write a country such as US, a subdivision such as DE-BY, or a market such as NYSE."),
        ("DE-Bayern", "Did you mean 'DE-BY' (Bayern)?"),
        ("DE_BY", "Did you mean 'DE-BY'?"),
        ("DE-XX", "Write DE, or add one of its subdivisions: BB, BE,"),
        ("US-", "Did you mean 'US'?"),
        ("NYSE-NY", "Did you mean 'NYSE'?"),
        ("MON", "Write a country"),
        ("", "Write a country"),
    ],
)
def test_a_wrong_name_gets_a_suggestion(written, hint):
    assert find_calendar(written) is None
    assert calendar_error(written).startswith(f"'{written}' is not a holiday calendar. ")
    assert hint in calendar_error(written)


@pytest.mark.parametrize(
    ("calendar", "day", "name"),
    [
        ("US", date(2024, 11, 28), "Thanksgiving Day"),
        ("US", date(2021, 12, 31), "New Year's Day (observed)"),
        ("US", date(2024, 3, 29), None),
        ("NYSE", date(2024, 3, 29), "Good Friday"),
        ("DE", date(2025, 1, 6), None),
        ("DE-BY", date(2025, 1, 6), "Epiphany"),
        (None, date(2024, 12, 25), None),
    ],
)
def test_holidays_have_their_english_names(calendar, day, name):
    assert holiday_on(calendar, day) == name


def test_holidays_across_the_end_of_a_year():
    found = holidays_between("US", date(2024, 12, 25), date(2025, 1, 1))
    assert sorted(found) == [date(2024, 12, 25), date(2025, 1, 1)]


def test_the_weekend_is_that_of_the_calendar():
    friday = date(2024, 8, 9)
    assert [is_day_off(calendar, friday) for calendar in (None, "US", "SA")] == [False, False, True]


def test_a_stored_name_that_is_no_longer_known_is_refused():
    with pytest.raises(InvalidInputError, match="'XX' is not a holiday calendar"):
        holiday_on("XX", date(2024, 1, 1))
