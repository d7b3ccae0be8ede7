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
      - uses: OWNER/evalsmith@v0
        with:
          config: CONFIG
          against: origin/${{ github.base_ref || github.event.repository.default_branch }}
          comment: true
