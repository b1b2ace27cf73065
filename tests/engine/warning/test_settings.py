import pytest

from gridgene.errors import InputError
from gridgene.warning.settings import Settings, parse_budget


@pytest.mark.parametrize(
    ("text", "per_week"), [("1/week", 1), ("12/hour", 2016), (" .5 per Day ", 3.5), ("2/weeks", 2)]
)
def test_a_budget_is_read_per_week(text, per_week):
    assert parse_budget(text) == per_week


@pytest.mark.parametrize("text", ["", "1", "0/week", "-1/week", "1/fortnight", "nan/week", "1,5/week"])
def test_an_unclear_budget_is_refused(text):
    with pytest.raises(InputError, match="as in 1/week"):
        parse_budget(text)


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("weights", (0.5, 0.5, 0.5)),
        ("weights", (0.5, 0.5)),
        ("importances", (0, 1, 2, 3)),
        ("importances", (1, 2, 3)),
        ("gap", 0),
        ("threshold", float("nan")),
    ],
)
def test_a_setting_out_of_range_is_named(field, value):
    with pytest.raises(InputError, match=f"{field}: must"):
        Settings(**{field: value})
