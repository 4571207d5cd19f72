#include "benchmarks/costs/timed_problems.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "absl/strings/numbers.h"
#include "support/csv.h"
#include "support/file.h"

namespace gridmark::codegen {
namespace {

enum Column {
  kBatch,
  kM,
  kN,
  kK,
  kType,
  kA,
  kB,
  kResultBytes,
  kEpilogueOps,
  kStyle,  // From here on they are the schedule's.
  kCluster,
  kTileM,
  kTileN,
  kTileK,
  kStages,
  kSplitK,
  kMicroseconds,
  kColumns
};

absl::StatusOr<TimedProblem> ReadRow(const std::vector<std::string>& cells,
                                     const Hardware& hardware) {
  if (cells.size() != kColumns) return BadInput("it needs ", kColumns, " cells");
  std::array<double, kColumns> numbers{};
  for (int i = 0; i < kColumns; ++i) {
    const bool is_word = i == kType || i == kA || i == kB || i == kStyle;
    if (!is_word && !absl::SimpleAtod(cells[i], &numbers[i]))
      return BadInput("'", cells[i], "' is no number");
  }
  const auto whole = [&](Column column) { return static_cast<int>(numbers[column]); };
  const std::optional<ElementType> type = ParseElementType(cells[kType]);
  const auto* style = std::ranges::find(kMatmulStyleNames, cells[kStyle]);
  if (!type || style == std::end(kMatmulStyleNames)) return BadInput("unknown type or style");

  MatmulProblem problem{.batch = whole(kBatch),
                        .m = whole(kM),
                        .n = whole(kN),
                        .k = whole(kK),
                        .type = *type,
                        .a_k_major = cells[kA] == "k",
                        .b_k_major = cells[kB] == "k",
                        .result_bytes = whole(kResultBytes),
                        .epilogue_ops = whole(kEpilogueOps)};
  const auto alignment = [&](Column pitch) {
    return std::gcd(whole(pitch) * ByteWidth(*type), kCacheLineBytes);
  };
  problem.a_alignment = alignment(problem.a_k_major ? kK : kM);
  problem.b_alignment = alignment(problem.b_k_major ? kK : kN);
  problem.result_alignment =
      std::gcd(problem.m == 1 ? 0 : whole(kN) * problem.result_bytes, kCacheLineBytes);
  problem.has_plain_rows = problem.m == 1 ? problem.b_k_major : problem.a_k_major;

  MatmulSchedule schedule(ChoosePath(hardware, *type, {}),
                          static_cast<MatmulStyle>(style - std::begin(kMatmulStyleNames)));
  schedule.cluster = whole(kCluster);
  schedule.tile_m = whole(kTileM);
  schedule.tile_n = whole(kTileN);
  schedule.tile_k = whole(kTileK);
  schedule.stages = whole(kStages);
  schedule.split_k = whole(kSplitK);
  return TimedProblem{problem, {{schedule, numbers[kMicroseconds]}}};
}

}  // namespace

absl::StatusOr<std::vector<TimedProblem>> ReadTimedProblems(const std::filesystem::path& path,
                                                            const Hardware& hardware) {
  GM_ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  CsvReader reader(text, ',');
  std::vector<std::string> cells;
  GM_RETURN_IF_ERROR(reader.Next(cells).status());  // The header.
  std::map<std::vector<std::string>, size_t> numbers;
  std::vector<TimedProblem> problems;
  while (true) {
    GM_ASSIGN_OR_RETURN(const bool has_row, reader.Next(cells));
    if (!has_row) break;
    const absl::StatusOr<TimedProblem> row = ReadRow(cells, hardware);
    GM_RETURN_IF_ERROR(WithContext(absl::StrCat(path.string(), ":", reader.line()), row.status()));
    cells.resize(kStyle);
    const auto [known, is_new] = numbers.try_emplace(cells, problems.size());
    if (is_new) problems.push_back({row->problem, {}});
    problems[known->second].schedules.push_back(row->schedules.front());
  }
  for (TimedProblem& timed : problems)
    std::ranges::sort(timed.schedules, {}, &TimedSchedule::microseconds);
  return problems;
}

}  // namespace gridmark::codegen
