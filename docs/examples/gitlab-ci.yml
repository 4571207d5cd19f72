# The whole loop on GitLab. Copy it to .gitlab-ci.yml or include it there, and copy gridmark_ci.py
# to ci/. Gridmark's docs/ci.md says which runners and which token it needs.
variables:
  GM_SUITE: suite.toml
  GM_PRESET: nightly
  GM_BUILD: make  # Builds the compiler under test.

.gridmark:
  tags: [gridmark-build]
  variables:
    GIT_DEPTH: "0"
    GM_MAIN: $CI_DEFAULT_BRANCH
    GM_URL: $CI_PROJECT_URL
    GM_API: $CI_API_V4_URL
    GM_PROJECT: projects/$CI_PROJECT_ID
  rules:
    # No fork, whose code would run on your own machines. A fork can edit this file, so also turn
    # off the project's ci_allow_fork_pipelines_to_run_in_parent_project.
    - if: $CI_MERGE_REQUEST_IID && $CI_MERGE_REQUEST_SOURCE_PROJECT_ID == $CI_PROJECT_ID
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      variables: {GM_ON_MAIN: "true"}

compile:
  extends: .gridmark
  script:
    # Only a pipeline for merged results has the first, and only one for a merge request the second.
    - export GM_BASE="${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-${CI_MERGE_REQUEST_DIFF_BASE_SHA:-$CI_COMMIT_BEFORE_SHA}}"
    - python3 ci/gridmark_ci.py build
  artifacts: {paths: [gridmark-ci/], expire_in: 1 week}

measure:
  extends: .gridmark
  needs: [compile]
  parallel:
    matrix:
      # The suite's devices. Each GPU runner is tagged with its device's name.
      - DEVICE: [cpu]
        SHARD: ["0"]  # With two shards: ["0", "1"], and SHARDS below is 2.
  tags: [$DEVICE]
  variables: {GIT_STRATEGY: empty, SHARDS: "1"}
  script:
    - sh gridmark-ci/measure.sh "$DEVICE" "$SHARD/$SHARDS"
  allow_failure: true  # The report fails, and names what is missing.
  artifacts: {paths: [gridmark-records/], when: always, expire_in: 1 week}

# Scope the variable GM_TOKEN to the environment gridmark, so that builds and kernels never see it.
report:
  extends: .gridmark
  needs: [compile, measure]
  environment: {name: gridmark, action: access}
  script:
    - export GM_REQUEST="$CI_MERGE_REQUEST_IID" GM_HEAD="${CI_MERGE_REQUEST_SOURCE_BRANCH_SHA:-$CI_COMMIT_SHA}"
    - python3 ci/gridmark_ci.py report

pages:
  extends: .gridmark
  needs: [{job: report, artifacts: false}]
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      when: always
  resource_group: gridmark-publish
  environment: {name: gridmark, action: access}
  script:
    - python3 ci/gridmark_ci.py announce
    - python3 ci/gridmark_ci.py dashboard public
  artifacts: {paths: [public]}
