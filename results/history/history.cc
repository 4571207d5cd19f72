#include "results/history/history.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "results/outcome.h"
#include "support/hash.h"

namespace gridmark {

std::string SetupOf(const Record& record) {
  const std::string& product = record.device.product;
  const std::string method = MethodOf(record);
  return absl::StrCat(product, product.empty() || method.empty() ? "" : ", ", method);
}

uint32_t CodeOf(const Record& record) {
  if (record.binary_hash.empty()) return 0;
  return std::max<uint32_t>(1, std::stoul(Sha256Hex(record.binary_hash).substr(0, 8), nullptr, 16));
}

uint32_t CodeIn(const History& history, const Record& record) {
  const auto first = history.first_binaries.find(CodeKeyOf(record));
  return first == history.first_binaries.end() ? CodeOf(record) : first->second;
}

int64_t CodeKeyOf(const Record& record) {
  if (record.code_hash.empty() || record.binary_hash.empty()) return 0;
  return 1 + std::stoll(Sha256Hex(record.code_hash).substr(0, 14), nullptr, 16);
}

std::vector<const Point*> TimedPoints(const Series& series, int setup, int end) {
  std::vector<const Point*> points;
  for (const Point& point : series.points) {
    if (point.value > 0 && point.setup == setup && point.commit < end) points.push_back(&point);
  }
  return points;
}

std::vector<double> ValuesOf(const std::vector<const Point*>& points) {
  std::vector<double> values(points.size());
  std::ranges::transform(points, values.begin(), &Point::value);
  return values;
}

void SortCommits(History& history) {
  const std::vector<Commit> commits = history.commits;
  std::vector<int> order(commits.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int i) { return std::pair(commits[i].time, i); });
  const auto is_placed = [&](int i) { return commits[i].position >= 0; };
  std::vector<int> placed;
  std::ranges::copy_if(order, std::back_inserter(placed), is_placed);
  std::ranges::sort(placed, {}, [&](int i) { return std::pair(commits[i].position, i); });

  std::vector<int> new_index(commits.size());
  auto next_placed = placed.begin();
  for (size_t i = 0; i < order.size(); ++i) {
    const int old_index = is_placed(order[i]) ? *next_placed++ : order[i];
    history.commits[i] = commits[old_index];
    new_index[old_index] = static_cast<int>(i);
  }
  for (Series& series : history.series) {
    for (std::vector<Point>* points : {&series.points, &series.other_cards}) {
      for (Point& point : *points) point.commit = new_index[point.commit];
      std::ranges::sort(*points, {}, &Point::commit);
    }
  }
}

}  // namespace gridmark
