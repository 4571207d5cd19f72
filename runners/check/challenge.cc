#include "runners/check/challenge.h"

#include <random>

#include "support/units.h"

namespace gridmark {
namespace {

constexpr int kRounds = 8;
// A single launch after other work is somewhat slower than one of a steady series.
constexpr double kSlowerBy = 1.15;
constexpr double kSlowerByOnCpu = 2;
constexpr double kSlowerByNs = 2000;

}  // namespace

absl::StatusOr<CheckResult> Challenge(Driver& driver, LoadedCase& loaded,
                                      const Candidate& candidate, const Record& record) {
  const double usual_ns = record.time_ns->median;
  const bool is_cold = record.timing->cache == CacheState::kCold;
  const double limit_ns =
      (driver.Threads() > 0 ? kSlowerByOnCpu : kSlowerBy) * usual_ns + kSlowerByNs;
  // Fusing runs the work, so it must not see the new inputs.
  GM_ASSIGN_OR_RETURN(const Contender first, loaded.PrepareForTiming(candidate));
  GM_RETURN_IF_ERROR(first.restore());
  GM_ASSIGN_OR_RETURN(const Work fused, driver.Fuse(candidate.work));
  std::random_device entropy;
  double fastest_ns = std::numeric_limits<double>::infinity();
  for (int round = 0; round < kRounds && fastest_ns > limit_ns; ++round) {
    GM_RETURN_IF_ERROR(loaded.Reseed(entropy()));
    GM_ASSIGN_OR_RETURN(const std::string before, loaded.HashInputs());
    GM_ASSIGN_OR_RETURN(const Contender contender, loaded.PrepareForTiming(candidate));

    GM_RETURN_IF_ERROR(TimeOnce(driver, contender, fused, record.timing->cache));
    GM_ASSIGN_OR_RETURN(const std::vector<Sample> samples, driver.GetTimer().Collect());
    fastest_ns = std::min(fastest_ns, samples.back().span_ns);

    GM_ASSIGN_OR_RETURN(const std::string after, loaded.HashInputs());
    if (after != before) return CheckResult::Wrong("it changes its inputs");
    GM_ASSIGN_OR_RETURN(const CheckResult result, loaded.CheckAfterTiming(candidate));
    if (!result.IsRight()) {
      return CheckResult::Wrong("it replays an earlier output: on new inputs, " + result.why);
    }
  }
  if (fastest_ns > limit_ns) {
    return CheckResult::Wrong(absl::StrCat(
        "it replays an earlier output: it takes ", FormatNanoseconds(usual_ns),
        " on inputs that it has seen, and ", FormatNanoseconds(fastest_ns), " on new ones"));
  }
  if (is_cold && record.roofline && record.roofline->share > 1) {
    return CheckResult::Wrong(absl::StrCat("its ", FormatNanoseconds(usual_ns),
                                           " are under the roofline of ",
                                           FormatNanoseconds(usual_ns * record.roofline->share)));
  }
  return CheckResult();
}

}  // namespace gridmark
