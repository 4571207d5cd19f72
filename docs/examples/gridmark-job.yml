# Runs one job of `gridmark launch --on github` or `gridmark submit --on github`.
# Copy it to .github/workflows. The runners need Gridmark in their PATH.
# It runs the commit that it is given on your own machines, so never give it a fork's unread code.
name: Gridmark job
run-name: ${{ inputs.name }}

on:
  workflow_dispatch:
    inputs:
      name: {description: The title by which Gridmark finds this run, required: true}
      runner: {description: The runner's labels as JSON, required: true}
      job: {description: The job's number, required: true}
      payload: {description: The jobs as a tar.gz in base64, required: true}
      commit: {description: The commit to check out in place of the ref's tip, required: false}

permissions:
  contents: read

jobs:
  job:
    runs-on: ${{ fromJSON(inputs.runner) }}
    steps:
      - uses: actions/checkout@v4
        with:
          ref: ${{ inputs.commit }}
          persist-credentials: false
      - name: Run
        env:
          JOB: ${{ inputs.job }}
          # The repository's variable of this name may hold the command that builds the compiler.
          GM_BUILD: ${{ vars.GM_BUILD }}
        # The payload is read from the event, since the log would show a variable.
        run: |
          bash -e -o pipefail -c "$GM_BUILD"
          rm -rf "$RUNNER_TEMP/payload" "$RUNNER_TEMP/results"
          mkdir "$RUNNER_TEMP/payload"
          cd "$RUNNER_TEMP/payload"
          jq -r .inputs.payload "$GITHUB_EVENT_PATH" | base64 -d | tar xz
          sh "jobs/$JOB.sh" "$RUNNER_TEMP/results"
      - uses: actions/upload-artifact@v4
        if: ${{ always() }}
        with:
          name: results
          path: ${{ runner.temp }}/results
