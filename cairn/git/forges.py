"""The page on which a forge opens a pull request."""

from urllib.parse import quote

from cairn.git.identity import remote_name
from cairn.git.layout import Repository

# By a word in the host's name, which also covers most self-hosted ones.
_PAGES = {
    "github": "compare/{target}...{branch}?expand=1",
    "gitlab": "-/merge_requests/new?merge_request%5Bsource_branch%5D={branch}"
    "&merge_request%5Btarget_branch%5D={target}",
    "bitbucket.org": "pull-requests/new?source={branch}&dest={target}",
    **dict.fromkeys(("codeberg", "forgejo", "gitea"), "compare/{target}...{branch}"),
}


def pull_request_url(repository: Repository, branch: str, target: str) -> str:
    """The link for merging `branch` into `target`, or "" if the remote is on no known forge."""
    host, _, path = remote_name(repository).partition("/")
    for word, page in _PAGES.items():
        if word in host:
            site = f"https://{host.removeprefix('ssh.').removeprefix('altssh.')}/{quote(path)}"
            return f"{site}/{page.format(branch=quote(branch), target=quote(target))}"
    return ""
