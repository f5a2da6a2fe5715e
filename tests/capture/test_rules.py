import pytest

from cairn.capture import rules
from cairn.capture.transcripts import Message, Role
from tests.bench.capture import score


@pytest.mark.parametrize(
    ("said", "text", "kind"),
    [
        ("Fine. No, we use pnpm, not npm. Redo it.", "we use pnpm, not npm.", "convention"),
        ("Wrong. The port is 8443, not 8080.", "The port is 8443, not 8080.", "fact"),
        ("I prefer small functions.", "I prefer small functions.", "preference"),
        ("Decision: invoices are immutable.", "invoices are immutable.", "decision"),
    ],
)
def test_a_lasting_sentence_is_picked_out_with_its_quote(said, text, kind):
    (found,) = rules.extract([Message(Role.USER, said)])
    assert (found.text, found.kind) == (text, kind)
    assert found.quote in said


def test_a_pasted_document_gives_nothing():
    assert not rules.extract([Message(Role.USER, "Always use tabs.\n" * 1_000)])


def test_the_rules_still_pass_the_set_that_they_were_tuned_on():
    found = score("development")
    assert len(found.wrong) <= 0.05 * len(found.right)
    assert len(found.right) >= 0.6 * found.wanted
