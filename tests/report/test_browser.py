import html
import json
import re
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import polars as pl
import pytest

from stream_detector.cli.main import main
from tests.report.parsed_page import Page, in_chromium

ENTITY, CATEGORY, NUMBER = (
    "<img src=/entity>",
    "</td><script>document.title='ran'</script>",
    r"$\frac{ {{7*7}} 温度",
)
LABEL, IGNORED = '"><iframe src=/label>', "<link rel=stylesheet href=/ignored>"
VALUES = ["<svg onload=alert(1)>", "&lt;b&gt; $x^$", "<img src=/value>"]

# The report forbids scripts, so a page around it does the looking.
FRAME = """<!doctype html><link rel="icon" href="data:,"><pre></pre>
<iframe src="report.html" width="1200" onload="
  const page = this.contentDocument;
  document.querySelector('pre').textContent = JSON.stringify({
    html: page.documentElement.outerHTML,
    title: page.title,
    drawn: [...page.images].map(image => image.naturalWidth > 0),
    overflows: page.documentElement.scrollWidth > page.documentElement.clientWidth,
  })"></iframe>"""


def hostile(rows, seed):
    random = np.random.default_rng(seed)
    anomalous = (np.arange(rows) % 50 == 7) & bool(seed)
    return pl.DataFrame(
        {
            "id": [f"<h1>{row}" + "W" * 300 for row in range(rows)],
            ENTITY: random.choice(VALUES, rows),
            CATEGORY: np.where(
                anomalous & (np.arange(rows) < 100), "<video src=/new>", random.choice(VALUES, rows)
            ),
            NUMBER: random.normal(size=rows) + 50 * (anomalous & (np.arange(rows) >= 100)),
            LABEL: anomalous,
            IGNORED: 1,
        }
    )


@pytest.fixture
def site(tmp_path):
    """The address that serves `tmp_path`, and the paths asked of it."""
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            asked.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        yield f"http://127.0.0.1:{server.server_port}", asked
        server.shutdown()


def test_the_page_draws_with_no_request_and_users_text_stays_text(train, tmp_path, site):
    model = train(
        hostile(600, 0), id="id", entity=ENTITY, label=LABEL, ignore=IGNORED, layers=[3], alert_rate=0.01
    )
    hostile(400, 1).write_csv(tmp_path / "events.csv")
    paths = [str(tmp_path / "events.csv"), "--model", str(model), "--output", str(tmp_path / "report.html")]
    assert main(["report", *paths, "--color-by", CATEGORY]) == 0
    (tmp_path / "frame.html").write_text(FRAME)
    address, asked = site

    document, log = in_chromium(f"{address}/frame.html", tmp_path / "profile")

    seen = json.loads(html.unescape(re.search("<pre>(.*)</pre>", document, re.DOTALL)[1]))
    page = Page(seen["html"])
    assert asked == ["/frame.html", "/report.html"]
    assert "CONSOLE" not in log  # where a load that the page's policy blocked would show
    assert seen["drawn"] == [True] * 6
    assert not seen["overflows"]
    assert seen["title"].startswith("Stream Detector report")

    tags = [tag for tag, _ in page.elements]
    assert not {"script", "iframe", "svg", "video"} & set(tags)
    assert tags.count("h1") == 1
    addresses = [value for _, its in page.elements for name, value in its.items() if name in ("src", "href")]
    assert all(address.startswith(("data:", "#")) for address in addresses)
    for text in (ENTITY, CATEGORY, NUMBER, LABEL, IGNORED, *VALUES):
        assert text in page.text("fields")
    for text in (CATEGORY, NUMBER, "<video src=/new>", "<h1>", "WWW…"):
        assert text in page.text("anomalies")
    assert all(value in page.text("map") for value in VALUES)
