import pytest

import pyimpl as rp

TRIAL = rp.load_dataset("pbc").head(150)


def perturbed(old, new):
    fits = (rp.cox(f"Surv(time, status == 2) ~ {terms}", TRIAL) for terms in (old, new))
    return rp.idi_from_fits(*fits, horizon=2000, n_boot=5, seed=1, like="survIDINRI")


def test_swapping_the_models_turns_every_sign():
    forth, back = perturbed("age", "age + bili"), perturbed("age + bili", "age")
    assert forth.replicates.to_numpy() == pytest.approx(-back.replicates.to_numpy(), abs=1e-12)
    assert forth["idi"].value == pytest.approx(-back["idi"].value)
    assert "from 5 perturbations" in repr(forth)


def test_strata_are_refused():
    with pytest.raises(rp.InputError, match="without strata"):
        perturbed("age + strata(sex)", "age + bili + strata(sex)")
