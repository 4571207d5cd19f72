#include "results/compare/internal/differences.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <set>

#include "results/statistics.h"

namespace gridmark {
namespace {

std::map<std::string, double> KernelTimes(const Outcome& outcome) {
  std::map<std::string, std::vector<double>> repeats;
  for (const Record* record : outcome.repeats) {
    std::map<std::string, double> sums;  // A kernel may be launched several times.
    for (const KernelTime& kernel : record->kernels) sums[kernel.name] += kernel.median_ns;
    for (const auto& [name, sum] : sums) repeats[name].push_back(sum);
  }
  std::map<std::string, double> times;
  for (const auto& [name, values] : repeats) times[name] = Median(values);
  return times;
}

// "matmul" for "matmul_2".
std::string WithoutSerialNumber(const std::string& name) {
  const size_t last = name.find_last_not_of("0123456789");
  return last != std::string::npos && name[last] == '_' ? name.substr(0, last) : name;
}

// For each new name, the position of its partner among the old. Equal names pair first, in their
// order, and then those that differ in a serial number. If none does, and as many are left on both
// sides, those were renamed.
std::vector<std::optional<size_t>> PartnersByName(const std::vector<std::string>& base,
                                                  const std::vector<std::string>& next) {
  std::vector<std::optional<size_t>> partners(next.size());
  std::set<size_t> left;
  for (size_t i = 0; i < base.size(); ++i) left.insert(i);
  const auto pair_by = [&](const auto& key_of) {
    std::multimap<std::string, size_t> open;
    for (const size_t i : left) open.emplace(key_of(base[i]), i);
    for (size_t i = 0; i < next.size(); ++i) {
      const std::string& key = key_of(next[i]);
      const auto found = open.lower_bound(key);
      if (partners[i] || found == open.end() || found->first != key) continue;
      left.erase(found->second);
      partners[i] = open.extract(found).mapped();
    }
  };
  pair_by(std::identity());
  const size_t unnamed = left.size();
  pair_by(WithoutSerialNumber);
  if (base.size() == next.size() && left.size() == unnamed)
    pair_by([](const std::string&) { return std::string(); });
  return partners;
}

std::vector<std::optional<size_t>> PartnersOfKernels(const CompileStatistics& base,
                                                     const CompileStatistics& next) {
  const auto names = [](const CompileStatistics& statistics) {
    std::vector<std::string> all(statistics.kernels.size());
    std::ranges::transform(statistics.kernels, all.begin(), &KernelStatistics::name);
    return all;
  };
  return PartnersByName(names(base), names(next));
}

// In the order of their first launches.
std::vector<std::string> TimedKernels(const Outcome& outcome) {
  std::vector<std::string> names;
  std::set<std::string> seen;
  for (const Record* record : outcome.repeats) {
    for (const KernelTime& kernel : record->kernels) {
      if (seen.insert(kernel.name).second) names.push_back(kernel.name);
    }
  }
  return names;
}

}  // namespace

std::optional<bool> BinaryChanged(const Record& base, const Record& next) {
  if (!base.code_hash.empty() && !next.code_hash.empty()) return base.code_hash != next.code_hash;
  if (base.binary_hash.empty() || next.binary_hash.empty()) return std::nullopt;
  return base.binary_hash != next.binary_hash;
}

bool OnlyLaunchChanged(const Record& base, const Record& next) {
  // The hash of the code comes before that of the launches.
  const auto code = [](const Record& record) {
    return record.code_hash.substr(0, record.code_hash.find('-'));
  };
  return base.code_hash != next.code_hash && code(base) == code(next);
}

std::vector<Difference> KernelTimeDifferences(const Outcome& base, const Outcome& next) {
  std::map<std::string, double> before = KernelTimes(base);
  std::map<std::string, double> after = KernelTimes(next);
  if (before.empty() || after.empty()) return {};
  // Two releases of IREE may time their dispatches in different ways.
  const auto method = [](const Outcome& outcome) {
    const Record& record = *outcome.repeats.front();
    return record.timing ? record.timing->kernel_method : "";
  };
  if (method(base) != method(next)) return {};
  const std::vector<std::string> old_names = TimedKernels(base);
  const std::vector<std::string> new_names = TimedKernels(next);
  const std::vector<std::optional<size_t>> partners = PartnersByName(old_names, new_names);
  for (size_t i = 0; i < new_names.size(); ++i) {
    const double time = partners[i] ? before.extract(old_names[*partners[i]]).mapped() : 0;
    before[new_names[i]] = time;
  }
  std::vector<Difference> differences;
  differences.reserve(before.size());
  for (const auto& [name, time] : before)
    differences.push_back({"time_ns", name, time, after[name]});
  std::ranges::sort(differences, {}, [](const Difference& d) {
    return std::pair(-std::abs(d.after - d.before), absl::string_view(d.kernel));
  });
  return differences;
}

std::string MovedKernel(const std::vector<Difference>& differences, bool slower) {
  for (const Difference& d : differences) {
    if (d.metric == "time_ns" && (slower ? d.after > d.before : d.after < d.before))
      return d.kernel;
  }
  return "";
}

std::vector<Difference> CompileDifferences(const CompileStatistics& base,
                                           const CompileStatistics& next) {
  std::vector<Difference> differences;
  const auto add = [&](const char* metric, const std::string& kernel, double before, double after) {
    if (before != after) differences.push_back({metric, kernel, before, after});
  };
  add("binary_bytes", "", base.binary_bytes, next.binary_bytes);
  add("kernel_count", "", base.kernels.size(), next.kernels.size());
  const std::vector<std::optional<size_t>> partners = PartnersOfKernels(base, next);
  for (size_t i = 0; i < partners.size(); ++i) {
    const KernelStatistics& after = next.kernels[i];
    if (!partners[i]) {
      add("spill_bytes", after.name, 0, after.spill_bytes);
      continue;
    }
    const KernelStatistics& before = base.kernels[*partners[i]];
    add("registers", after.name, before.registers, after.registers);
    add("spill_bytes", after.name, before.spill_bytes, after.spill_bytes);
    add("shared_bytes", after.name, before.shared_bytes, after.shared_bytes);
  }
  return differences;
}

std::vector<Difference> CompileDifferences(const Record& base, const Record& next) {
  CompileStatistics after = *next.compile;
  const bool is_earlier =
      base.code_hash.empty() && (!next.code_hash.empty() || BinaryChanged(base, next) == false) &&
      std::ranges::count(base.compile->kernels, 0, &KernelStatistics::scalar_spill_bytes) ==
          std::ssize(base.compile->kernels);
  for (KernelStatistics& kernel : after.kernels)
    kernel.spill_bytes -= is_earlier ? kernel.scalar_spill_bytes : 0;
  return CompileDifferences(*base.compile, after);
}

std::string ScheduleChange(const CompileStatistics& base, const CompileStatistics& next,
                           const std::string& kernel) {
  const std::vector<std::optional<size_t>> partners = PartnersOfKernels(base, next);
  for (size_t i = 0; i < partners.size(); ++i) {
    if (!partners[i] || (!kernel.empty() && next.kernels[i].name != kernel)) continue;
    const std::string& before = base.kernels[*partners[i]].schedule;
    const std::string& after = next.kernels[i].schedule;
    if (!before.empty() && !after.empty() && before != after)
      return absl::StrCat(before, " -> ", after);
  }
  return "";
}

}  // namespace gridmark
