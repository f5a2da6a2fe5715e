- id: cairn-lint
  name: cairn lint
  description: Check memories for secrets, conflict markers, duplicate ids, broken links and forgotten text.
  entry: cairn lint
  language: python
  files: (^|/)\.cairn/
  types: [] # The default, [file], would pass over symbolic links, which lint refuses.
  require_serial: true
  stages: [pre-commit]
  minimum_pre_commit_version: "3.2.0"
