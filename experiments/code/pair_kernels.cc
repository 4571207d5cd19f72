#include "experiments/code/pair_kernels.h"

#include <re2/re2.h>

#include <algorithm>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"

namespace gridmark {
namespace {

// Kernels with other names and other code pair only if they are this large, and this alike.
constexpr int64_t kLeastTellingSize = 100;
constexpr double kLeastLikeness = 0.9;
// Beyond this, the kernels of one name pair in their order.
constexpr size_t kMostCandidatePairs = 4'000'000;

// Pairs what two lists have in common, in several passes with weaker and weaker signs.
template <typename T>
class Matcher {
 public:
  // An empty key pairs with nothing, and so does a negative score.
  using Key = std::function<std::string(int side, const T&)>;
  using Score = std::function<double(const T& base, const T& next)>;

  Matcher(absl::Span<const T> base, absl::Span<const T> next)
      : items_{base, next}, partners_{Partners(base.size()), Partners(next.size())} {}

  // Among the unpaired items of one key, the highest scores pair first, and equal ones in order.
  void Pass(const Key& key, const Score& score) {
    std::map<std::string, std::array<std::vector<size_t>, 2>> buckets;
    for (const int side : {0, 1}) {
      for (size_t i = 0; i < items_[side].size(); ++i) {
        if (!partners_[side][i]) buckets[key(side, items_[side][i])][side].push_back(i);
      }
    }
    buckets.erase("");
    for (const auto& [name, members] : buckets) {
      const auto& [base, next] = members;
      const bool tries_all = base.size() * next.size() <= kMostCandidatePairs;
      std::vector<std::tuple<double, size_t, size_t>> candidates;
      for (size_t i = 0; i < base.size(); ++i) {
        for (size_t j = tries_all ? 0 : i;
             j < (tries_all ? next.size() : std::min(i + 1, next.size())); ++j) {
          if (const double value = score(items_[0][base[i]], items_[1][next[j]]); value >= 0)
            candidates.emplace_back(-value, base[i], next[j]);
        }
      }
      std::ranges::sort(candidates);
      for (const auto& [value, i, j] : candidates) {
        if (partners_[0][i] || partners_[1][j]) continue;
        partners_[0][i] = j;
        partners_[1][j] = i;
      }
    }
  }

  std::vector<PairedPositions> Pairs() const {
    std::vector<PairedPositions> pairs;
    pairs.reserve(items_[1].size());
    for (size_t i = 0; i < items_[1].size(); ++i) pairs.push_back({partners_[1][i], i});
    for (size_t i = 0; i < items_[0].size(); ++i) {
      if (!partners_[0][i]) pairs.push_back({i, std::nullopt});
    }
    return pairs;
  }

 private:
  using Partners = std::vector<std::optional<size_t>>;

  std::array<absl::Span<const T>, 2> items_;
  std::array<Partners, 2> partners_;
};

// The share of their instructions that two kernels have in common, by class.
double LikenessOfCode(const KernelProfile& base, const KernelProfile& next) {
  int64_t common = 0;
  for (size_t i = 0; i < kInstructionClasses; ++i)
    common += std::min(base.mix.counts[i], next.mix.counts[i]);
  return common / static_cast<double>(std::max({base.mix.total, next.mix.total, int64_t{1}}));
}

double LikenessOfTraits(const std::set<std::string>& base, const std::set<std::string>& next) {
  size_t common = 0;
  for (auto a = base.begin(), b = next.begin(); a != base.end() && b != next.end();) {
    const int order = a->compare(*b);
    common += order == 0;
    if (order <= 0) ++a;
    if (order >= 0) ++b;
  }
  return common / static_cast<double>(std::max<size_t>(1, base.size() + next.size() - common));
}

// What a kernel was asked to be outweighs what it became, which is what may have changed.
double Likeness(const KernelProfile& base, const KernelProfile& next) {
  constexpr double kWeightOfTraits = 20;
  const auto grid = [](const KernelProfile& k) {
    return k.launches.empty() ? nullptr : &k.launches[0];
  };
  const KernelLaunch* before = grid(base);
  const KernelLaunch* after = grid(next);
  const int launch = before == nullptr || after == nullptr
                         ? 0
                         : (before->grid == after->grid) + (before->block == after->block) +
                               (before->shared_bytes == after->shared_bytes);
  return kWeightOfTraits * LikenessOfTraits(base.traits, next.traits) + launch +
         (base.machine.parameter_bytes == next.machine.parameter_bytes) +
         LikenessOfCode(base, next);
}

// Without the serial numbers that graph compilers give, and a C++ function's template arguments and
// parameters.
std::string FamilyOf(const KernelProfile& kernel) {
  static const RE2 kVarying(R"([<(].*|_\d+\b|dispatch_\d+)", RE2::Latin1);
  std::string name = absl::StrReplaceAll(kernel.name, {{"(anonymous namespace)", ""}});
  RE2::GlobalReplace(&name, kVarying, "");
  return name;
}

// The names of a compile config and of a compiler follow those: "gemm sm_90a/splitk by iree".
std::string ModelAndTarget(std::string generation) {
  static const RE2 kRest(R"((/[^ ]*)?( by [^ ]+)?$)", RE2::Latin1);
  RE2::Replace(&generation, kRest, "");
  return generation;
}

// Not so for a file of kernels that was only compiled. IREE's runtime keeps its launches to itself.
bool IsLaunchedByBundle(const KernelProfile& kernel) {
  return kernel.launches.empty() ? !kernel.group.empty() : !kernel.launches[0].arguments.empty();
}

bool HasMadeUpName(const KernelProfile& kernel) {
  static const RE2 kMadeUp("^triton_|fusion|dispatch_", RE2::Latin1);
  return IsLaunchedByBundle(kernel) || kernel.time_ns || RE2::PartialMatch(kernel.name, kMadeUp);
}

// The built-in compiler's copies and sums around a product name its operations, but do other work.
bool IsAuxiliary(const KernelProfile& kernel) {
  static const RE2 kAuxiliary(R"((pack|split_sum|clear)_\d+)", RE2::Latin1);
  return IsLaunchedByBundle(kernel) && RE2::FullMatch(kernel.name, kAuxiliary);
}

std::vector<SideCompilation> GroupsOf(absl::Span<const KernelProfile> kernels) {
  std::vector<SideCompilation> groups;
  std::set<std::string> seen;
  for (const KernelProfile& kernel : kernels) {
    if (seen.insert(kernel.group_id).second)
      groups.push_back({.id = kernel.group_id, .name = kernel.group});
  }
  return groups;
}

// A key for each side's groups, which partners share. If there are no partners, all is one group.
std::array<std::map<std::string, std::string>, 2> KeysOfGroups(
    absl::Span<const KernelProfile> base, absl::Span<const KernelProfile> next) {
  const std::array groups = {GroupsOf(base), GroupsOf(next)};
  const std::vector<PairedPositions> pairs = PairGroups(groups[0], groups[1]);
  const bool has_partners =
      std::ranges::any_of(pairs, [](const auto& pair) { return pair[0] && pair[1]; });
  std::array<std::map<std::string, std::string>, 2> keys;
  for (size_t i = 0; i < pairs.size(); ++i) {
    for (const int side : {0, 1}) {
      if (pairs[i][side])
        keys[side][groups[side][*pairs[i][side]].id] = absl::StrCat(has_partners ? i : 0);
    }
  }
  return keys;
}

}  // namespace

std::vector<PairedPositions> PairGroups(const std::vector<SideCompilation>& base,
                                        const std::vector<SideCompilation>& next) {
  Matcher<SideCompilation> matcher(base, next);
  const auto any = [](const SideCompilation&, const SideCompilation&) { return 0.0; };
  matcher.Pass([](int, const SideCompilation& one) { return "#" + one.id; }, any);
  matcher.Pass([](int, const SideCompilation& one) { return one.name; }, any);
  matcher.Pass([](int, const SideCompilation& one) { return ModelAndTarget(one.name); }, any);
  return matcher.Pairs();
}

std::vector<PairedPositions> PairKernels(absl::Span<const KernelProfile> base,
                                         absl::Span<const KernelProfile> next) {
  using K = const KernelProfile&;
  using Sign = std::string (*)(K);
  const Sign name = [](K k) { return k.machine.name; };
  const Sign file = [](K k) { return k.file; };
  const Sign code = [](K k) { return k.hash; };
  const Sign sources = [](K k) { return absl::StrJoin(k.sources, "\n"); };
  const Sign processor = [](K k) { return k.machine.processor; };
  const Sign made_up = [](K k) { return std::string(HasMadeUpName(k) ? "yes" : ""); };
  const Sign mangled = [](K k) { return std::string(k.name != k.machine.name ? "yes" : ""); };
  const Sign is_main = [](K k) { return std::string(IsAuxiliary(k) ? "" : "yes"); };
  const auto groups = KeysOfGroups(base, next);
  Matcher<KernelProfile> matcher(base, next);
  const auto pass = [&](const std::vector<Sign>& signs,
                        const Matcher<KernelProfile>::Score& score) {
    const auto key = [&](int side, K kernel) {
      std::string joined = absl::StrCat(groups[side].at(kernel.group_id), " ",
                                        static_cast<int>(kernel.machine.backend));
      for (const Sign sign : signs) {
        const std::string part = sign(kernel);
        if (part.empty()) return std::string();
        absl::StrAppend(&joined, " ", part.size(), " ", part);
      }
      return joined;
    };
    matcher.Pass(key, score);
  };
  pass({file, name, processor}, Likeness);
  pass({name, code}, Likeness);
  pass({made_up, FamilyOf, code}, Likeness);
  pass({sources, FamilyOf}, Likeness);
  pass({name, processor}, Likeness);
  pass({name}, Likeness);
  pass({code}, Likeness);
  pass({made_up, FamilyOf}, Likeness);
  pass({sources, is_main}, Likeness);
  pass({mangled, FamilyOf},
       [](K a, K b) { return LikenessOfCode(a, b) >= kLeastLikeness ? Likeness(a, b) : -1; });
  pass({processor, is_main}, [](K a, K b) {
    // Within one program, a kernel that went and one that came do the same work.
    const bool is_telling = IsLaunchedByBundle(a) && IsLaunchedByBundle(b) &&
                            ModelAndTarget(a.group) == ModelAndTarget(b.group);
    const bool is_alike = a.mix.total >= kLeastTellingSize &&
                          LikenessOfCode(a, b) >= kLeastLikeness &&
                          a.machine.parameter_bytes == b.machine.parameter_bytes;
    return is_telling || is_alike ? Likeness(a, b) : -1;
  });
  return matcher.Pairs();
}

}  // namespace gridmark
