# Replace OWNER/evalsmith with the repository that holds evalsmith, and v0 with one of its tags.
# This job checks the committed recordings. It calls nothing, so it needs no keys.
name: Evals

on:
  pull_request:
  merge_group:
  push:
    branches: [main, master]

permissions:
  contents: read
  pull-requests: write # for the comment

jobs:
  evals:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      # With `replay: true`, this brings a merged recording up to date from the stored replies. It
      # runs your code, so install your project first. It asks no model, and needs no key.
      # - run: pip install "git+https://github.com/OWNER/evalsmith@v0"
      # - run: evalsmith record --offline CONFIG
      - uses: OWNER/evalsmith@v0
        with:
          config: CONFIG
          against: origin/${{ github.base_ref || github.event.repository.default_branch }}
          comment: true
