# Only measures main, and leaves the records as an artifact. gridmark.yml also judges and keeps them.
# Do not add pull_request: it would run the code of forks on your own machines.
name: Benchmarks

on:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

env:
  SUITE: suite.toml
  PRESET: nightly
  GM_BUILD: ""  # The shell command that builds the compiler under test.

jobs:
  compile:
    # A host with Gridmark in its PATH. Give no GPU host this label, or compiles would disturb it.
    runs-on: [self-hosted, gridmark-build]
    outputs:
      matrix: ${{ steps.plan.outputs.matrix }}
    steps:
      - uses: actions/checkout@v4
      - name: Build the compiler
        run: bash -e -o pipefail -c "$GM_BUILD"
      - name: Check the suite against its lock
        run: gridmark check "$SUITE"
      - name: Plan the jobs
        id: plan
        run: |
          matrix=$(gridmark list "$SUITE" --preset "$PRESET" --format github --shards 2)
          echo "matrix=$matrix" >> "$GITHUB_OUTPUT"
      - name: Compile
        run: gridmark compile "$SUITE" --preset "$PRESET" -o bundle
      # A case that does not compile fails this job, and the others are still measured.
      - name: Pack the bundle with its runner
        if: ${{ !cancelled() && steps.plan.outcome == 'success' }}
        run: |
          cp "$(command -v gridmark-run)" .
          tar czf bundle.tar.gz bundle gridmark-run
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() && steps.plan.outcome == 'success' }}
        with:
          name: bundle
          path: bundle.tar.gz

  measure:
    name: ${{ matrix.name }}
    needs: compile
    if: ${{ !cancelled() && needs.compile.outputs.matrix != '' }}
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.compile.outputs.matrix) }}
    # Label each GPU host with its device's name.
    runs-on: [self-hosted, "${{ matrix.device }}"]
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: bundle
      - name: Measure
        env:
          DEVICE: ${{ matrix.device }}
          SHARD: ${{ matrix.shard }}
          NAME: ${{ matrix.name }}
        run: |
          rm -rf bundle records
          tar xzf bundle.tar.gz
          ./gridmark-run bundle --device "$DEVICE" --shard "$SHARD" -o "records/$NAME.jsonl"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: records-${{ matrix.name }}
          path: records/

  collect:
    needs: [compile, measure]
    if: ${{ !cancelled() && needs.compile.outputs.matrix != '' }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/download-artifact@v4
        with:
          pattern: records-*
          path: records
          merge-multiple: true
      - name: Join the records, and name the jobs that measured nothing
        env:
          MATRIX: ${{ needs.compile.outputs.matrix }}
        run: |
          status=0
          while read -r name; do
            file="records/$name.jsonl"
            if [ -f "$file" ]; then cat "$file" >> records.jsonl; fi
            if ! jq -se 'any(.kind == "run" and .status == "ok")' "$file" > /dev/null 2>&1; then
              echo "::error::$name measured nothing"
              status=1
            fi
          done < <(jq -r '.include[].name' <<< "$MATRIX")
          exit "$status"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: all-records
          path: records.jsonl
