#include "results/convert/internal/metric_unit.h"

#include <re2/re2.h>

#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "results/internal/number_column.h"

namespace gridmark {
namespace {

// Both patterns match a part of the text that `Words` gives.
struct ImpliedUnit {
  const char* producer;
  const char* metric;
  const char* unit;
};

// The first four are as the dashboards in pytorch/test-infra label them. TritonBench reports what
// triton.testing.do_bench returns.
constexpr std::array<ImpliedUnit, 5> kImpliedUnits = {{
    {"", "^ abs latency $", "ms"},
    {"", "^ compilation latency $", "s"},
    {" v ?llm ", "^ latency $| (compilation|startup) time ", "s"},
    {" operator (micro)?benchmark ", "^ latency $", "us"},  // The database drops its `unit`.
    {" triton ?bench ", "^ latency ", "ms"},
}};

// " tokens per s " from "Tokens/s": in lower case, with a space on both sides of each word.
std::string Words(const std::string& text) {
  static const RE2 hump("([a-z]{2})([A-Z][a-z])");
  static const RE2 separators("[^a-z0-9]+", RE2::Latin1);
  std::string words = absl::StrReplaceAll(text, {{"/", " per "}, {"µ", "u"}, {"μ", "u"}});
  RE2::GlobalReplace(&words, hump, R"(\1 \2)");
  words = " " + absl::AsciiStrToLower(words) + " ";
  RE2::GlobalReplace(&words, separators, " ");
  return words;
}

// The first unit of time that is a word of `words`, as "ms" for "milliseconds". Empty if none is.
std::string TimeUnitIn(const std::string& words) {
  static const RE2 unit(
      " (?:(n|u|m)s(?:ecs?)?|(nano|micro|milli) ?sec(?:ond)?s?|s|sec(?:ond)?s?) ");
  std::string letter;
  std::string prefix;
  if (!RE2::PartialMatch(words, unit, &letter, &prefix)) return "";
  return (prefix == "micro" ? "u" : letter + prefix.substr(0, 1)) + "s";
}

}  // namespace

MetricUnit UnitOfMetric(const MetricLabel& label) {
  static const RE2 rate(" per (?:[num]?s|(?:nano|micro|milli|[num])?sec(?:ond)?s?) ");
  static const RE2 deviation(" (?:std|stdd?ev|deviation|variance) ");
  static const RE2 other_quantity(
      " (?:speed "
      "?ups?|ratio|rate|throughput|goodput|bandwidth|count|percent|pct|[kmgt]i?b|bytes) ");
  static const RE2 time_word(
      " (?:(?:run|wall)?times?|latency|latencies|duration|elapsed|ttft|tpot|itl|e2el) ");
  static const RE2 bracketed_seconds(R"((?i)[(\[](?:s|secs?|seconds)[)\]]|^seconds)");
  const std::string name = Words(label.name);
  if (RE2::PartialMatch(name, deviation)) return {};
  if (!label.unit.empty()) {
    const std::string stated = Words(label.unit);
    const std::string unit = RE2::PartialMatch(stated, rate) ? "" : TimeUnitIn(stated);
    return {.is_time = !unit.empty(), .nanoseconds = NanosecondsPer(unit)};
  }
  if (RE2::PartialMatch(name, rate) || RE2::PartialMatch(name, other_quantity)) return {};
  const bool has_time_word = RE2::PartialMatch(name, time_word);
  std::string unit = TimeUnitIn(name);
  // "time_s" is a time, but "img_s" and "tokens_sec" are rates.
  if (unit == "s" && !has_time_word && !RE2::PartialMatch(label.name, bracketed_seconds)) return {};
  if (unit.empty() && !has_time_word) return {};
  for (const ImpliedUnit& implied : kImpliedUnits) {
    if (unit.empty() && RE2::PartialMatch(name, implied.metric) &&
        RE2::PartialMatch(Words(label.producer), implied.producer)) {
      unit = implied.unit;
    }
  }
  return {.is_time = true, .nanoseconds = NanosecondsPer(unit)};
}

}  // namespace gridmark
