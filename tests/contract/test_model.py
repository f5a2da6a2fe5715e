"""Any sequence of operations leaves a backend equal to a dict, and keeps every follower's copy equal too."""

import pickle

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from cairn.backends.contract import Write
from cairn.documents import revision_of
from cairn.errors import Conflict

PATHS = st.sampled_from(["a.md", "b.md", "x/a.md", "x/y/é.md", "z/c.mdc"])
DATA = st.none() | st.sampled_from([b"", b"1", b"2", b"1\n", b"1\r\n"]) | st.binary(max_size=20)
BATCHES = st.dictionaries(PATHS, DATA, max_size=4)


class BackendAgainstDict(RuleBasedStateMachine):
    def __init__(self, place):
        super().__init__()
        self.place = place
        self.backend = place.open()
        self.model = {}
        self.followers = [({}, pickle.dumps(None)) for _ in range(2)]

    def writes(self, batch):
        revisions = {path: revision_of(data) for path, data in self.model.items()}
        return [Write(path, data, revisions.get(path)) for path, data in batch.items()]

    @rule(batch=BATCHES)
    def apply(self, batch):
        self.backend.apply(self.writes(batch))
        self.model = {path: data for path, data in (self.model | batch).items() if data is not None}

    @rule(batch=BATCHES, path=PATHS, data=DATA)
    def apply_with_a_stale_revision(self, batch, path, data):
        batch.pop(path, None)
        with pytest.raises(Conflict):
            self.backend.apply([*self.writes(batch), Write(path, data, "0" * 40)])

    @rule(number=st.sampled_from([0, 1]))
    def follow(self, number):
        copy, cursor = self.followers[number]
        changes = self.backend.changes(pickle.loads(cursor))
        kept = {} if changes.complete else {path: copy[path] for path in copy.keys() - set(changes.removed)}
        assert kept | dict(changes.written) == self.model
        self.followers[number] = (dict(self.model), pickle.dumps(changes.cursor))

    @rule(path=PATHS)
    def read(self, path):
        assert self.backend.read(path) == self.model.get(path)

    @rule()
    def reopen(self):
        self.backend.close()
        self.backend = self.place.open()

    @rule()
    def scrub(self):
        self.backend.scrub()

    @invariant()
    def revisions_match(self):
        assert self.backend.revisions() == {path: revision_of(data) for path, data in self.model.items()}

    def teardown(self):
        self.place.close()


def test_a_backend_behaves_like_a_dict(new_place):
    quick = settings(max_examples=8, stateful_step_count=25)
    run_state_machine_as_test(lambda: BackendAgainstDict(new_place()), settings=quick)
