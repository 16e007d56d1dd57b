"""Read a written report back as a person or a program would."""

import csv
from html.parser import HTMLParser

MARKUP = '<b>x</b> & "y"'


class Page(HTMLParser):
    """A report's tags, its visible text, and the rows of its tables by name."""

    def __init__(self, folder):
        super().__init__()
        self.source = (folder / "report.html").read_text(encoding="utf-8")
        self.tags, self.tables, self._words, self._cell = [], {}, [], None
        self.feed(self.source)
        self.text = " ".join(" ".join(self._words).split())

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))
        if tag == "table":
            self._rows = self.tables.setdefault(dict(attrs)["class"], [])
        elif tag == "tr":
            self._row = []
        elif tag == "td":
            self._cell = []

    def handle_endtag(self, tag):
        if tag == "td":
            self._row.append("".join(self._cell).strip())
            self._cell = None
        elif tag == "tr" and self._row:
            self._rows.append(self._row)

    def handle_data(self, data):
        if self.lasttag != "style":
            self._words.append(data)
        if self._cell is not None:
            self._cell.append(data)

    def all(self, name):
        return [attributes for tag, attributes in self.tags if tag == name]


def rows(folder, table):
    with (folder / "tables" / f"{table}.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))
