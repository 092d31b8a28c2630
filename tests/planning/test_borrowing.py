"""`--like` with another effect's variance components."""

import pytest

import evisynth

LENDER = "agreement-attraction"
SIZE = {"subjects": 80, "items": 24}


def test_a_plan_in_ms_equals_the_plan_in_log_ms_and_says_so():
    in_ms = evisynth.power(effect=20, scale="ms", baseline=900, like=LENDER, **SIZE)
    in_log = evisynth.power(effect=20 / 900, like=LENDER, **SIZE)
    assert in_ms.designs[0].power == pytest.approx(in_log.designs[0].power)
    assert "analysis of log times" in in_ms.assumptions.sd_origin


def test_an_effect_in_ms_is_not_taken_for_log_ms(cli):
    assert "too large for log-ms" in cli.refusal(f"power --effect 20 --like {LENDER} --subjects 20")


def test_a_study_is_found_with_no_source(cli):
    cli("effect add e --scale log-ms")
    sd = "subject=.3,subject_slope=.2,item=.04,item_slope=.08,residual=.36"
    cli("add e --study A --estimate .1 --se .05 --sd", sd)
    assert (
        cli.json("power --effect .1 --like A --subjects 40 --items 16")["assumptions"]["sd"][
            "residual"
        ]
        == 0.36
    )
    assert LENDER in cli.refusal("power --effect .1 --like B --subjects 40 --items 16")


def test_weights_that_double_the_contrast_get_a_note():
    def notes(contrast):
        found = evisynth.power(effect=0.05, like=LENDER, conditions=4, contrast=contrast, **SIZE)
        return " ".join(found.notes), found.provenance.command_line()

    assert "divide the weights by 2" in notes([1, 1, -1, -1])[0]
    assert "divide the weights" not in notes(".5,.5,-.5,-.5")[0]
    assert "--contrast 1,1,-1,-1" in notes([1, 1, -1, -1])[1]
