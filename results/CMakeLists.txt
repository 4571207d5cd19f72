find_package(Boost REQUIRED CONFIG)
find_library(GRIDMARK_SQLITE libsqlite3.a REQUIRED)
set(SQLite3_LIBRARY "${GRIDMARK_SQLITE}")
find_package(SQLiteCpp REQUIRED)

gridmark_library(results
  SOURCES
    compare/by_model.cc
    compare/compare.cc
    compare/compare_json.cc
    compare/compare_junit.cc
    compare/compare_markdown.cc
    compare/compare_table.cc
    compare/explained.cc
    compare/explained_markdown.cc
    compare/internal/causes.cc
    compare/internal/differences.cc
    compare/internal/estimate_rounds.cc
    compare/internal/estimate_runs.cc
    compare/internal/gate.cc
    compare/internal/judge.cc
    compare/internal/pairs.cc
    compare/internal/programs.cc
    compare/internal/ratio_noise.cc
    compare/internal/wording.cc
    compare/internal/workloads.cc
    compare/internal/workloads_output.cc
    compare/min_effect.cc
    compare/noise.cc
    compare/why_report.cc
    convert/csv.cc
    convert/export.cc
    convert/google_benchmark.cc
    convert/import.cc
    convert/internal/importing.cc
    convert/internal/metric_unit.cc
    convert/iree.cc
    convert/nvbench.cc
    convert/pytest_benchmark.cc
    convert/pytorch.cc
    convert/trackers.cc
    history/baseline.cc
    history/card_offsets.cc
    history/change_points.cc
    history/csv_series.cc
    history/history.cc
    history/history_changes.cc
    history/history_changes_json.cc
    history/history_changes_markdown.cc
    history/history_changes_news.cc
    history/history_changes_table.cc
    history/history_db.cc
    history/internal/change_writer.cc
    history/internal/drifts.cc
    history/internal/exact_findings.cc
    history/internal/history_tables.cc
    history/internal/known_steps.cc
    history/internal/modes.cc
    history/internal/series_keys.cc
    history/internal/run_window.cc
    history/internal/series_table.cc
    history/internal/split.cc
    history/internal/steps.cc
    history/internal/store/aliases.cc
    history/internal/store/entry_writer.cc
    history/internal/store/follow_repository.cc
    history/internal/store/git.cc
    history/internal/store/history_reader.cc
    history/internal/store/lineage.cc
    history/internal/store/listing.cc
    history/internal/store/main_branch.cc
    history/internal/store/numbers.cc
    history/internal/store/packing.cc
    history/internal/store/point_table.cc
    history/internal/store/record_block.cc
    history/internal/store/record_table.cc
    history/internal/store/removal.cc
    history/internal/store/schema.cc
    history/internal/swings.cc
    history/internal/time_findings.cc
    history/internal/track.cc
    history/internal/undoings.cc
    history/leaderboard.cc
    history/repository.cc
    markdown.cc
    internal/number_column.cc
    outcome.cc
    report/analysis.cc
    report/causes_page.cc
    report/detail_json.cc
    report/internal/change_list.cc
    report/internal/explanations.cc
    report/internal/latest.cc
    report/internal/spark.cc
    report/internal/track.cc
    report/internal/trends.cc
    report/report.cc
    report/summary_json.cc
    statistics.cc
    timestamp.cc
  DEPS gridmark_device_specs
  PRIVATE_DEPS Boost::headers SQLiteCpp "${GRIDMARK_RE2}" "${GRIDMARK_ZSTD}")

find_file(GRIDMARK_CHART_JS chart.min.js PATHS /usr/share/javascript/chart.js REQUIRED
  DOC "Chart.js 3, which the dashboard embeds")
file(GLOB page_files CONFIGURE_DEPENDS report/page/*)
gridmark_resources(report ${page_files} "${GRIDMARK_CHART_JS}")
gridmark_embed(gridmark_results CausesPageFiles results/report/internal/page_parts.h
  ../page/index.html
  ../page/style.css
  ../page/data.js
  ../page/format.js
  ../page/elements.js
  ../page/cause.js
  ../page/causes_main.js)
