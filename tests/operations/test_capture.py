import json
import os
import re
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from cairn import folders
from cairn.errors import CairnError, ConfigError

pytestmark = pytest.mark.usefixtures("keywords")

TOKEN = "ghp_" + "a1B2" * 9


def say(path, text, role="user", **message):
    path.parent.mkdir(parents=True, exist_ok=True)
    record = {
        "type": role,
        "message": {"content": text, **message},
        "timestamp": datetime.now(UTC).isoformat(),
    }
    with path.open("a") as file:
        file.write(json.dumps(record) + "\n")
    return path


@pytest.fixture
def transcript(tmp_path):
    return tmp_path / "session.jsonl"


@pytest.fixture
def capturing(store):
    store.capture_on()
    return store


def inbox(store):
    return sorted(item.body for item in store.inbox_list())


def test_nothing_is_captured_until_it_is_turned_on(store, transcript):
    assert not store.capture_turn(transcript=say(transcript, "Always use tabs.")).filed
    assert not store.capture_status().enabled
    assert not folders.personal_store().exists()


def test_a_candidate_is_neither_recalled_nor_shared_until_accepted(capturing, transcript, cairn):
    say(transcript, "Fix it. No, we use pnpm here, not npm.")
    (name,) = capturing.capture_turn(transcript=transcript, session_id="s1").filed
    assert "From transcript:s1: No, we use pnpm here, not npm." in cairn("inbox", "list").out
    assert "pnpm" not in cairn("search", "pnpm").out + cairn("brief").out + cairn("curate").out
    assert "inbox" in cairn("promote", name, status=1).err
    cairn("inbox", "accept", name)
    (hit,) = capturing.search("pnpm")
    assert (hit.origin, hit.store, inbox(capturing)) == ("user", "personal", [])


def test_reading_again_files_nothing_twice_and_a_rejection_lasts(capturing, transcript):
    say(transcript, "Always use tabs. Never push to main.")
    first, _ = capturing.capture_turn(transcript=transcript).filed
    capturing.inbox_reject(first)
    for cursor in folders.state("capture").glob("*.cursor"):
        cursor.write_text("{damaged")
    assert not capturing.capture_turn(transcript=transcript).filed
    assert inbox(capturing) == ["Never push to main."]


def test_a_rewritten_transcript_is_read_from_its_start(capturing, transcript):
    capturing.capture_turn(transcript=say(transcript, "Hello"))
    transcript.unlink()
    assert capturing.capture_turn(transcript=say(transcript, "Always pin the base image by digest.")).filed


def test_what_is_saved_or_forgotten_is_not_captured(capturing, transcript):
    capturing.save("Always use tabs.")
    capturing.forget(capturing.save("Never page the CEO.").id)
    assert not capturing.capture_turn(
        transcript=say(transcript, "Always use tabs. Never page the CEO.")
    ).filed


@pytest.mark.parametrize(("stop", "start"), [("pause", "resume"), ("capture_off", "capture_on")])
@pytest.mark.parametrize("hook_runs", [True, False])
def test_what_is_said_while_stopped_is_never_read(capturing, transcript, stop, start, hook_runs):
    capturing.capture_turn(transcript=say(transcript, "Always use tabs."))
    getattr(capturing, stop)()
    say(transcript, "Never mention the merger.")
    if hook_runs:
        capturing.capture_turn(transcript=transcript)
    getattr(capturing, start)()
    capturing.capture_turn(transcript=say(transcript, "Never push to main."))
    assert inbox(capturing) == ["Always use tabs.", "Never push to main."]


def test_a_secret_reaches_no_file(capturing, transcript, home):
    assert capturing.capture_turn(transcript=say(transcript, f"Always deploy with {TOKEN} from CI.")).filed
    assert inbox(capturing) == ["Always deploy with [redacted github-token] from CI."]
    assert not any(TOKEN.encode() in path.read_bytes() for path in home.rglob("*") if path.is_file())


def test_a_failed_turn_is_reported_later_and_read_again(capturing, transcript, monkeypatch):
    say(transcript, "Always use tabs.")
    with monkeypatch.context() as broken, pytest.raises(CairnError):
        broken.setenv("CAIRN_HOME", str(transcript / "not-a-folder"))
        capturing.capture_turn(transcript=transcript)
    assert capturing.capture_status().problem
    assert capturing.capture_turn(transcript=transcript).filed
    assert not capturing.capture_status().problem


def test_spooled_files_reach_the_inbox_and_bad_ones_are_kept_with_their_reason(capturing):
    spool = capturing.capture_status().spool
    good = {
        "a.json": b'{"wing": "w", "room": "ops", "content": "One", "metadata": {"kind": "x"}}',
        "z.md": b"Two",
    }
    bad = {
        "b.json": b'{"body": "cut',
        "c.json": b'{"body": "x", "supersedes": "m1"}',
        "d.json": b'{"body": "\\ud800"}',
        "e.txt": b"\xff\xfe",
        "f.md": b"",
        "g.png": b"x",
        "h.json": b'{"body": "a\\u0000b"}',
    }
    for name, data in {**good, **bad, "i.tmp": b"unfinished"}.items():
        (spool / name).write_bytes(data)
    assert inbox(capturing) == ["One", "Two"]
    failed = capturing.capture_status().failed
    assert {failure.path.name: failure.path.read_bytes() for failure in failed} == bad
    assert "not valid JSON" in failed[0].reason
    (spool / "b.json").write_bytes(b"again")
    assert len(inbox(capturing)) == 2
    assert len(capturing.capture_status().failed) == len(bad) + 1
    assert (spool / "i.tmp").exists()


def test_a_spooled_key_displaces_nothing_until_accepted(capturing):
    old = capturing.save("Port 80", key="port", private=True)
    (capturing.capture_status().spool / "a.json").write_text('{"body": "Port 81", "key": "port"}')
    assert inbox(capturing) == ["Port 81"]
    assert capturing.get(old.id).status == "active"
    capturing.inbox_accept(all=True)
    assert capturing.get(old.id).status == "superseded"


@pytest.fixture
def endpoint():
    class Model(BaseHTTPRequestHandler):
        def do_POST(self):
            server.received.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
            self.send_response(200 if self.path == "/v1/chat/completions" else 404)
            self.end_headers()
            self.wfile.write(json.dumps({"choices": [{"message": {"content": server.answer}}]}).encode())

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Model) as server:
        server.received, server.url = [], f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_a_models_candidate_needs_a_quote_from_the_source(store, transcript, endpoint):
    memories = [
        {"text": "CI has no IPv6.", "kind": "gotcha", "quote": "the runners lack IPv6"},
        {"text": "Invented.", "kind": "fact", "quote": "nobody said these words"},
        {"text": "Unsupported.", "quote": ""},
        "junk",
    ]
    endpoint.answer = f"```json\n{json.dumps({'memories': memories})}\n```"
    store.capture_on(url=endpoint.url, model="small")
    store.capture_turn(transcript=say(transcript, f"Sadly the runners lack IPv6. My token is {TOKEN}"))
    assert inbox(store) == ["CI has no IPv6."]
    assert TOKEN not in endpoint.received[0]


def test_the_rules_stand_in_for_a_model_that_fails(store, transcript, endpoint):
    endpoint.answer = "Sorry."
    store.capture_on(url=endpoint.url, model="small")
    store.capture_turn(transcript=say(transcript, "Always use tabs."))
    assert inbox(store) == ["Always use tabs."]
    assert "rules extracted instead" in store.capture_status().problem


@pytest.mark.parametrize("options", [{"url": "file:///x", "model": "m"}, {"url": "http://localhost/v1"}])
def test_a_bad_extractor_is_refused_and_not_saved(store, options):
    with pytest.raises(ConfigError):
        store.capture_on(**options)
    assert not store.capture_status().enabled


@pytest.fixture
def sessions(home, repo):
    return home / ".claude" / "projects" / re.sub("[^A-Za-z0-9]", "-", str(repo.resolve()))


def test_recover_shows_the_last_finished_session_and_saves_only_what_is_picked(
    store, sessions, cairn, monkeypatch
):
    os.utime(say(sessions / "older.jsonl", "An older request"), (1, 1))
    last = say(
        say(sessions / "last.jsonl", "List the routes."), "Three.", "assistant", stop_reason="end_turn"
    )
    before = say(say(last, "Add a refund route."), "Add an audit log.").read_bytes()
    say(sessions / "live.jsonl", "What was I doing?")
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", "live")
    assert [request.text for request in store.recover()] == ["Add a refund route.", "Add an audit log."]
    assert not folders.personal_store().exists()
    cairn("recover", "--save", 3, status=1)
    assert [bool(request.saved_as) for request in store.recover(save=[2])] == [False, True]
    (saved,) = store.list()
    assert (saved.body, saved.store, saved.trust) == ("Add an audit log.", "personal", "untrusted")
    assert last.read_bytes() == before


def test_recover_keeps_to_this_projects_codex_sessions(store, home, repo):
    day = home / ".codex" / "sessions" / "2027" / "01" / "02"
    day.mkdir(parents=True)
    for name, cwd, source in [("a", repo, "cli"), ("b", home, "cli"), ("c", repo, {"subagent": "review"})]:
        records = [
            {"type": "session_meta", "payload": {"cwd": str(cwd.resolve()), "source": source}},
            {"type": "event_msg", "payload": {"type": "user_message", "message": name}},
        ]
        (day / f"rollout-{name}.jsonl").write_text("\n".join(map(json.dumps, records)))
    assert [request.text for request in store.recover(host="codex")] == ["a"]


def test_recover_reads_only_the_tail_and_nothing_said_in_a_pause(store, transcript, monkeypatch):
    monkeypatch.setattr("cairn.operations.recover.TAIL_BYTES", 1_000)
    say(say(say(transcript, "Too early"), "x" * 2_000, "assistant"), "Recent")
    store.pause()
    say(transcript, "Paused")
    store.resume()
    assert [request.text for request in store.recover(file=transcript)] == ["Recent"]


def test_recover_says_that_cursor_is_unsupported(store, cairn):
    assert "Cursor is unsupported" in cairn("recover", "--host", "cursor", status=1).err


@pytest.mark.parametrize("host", ["claude-code", "codex", "qwen-code"])
def test_each_hosts_sample_has_one_unfinished_request(store, shared_data, host):
    found = store.recover(file=shared_data / "imports" / "transcripts" / f"{host}.jsonl")
    assert [request.text for request in found] == ["Add a refund route."]
