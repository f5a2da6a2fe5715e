# Shows what a pull request does to the project's memories. Copy it to .github/workflows/cairn.yml.
# It needs no secret and no write access, so it works on pull requests from forks too.
name: Memory review

on: pull_request

permissions:
  contents: read

env:
  # SET THIS LINE to where you install Cairn from: git+https://HOST/OWNER/cairn@COMMIT, or a wheel's URL.
  CAIRN_SOURCE: ""
  # "true" only reports. "false" fails the job on lint errors, such as a secret.
  ADVISORY: "true"

jobs:
  memory:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    env:
      BASE: origin/${{ github.base_ref }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # Fetches the base branch, and the history back to where this one left it.
          persist-credentials: false

      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"

      - name: Install Cairn
        run: pip install --quiet "${CAIRN_SOURCE:?set CAIRN_SOURCE at the top of this workflow}"

      - name: Embed the memories
        continue-on-error: true # Without the model, close memories are found by their words.
        run: cairn reindex

      - name: Summarise the change
        continue-on-error: ${{ env.ADVISORY == 'true' }}
        run: |
          cairn diff "$BASE" --format markdown >> "$GITHUB_STEP_SUMMARY"
          cairn diff "$BASE" --format github

      - name: Lint the store
        continue-on-error: ${{ env.ADVISORY == 'true' }}
        run: cairn lint --format github
