import re

import numpy as np
import polars as pl
import pytest
from scipy.spatial.distance import pdist

from stream_detector import Detector, UserError, load
from stream_detector.cli.main import main
from tests.report.examples import two_crowds, with_values
from trainer.latent_codes import encode


def test_a_code_is_the_middle_layer_of_the_network(crowds_model):
    events, model = two_crowds(50, seed=1), load(crowds_model)
    inputs = Detector(model).score(events).explanation.encoded.inputs
    (first, first_biases), (second, second_biases) = model.scorer.autoencoder.network.layers[:2]

    codes = encode(events, crowds_model)

    assert codes.columns == ["z0", "z1"]
    middle = (inputs @ first + first_biases).clip(min=0) @ second + second_biases
    np.testing.assert_allclose(codes.to_numpy(), middle, atol=1e-4)


def test_a_wild_value_counts_only_as_far_as_the_network_learned(crowds_model):
    events = with_values(pl.concat([two_crowds(1)] * 3), "a", {1: 1e4, 2: 1e30})
    usual, wild, wilder = encode(events, crowds_model).to_numpy()
    assert not np.allclose(usual, wild, atol=1)
    np.testing.assert_allclose(wild, wilder, atol=1e-4)


def test_distances_between_narrow_codes_follow_those_between_events(crowds_model):
    events = two_crowds(200, seed=1)
    inputs = Detector(load(crowds_model)).score(events).explanation.encoded.inputs
    codes_apart, inputs_apart = pdist(encode(events, crowds_model).to_numpy()), pdist(inputs)
    assert np.corrcoef(codes_apart, inputs_apart)[0, 1] > 0.99
    assert codes_apart.mean() == pytest.approx(inputs_apart.mean(), rel=0.08)


def test_clusters_find_the_crowds_largest_first_despite_a_wild_event(crowds_model):
    events = with_values(two_crowds(600, seed=1), "a", {0: 1e9})
    clusters = encode(events, crowds_model, clusters=2)["cluster"]
    assert clusters[1:].to_list() == (events["crowd"] == "far")[1:].cast(int).to_list()


def test_the_same_seed_gives_the_same_clusters(crowds_model):
    events = two_crowds(25_000, seed=1)  # more than are sampled
    first, again, other = (encode(events, crowds_model, clusters=9, seed=seed) for seed in (3, 3, 4))
    assert first.equals(again)
    assert first["cluster"].n_unique() == 9
    assert not first["cluster"].equals(other["cluster"])


@pytest.mark.parametrize(
    ("name", "read"),
    [("codes.csv", pl.read_csv), ("codes.jsonl", pl.read_ndjson), ("codes.parquet", pl.read_parquet)],
)
def test_a_rejected_event_keeps_its_row_empty(crowds_model, tmp_path, capsys, name, read):
    clean = two_crowds(40, seed=1)
    with_values(clean, "b", {0: "abc", 17: "abc", 39: "abc"}).write_csv(tmp_path / "events.csv")
    paths = [str(tmp_path / "events.csv"), "--model", str(crowds_model), "--output", str(tmp_path / name)]

    assert main(["encode", *paths, "--clusters", "2"]) == 0

    codes = read(tmp_path / name)
    assert codes.columns == ["z0", "z1", "cluster"]
    assert codes.select(pl.all_horizontal(pl.all().is_null())).to_series().arg_true().to_list() == [0, 17, 39]
    expected = np.delete(encode(clean, crowds_model).to_numpy(), [0, 17, 39], axis=0)
    np.testing.assert_allclose(codes.drop_nulls()["z0", "z1"].to_numpy(), expected, atol=1e-4)
    assert re.search("40 rows .* 3 of them empty", capsys.readouterr().err)


def test_no_readable_events_still_give_the_columns(crowds_model):
    assert encode(two_crowds(0), crowds_model).shape == (0, 2)
    assert encode([{"a": "abc"}], crowds_model).rows() == [(None, None)]


def test_more_clusters_than_events_is_refused(crowds_model):
    with pytest.raises(UserError, match="3 codes cannot make 5 clusters"):
        encode(two_crowds(3), crowds_model, clusters=5)


def test_identical_events_share_one_cluster(crowds_model):
    events = pl.concat([two_crowds(1)] * 20)
    assert encode(events, crowds_model, clusters=3)["cluster"].to_list() == [0] * 20
