#include "suites/internal/generate/sweep_space.h"

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "support/spelling.h"

namespace gridmark::internal {
namespace {

absl::Status ApplySweptRange(const std::string& assignment, std::vector<SweepSpace>& spaces) {
  const size_t equals = assignment.find('=');
  if (equals == std::string::npos) return BadInput("expected KEY=LOW..HIGH or KEY=A,B");
  const std::string name(absl::StripAsciiWhitespace(assignment.substr(0, equals)));
  std::set<std::string> known;
  bool is_known = false;
  for (SweepSpace& space : spaces) {
    const std::string prefix = space.recipe->op + ".";
    const std::string key = name.starts_with(prefix) ? name.substr(prefix.size()) : name;
    for (SweepRange& range : space.ranges) {
      known.insert(name.find('.') == std::string::npos ? range.key : prefix + range.key);
      // `stride` stands for `stride_h`, which `stride_w` follows.
      if (range.key != key && range.key != key + "_h") continue;
      const absl::Status parsed = ParseSweptItems(SweptField(space.recipe->op, range.key),
                                                  assignment.substr(equals + 1), range);
      GM_RETURN_IF_ERROR(spaces.size() > 1 ? WithContext(space.recipe->op, parsed) : parsed);
      is_known = range.is_given = true;
    }
  }
  if (is_known) return absl::OkStatus();
  return BadInput(UnknownName("key", name, {known.begin(), known.end()}));
}

}  // namespace

absl::StatusOr<std::vector<SweepSpace>> MakeSweepSpaces(const std::string& op,
                                                        const std::vector<std::string>& ranges) {
  std::vector<SweepSpace> spaces;
  for (const SweepRecipe& recipe : SweepRecipes()) {
    if (op != "all" && op != recipe.op) continue;
    SweepSpace& space = spaces.emplace_back(SweepSpace{&recipe, {}});
    for (const SweepDefault& one : recipe.defaults) {
      const Field& field = SweptField(recipe.op, one.key);
      SweepRange& range = space.ranges.emplace_back(
          SweepRange{.key = one.key, .is_size = IsSweptSize(field), .follows = one.follows});
      if (*one.items != '\0') GM_RETURN_IF_ERROR(ParseSweptItems(field, one.items, range));
    }
  }
  if (spaces.empty()) {
    std::vector<std::string> known;
    for (const SweepRecipe& recipe : SweepRecipes()) known.emplace_back(recipe.op);
    known.emplace_back("all");
    return BadInput(UnknownName("operation", op, known));
  }
  for (const std::string& range : ranges)
    GM_RETURN_IF_ERROR(WithContext("--range " + range, ApplySweptRange(range, spaces)));
  return spaces;
}

const Operation& SweptOperation(const std::string& op) {
  return *std::ranges::find(Operations(), op, &Operation::name);
}

const Field& SweptField(const std::string& op, const std::string& key) {
  return *std::ranges::find(SweptOperation(op).fields, key, &Field::key);
}

}  // namespace gridmark::internal
