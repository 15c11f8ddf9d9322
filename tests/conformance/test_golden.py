import numpy as np
import pytest

from conformance.golden import Golden, GoldenUnusable
from conformance.runner import record_case


def test_a_golden_reads_back_what_r_gave(toy, r, tmp_path):
    case = toy(
        r="""list(n = c(a = 1 / 3, b = 5e-324, c = NA, d = -Inf), text = c("é\\n", NA, "NaN"),
                  m = matrix(1:6 / 7, 2))"""
    )
    golden = Golden.ask(r, case, case.data.load())
    golden.write(tmp_path / "golden.json")
    again = Golden.read(tmp_path / "golden.json")
    assert again.versions["R"] == r.versions()["R"]
    assert again.values["n"].labels == ("a", "b", "c", "d")
    np.testing.assert_array_equal(again.values["n"].values, [1 / 3, 5e-324, np.nan, -np.inf])
    np.testing.assert_array_equal(again.values["m"].values, np.array([[1, 3, 5], [2, 4, 6]]) / 7)
    assert again.values["text"].values.tolist() == ["é\n", None, "NaN"]


def test_an_edited_golden_is_refused(recorded, tmp_path):
    path = tmp_path / "goldens" / f"{recorded().id}.json"
    path.write_text(path.read_text().replace("[3.0]", "[3.5]"))
    with pytest.raises(GoldenUnusable, match="changed after R wrote it"):
        Golden.read(path)


def test_a_current_golden_is_replaced_only_on_request(toy, r, tmp_path):
    case, path = toy(r="list(mean = runif(1))"), tmp_path / "toy/mean.json"
    assert record_case(case, tmp_path, r)
    first = path.read_text()
    assert not record_case(case, tmp_path, r)
    assert path.read_text() == first
    assert record_case(case, tmp_path, r, replace=True)
    assert path.read_text() != first


def test_a_failed_recording_leaves_the_golden_whole(rparity, recorded, toy, tmp_path):
    path = tmp_path / "goldens" / f"{recorded().id}.json"
    before = path.read_text()
    assert rparity("record", cases=[toy(r="stop('no')")]).code == 2
    assert path.read_text() == before


def test_options_reach_r_as_values_not_code(toy, r):
    text = '"); stop("run") \\ \' é'
    case = toy(r="list(text = text, numbers = numbers)", options={"text": text, "numbers": [0.5, -2]})
    values = Golden.ask(r, case, case.data.load()).values
    assert (values["text"].values[0], values["numbers"].values.tolist()) == (text, [0.5, -2])


@pytest.mark.parametrize("name", ["../outside", "/absolute", "a/../../b", ""])
def test_an_id_cannot_leave_the_folder(toy, name):
    with pytest.raises(ValueError, match="names a golden's file"):
        toy(id=name)
