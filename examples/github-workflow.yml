# Copy this to .github/workflows/evals.yml. Replace OWNER/evalsmith with the repository that holds
# evalsmith, and v0 with one of its tags or commits.
name: Evals

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read
  pull-requests: write # for the comment

jobs:
  evals:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7

      # Commit the runs, traces and outputs that your suite names, or write them here.

      - id: evals
        uses: OWNER/evalsmith@v0
        with:
          config: evalsmith.yaml
          # against: origin/main # if they are committed, this takes the baselines from main
          report-file: reports/evalsmith.xml
          html-report: reports/evalsmith.html
          comment: true

      - name: Keep the HTML report
        if: ${{ !cancelled() && steps.evals.outputs.html-report }}
        uses: actions/upload-artifact@v7
        with:
          name: evalsmith-report
          path: ${{ steps.evals.outputs.html-report }}

      - name: Publish the JUnit report
        if: ${{ !cancelled() && steps.evals.outputs.report-file }}
        uses: mikepenz/action-junit-report@v6
        with:
          report_paths: ${{ steps.evals.outputs.report-file }}
          annotate_only: true # needs no `checks: write`, so it works for forks too
