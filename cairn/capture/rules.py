"""The default extractor: sentences in which a user states a correction, a preference or a decision.

It would rather miss one than fill the inbox with junk. A sentence needs a cue that it is meant to last,
and is dropped at any sign that it is a question, a guess, or about the task at hand. English only.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from cairn.capture.transcripts import Message, Role
from cairn.memory.record import Kind

LONGEST_MESSAGE = 4_000
"""More prose than this is a pasted document, whose rules are not the user's own words."""
MOST_A_MESSAGE = 5
LONGEST_SENTENCE = 400


@dataclass(frozen=True)
class Candidate:
    text: str
    kind: Kind
    quote: str
    """The words that support it, as they were said."""


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


_FENCED = re.compile(r"^ {0,3}(```|~~~).*?(?:^ {0,3}\1|\Z)", re.MULTILINE | re.DOTALL)
_PASTED_LINE = re.compile(r"\s*(?:>|\$ |#|//|/\*|\* @|\||\[?\d{2,4}[-:]\d\d)| {4}|\t")
_BULLET = re.compile(r"^\s*(?:[-*+•]|\d+[.)])\s+")
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bvs\.)(?<!\betc\.)\s+")
_QUOTED = re.compile(r'`[^`]*`|"[^"]*"|“[^”]*”')

_OBJECTION = r"no+|nope|wrong|that'?s (?:wrong|incorrect|not right)|not quite|actually|correction"
_OPENER = _words(
    rf"(?:(?:{_OBJECTION}|ok(?:ay)?|yes|yeah|right|good|great|thanks|oh|ugh|fyi|btw|note|important|again"
    r"|one more thing|to be clear|as i said|by the way)\s*[,.:;!—–-]+\s*"
    r"|(?:and|but|also|so|please|pls),?\s+)+"
)
_OBJECTS = _words(rf"(?:{_OBJECTION})\s*[,.:;!—–-]")
_LABEL = _words(
    r"(?:(?:remember|keep in mind|bear in mind|note for the future|for future reference)"
    r"(?: that\b|\s*[:,—–-])|remember this:"
    r"|(?P<kind>(?:final )?decision|convention|rule|policy|preference)\**:\**)\s*"
)
_LASTING = (
    r"(?:from now on|going forward|from here on|as a rule|rule of thumb|by convention)\b"
    r"(?! (?:with|the)\b)|in (?:the )?future,|next time,"
)
_HERE = r"in this (?:repo|repository|project|codebase|team|org)|on this (?:team|project)"
# After "always" or "never", these show that the sentence reports and does not instruct.
_REPORTS = (
    r"(?:mind|seen|heard|been|had|got|thought|knew|saw|said|told|did|was|the|an?|\w+[^e]ed|\w+[^su]s)\b"
)
_ACT = (
    r"(?:use|run|write|keep|put|name|deploy|commit|push|merge|rebase|squash|store|log|mock|pin|allow|support"
    r"|require|follow|prefix|format|ship|release|import|edit|touch|call|add|return|test|target|tag|indent)"
)
_CUES = {
    Kind.DECISION: _words(
        r"\b(?:we|the team)(?:'ve| have| has)? (?:decided|agreed|settled on|standardi[sz]ed|chose|opted)\b"
        r"|\bi(?:'ve| have)? (?:decided|settled) (?:on|against|we|to (?:use|keep|drop|switch|move|stay|go))\b"
        r"|\bwe(?:'re| are) (?:going with|sticking with|standardi[sz]ing on|staying (?:on|with))"
        r"|^(?:let'?s|we(?:'ll| will)) (?:go with|stick with|standardi[sz]e on) (?!the\b|\d)"
        r".*\b(?:for|as|over|because)\b|\bthe decision (?:is|was) to\b"
    ),
    Kind.PREFERENCE: _words(
        r"^(?:i|we) (?:\w+ly |much |always )?prefer\b(?! the\b)|^my preference is\b"
        r"|^prefer \S.* (?:over|to)\b"
        r"|^i (?:don'?t|do not|never) (?:like|ever want) \w+s\b|^i (?:always|never) want\b"
        r"|^i like my\b|^i'?d rather you\b|^stop (?:adding|writing|putting|using|making) (?!the\b)"
    ),
    Kind.CONVENTION: _words(
        rf"(?:^|[,;:] )(?:you (?:should|must) |please |make sure (?:you|to) )?"
        rf"(?:always|never) (?!{_REPORTS})\w"
        rf"|^(?:don'?t|do not) ever\b|\b(?:{_LASTING})"
        rf"|\bwe (?:always|never|only|don'?t|do not|no longer) {_ACT}\b"
        rf"|\bwe {_ACT}\b(?! the\b).*(?:\b(?:{_HERE}|here|instead of|rather than|everywhere|never)\b|, not\b)"
        rf"|^(?:{_HERE}),? (?:we|all|every|use)\b|^(?:don'?t |do not )?{_ACT}\b.*\b(?:{_HERE})\b"
        r"|\b(?:our|the team'?s?|the) (?:\w+ )?(?:convention|policy|rule|standard) "
        r"(?:here is\b|is(?::| to| that))"
        r"|\bour (?:\w+ )?(?:convention|policy|standard) is\b"
        r"|^(?!(?:the|your?) )(?:\S+ ){1,4}(?:must|should) (?:always|never)\b"
        r"|^(?:all|every) (?:[\w-]+ ){1,3}must\b(?! pass)"
        r"|^(?:whenever|every time|any time) you\b(?! (?:get|have|can))[^,]*, (?!(?:it|the|i|you|my)\b)"
    ),
}
# What something is, as opposed to how the work in hand should be changed.
_CORRECTION = _words(r"^(?!.*\bshould\b).*\b(?:is|are|lives?|runs?|uses?|comes?|goes)\b.*(?:,|—| -) not \w")

_NOT_LASTING = _words(
    r"\?|\b(?:maybe|perhaps|might|probably|not sure|i (?:think|guess|wonder|meant|said|asked)|what if|whether"
    r"|haven'?t|for now|right now|today|tonight|tomorrow|yesterday|this time|this once|temporar\w+|yet"
    r"|at the moment|just now|for the (?:moment|demo)|line \d+|option \w|to meet"
    r"|the (?:first|second|third|other|last) one|(?:can|could) you|is it"
    r"|(?:in|for|on) this (?:case|one|pr|task|ticket|test|file|function|commit|branch|session|run)"
    r"|your (?:\w+ )?(?:suggestion|approach|version|plan|idea)|says|said|told me|used to|lol)\b"
    r"|^(?:why|how|what|can|could|should|would|do|does|did|is|are) (?:we|you|i|it|the|there|do|does|is)\b"
    r"|^(?:if|suppose|imagine|add|write|create|fix|update|change|make(?! sure)|explain|check|find|show"
    r"|remove|warning|error)\b"
)
# A sentence that leans on the one before it means nothing in a later session.
_DANGLING = _words(
    r"^(?:it|that|this|these|those|they)\b(?! (?:repo|project|codebase))"
    r"|\b(?:do|use|with|prefer|like|on|against|keep|try) (?:it|that|this|these|those|them)\b"
    r"(?! (?:repo|project|codebase|team))|\b(?:that|this) way\b|\blike (?:that|this)\b|:$"
)


def extract(messages: Iterable[Message]) -> list[Candidate]:
    """The candidates in some messages. Of an assistant's words, only a labelled decision counts."""
    return [candidate for message in messages for candidate in islice(_candidates(message), MOST_A_MESSAGE)]


def _candidates(message: Message) -> Iterator[Candidate]:
    objected = False
    for sentence in _sentences(message.text):
        objected = objected or bool(_OBJECTS.match(sentence))
        text = sentence[opener.end() :] if (opener := _OPENER.match(sentence)) else sentence
        label = _LABEL.match(text := text.removeprefix("**"))
        text = text[label.end() :] if label else text
        kind = _kind(text, (label["kind"] or "fact").lower() if label else "", objected)
        if kind and (message.role is Role.USER or (label and kind is Kind.DECISION)):
            yield Candidate(text, kind, sentence)
        objected = objected and not text


def _kind(text: str, label: str, objected: bool) -> Kind | None:
    # Quoted words are mentioned, not meant.
    plain = _QUOTED.sub("X", text.replace("’", "'"))
    if len(plain.split()) < 3 or _NOT_LASTING.search(plain) or _DANGLING.search(plain):
        return None
    named = next((kind for kind in _CUES if kind in label), None)
    cued = next((kind for kind, cue in _CUES.items() if cue.search(plain)), None)
    if named or cued:
        return named or cued
    if label:
        return Kind.FACT if label == "fact" else Kind.CONVENTION
    return Kind.FACT if objected and _CORRECTION.search(plain) else None


def _sentences(text: str) -> list[str]:
    lines = [line for line in _FENCED.sub("", text).split("\n") if not _PASTED_LINE.match(line)]
    if sum(map(len, lines)) > LONGEST_MESSAGE:
        return []
    sentences = (part.strip() for line in lines for part in _SENTENCE_END.split(_BULLET.sub("", line)))
    return [sentence for sentence in sentences if 0 < len(sentence) <= LONGEST_SENTENCE]
