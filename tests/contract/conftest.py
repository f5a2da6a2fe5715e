"""Every test in this folder runs on every registered backend."""

import itertools

import pytest

from cairn.backends import BACKENDS, open_backend
from tests.postgres import postgres, postgres_url  # noqa: F401


class Place:
    """Where one store is kept. Each `open` is another client of it."""

    def __init__(self, name, root, url):
        self.name, self.root, self.url = name, root, url
        self.opened = []
        root.mkdir()

    def open(self):
        self.opened.append(open_backend(self.name, self.root, url=self.url, namespace=self.root.name))
        return self.opened[-1]

    def close(self):
        for backend in self.opened:
            backend.close()


@pytest.fixture(params=BACKENDS)
def new_place(request, tmp_path):
    url = request.getfixturevalue("postgres_url") if request.param == "postgres" else ""
    numbers, places = itertools.count(), []

    def new_place():
        places.append(Place(request.param, tmp_path / f"store{next(numbers)}", url))
        return places[-1]

    yield new_place
    for place in places:
        place.close()


@pytest.fixture
def place(new_place):
    return new_place()


@pytest.fixture
def backend(place):
    return place.open()
