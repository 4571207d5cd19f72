#include "results/compare/internal/causes.h"

#include <algorithm>
#include <cmath>

#include "results/compare/internal/differences.h"

namespace gridmark {
namespace {

using Kind = Cause::Kind;

constexpr char kHowToSettle[] = "`gridmark ab` or `gridmark-run --against` would settle it";

bool Differ(const std::string& a, const std::string& b) {
  return !a.empty() && !b.empty() && a != b;
}

Cause OfEnvironment(const char* factor, std::string summary) {
  return {Kind::kEnvironment, factor, std::move(summary)};
}

Cause OfDriver(const Record& base, const Record& next) {
  return OfEnvironment("driver",
                       absl::StrCat("the driver went from ", base.driver, " to ", next.driver));
}

Cause OfCard(const Record& base, const Record& next) {
  const bool other_model = Differ(base.device.product, next.device.product) ||
                           base.device.uuid.empty() || next.device.uuid.empty();
  const auto name = [&](const RecordDevice& device) {
    return !other_model ? device.uuid : device.product.empty() ? device.name : device.product;
  };
  return OfEnvironment("card", absl::StrCat("the base ran on card ", name(base.device),
                                            " and the new side on ", name(next.device)));
}

std::optional<Cause> OfLoad(const Record& base, const Record& next, bool slower) {
  const int more = OtherProcesses(slower ? next : base) - OtherProcesses(slower ? base : next);
  if (more <= 0) return std::nullopt;
  return OfEnvironment(
      "load", absl::StrCat("the card had other load on the ", slower ? "new" : "base",
                           " side: ", more, " more ", more == 1 ? "process" : "processes"));
}

// How much a clock fell from the faster side to the slower, as a logarithm, and the words for it.
std::pair<double, std::string> ClockChange(const Record& base, const Record& next, bool slower) {
  std::pair<double, std::string> largest;
  if (!base.conditions || !next.conditions) return largest;
  for (const auto& [name, clock] :
       {std::pair("SM", &Conditions::sm_clock_mhz), {"memory", &Conditions::memory_clock_mhz}}) {
    const int before = (*base.conditions.*clock).value_or(0);
    const int after = (*next.conditions.*clock).value_or(0);
    if (before <= 0 || after <= 0) continue;
    const double fall = std::log(static_cast<double>(before) / after) * (slower ? 1 : -1);
    // A counted clock varies by a few MHz.
    if (fall < std::max(largest.first, 0.005)) continue;
    largest = {fall,
               absl::StrCat("the ", name, " clock went from ", before, " to ", after, " MHz")};
  }
  return largest;
}

// For a change that is real.
Cause OfCodeOrDriver(const OutcomePair& pair) {
  const Record& base = *pair.base.record;
  const Record& next = *pair.next.record;
  const std::optional<bool> changed = BinaryChanged(base, next);
  if (DriverChanged(pair)) {
    Cause driver = OfDriver(base, next);
    if (changed == false) return driver;
    return {.summary = (changed ? "the code changed, and " : "") + driver.summary};
  }
  if (!changed) return {.summary = kUnnamedCode};
  if (*changed) return {.kind = Kind::kCode, .summary = "the code changed"};
  return {.summary = RanTheSameCode(pair) == true ? "the code is the same"
                                                  : "the code is the same, but not its settings"};
}

}  // namespace

std::optional<bool> RanTheSameCode(const OutcomePair& pair) {
  if (!pair.matched()) return std::nullopt;
  const Record& base = *pair.base.record;
  const Record& next = *pair.next.record;
  const std::optional<bool> changed = BinaryChanged(base, next);
  if (!changed || *changed) return changed ? std::optional(false) : std::nullopt;
  // The hash covers the seed, which moves no time, and the limit of a case that timed out.
  const bool settings_tell = base.seed == next.seed && base.status == next.status;
  if (settings_tell && Differ(base.settings_hash, next.settings_hash)) return std::nullopt;
  // Another runtime, such as IREE's, times its own modules, and changes with its compiler.
  const bool has_runtime = next.timing && next.timing->method.starts_with("iree");
  if (has_runtime && base.compiler && next.compiler &&
      base.compiler->version != next.compiler->version) {
    return std::nullopt;
  }
  return true;
}

bool DriverChanged(const OutcomePair& pair) {
  return pair.matched() && Differ(pair.base.record->driver, pair.next.record->driver);
}

bool IsMixedOnPurpose(const OutcomePair& pair, const CompareOptions& options) {
  // Equal code on one device is no other side, however the two were paired.
  if (options.by_model) {
    return RanTheSameCode(pair) != true || !MixedHardware(pair).empty() ||
           pair.base.record->device.name != pair.next.record->device.name;
  }
  return options.force && (!MixedMethods(pair).empty() || !MixedHardware(pair).empty());
}

bool CardChanged(const OutcomePair& pair) {
  return std::ranges::any_of(pair.next.repeats, [&](const Record* next) {
    return std::ranges::all_of(pair.base.repeats, [&](const Record* base) {
      return Differ(base->device.uuid, next->device.uuid);
    });
  });
}

void ExplainRatio(const OutcomePair& pair, const CompareOptions& options, bool across_cards,
                  CaseComparison& result) {
  const Record& base = *pair.base.record;
  const Record& next = *pair.next.record;
  if (result.verdict == Verdict::kSame) {
    result.cause = {.summary = "nothing moved"};
    return;
  }
  const bool is_real = result.verdict != Verdict::kUnsure;
  if (is_real && !MixedHardware(pair).empty()) {
    result.cause = OfCard(base, next);
    return;
  }
  const bool slower = result.ratio->value > 1;
  const bool same_code = RanTheSameCode(pair) == true && !IsMixedOnPurpose(pair, options);
  // Load and clocks move both sides of a round alike.
  const bool by_turns = !next.round_id.empty() && next.round_id == base.round_id;
  std::optional<Cause> outside = by_turns ? std::nullopt : OfLoad(base, next, slower);
  auto [clock_fall, clock_text] = ClockChange(base, next, slower);
  // A kernel that does more may itself lower the clock a little, so it must explain most of it.
  if (!outside && clock_fall >= 0.7 * std::abs(std::log(result.ratio->value)) && clock_fall > 0)
    outside = OfEnvironment("clock", std::exchange(clock_text, ""));

  if (is_real && !outside) {
    result.cause = OfCodeOrDriver(pair);
    result.note = base.throttled || next.throttled ? "the card was throttled" : clock_text;
    return;
  }
  result.verdict = Verdict::kUnsure;
  if (outside) {
    result.cause = *outside;
  } else if (across_cards || (same_code && CardChanged(pair))) {
    result.cause = OfCard(base, next);
  } else if (same_code) {
    result.cause = {.summary = "the code is the same, so this is noise"};
  } else {
    result.cause = {.summary = "it may be noise"};
  }
  if (!same_code && result.note.empty())
    result.note = by_turns ? "a larger --budget would settle it" : kHowToSettle;
}

Cause CauseWithoutRatio(const OutcomePair& pair, Verdict verdict) {
  if (verdict == Verdict::kSame) return {.summary = "nothing moved"};
  const Record* next = pair.next.record;
  if (next != nullptr && next->skip_reason == kSkipNoDevice)
    return OfEnvironment("card", "no card of the device " + next->device.name + " ran it");
  if (verdict != Verdict::kFailed && verdict != Verdict::kImproved)
    return {.summary = "there are no two times to compare"};
  if (!pair.matched()) return {.kind = Kind::kCode, .summary = "the case is new"};
  if (next->status == RecordStatus::kCompileError ||
      pair.base.record->status == RecordStatus::kCompileError) {
    return {.kind = Kind::kCode, .summary = "only one side compiles"};
  }
  if (next->skip_reason == kSkipTooLarge && RanTheSameCode(pair) == true)
    return OfEnvironment("load", "the code is the same, so the card had less memory free");
  return OfCodeOrDriver(pair);
}

}  // namespace gridmark
