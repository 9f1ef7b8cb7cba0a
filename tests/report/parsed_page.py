"""A report as its reader sees it."""

import os
import shutil
import subprocess
from html.parser import HTMLParser

import pytest


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.html, self.elements, self._texts, self._rows, self._section = html, [], {}, {}, None
        self._in_cell = False
        self.feed(html)

    def text(self, section):
        return " ".join("".join(self._texts[section]).split())

    def rows(self, section):
        """The cells of each table row, less the headings."""
        return [[" ".join(cell.split()) for cell in row] for row in self._rows[section] if row]

    @property
    def sections(self):
        return [section for section in self._texts if section]

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))
        if tag == "section":
            self._section = dict(attributes)["id"]
        elif tag == "tr":
            self._rows.setdefault(self._section, []).append([])
        elif tag == "td":
            self._rows[self._section][-1].append("")
            self._in_cell = True
        if tag in ("dt", "dd", "small"):
            self.handle_data(" ")

    def handle_endtag(self, tag):
        self._in_cell &= tag != "td"

    def handle_data(self, data):
        self._texts.setdefault(self._section, []).append(data)
        if self._in_cell:
            self._rows[self._section][-1][-1] += data


def in_chromium(address, profile):
    """The document once it has loaded, and the browser's log."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("Chromium is not installed")
    flags = [
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update", "--enable-logging=stderr"),
        *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
    ]
    command = [chromium, *flags, f"--user-data-dir={profile}", "--dump-dom", address]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True)
    return done.stdout, done.stderr
