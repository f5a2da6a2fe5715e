import pytest

from cairn.memory import secrets
from cairn.memory.record import Record, Source

# Put together here, so that no scanner takes this file for a leak.
FILLER = "a1B2c3D4" * 6
SAMPLES = {
    "private-key": "-----BEGIN RSA " + f"PRIVATE KEY-----\n{FILLER}",
    "aws-access-key": "AKIA" + "ABCD1234" * 2,
    "github-token": "ghp_" + FILLER,
    "gitlab-token": "glpat-" + FILLER,
    "anthropic-key": "sk-ant-" + FILLER,
    "openai-key": "sk-proj-" + FILLER,
    "stripe-key": "sk_live_" + FILLER,
    "slack-token": "xoxb-" + FILLER,
    "google-key": "AIza" + FILLER[:35],
    "huggingface-token": "hf_" + FILLER,
    "npm-token": "npm_" + FILLER[:36],
    "pypi-token": "pypi-AgE" + FILLER,
    "sendgrid-key": f"SG.{FILLER}.{FILLER}",
    "cairn-token": "cairn_" + FILLER,
    "jwt": f"eyJ{FILLER}.eyJ{FILLER}.{FILLER}",
    "bearer-token": "Authorization: Bearer " + FILLER,
    "url-password": f"postgres://app:{FILLER}@db/app",
    "assignment": "DB_PASSWORD=" + FILLER,
}


@pytest.mark.parametrize("rule", secrets.RULES)
def test_each_rule_finds_and_masks_its_secret(rule):
    text = f"Use {SAMPLES[rule]} here"
    assert [finding.rule for finding in secrets.find(text)] == [rule]
    assert SAMPLES[rule][-18:] not in secrets.mask(text)


@pytest.mark.parametrize(
    "text",
    [
        "commit 3f9a1c0b72de3f9a1c0b72de3f9a1c0b72de3f9a, run 550e8400-e29b-41d4-a716-446655440000",
        "The password: required for all admin routes",
        "DB_PASSWORD=$DB_PASSWORD and API_KEY=<your key>, token = os.environ['TOKEN']",
        "secret = base64.b64decode(value); max_tokens: 12345678",
        "postgres://user:password@localhost/db and https://example.org:8080/a@b",
        "pip install scikit-learn; the task-sk-0123456789012345678901 job",
    ],
)
def test_ordinary_text_is_no_secret(text):
    assert secrets.find(text) == []


def test_a_secret_is_masked_in_every_field():
    token = SAMPLES["github-token"]
    record = Record(
        title=token, tags=(token,), sources=(Source("a", token),), meta={"db": {"password": FILLER}}
    )
    assert FILLER not in repr(secrets.masked(record))


@pytest.mark.parametrize(
    "text",
    [
        f"**Password:** {FILLER}",
        f"**password**: {FILLER}",
        f"`api_key`: {FILLER}",
        f"DB_PASS={FILLER}",
        f"postgres://app:p@{FILLER}@db/app",
        f"Authorization: Basic {FILLER}",
        f"aws_secret_access_key = /{FILLER[:39]}",
    ],
)
def test_a_secret_is_masked_however_it_is_dressed(text):
    assert FILLER[:8] not in secrets.mask(text)
