# The whole loop, as a reusable workflow. Copy it to .github/workflows, and gridmark_ci.py to ci/.
# Gridmark's docs/ci.md shows how to call it. Each GPU runner is labelled with its device's name.
name: Gridmark

on:
  workflow_call:
    inputs:
      suite: {type: string, default: suite.toml}
      preset: {type: string, default: nightly}
      shards: {type: number, default: 1}
      build:
        description: The shell command that builds the compiler under test
        type: string
        default: ""
      host:
        description: The labels, as JSON, of a runner with no GPU that has Gridmark, Git and Python
        type: string
        default: '["self-hosted", "gridmark-build"]'
      wait-minutes:
        description: How long the report waits for the slowest device
        type: number
        default: 120
      import-cache:
        description: Once, move an earlier release's history out of the Actions cache
        type: boolean
        default: false

env:
  GM_SUITE: ${{ inputs.suite }}
  GM_PRESET: ${{ inputs.preset }}
  GM_MAIN: ${{ github.event.repository.default_branch }}
  GM_ON_MAIN: ${{ github.ref == format('refs/heads/{0}', github.event.repository.default_branch) }}
  GM_REQUEST: ${{ github.event.pull_request.number }}
  GM_HEAD: ${{ github.event.pull_request.head.sha }}
  GM_URL: ${{ github.server_url }}/${{ github.repository }}
  GM_API: ${{ github.api_url }}
  GM_PROJECT: repos/${{ github.repository }}

# The jobs that write name no permissions, and so have those that the caller gives.
jobs:
  # A fork's code would run on your own machines. Each of its pushes needs the label anew.
  # A fork can edit this file, so also make GitHub ask for approval of forks' workflows.
  guard:
    runs-on: ubuntu-latest
    permissions: {}
    steps:
      - name: Keep forks off self-hosted runners
        if: >-
          github.event_name == 'pull_request_target' ||
          (github.event.pull_request && github.event.pull_request.head.repo.full_name != github.repository &&
          !(github.event.action == 'labeled' && github.event.label.name == 'run-gridmark'))
        run: |
          echo "::error::A fork is measured only on pull_request, when a reviewer adds the label run-gridmark."
          exit 1

  compile:
    needs: guard
    runs-on: ${{ fromJSON(inputs.host) }}
    permissions: {contents: read}
    outputs:
      matrix: ${{ steps.build.outputs.matrix }}
    steps:
      - uses: actions/checkout@v4
        with: {fetch-depth: 0, persist-credentials: false}
      - name: Build both commits, and compare their code
        id: build
        env:
          GM_BUILD: ${{ inputs.build }}
          GM_SHARDS: ${{ inputs.shards }}
          # A pull request is checked out merged, so its first parent is the base.
          GM_BASE: ${{ github.event.pull_request && 'HEAD^' || env.GM_ON_MAIN == 'true' && github.event.before || '' }}
        run: |
          python3 ci/gridmark_ci.py build
          echo "matrix=$(cat gridmark-ci/matrix.json)" >> "$GITHUB_OUTPUT"
          tar cf gridmark-ci.tar gridmark-ci
      - uses: actions/upload-artifact@v4
        with: {name: bundles, path: gridmark-ci.tar, overwrite: true}

  measure:
    name: measure ${{ matrix.name }}
    needs: compile
    if: needs.compile.outputs.matrix != ''
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.compile.outputs.matrix) }}
    runs-on: [self-hosted, "${{ matrix.device }}"]
    permissions: {}
    steps:
      - run: rm -rf gridmark-ci gridmark-records
      - uses: actions/download-artifact@v4
        with: {name: bundles}
      - name: Measure
        env:
          DEVICE: ${{ matrix.device }}
          SHARD: ${{ matrix.shard }}
        run: tar xf gridmark-ci.tar && sh gridmark-ci/measure.sh "$DEVICE" "$SHARD"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: records-${{ matrix.name }}
          path: gridmark-records/
          overwrite: true

  # `needs: measure` would wait a day for a runner that is offline.
  wait:
    needs: compile
    runs-on: ubuntu-latest
    permissions: {actions: read}
    outputs:
      late: ${{ steps.wait.outputs.late }}
    steps:
      - name: Wait
        id: wait
        if: needs.compile.outputs.matrix != ''
        env:
          GH_TOKEN: ${{ github.token }}
          MATRIX: ${{ needs.compile.outputs.matrix }}
          MINUTES: ${{ inputs.wait-minutes }}
        run: |
          wanted=$(jq '.include | length' <<< "$MATRIX")
          ended='[.jobs[] | select((.name | test("(^|/ )measure ")) and .status == "completed")] | length'
          until [ "$(gh run view "$GITHUB_RUN_ID" --repo "$GITHUB_REPOSITORY" --json jobs --jq "$ended")" = "$wanted" ]; do
            if [ "$SECONDS" -ge $((60 * MINUTES)) ]; then
              echo "::warning::Some devices have not reported"
              echo "late=true" >> "$GITHUB_OUTPUT"
              break
            fi
            sleep 30
          done

  # It has no `concurrency`, which would cancel a waiting commit when the next one comes.
  report:
    needs: wait
    runs-on: ${{ fromJSON(inputs.host) }}
    steps:
      - uses: actions/checkout@v4
        with: {fetch-depth: 0, persist-credentials: false}
      - uses: actions/download-artifact@v4
        with: {name: bundles}
      - uses: actions/download-artifact@v4
        with: {pattern: records-*, path: gridmark-records, merge-multiple: true}
      - uses: actions/cache/restore@v4
        if: inputs.import-cache && env.GM_ON_MAIN == 'true'
        with: {path: history, key: gridmark-import, restore-keys: gridmark-, fail-on-cache-miss: true}
      - name: Import the cache's history, or fail until import-cache is removed
        if: inputs.import-cache && env.GM_ON_MAIN == 'true'
        env: {GM_TOKEN: "${{ github.token }}"}
        run: python3 ci/gridmark_ci.py start history/history.db
      - name: Report
        if: ${{ !cancelled() }}
        env: {GM_TOKEN: "${{ github.token }}"}
        run: tar xf gridmark-ci.tar && python3 ci/gridmark_ci.py report

  # The same again, for the devices that reported after `wait-minutes`.
  report-late:
    needs: [measure, wait, report]
    if: ${{ !cancelled() && needs.wait.outputs.late == 'true' }}
    runs-on: ${{ fromJSON(inputs.host) }}
    steps:
      - uses: actions/checkout@v4
        with: {fetch-depth: 0, persist-credentials: false}
      - uses: actions/download-artifact@v4
        with: {name: bundles}
      - uses: actions/download-artifact@v4
        with: {pattern: records-*, path: gridmark-records, merge-multiple: true}
      - name: Report
        env: {GM_TOKEN: "${{ github.token }}"}
        run: tar xf gridmark-ci.tar && python3 ci/gridmark_ci.py report

  # One at a time. Nothing is lost if a waiting one is cancelled: the next reads the whole history.
  publish:
    needs: report
    if: >-
      !cancelled() && needs.report.result != 'skipped' &&
      github.ref == format('refs/heads/{0}', github.event.repository.default_branch)
    runs-on: ${{ fromJSON(inputs.host) }}
    concurrency: gridmark-publish
    environment: github-pages
    steps:
      - uses: actions/checkout@v4
        with: {fetch-depth: 0, persist-credentials: false}
      - name: Open an issue for each new regression
        env: {GM_TOKEN: "${{ github.token }}"}
        run: python3 ci/gridmark_ci.py announce
      - name: Write the dashboard
        id: dashboard
        if: ${{ !cancelled() }}
        env: {GM_TOKEN: "${{ github.token }}"}
        run: python3 ci/gridmark_ci.py dashboard gridmark-dashboard
      - uses: actions/upload-pages-artifact@v3
        if: ${{ !cancelled() && steps.dashboard.outcome == 'success' }}
        with: {path: gridmark-dashboard}
      - uses: actions/deploy-pages@v4
        if: ${{ !cancelled() && steps.dashboard.outcome == 'success' }}
