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


def _any(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


_FENCED = re.compile(r"^ {0,3}(```|~~~).*?(?:^ {0,3}\1|\Z)", re.MULTILINE | re.DOTALL)
_PASTED_LINE = re.compile(r"\s*(?:>|\$ |#|//|/\*|\* @|\||\[?\d{2,4}[-:]\d\d)| {4}|\t")
_BULLET = re.compile(r"^\s*(?:[-*+•]|\d+[.)])\s+")
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bvs\.)(?<!\betc\.)\s+")
_QUOTED = re.compile(r'`[^`]*`|"[^"]*"|“[^”]*”')

_OBJECTION = r"no+|nope|wrong|that'?s (?:wrong|incorrect|not right)|not quite|actually|correction"
_OPENER = _any(
    rf"(?:(?:{_OBJECTION}|ok(?:ay)?|yes|yeah|right|good|great|thanks|oh|ugh|fyi|btw|note|important|again"
    r"|hm+|one more thing|for the record|to be clear|as i said|by the way)\s*[,.:;!—–-]+\s*"
    r"|(?:and|but|also|so|please|pls|btw|hm+),?\s+)+"
)
_OBJECTS = _any(rf"(?:{_OBJECTION})\s*[,.:;!—–-]")
_LABEL = _any(
    r"(?:(?:remember|keep in mind|bear in mind|note for the future|for future reference)"
    r"(?: that\b(?! i\b)|\s*[:,—–-](?! i\b))|remember this:"
    r"|(?P<kind>(?:final )?decision|convention|rule|policy|preference)\**:\**)\s*"
)
_HERE = r"in this (?:repo|repository|project|codebase|team|org)|on this (?:team|project)"
# "Never push" instructs; "never ending" and "always red" do not. So the verbs are listed.
_VERB = (
    r"(?:add|allow|answer|ask|assume|build|bump|cache|call|change|check|close|commit|create|declare|delete"
    r"|deploy|disable|document|edit|escape|expose|follow|force|format|give|hard-?code|ignore|import|include"
    r"|indent|install|keep|leave|log|make|mention|merge|mock|modify|name|open|page|pass|pin|prefer|prefix"
    r"|print|push|put|raise|read|rebase|release|rely|remove|rename|reply|retry|return|rewrite"
    r"|run(?! out| into)|send|set|share|ship|show|sign|skip|sort|squash|start|store|support|swallow|tag"
    r"|target|tell|test|throw|touch|trust|update|use|validate|verify|wrap|write)\b"
)
# "We never validate" is as often a bug report as a rule. These verbs are about how a team works.
_PRACTICE = r"(?:use|allow|support|deploy|release|merge|squash|rebase|commit|push|mock|pin)\b"
# With one of these after it, "we never close the ..." describes a piece of code and not a habit.
_IN_GENERAL = r"(?! (?:the|that|these|those|more|anything|\w+ of)\b)"
_WE = r"\b(?:we|the team)(?:'ve| have| has)?"
_CUES = {
    Kind.DECISION: _any(
        rf"{_WE} (?:decided|agreed|opted) (?:to|on|that|for|against|not to)\b",
        rf"{_WE} (?:(?:settled|standardi[sz]ed) on|chose .* (?:over|because))\b",
        r"\bi(?:'ve| have)? (?:decided|settled) (?:on|against|we|to (?:use|keep|drop|switch|move|stay|go))\b",
        r"\bwe(?:'re| are) (?:going with|sticking with|standardi[sz]ing on|staying (?:on|with)) (?!the\b)",
        r"\bthe decision (?:is|was) to\b",
    ),
    Kind.PREFERENCE: _any(
        r"^(?:i|we) (?:\w+ly |much |always )?prefer (?!(?:the|your?|yours|what|how|mine)\b)"
        r"(?:.* (?:over|to|than) |(?:[\w-]+ ){0,2}[\w-]+[^s ]s\b)",
        r"^my preference is\b|^prefer \S.* (?:over|to)\b|^i (?:always|never) want\b|^i like my\b",
    ),
    Kind.CONVENTION: _any(
        rf"(?:^|\bplease |^you (?:should|must) |^make sure (?:you|to) )(?:always|never) {_VERB}",
        r"^(?:don'?t|do not) ever\b|^(?:as a rule|by convention|rule of thumb)[,:]",
        rf"^(?:from now on|going forward|from here on|in (?:the )?future|next time),? "
        rf"(?:{_VERB}|please|always|never|don'?t|we|all|every|i want|no)\b",
        rf"^(?:{_VERB}|don'?t|we|let'?s).* (?:from now on|going forward)\W*$",
        rf"^we (?:always|never|don'?t|do not|no longer|only(?! use)) {_PRACTICE}{_IN_GENERAL}",
        rf"^we use{_IN_GENERAL} .*(?:\b(?:instead of|rather than|everywhere|never|for all)\b|, not\b)",
        rf"^(?:{_HERE}),? (?:we|all|every|{_VERB})|^(?:we |don'?t |do not )*{_VERB}.*\b(?:{_HERE})\b",
        r"\b(?:our|the team'?s?) (?:\w+ )?(?:convention|policy|rule|standard) (?:here )?is\b",
        r"^(?!(?:the|my|your?|th[eo]se) )(?:\S+ ){0,2}\w+[^s]s (?:must|should) (?:always|never)\b",
        r"^(?:all|every) (?:new|public) (?:[\w-]+ ){1,2}must\b",
        rf"^(?:whenever|every time|any time) you (?!run|open|call){_VERB}(?: [^, ]+){{1,4}}, {_VERB}",
    ),
}
# What something is, against a name or a number. Anything vaguer is mostly about today's fault.
_CORRECTION = _any(
    r"^(?!.*\b(?:should|error|bug|problem|issue|fail\w*|crash\w*|test|line|file|function|one)\b)"
    r".*\b(?:is|are|lives?|runs?|uses?|comes?|goes)\b.*(?:,|—| -) not (?:\w+ )?(?-i:[A-Z\d])"
)

_NOT_LASTING = _any(
    r"\?|\b(?:maybe|perhaps|might|could|probably|not sure|i (?:think|guess|wonder|meant|said|asked)"
    r"|what if|whether"
    r"|haven'?t|for now|right now|today|tonight|tomorrow|yesterday|this time|this once|temporar\w+|yet"
    r"|at the moment|just now|for the (?:moment|demo)|line \d+|option \w|to meet|fix it"
    r"|there|you just|let me|i only"
    r"|the (?:first|second|third|other|last) one|(?:can|could) you|is it"
    r"|(?:in|for|on) this (?:case|one|pr|task|ticket|test|file|function|commit|branch|session|run)"
    r"|your (?:\w+ )?(?:suggestion|approach|version|plan|idea)|says|said|told me|used to|lol)\b"
    r"|^(?:why|how|what|can|could|should|would|do|does|did|is|are) (?:we|you|i|it|the|there|do|does|is)\b"
    r"|^(?:if|suppose|imagine|add|write|create|fix|update|change|make(?! sure)|explain|check|find|show"
    r"|remove|warning|error)\b"
)
# In "Write a client. Never retry on 4xx.", the second sentence specifies that one piece of work.
_COMMISSION = _any(r"(?:please )?(?:write|implement|build|create|add|make|i need|i want) (?:an?|the|me)\b")
_REQUIREMENT = _any(r"^(?:always|never)\b|\b(?:must|should)\b")
# A sentence that leans on the one before it means nothing in a later session.
_DANGLING = _any(
    r"^(?:it|that|this|these|those|they)\b(?! (?:repo|project|codebase))"
    r"|\b(?:do|use|with|prefer|like|on|against|keep|try) (?:it|that|this|these|those|them)\b"
    r"(?! (?:repo|project|codebase|team))|\b(?:that|this) way\b|\blike (?:that|this)\b|:$"
)


def extract(messages: Iterable[Message]) -> list[Candidate]:
    """The candidates in the user's messages. An assistant's rules are mostly echoes of what it was told."""
    said = (message.text for message in messages if message.role is Role.USER)
    return [candidate for text in said for candidate in islice(_candidates(text), MOST_A_MESSAGE)]


def _candidates(said: str) -> Iterator[Candidate]:
    objected = False
    for sentence in _sentences(said):
        objected = objected or bool(_OBJECTS.match(sentence))
        text = sentence[opener.end() :] if (opener := _OPENER.match(sentence)) else sentence
        label = _LABEL.match(text := text.removeprefix("**"))
        text = text[label.end() :] if label else text
        kind = _kind(text, (label["kind"] or "fact").lower() if label else "", objected)
        if kind and not (_COMMISSION.match(said) and _REQUIREMENT.search(text)):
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
