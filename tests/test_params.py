import pickle
from pathlib import Path

import numpy as np
import pytest

from cvdeeptrack import InputError, Params, setting


class Sample(Params):
    presets = {"default": {}, "paper": {"count": 9, "rate": 0.9}}  # noqa: RUF012
    count: int = setting(3, "A count.", 1, 10)
    rate: float = setting(0.5, "A rate.", 0.0)
    flag: bool = setting(True, "A flag.")
    device: str = setting("cpu", "A device.", choices=("cpu", "cuda"), pattern=r"cuda:\d")
    path: str = setting("", "A path.")


def test_a_preset_fills_only_what_the_user_left_in_either_order():
    late = Sample()
    late.count = 4
    late.preset = "PAPER"
    assert late == Sample("paper", count=4) == pickle.loads(pickle.dumps(late))
    assert (late.count, late.rate) == (4, 0.9)
    late.preset = "default"
    assert (late.count, late.rate) == (4, 0.5)


def test_checking_gives_a_copy_with_plain_types():
    import torch

    given = Sample(count=np.int8(2), rate=1, flag=np.False_, device=torch.device("cuda", 1), path=Path("a"))
    assert repr(given.checked()) == (
        "Sample(preset='default', count=2, rate=1.0, flag=False, device='cuda:1', path='a')"
    )
    assert type(given.count) is np.int8


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"cuont": 1}, "'cuont'. Did you mean 'count'"),
        ({"preset": "papr"}, "'papr'. Did you mean 'paper'"),
        ({"device": "cuda:x"}, "'cuda:x'. Did you mean 'cuda'"),
        ({"count": 11}, "count=11.*nearest is 10"),
        ({"rate": -1}, "rate=-1.0.*nearest is 0"),
        ({"rate": float("nan")}, "rate=nan"),
        ({"count": 2.5}, "count=2.5.*expected int"),
        ({"count": True}, "count=True.*expected int"),
        ({"flag": "no"}, "flag='no'.*expected bool"),
    ],
)
def test_a_mistake_is_named_with_the_nearest_choice(settings, message):
    with pytest.raises(InputError, match=message):
        Sample(**settings).checked()


def test_a_subclass_changes_a_default_and_keeps_its_range():
    class Changed(Sample):
        count = 7

    assert (Changed().count, Sample().count) == (7, 3)
    with pytest.raises(InputError, match="out of range"):
        Changed(count=11).checked()
