import numpy as np
import polars as pl
import pytest

from stream_detector import UserError
from tests.support.records import gaussian, judged, model_of, shifted, summary_of

ODD = shifted(gaussian(20, seed=9), "c", 200)


def test_the_seed_decides_the_model_and_the_order_of_columns_does_not():
    history = gaussian(100, seed=0)
    first, again, other = (model_of(history, seed=seed) for seed in (1, 1, 2))
    assert first.id == again.id != other.id
    reordered = model_of(history[:, ::-1], seed=1)
    assert np.array_equal(judged(reordered, ODD).scores, judged(first, ODD).scores)
    assert judged(first, ODD, alert_rate=0.01).flagged.all()


@pytest.mark.parametrize(
    ("settings", "widths"),
    [
        ({"layers": [4, 2]}, [5, 4, 2, 4, 5]),
        ({"layers": "8,3", "activation": "selu"}, [5, 8, 3, 8, 5]),
        ({"layers": [32], "activation": "tanh", "dropout": 0.1}, [5, 32, 5]),
    ],
)
def test_layers_give_the_classic_forms(settings, widths):
    model = model_of(gaussian(1000, seed=0), **settings)
    assert model.scorer.autoencoder.network.widths == widths
    assert judged(model, ODD).flagged.all()
    assert judged(model, gaussian(2000, seed=1)).flagged.mean() < 0.005


def test_too_many_fields_are_refused():
    with pytest.raises(UserError, match="a model takes 2000"):
        model_of(pl.DataFrame(np.random.default_rng(0).normal(size=(60, 2001))))


def test_a_row_of_totals_is_left_out(tmp_path):
    rows = [f"card-{row % 3},{1_800_000_000 + 600 * row},{20 + row % 7}" for row in range(200)]
    (tmp_path / "history.csv").write_text("\n".join(["card,at,amount", *rows, ",,4594"]))
    summary = summary_of(tmp_path / "history.csv", entity="card", time="at")
    assert summary.model.training.rows == 200 and "totals" in next(iter(summary.left_out))


def test_labelled_and_judged_rows_are_left_out(tmp_path):
    history = pl.concat([gaussian(1000, seed=0), ODD]).with_row_index("number")
    history = history.with_columns(id=pl.format("e-{}", "number"), known=pl.col("number") >= 1015).drop(
        "number"
    )
    (tmp_path / "ids.txt").write_text("".join(f"e-{number}\r\n" for number in range(1000, 1015)))
    summary = summary_of(history, id="id", label="known", anomalous_ids=str(tmp_path / "ids.txt"))
    assert summary.left_out == {"labelled anomalous": 5, "judged anomalous": 15}
    assert "known" not in summary.model.columns.fields
    assert judged(summary.model, ODD).flagged.all()


def test_anomalous_ids_are_counted_even_when_redacted_and_must_match(tmp_path):
    history = gaussian(200, seed=0).with_columns(id=pl.format("e-{}", pl.int_range(200)))
    settings = {"id": "id", "anomalous_ids": str(file := tmp_path / "ids.txt")}
    file.write_text("e-1\ne-2\n\ne-2\ne-900\n")
    summary = summary_of(history, **settings, redact="id", redact_key="a key")
    assert summary.matched_ids == (2, 3) and summary.left_out == {"judged anomalous": 2}
    for text in "id,verdict\ne-1,fraud\n", "":
        file.write_text(text)
        with pytest.raises(UserError, match=r"none of the \d ids.*one id a line"):
            summary_of(history, **settings)
