import polars as pl
import pytest

from stream_detector.errors import UserError
from stream_detector.events.files.table_writer import table_writer

FRAME = pl.DataFrame({"score": [-1.5, None], "flagged": [True, False], "error": [None, "bad"]})
READERS = {
    "a.csv": pl.read_csv,
    "a.CSV.gz": pl.read_csv,
    "a.jsonl": pl.read_ndjson,
    "a.parquet": pl.read_parquet,
}


@pytest.mark.parametrize("name", READERS)
def test_batches_make_one_table(name, tmp_path):
    with table_writer(tmp_path / name) as write:
        write(FRAME)
        write(FRAME)
    assert READERS[name](tmp_path / name).equals(pl.concat([FRAME, FRAME]))
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_text_never_becomes_a_formula(tmp_path):
    texts = ["=1+1", "+A1", "-1+2", "@SUM(A1)", " =1", "\t=1", "-3.5", "a=b"]
    with table_writer(tmp_path / "a.csv") as write:
        write(pl.DataFrame({"=name": texts}))
    written = pl.read_csv(tmp_path / "a.csv")
    assert written["'=name"].to_list() == ["'" + text for text in texts[:-2]] + texts[-2:]


def test_a_failure_keeps_the_old_file(tmp_path):
    (path := tmp_path / "a.csv").write_text("old")
    with pytest.raises(ZeroDivisionError), table_writer(path) as write:
        write(FRAME)
        raise ZeroDivisionError
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(("name", "message"), [("a.xlsx", "extension"), ("none/a.csv", "folder")])
def test_a_bad_path_is_refused_before_any_work(name, message, tmp_path):
    with pytest.raises(UserError, match=message), table_writer(tmp_path / name):
        pytest.fail("the work began")
