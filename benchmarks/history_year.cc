// Fills a history with simulated records, for history_scale.py. They are like those of real H100s,
// and go straight to HistoryDb::Add, since parsing a year of them as JSON would take half an hour.
//
//   history_year DB REPOSITORY CASES PERCENT_TIMED PULL_REQUEST.jsonl NEXT.jsonl < COMMITS
//
// Each line of COMMITS has a hash and its time in seconds. The last two are not stored: they are a
// pull request and main's next commit, whose records go to the two files.

#include <algorithm>
#include <array>
#include <cmath>
#include <fstream>
#include <iostream>
#include <random>

#include "absl/strings/numbers.h"
#include "definitions/time_summary.h"
#include "results/history/history_db.h"
#include "results/timestamp.h"
#include "support/hash.h"
#include "support/json.h"

namespace gridmark {
namespace {

constexpr int kCards = 4;
constexpr int kFewestSamples = 30;
constexpr int kMostSamples = 300;
constexpr double kBinaryChangeChance = 0.05;  // For each case at each commit.
constexpr double kDriverUpgradeAt = 0.6;      // As a share of the commits.
constexpr double kStepSize = 1.08;
constexpr size_t kCommitsInOneAdd = 10;
constexpr double kTimerTick = 32;
constexpr char kProduct[] = "NVIDIA H100 80GB HBM3";

struct SimulatedCase {
  std::string name;
  std::string id;
  std::string generation_id;
  std::string settings_hash;
  double ns = 0;
  double flops = 0;
  double bytes = 0;
  double sample_noise = 0;
  double run_noise = 0;
  double samples = 0;
  int kernels = 1;
  std::array<double, kCards> card_factors = {};
  // What changes with the binary.
  std::string binary_hash;
  std::string check;
  int registers = 0;
  int64_t binary_bytes = 0;
};

// As a record has it, in which whole numbers have no point.
std::string Number(double value) {
  return value == std::trunc(value) ? absl::StrCat(static_cast<int64_t>(value))
                                    : Json(value).dump();
}

class Simulation {
 public:
  Simulation(int cases, size_t commits, double share_timed)
      : commits_(commits), share_timed_(share_timed) {
    for (int i = 0; i < cases; ++i) {
      SimulatedCase& one = cases_.emplace_back();
      one.name = absl::StrCat(i % 3 == 0 ? "conv_" : "gemm_", 64 * (1 + i % 50), "x",
                              128 * (1 + i / 50), "x4096_f16 sm_90a");
      one.id = Hash();
      one.generation_id = Hash();
      one.settings_hash = Hash().substr(0, 16);
      one.ns = LogUniform(3e3, 2e6);
      one.flops = std::round(one.ns * LogUniform(1e4, 6e5));
      one.bytes = std::round(one.ns * LogUniform(1e2, 2e3));
      // As on real cards, the samples of short kernels spread by about 2%, and of long ones by
      // 0.4%.
      one.sample_noise = 0.02 * std::pow(one.ns / 3e3, -0.25) * LogUniform(0.7, 1.4);
      one.run_noise = LogUniform(0.001, 0.006);
      one.samples = LogUniform(kFewestSamples, kMostSamples);
      one.kernels = i % 3 == 0 ? 2 + i % 2 : 1;
      for (double& factor : one.card_factors) factor = std::exp(0.015 * Normal());
      ChangeBinary(one);
    }
  }

  // Adds the records of the next commit. A pull request slows ten cases, and changes main's none.
  void AddCommit(const std::string& hash, int64_t seconds, bool is_pull_request,
                 std::vector<HistoryEntry>& entries) {
    commit_ = hash;
    compiler_ = absl::StrCat(R"("compiler":{"name":"builtin","version":"0.1.0+)",
                             hash.substr(0, 12), R"( LLVM 22.1.8 ptxas 13.0.88"})");
    card_ = static_cast<int>(random_() % kCards);
    const double progress = static_cast<double>(done_) / static_cast<double>(commits_);
    is_upgraded_ = progress >= kDriverUpgradeAt;
    std::vector<HistoryEntry> runs;
    for (size_t i = 0; i < cases_.size(); ++i) {
      SimulatedCase branched;
      SimulatedCase& one = is_pull_request ? branched = cases_[i] : cases_[i];
      const bool steps =
          is_pull_request ? i < 10 : i % 40 == 0 && done_ == commits_ * (2 + i % 7) / 9;
      const bool changes = steps || Uniform() < kBinaryChangeChance;
      if (steps) one.ns *= kStepSize;
      if (changes) ChangeBinary(one);
      const std::string fingerprint = Hash();
      const auto offset = static_cast<int64_t>(i);
      entries.push_back(Compilation(one, fingerprint, seconds + offset / 10));
      const bool is_timed = changes || done_ == 0 || Uniform() < share_timed_;
      runs.push_back(Run(i, one, fingerprint, seconds + 300 + offset / 4, is_timed));
    }
    std::ranges::move(runs, std::back_inserter(entries));
    ++done_;
  }

 private:
  double Uniform() { return std::uniform_real_distribution<>()(random_); }
  double Normal() { return normal_(random_); }
  double LogUniform(double low, double high) { return low * std::pow(high / low, Uniform()); }
  int64_t Around(double value, double noise) {
    return std::llround(value * std::exp(noise * Normal()));
  }
  std::string Hash() { return Sha256Hex(absl::StrCat(random_())); }

  void ChangeBinary(SimulatedCase& one) {
    one.binary_hash = Hash();
    one.check =
        absl::StrCat(R"("error_norms":{"max_absolute":)", Number(LogUniform(1e-3, 1e-2)),
                     R"(,"relative_l2":)", Number(LogUniform(2e-4, 3e-4)),
                     R"(,"elements":3448192},"check":{"tolerance":0.0006663986364275004,"used":)",
                     Number(Uniform()), R"(,"noisy_runs":1})");
    if (one.registers == 0) one.registers = 32 + 8 * static_cast<int>(random_() % 24);
    one.binary_bytes = Around(200 * one.registers * one.kernels, 0.002);
  }

  std::string Build(const SimulatedCase& one, const std::string& fingerprint, int64_t time) const {
    return absl::StrCat(R"("commit":")", commit_, R"(","timestamp":")", FormatTimestamp(time),
                        R"(","generation_id":")", one.generation_id,
                        R"(","target":"sm_90a","fingerprint":")", fingerprint,
                        R"(","binary_hash":")", one.binary_hash, R"(",)");
  }

  HistoryEntry Entry(const SimulatedCase& one, int64_t seconds) const {
    return {.commit = commit_,
            .time = seconds * 1'000'000,
            .point = {.code = CodeOf({.binary_hash = one.binary_hash})},
            .generation_id = one.generation_id};
  }

  HistoryEntry Compilation(const SimulatedCase& one, const std::string& fingerprint,
                           int64_t seconds) {
    HistoryEntry entry = Entry(one, seconds);
    entry.kind = RecordKind::kCompile;
    std::tie(entry.id, entry.name, entry.device) =
        std::tuple(one.generation_id, one.name, "sm_90a");
    const int64_t cpu_ns = 1000 * Around(3e5 * one.kernels, 0.03);
    entry.point.value = static_cast<double>(cpu_ns);
    entry.point.registers = one.registers;
    entry.point.spill_bytes = 0;
    entry.point.binary_bytes = one.binary_bytes;
    entry.json = absl::StrCat(
        R"({"schema":1,"kind":"compile","id":")", entry.id, R"(","name":")", entry.name,
        R"(","status":"ok","device":{"name":"sm_90a"},)", Build(one, fingerprint, entry.time),
        compiler_, R"(,"compile":{"wall_time_ns":)", Around(4e8 * one.kernels, 0.1),
        R"(,"cpu_time_ns":)", cpu_ns, R"(,"peak_memory_bytes":)", 4096 * Around(27000, 0.005),
        R"(,"binary_bytes":)", one.binary_bytes, R"(,"kernels":[)");
    for (int k = 0; k < one.kernels; ++k) {
      absl::StrAppend(&entry.json, k == 0 ? "" : ",", R"({"name":"kernel_)", k,
                      R"(","schedule":"wgmma 128x256x64, 4 stages","registers":)", one.registers,
                      R"(,"spill_bytes":0,"shared_bytes":196608})");
    }
    absl::StrAppend(&entry.json, R"(],"kernel_count":)", one.kernels, R"(},"samples_ns":[]})");
    return entry;
  }

  // CUPTI's times are whole ticks. On real H100s, those of long kernels are then scaled a little.
  std::vector<double> Samples(const SimulatedCase& one, double ns) {
    constexpr double kLongKernelNs = 2e5;
    const double scale = one.ns < kLongKernelNs ? 1 : 1.0000155;
    std::vector<double> samples(
        std::clamp<int64_t>(Around(one.samples, 0.15), kFewestSamples, kMostSamples));
    for (double& sample : samples) {
      const double exact = ns * (1 + one.sample_noise * Normal());
      sample = std::round(scale * kTimerTick * std::round(exact / kTimerTick));
    }
    return samples;
  }

  void AppendTiming(const SimulatedCase& one, double ns, HistoryEntry& entry) {
    const std::vector<double> samples = Samples(one, ns);
    const TimeSummary time = Summarize(samples);
    entry.point.value = time.median;
    entry.setup = absl::StrCat(kProduct, ", cupti, cold cache");
    absl::StrAppend(&entry.json, R"(,"seed":1,)", one.check, R"(,"time_ns":{"median":)",
                    Number(time.median), R"(,"ci_low":)", Number(time.ci_low), R"(,"ci_high":)",
                    Number(time.ci_high), R"(},"kernels":[)");
    for (int k = 0; k < one.kernels; ++k) {
      const double share = one.kernels == 1 ? 1 : (1 + 0.003 * Normal()) / one.kernels;
      absl::StrAppend(&entry.json, k == 0 ? "" : ",", R"({"name":"kernel_)", k, R"(","median_ns":)",
                      Number(RoundNanoseconds(share * time.median)), "}");
    }
    absl::StrAppend(
        &entry.json, R"(],"flops_per_second":)", std::llround(1e9 * one.flops / time.median),
        R"(,"bytes_per_second":)", std::llround(1e9 * one.bytes / time.median),
        R"(,"roofline":{"share":)", Number(one.flops / 989e3 / time.median),
        R"(,"bound":"compute"},"timing":{"method":"cupti","cache":"cold","warmup_samples":)",
        10 + random_() % 8,
        R"(,"target_error":0.005},"conditions":{"sm_clock_mhz":1980,"max_sm_clock_mhz":1980,)",
        R"("memory_clock_mhz":2619,"temperature_c":)", 35 + random_() % 8,
        R"(,"other_processes":0},"wall_time_ns":)", Around(7e7, 0.1), R"(,"samples_ns":[)");
    for (const double sample : samples)
      absl::StrAppend(&entry.json, static_cast<int64_t>(sample), ",");
    entry.json.back() = ']';
    entry.json += '}';
  }

  HistoryEntry Run(size_t index, const SimulatedCase& one, const std::string& fingerprint,
                   int64_t seconds, bool is_timed) {
    HistoryEntry entry = Entry(one, seconds);
    std::tie(entry.id, entry.name, entry.device) = std::tuple(one.id, one.name + " @ h100", "h100");
    entry.card = absl::StrCat("GPU-5f1c9a7e-3b2d-4c8f-a1e6-90d7b4c2e81", card_);
    entry.driver = is_upgraded_ ? "CUDA 13.1, driver 590.44.01" : "CUDA 13.0, driver 580.178.04";
    entry.point.flaky = is_timed && index % 200 == 7 && Uniform() < 0.05;
    entry.point.unchanged = !is_timed;
    entry.point.status = is_timed ? RecordStatus::kOk : RecordStatus::kSkipped;
    entry.json = absl::StrCat(
        R"({"schema":1,"kind":"run","id":")", entry.id, R"(","name":")", entry.name,
        is_timed ? R"(","status":"ok","verified":true)"
                 : R"(","status":"skipped","verified":false)",
        R"(,"device":{"name":"h100","product":")", kProduct, R"(","uuid":")", entry.card, R"("},)",
        is_timed ? "" : R"("skip_reason":"unchanged",)", Build(one, fingerprint, entry.time),
        R"("settings_hash":")", one.settings_hash, R"(",)",
        entry.point.flaky
            ? R"("all_attempts":[{"status":"crash","error":"Xid 13"},{"status":"ok"}],)"
            : "",
        compiler_, R"(,"driver":")", entry.driver, R"(")");
    if (is_timed) {
      const double driver_factor = is_upgraded_ && index % 10 == 3 ? 1.04 : 1;
      AppendTiming(
          one, one.ns * one.card_factors[card_] * driver_factor * (1 + one.run_noise * Normal()),
          entry);
    } else {
      entry.setup = kProduct;
      entry.json += R"(,"samples_ns":[]})";
    }
    return entry;
  }

  const size_t commits_;
  const double share_timed_;
  std::mt19937_64 random_{1};
  std::normal_distribution<double> normal_;
  std::vector<SimulatedCase> cases_;
  size_t done_ = 0;
  std::string commit_;
  std::string compiler_;
  int card_ = 0;
  bool is_upgraded_ = false;
};

// Whether the entries are what `history add` would make of their text.
absl::Status CheckEntries(const std::vector<HistoryEntry>& entries) {
  const auto fields = [](const HistoryEntry& e) {
    const Point& p = e.point;
    return std::tie(e.json, e.kind, e.id, e.name, e.device, e.setup, e.time, e.card, e.driver,
                    p.value, p.status, p.unchanged, p.code, p.flaky, p.registers, p.spill_bytes,
                    p.binary_bytes);
  };
  for (const HistoryEntry& entry : entries) {
    GM_ASSIGN_OR_RETURN(const Json json, ParseJson(entry.json));
    GM_ASSIGN_OR_RETURN(const Record record, FromJson<Record>(json));
    GM_ASSIGN_OR_RETURN(const HistoryEntry real, ToHistoryEntry(record));
    if (fields(real) != fields(entry))
      return BadInput("simulated ", entry.json, "\nreal ", real.json);
  }
  return absl::OkStatus();
}

absl::Status Simulate(const std::vector<std::string>& words) {
  int cases = 0;
  double percent_timed = 0;
  std::vector<std::pair<std::string, int64_t>> commits;
  for (std::pair<std::string, int64_t> line; std::cin >> line.first >> line.second;)
    commits.push_back(line);
  if (words.size() != 6 || !absl::SimpleAtoi(words[2], &cases) ||
      !absl::SimpleAtod(words[3], &percent_timed) || commits.size() < 3) {
    return BadInput("run benchmarks/history_scale.py instead");
  }
  GM_ASSIGN_OR_RETURN(HistoryDb db, HistoryDb::OpenOrCreate(words[0]));
  const size_t stored = commits.size() - 2;
  Simulation simulation(cases, stored, percent_timed / 100);
  std::vector<HistoryEntry> entries;
  std::vector<std::string> warnings;
  for (size_t i = 0; i < commits.size(); ++i) {
    simulation.AddCommit(commits[i].first, commits[i].second, /*is_pull_request=*/i == stored,
                         entries);
    if (i == 0 || i >= stored) GM_RETURN_IF_ERROR(CheckEntries(entries));
    if (i >= stored) {
      std::ofstream file(words[4 + i - stored]);
      for (const HistoryEntry& entry : entries) file << entry.json << "\n";
      entries.clear();
    } else if (i + 1 == stored || (i + 1) % kCommitsInOneAdd == 0) {
      GM_RETURN_IF_ERROR(db.Add(entries, i + 1 == stored ? words[1] : "", warnings).status());
      entries.clear();
    }
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace gridmark

int main(int argc, char** argv) {
  const absl::Status status = gridmark::Simulate({argv + 1, argv + argc});
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
