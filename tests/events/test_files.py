import gzip
import json
import random
from datetime import UTC, datetime

import polars as pl
import pytest

from stream_detector.errors import UserError
from stream_detector.events import limits
from stream_detector.events.decoding.decoder import Decoder
from stream_detector.events.decoding.raw_records import Records
from stream_detector.events.files import csv_rows, json_file
from stream_detector.events.files.json_lines import json_lines
from stream_detector.events.in_memory import InMemoryReader
from stream_detector.events.schema import Schema
from stream_detector.events.source import open_source
from tests.events.reading import outcomes, read, sample

FIELDS = {"at": "time", "shop id": "category", "amount": "number"}
CLEAN = "at,shop id,amount\n2027-01-02 10:00:00,3527213246127876953,1234.5\n2027-01-31 22:30:00,007,-2\n"
ROWS = [
    (datetime(2027, 1, 2, 10, tzinfo=UTC).timestamp() * 1e6, "3527213246127876953", 1234.5),
    (datetime(2027, 1, 31, 22, 30, tzinfo=UTC).timestamp() * 1e6, "007", -2),
]
EVENTS = [
    {"at": "2027-01-02T10:00:00Z", "shop id": 3527213246127876953, "amount": 1234.5},
    {"at": "2027-01-31T22:30:00Z", "shop id": "007", "amount": -2},
]


def dated(first, second):
    return CLEAN.replace("2027-01-02 10:00:00", first).replace("2027-01-31 22:30:00", second)


SAVED = {
    "clean.csv": CLEAN,
    "bom and crlf.CSV": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr.csv": CLEAN.replace("\n", "\r").rstrip(),
    "tabs.txt": CLEAN.replace(",", "\t"),
    "quoted.csv": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "spaced.csv": CLEAN.replace(",", ", "),
    "decimal comma.csv": CLEAN.replace(",", ";").replace("1234.5", "1.234,5"),
    "grouped id.csv": CLEAN.replace("3527213246127876953", f"{3527213246127876953:,}".replace(",", "\u00a0")),
    "groups.csv": CLEAN.replace("1234.5", '"1,234.5"'),
    "header.csv": CLEAN.replace("at,shop id,amount", "AT ,Shop_ID, Amount"),
    "title.csv": "Payments, January\n\n" + CLEAN,
    "padded title.csv": "Payments,,\nExported,2027-02-01,\n,,\n" + CLEAN,
    "sep line.csv": "sep=;\n" + CLEAN.replace(",", ";"),
    "blank rows.csv": CLEAN.replace("5\n", "5\n\n  \n") + ",,\n\n",
    "bare separators.csv": CLEAN + ",,\n",
    "trailing separator.csv": CLEAN.replace("\n", ",\n"),
    "index.csv": "," + CLEAN.replace("\n2", "\n0,2"),
    "day first.csv": dated("02/01/2027 10:00", "31/01/2027 22:30"),
    "month first.csv": dated("1/2/27 10:00 AM", "1/31/27 10:30 PM"),
    "lines.jsonl": "\ufeff" + "\r\n\r\n".join(map(json.dumps, EVENTS)),
    "indented.json": "\n".join(json.dumps(event, indent=2) for event in EVENTS),
    "array.json": json.dumps(EVENTS, indent=1),
    "no extension [1]": "\n".join(map(json.dumps, EVENTS)),
}


@pytest.fixture
def save(tmp_path):
    def save(content, name="events.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


def replayed(path, fields):
    decoder = Decoder(Schema(fields=fields))
    return outcomes(*(decoder.decode(Records.of(values)) for _, values in json_lines(path)))


@pytest.mark.parametrize("name", SAVED)
def test_a_file_reads_and_replays_as_the_clean_one_does(name, save):
    path = save(SAVED[name], name)
    assert read(path, FIELDS) == ROWS
    assert replayed(path, FIELDS) == ROWS
    assert read(save(gzip.compress(path.read_bytes()), name + ".gz"), FIELDS) == ROWS


def test_parquet_tables_and_dicts_read_alike(tmp_path):
    frame = pl.DataFrame(
        {
            "at": [datetime(2027, 1, 2, tzinfo=UTC)] * 3,
            "card": [{"id": 3527213246127876953}, None, {"id": 1}],
            "x": pl.Series([0.1, None, float("nan")], dtype=pl.Float32),
        }
    ).with_columns(pl.col("at").dt.convert_time_zone("Asia/Tokyo"))
    fields = {"at": "time", "card.id": "category", "x": "number"}
    frame.write_parquet(path := tmp_path / "events [1].parquet")
    at = frame["at"].dt.epoch()[0]
    wanted = [(at, "3527213246127876953", frame["x"][0]), (at, None, None), "invalid_number"]
    assert read(path, fields) == read(frame, fields) == read(frame.to_dicts(), fields) == wanted
    assert replayed(path, fields) == wanted


def test_a_batch_in_memory_is_a_table_or_dicts(save):
    reader = InMemoryReader(Schema(fields=FIELDS))
    for events in EVENTS, pl.read_csv(CLEAN.encode(), infer_schema=False):
        batch = reader.read(events, first_offset=5)
        assert outcomes(batch) == ROWS and batch.offsets.tolist() == [5, 6]
    assert reader.read([]).columns.shape == reader.read(pl.DataFrame()).columns.shape == (0, 3)
    with pytest.raises(UserError, match="polars table"):
        reader.read(str(save(CLEAN)))


def test_broken_rows_are_rejected_in_place(save):
    rows = [b"1,a", b"2", b"3,b,c", b'4,"open', b"5,d", b'6,"two\nlines"', b'8,5" pipe', b"9,e,"]
    path = save(b"x,c\n" + b"\n".join([*rows, b"0," + b"z" * limits.RECORD_BYTES, b"10,f"]))
    fields = {"x": "number", "c": "category"}
    found = read(path, fields)
    assert found == [
        (1, "a"), "ragged_row", "ragged_row", "broken_row", (5, "d"), (6, "two\nlines"),
        (8, '5" pipe'), (9, "e"), "too_large", (10, "f"),
    ]  # fmt: skip
    assert [row if isinstance(row, tuple) else None for row in replayed(path, fields)] == [
        row if isinstance(row, tuple) else None for row in found
    ]


@pytest.mark.parametrize("seed", range(3))
def test_where_chunks_end_changes_nothing(seed, save, monkeypatch):
    draw = random.Random(seed)
    odd = [
        "1",
        "1,a,b",
        "1,a,",
        "",
        ",",
        " ,a",
        '2,"a\nb"',
        '3,"a""b"',
        '4,"a',
        'x,a"',
        "5, a",
        "\ufeff6,a",
        "#7,a",
        '"8","a,b"',
        '"",""',
        '9, "a"',
    ]
    rows = [draw.choice(odd) if at > 5 and draw.random() < 0.2 else f"{at},a" for at in range(300)]
    table = save("x,c\n" + "\n".join(rows))
    lines = save(
        "\n".join(draw.choice(['{"x": 1}', "", "{", '{"x": 22}\r', " "]) for _ in rows), "events.jsonl"
    )
    fields = {"x": "number", "c": "category"}
    whole = read([table, lines], fields)
    monkeypatch.setattr(csv_rows, "CHUNK_CHARACTERS", 30)
    monkeypatch.setattr(json_file, "CHUNK_BYTES", 30)
    assert read([table, lines], fields) == whole


def test_a_late_row_settles_the_date_order(save, monkeypatch):
    monkeypatch.setattr(csv_rows, "CHUNK_CHARACTERS", 50)
    path = save("at,x\n" + "02/01/2027 10:00,1\n" * 20 + "31/01/2027 10:00,1\n")
    assert read(path, {"at": "time"})[0] == ROWS[0][:1]


@pytest.mark.parametrize(
    ("content", "fields", "flag", "settings", "value"),
    [
        (
            "at,x\n02/01/2027 10:00,1\n",
            {"at": "time"},
            "--date-order",
            {"date_order": "day-first"},
            ROWS[0][0],
        ),
        ("x;y\n1,234;1\n", {"x": "number"}, "--decimal", {"decimal": "comma"}, 1.234),
        ("x;y\n1,234;1\n", {"x": "number"}, "--decimal", {"decimal": "point"}, 1234),
        ("x;y\n1,234;1,5\n", {"x": "number"}, "--decimal", {"decimal": "point"}, 1234),
        ("x;y\n1.234;1,5\n", {"x": "number"}, "--decimal", {"decimal": "point"}, 1.234),
        ("x;y\n1.234.567;1,5\n", {"x": "number"}, "--decimal", {"decimal": "comma"}, 1234567),
        (
            "at,sent\n02/01/2027 10:00,12/31/2026\n",
            {"at": "time"},
            "--date-order",
            {"date_order": "day-first"},
            ROWS[0][0],
        ),
        ("x,y\n1,2\n".encode("utf-16-le"), {"x": "number"}, "--encoding", {"encoding": "utf-16-le"}, 1),
        ("x;y;z\n1.234;1,5;2.5\n", {"x": "number"}, "--decimal", {"decimal": "comma"}, 1234),
        ("x,y\n1,2\n".encode("utf-16"), {"x": "number"}, "--encoding", {"encoding": "utf-16"}, 1),
        ("é,y\n1,2\n".encode("cp1252"), {"é": "number"}, "--encoding", {"encoding": "cp1252"}, 1),
    ],
)
def test_an_ambiguous_file_names_the_setting_that_settles_it(content, fields, flag, settings, value, save):
    with pytest.raises(UserError, match=flag):
        read(save(content), fields)
    assert read(save(content), fields, **settings) == [(value,)]


@pytest.mark.parametrize("separator", ",;")
@pytest.mark.parametrize(
    "code", ["192.168.139.220", "10.0.0.1", "1.100.200", "555.123.456", "555 123 456", "1.2.3"]
)
def test_dotted_codes_stay_as_they_are_and_change_no_other_column(code, separator, save):
    path = save(f"code,latency\n{code},4.239\n{code},12.500\n".replace(",", separator))
    fields = {"code": "category", "latency": "number"}
    assert read(path, fields) == replayed(path, fields) == [(code, 4.239), (code, 12.5)]


@pytest.mark.parametrize("settings", [{}, {"decimal": "comma"}])
def test_a_code_keeps_its_spaces_beside_decimal_commas(settings, save):
    path = save("card;amount\n4111 1111 1111 1111;12,5\n")
    assert read(path, {"card": "category", "amount": "number"}, **settings) == [("4111 1111 1111 1111", 12.5)]


@pytest.mark.parametrize("settings", [{}, {"decimal": "comma"}])
def test_addresses_and_decimal_points_survive_beside_decimal_commas(settings, save):
    path = save("ip;amount;north\n192.168.139.220;1.234,5;48.137\n172.116.200.101;1.234;48.1\n")
    assert read(path, {"ip": "category", "amount": "number", "north": "number"}, **settings) == [
        ("192.168.139.220", 1234.5, 48.137),
        ("172.116.200.101", 1234, 48.1),
    ]


@pytest.mark.parametrize(
    ("usual", "stray"), [("4.239", "4,5"), ("4.239", "1.234.567"), ("4,239", "4.5"), ("4,239", "1,234,567")]
)
def test_a_stray_cell_does_not_multiply_its_column_by_a_thousand(usual, stray, save):
    with pytest.raises(UserError, match="--decimal"):
        read(save("x;y\n" + f"{usual};1\n" * 50 + f"{stray};1\n"), {"x": "number"})


def test_cells_that_come_late_in_a_file_are_judged_too(save, monkeypatch):
    monkeypatch.setattr(csv_rows, "CHUNK_CHARACTERS", 50)
    path = save("count;amount;ip\n" + "950;1,5;\n" * 20 + "1.200;1,5;192.168.139.220\n")
    fields = {"count": "number", "ip": "category"}
    with pytest.raises(UserError, match=r"'count'.*--decimal"):
        read(path, fields)
    assert read(path, fields, decimal="comma")[-1] == (1200, "192.168.139.220")


@pytest.mark.parametrize(
    ("dates", "settings", "month"),
    [
        (["03.04.2024"], {}, 4),
        (["03.04.2024"], {"date_order": "day-first"}, 4),
        (["03.04.2024"], {"date_order": "month-first"}, 3),
        (["3.4.2024 10:30"], {"date_order": "month-first"}, 3),
        (["03.04.2024", "03.25.2024"], {}, 3),
    ],
)
def test_dotted_dates_follow_the_setting_or_their_column(dates, settings, month, save):
    (micros,), *_ = read(save("at,x\n" + "".join(f"{at},1\n" for at in dates)), {"at": "time"}, **settings)
    assert datetime.fromtimestamp(micros / 1e6, UTC).month == month


@pytest.mark.parametrize("plain_rows", [0, 5000])
@pytest.mark.parametrize(
    ("encoding", "shop"), [("cp1252", "café"), ("cp1251", "кафе"), ("shift_jis", "喫茶")]
)
def test_one_row_in_another_encoding_stops_the_file(encoding, shop, plain_rows, save, monkeypatch):
    monkeypatch.setattr(csv_rows, "CHUNK_CHARACTERS", 10_000)
    path = save(("shop,x\n" + "garage,1\n" * plain_rows + f"{shop},2\n").encode(encoding))
    with pytest.raises(UserError, match="--encoding"):
        read(path, {"shop": "category"})
    assert read(path, {"shop": "category"}, encoding=encoding)[-1] == (shop,)


def test_json_in_another_encoding_is_no_history(save):
    lines = '{"shop": "garage"}\n' * 50, '{"shop": "café"}\n'
    assert sample(save((lines[0] + lines[1]).encode("cp1252"), "damaged.jsonl")).height == 50
    with pytest.raises(UserError, match="save JSON as UTF-8"):
        sample(save((lines[0] + lines[1] * 5).encode("cp1252"), "cp1252.jsonl"))


def test_a_spreadsheets_day_numbers_are_not_taken_for_seconds(save):
    with pytest.raises(UserError, match="day numbers"):
        read(save("time,x\n45123.26458333,1\n"), {"time": "time"})
    assert read(save("time,x\n45123.25,1\n"), {"time": "time"}) == [(45_123_250_000,)]


@pytest.mark.parametrize("name", ["value", "name", "variable", "form", "len"])
def test_a_column_may_have_any_name(name, save):
    assert read(save(f"{name};y\n1,5;2\n"), {name: "number"}) == [(1.5,)]


def test_doubt_about_an_unused_column_stops_nothing(save):
    assert read(save("at,x\n02/01/2027,1\n"), {"x": "number"}) == [(1,)]


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (CLEAN.replace("amount", "amuont"), "a.csv", "no column 'amount'; rename 'amuont'"),
        ("", "a.csv", "is empty"),
        ("1.5,2\n3,1\n", "a.csv", "no header"),
        ("a,a\n1,2\n", "a.csv", "more than one column named 'a'"),
        (gzip.compress(CLEAN.encode())[:-12], "a.csv.gz", "cut off"),
        ("PAR1", "a.parquet", "not Parquet"),
        (b"PK\x03\x04", "a.xlsx", "workbook"),
        ('[{"a": 1},', "a.json", "one event a line"),
    ],
)
def test_an_unusable_file_says_why(content, name, message, save):
    with pytest.raises(UserError, match=message):
        read(save(content, name), FIELDS)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(UserError, match=r"nowhere\.csv does not exist"):
        open_source(tmp_path / "nowhere.csv")


def test_several_files_are_one_stream(save):
    paths = [save(SAVED[name], name) for name in ("clean.csv", "header.csv", "lines.jsonl")]
    assert [at for events in open_source(paths).events(Schema(fields=FIELDS)) for at in events.offsets] == [
        *range(6)
    ]
    assert sample(paths).columns == list(FIELDS)


@pytest.mark.parametrize("name", ["clean.csv", "lines.jsonl"])
def test_replay_keys_are_the_named_fields(name, save):
    [(keys, _)] = json_lines(save(SAVED[name], name), None, ["shop id", "amount"])
    assert [keys[0], keys[1]] == [b"3527213246127876953|1234.5", b"007|-2"]
