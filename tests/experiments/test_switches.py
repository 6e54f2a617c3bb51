"""No word passes for true."""

import pytest
from helpers import compose

from scenecov import InputError
from scenecov.experiments.settings import plain
from scenecov.experiments.switches import check_switches


def switches_in(group):
    """Each truth value within ``group``, as its dict and its key."""
    for key, value in group.items() if isinstance(group, dict) else enumerate(group):
        if isinstance(value, bool):
            yield group, key
        elif isinstance(value, dict | list):
            yield from switches_in(value)


@pytest.mark.parametrize("experiment", ["cov_accurate", "bow_rich"])
def test_each_setting_that_is_true_or_false_refuses_a_word(experiment):
    settings = plain(compose(f"+experiment={experiment}", "grey=false", "pixel_metrics=true"))
    for apart in ("trainer", "root"):  # the first is checked against Lightning; the second only feeds other keys
        settings.pop(apart, None)
    check_switches(settings, "train")
    switches = list(switches_in(settings))
    assert len(switches) > 10
    for group, key in switches:
        usual, group[key] = group[key], "no"
        with pytest.raises(InputError, match=f"{key} must be true or false, got 'no'"):
            check_switches(settings, "train")
        group[key] = usual


def test_a_class_of_another_package_may_take_a_word():
    check_switches({"classifier": {"_target_": "torch.nn.Linear", "bias": "auto"}}, "train")
