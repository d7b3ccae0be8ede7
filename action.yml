name: evalsmith
description: Gate a change on retrieval quality, agent tool calls and prompt regressions.
branding:
  icon: check-circle
  color: green

inputs:
  config:
    description: The suite file.
    default: evalsmith.yaml
  fail-under:
    description: Minimums, one metric=value a line. Each replaces the suite's gate of that name.
    default: ""
  max-drop:
    description: The largest falls from the baseline that pass, one metric=value a line.
    default: ""
  against:
    description: A git revision, such as origin/main, to take the baselines from. It is fetched.
    default: ""
  report-file:
    description: Where to write a report.
    default: ""
  report-format:
    description: markdown, json, junit, html or csv. By default, as report-file ends, or markdown.
    default: ""
  html-report:
    description: Where to write the HTML report.
    default: ""
  upload-summary:
    description: Add the Markdown report to the job summary.
    default: "true"
  comment:
    description: Keep the Markdown report in one comment on the pull request.
    default: "false"
  github-token:
    description: The token that writes the comment. It needs write access to pull requests.
    default: ${{ github.token }}

outputs:
  verdict:
    description: pass or fail. An invalid suite gives fail.
    value: ${{ steps.evalsmith.outputs.verdict }}
  failed-gates:
    description: How many gates failed.
    value: ${{ steps.evalsmith.outputs.failed-gates }}
  metrics:
    description: The retrieval metrics, as a JSON object.
    value: ${{ steps.evalsmith.outputs.metrics }}
  mrr:
    description: The mean reciprocal rank.
    value: ${{ steps.evalsmith.outputs.mrr }}
  tool-calls:
    description: The share of expected tool calls that agent.trace matched.
    value: ${{ steps.evalsmith.outputs.tool-calls }}
  agent-pass-rate:
    description: The share of the agent's trials that pass.
    value: ${{ steps.evalsmith.outputs.agent-pass-rate }}
  answer-pass-rate:
    description: The share of a RAG pipeline's answers that pass.
    value: ${{ steps.evalsmith.outputs.answer-pass-rate }}
  prompt-pass-rate:
    description: The share of golden cases that the candidate passes.
    value: ${{ steps.evalsmith.outputs.prompt-pass-rate }}
  prompt-regressions:
    description: How many golden cases regressed.
    value: ${{ steps.evalsmith.outputs.prompt-regressions }}
  winner:
    description: The config with the highest mean, whether or not its lead is conclusive.
    value: ${{ steps.evalsmith.outputs.winner }}
  report-file:
    description: The path of the report, if one was written.
    value: ${{ steps.evalsmith.outputs.report-file }}
  html-report:
    description: The path of the HTML report, if one was written.
    value: ${{ steps.evalsmith.outputs.html-report }}

runs:
  using: composite
  steps:
    - uses: astral-sh/setup-uv@bec219d24cd3e171d82865faccec33120bb574f4 # v10.1.0
      with:
        version: "0.14.0"
        enable-cache: false
        ignore-empty-workdir: true
        add-problem-matchers: false

    - id: evalsmith
      shell: bash
      env:
        INPUT_CONFIG: ${{ inputs.config }}
        INPUT_FAIL_UNDER: ${{ inputs.fail-under }}
        INPUT_MAX_DROP: ${{ inputs.max-drop }}
        INPUT_AGAINST: ${{ inputs.against }}
        INPUT_REPORT_FILE: ${{ inputs.report-file }}
        INPUT_REPORT_FORMAT: ${{ inputs.report-format }}
        INPUT_HTML_REPORT: ${{ inputs.html-report }}
        INPUT_UPLOAD_SUMMARY: ${{ inputs.upload-summary }}
        INPUT_COMMENT: ${{ inputs.comment }}
        INPUT_GITHUB_TOKEN: ${{ inputs.github-token }}
        # The legs of a matrix share GITHUB_JOB, and each needs a comment of its own.
        EVALSMITH_MATRIX: ${{ toJSON(matrix) }}
        PYTHONPATH: ""
      # Installed from the Action's own folder, where the caller's project has no say.
      run: |
        venv="$RUNNER_TEMP/evalsmith-venv"
        (
          cd "$GITHUB_ACTION_PATH"
          uv venv --quiet --no-config --no-project --clear --python '>=3.11,<3.15' "$venv"
          uv pip install --quiet --no-config --python "$venv" --requirements requirements/runtime.txt --editable .
        )
        scripts="$venv/bin"
        if [[ $RUNNER_OS == Windows ]]; then scripts="$venv/Scripts"; fi
        "$scripts/evalsmith-action"
