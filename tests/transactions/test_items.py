import shutil

import numpy as np
import polars as pl
import pytest

import trainer
from stream_detector import DetectionSettings, Detector
from stream_detector.cli.main import main
from stream_detector.errors import UserError
from stream_detector.events.privacy.redaction import hashed
from stream_detector.events.source import open_source
from stream_detector.features.hashing import hash_text
from stream_detector.model.folder import load, publish
from stream_detector.settings.options import TrainingOptions
from stream_detector.settings.training import Roles
from stream_detector.signals.transactions.affinity import short
from tests.transactions import town
from tests.transactions.town import CARDS, DAYS, DISTRICTS, NOON, SHOPS, judged, payment, reasons, shop
from trainer.fitting.held_out import held_out_rows
from trainer.fitting.signal_networks import SignalNetworks
from trainer.history.inference import infer
from trainer.history.normal_events import History

KEY = "a key for tests"


@pytest.fixture(scope="module")
def folder(history, tmp_path_factory):
    place = tmp_path_factory.mktemp("items")
    trainer.train(history, place, item="shop", **town.ROLES)
    return place


def first_visits(history, district):
    """A payment by each card at a shop where it has never been, so many districts from its own."""
    had = set(history.select("card", "shop").iter_rows())
    return [
        next(
            event
            for rank in range(SHOPS)
            if ((event := payment(card, shop=shop(card + district, rank)))["card"], event["shop"]) not in had
        )
        for card in range(CARDS)
    ]


def test_a_first_visit_is_ordinary_only_where_similar_cards_go(folder, history, model):
    near, far = first_visits(history, 0), first_visits(history, 1)
    assert judged(load(folder), near).flagged.mean() < 0.03
    verdicts = judged(load(folder), far)
    assert verdicts.flagged.mean() > 0.97
    assert reasons(verdicts)[0].text.endswith("is new for this card, and similar ones seldom use it")
    assert judged(model, far).flagged.mean() == pytest.approx(judged(model, near).flagged.mean(), abs=0.1)


def test_the_alert_rate_holds_with_items(folder):
    assert judged(load(folder), town.payments(DAYS, 50, seed=4)).flagged.mean() < 0.002


def test_rows_that_calibrate_do_not_vouch_for_themselves(history):
    """A shop opens on the last day, and only the embeddings that ship know it."""
    table = pl.concat([history.head(300), history.tail(20).with_columns(shop=pl.lit("just opened"))])
    roles = Roles(item="shop", **town.ROLES)
    inference = infer(table, roles)
    normal = History(open_source(table).events(inference.schema), inference, roles, {}, 0)
    held_out = held_out_rows("transactions", normal.rows)
    networks = SignalNetworks(normal, held_out, TrainingOptions(), print)
    opened = short(hash_text(table["shop"].tail(1)))[0]
    assert held_out[-20:].all()
    assert opened not in networks.fit_embeddings("shop").items
    assert opened in networks.refitted["Affinity"].items


def test_a_new_card_is_no_alert_wherever_it_starts(folder):
    events = [
        payment(card, NOON.replace(hour=hour), shop=shop(card, hour))
        for hour in (10, 14, 18)
        for card in range(CARDS, 2 * CARDS)
    ]
    assert judged(load(folder), events).flagged.mean() < 0.01


def test_recommendations_are_the_unvisited_shops_of_the_district(folder, history):
    table = trainer.recommend(folder, top=3)
    assert table.columns == ["entity", "rank", "item", "score"]
    assert table["rank"].to_list() == [1, 2, 3] * CARDS
    assert (np.diff(table["score"].to_numpy().reshape(CARDS, 3)) <= 0).all()
    assert table.join(history, left_on=["entity", "item"], right_on=["card", "shop"]).is_empty()
    homes = table["entity"].str.slice(5).cast(int) % DISTRICTS
    assert (table["item"].str.slice(5, 1).cast(int) == homes).mean() > 0.98


def test_a_list_ends_with_the_items_that_are_left(folder, history):
    table = trainer.recommend(folder, ["card-3"], top=1000)
    assert table.height == DISTRICTS * SHOPS - history.filter(card="card-3")["shop"].n_unique()
    assert table["score"].sum() == pytest.approx(1)


def test_the_command_writes_or_prints_them(folder, tmp_path, capsys):
    command = ["recommend", "--model", str(folder), "--for", "card-7", "--for", "card-2", "--top", "2"]
    expected = trainer.recommend(folder, ["card-7", "card-2"], top=2)
    assert expected["entity"].to_list() == ["card-7", "card-7", "card-2", "card-2"]
    assert main([*command, "--output", str(tmp_path / "out.parquet")]) == 0
    assert pl.read_parquet(tmp_path / "out.parquet").equals(expected)
    assert main(command) == 0
    assert [line.split()[2] for line in capsys.readouterr().out.splitlines()[2:]] == expected[
        "item"
    ].to_list()


def test_only_recommend_needs_the_names(folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy", ignore=shutil.ignore_patterns("*.parquet"))
    assert not any(b"card-17" in path.read_bytes() for path in copy.rglob("*.*"))
    assert judged(load(copy), [payment(17)]).scores == judged(load(folder), [payment(17)]).scores
    with pytest.raises(UserError, match="missing or damaged"):
        trainer.recommend(copy)


def test_mistakes_name_their_cause(folder, model, history, tmp_path):
    with pytest.raises(UserError, match="'nobody' had no item"):
        trainer.recommend(folder, ["nobody"])
    with pytest.raises(UserError, match="has another role"):
        trainer.train(history.head(500), tmp_path, item="card", **town.ROLES)
    publish(tmp_path, model, {})
    with pytest.raises(UserError, match="--item"):
        trainer.recommend(tmp_path)


def test_bare_pairs_suffice_and_redacted_names_stay_redacted(history, tmp_path):
    """With no number and no common shop, the network has nothing to see."""
    pairs = history.head(1000).select("method", "card", pl.col("shop") + pl.col("time").str.slice(18, 1))
    settings = {"entity": ["method", "card"], "item": "shop", "redact": ["card", "shop"], "redact_key": KEY}
    trainer.train(pairs, tmp_path, kind="transactions", **settings)
    for path in tmp_path.rglob("*.*"):
        text = pl.read_parquet(path).write_json().encode() if path.suffix == ".parquet" else path.read_bytes()
        assert b"card-" not in text
        assert b"shop-" not in text

    hidden = "swipe/" + hashed(pl.Series(["card-3"]), KEY.encode())[0]
    table = trainer.recommend(tmp_path, ["swipe/card-3"], redact_key=KEY)
    assert set(table["entity"]) == {hidden}
    assert table.equals(trainer.recommend(tmp_path, [hidden]))
    with pytest.raises(UserError, match="REDACT_KEY") as refusal:
        trainer.recommend(tmp_path, ["swipe/card-3"])
    assert "card-3" not in str(refusal.value)
    assert Detector(load(tmp_path), DetectionSettings(redact_key=KEY)).score([payment(3)]).scored.all()


@pytest.mark.parametrize("numbers", range(5))
def test_a_card_with_five_fields_a_time_and_items_takes_at_most_400_bytes(folder, numbers):
    observer = load(folder).observer
    fields = {"Amounts": list("abcde"[:numbers]), "Novelty": list("abcde"[numbers:])}
    resized = {
        name: observer.signals[name].model_copy(update={"fields": its}) for name, its in fields.items()
    }
    table = observer.model_copy(update={"signals": observer.signals | resized}).new_table(
        capacity := 1025
    )  # the sparsest index
    list(table.visit(np.arange(capacity, dtype=np.uint64)))
    arrays = [*table.state.values(), *(part for part in vars(table).values() if isinstance(part, np.ndarray))]
    assert sum(array.nbytes for array in arrays) / capacity <= 400


def test_lifts_do_not_depend_on_batch_size_or_a_restart(folder):
    events = [
        payment(card, NOON.replace(minute=at), shop=shop(card, 10 + at))
        for at in range(8)
        for card in (1, 999)
    ]
    model = load(folder)
    whole, checkpoint, notes = judged(model, events).explanation.notes, Detector(model).checkpoint(0), []
    for event in events:
        detector = Detector(model)
        detector.restore(0, checkpoint)
        notes.append(detector.score([event]).explanation.notes)
        checkpoint = detector.checkpoint(0)
    for name, its in whole.items():
        assert np.vstack([part[name] for part in notes]).tobytes() == its.tobytes()
