"""A report as its tags and texts."""

from html.parser import HTMLParser


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.html, self.tags, self.texts, self.links = html, [], [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.links += [value for name, value in attrs if name.endswith(("href", "src"))]

    def handle_data(self, data):
        if data.strip():
            self.texts.append((self.tags[-1], data.strip()))

    def inside(self, tag):
        return [text for own, text in self.texts if own == tag]

    @property
    def words(self):
        return " ".join(" ".join(text for tag, text in self.texts if tag != "style").split())

    @property
    def opening(self):
        return self.inside("dd")[:3]
