// One line of a records file: the outcome of one run or one compilation. docs/records.md and
// record.schema.json describe the stored form.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "definitions/execution_config.h"
#include "definitions/exit_code.h"
#include "definitions/json_fwd.h"
#include "definitions/manifest.h"

namespace gridmark {

inline constexpr int kRecordSchema = 1;

enum class RecordKind { kRun, kCompile };
GM_DECLARE_JSON(RecordKind);

enum class RecordStatus { kOk, kCompileError, kWrongResult, kCrash, kTimeout, kSkipped };
GM_DECLARE_JSON(RecordStatus);

// The stored spelling, such as "wrong_result".
absl::string_view RecordStatusName(RecordStatus status);

// kOk for kOk and kSkipped.
ExitCode ExitCodeOf(RecordStatus status);

// Values of Record::skip_reason.
inline constexpr char kSkipNoDevice[] = "no_device";
inline constexpr char kSkipNoKernels[] = "no_kernels";
inline constexpr char kSkipNoLaunch[] = "no_launch";
inline constexpr char kSkipTooLarge[] = "too_large";
inline constexpr char kSkipUnchanged[] = "unchanged";
inline constexpr char kSkipBudget[] = "budget";

// Values of Record::loaded_from. With kLoadedFromPtx, the driver compiled at least one kernel
// itself, so the registers and spills of the compile record are not those of the code that ran.
inline constexpr char kLoadedFromBinary[] = "binary";
inline constexpr char kLoadedFromPtx[] = "ptx";

// A median and its 95% confidence interval, in nanoseconds.
struct TimeSummary {
  double median = 0;
  double ci_low = 0;
  double ci_high = 0;
};
GM_DECLARE_JSON(TimeSummary);

struct RecordDevice {
  std::string name;     // Of the device spec. In a compile record, of the target.
  std::string product;  // As the driver reports it.
  std::string uuid;
};
GM_DECLARE_JSON(RecordDevice);

struct KernelTime {
  std::string name;
  double median_ns = 0;
};
GM_DECLARE_JSON(KernelTime);

struct TimingDetails {
  std::string method;  // Such as "cupti", "events", "host_clock" or "trace".
  CacheState cache = CacheState::kCold;
  int repeat_count = 1;
  int warmup_samples = 0;
  double target_error = 0;
  int threads = 0;  // CPU only.
  // How the kernels were timed, if apart from the whole: "iree-profile" or "iree-dispatch-alone".
  std::string kernel_method = {};
};
GM_DECLARE_JSON(TimingDetails);

// The state of a card while a case was timed: the worst of several readings.
struct Conditions {
  std::optional<int> sm_clock_mhz;
  std::optional<int> max_sm_clock_mhz;
  std::optional<int> memory_clock_mhz;
  std::optional<int> temperature_c;
  std::optional<int> other_processes;
  std::vector<std::string> throttle_reasons;
};
GM_DECLARE_JSON(Conditions);

// How far the outputs are from the reference's.
struct ErrorNorms {
  double max_absolute = 0;
  double relative_l2 = 0;
  int64_t elements = 0;  // How many were compared.
  bool sampled = false;  // The reference computed only a sample of the outputs.
  int dispatches = 0;    // How many of a whole model's were also checked alone.
};
GM_DECLARE_JSON(ErrorNorms);

// How strict the check was, and how near the result came to failing it.
struct CheckSummary {
  // The L2 norm that an output's errors could have had, as a share of its values': the largest.
  double tolerance = 0;
  // The largest share of its limit that any element, row or output took. Above 1 is wrong.
  double used = 0;
  int noisy_runs = 0;     // Of the reference, which the tolerance was measured with.
  int stresses = 0;       // The sets of extreme inputs that it was also checked on.
  bool expected = false;  // It was also held against outputs that the user gave.
  std::string unchecked;  // Why a case that was not found wrong is not verified either.
  std::optional<int64_t> sample_seed;  // What chose the rows, if the reference computed a sample.
  // For a file of kernels, what its outputs were held against: "declared", "base" or "none".
  std::string reference = {};
};
GM_DECLARE_JSON(CheckSummary);

// A vendor library's time on the same inputs, or in `error` why there is none.
struct BaselineResult {
  std::string name;  // "cublas"
  std::string version;
  std::string core;  // OpenBLAS's kernels, or which of cuBLAS's calls was fastest.
  int threads = 0;   // OpenBLAS only.
  std::string error;
  bool verified = false;
  std::vector<double> samples_ns;
  std::optional<TimeSummary> time_ns;
  std::vector<KernelTime> kernels;
};
GM_DECLARE_JSON(BaselineResult);

struct RooflineShare {
  double share = 0;   // The least time that the device's peaks allow, over the measured time.
  std::string bound;  // "compute" or "memory".
};
GM_DECLARE_JSON(RooflineShare);

// One try at a case that was tried several times.
struct RunAttempt {
  RecordStatus status = RecordStatus::kOk;
  std::string error;
};
GM_DECLARE_JSON(RunAttempt);

struct CaseCounters;  // In counters.h.
struct TraceDetails;  // In trace_details.h.

// Empty and zero fields are left out of the stored form.
struct Record {
  int schema = kRecordSchema;
  RecordKind kind = RecordKind::kRun;
  std::string id;
  std::string name;
  RecordStatus status = RecordStatus::kOk;
  std::string error;
  std::string skip_reason;
  bool verified = false;
  RecordDevice device;
  std::string commit;
  std::string timestamp;  // UTC, as in 2026-12-25T04:10:55Z.
  std::vector<std::string> tags;

  std::string generation_id;
  std::string target;
  std::string fingerprint;
  std::string binary_hash;
  std::optional<CompilerIdentity> compiler;
  std::vector<std::string> notes;  // As in Program.

  // Run records.
  std::string driver;
  std::optional<int64_t> seed;
  std::optional<ErrorNorms> error_norms;
  std::optional<TimeSummary> time_ns;
  bool noisy = false;
  bool throttled = false;
  std::vector<KernelTime> kernels;
  double flops_per_second = 0;
  double bytes_per_second = 0;
  std::optional<RooflineShare> roofline;
  std::optional<TimingDetails> timing;
  std::optional<Conditions> conditions;
  int64_t wall_time_ns = 0;  // What the case cost, with loading and checking.
  std::vector<double> samples_ns;
  std::optional<BaselineResult> baseline;
  std::optional<Trial> trial;

  // Compile records.
  std::optional<CompileStatistics> compile;
  bool cached = false;

  std::optional<CheckSummary> check = std::nullopt;  // Run records.
  // A hash of how the case was asked to run: the seed, the execution config, the inputs and so on.
  std::string settings_hash = {};
  // Every try in order, if the first failed and the case was tried again.
  std::vector<RunAttempt> all_attempts = {};
  // Two records that were timed by turns on one card, one of each build, share this.
  std::string round_id = {};
  // Set if it is of a traced program, or of one of its kernels.
  std::shared_ptr<const TraceDetails> trace = {};
  std::string compiled_for = {};  // As in Program.
  std::string code_hash = {};     // As in BundleGeneration.
  // Set by a pass that read the hardware's counters. Such a record has no time.
  std::shared_ptr<const CaseCounters> counters = {};
  // What a GPU ran: kLoadedFromBinary or kLoadedFromPtx. Empty where that is not known.
  std::string loaded_from = {};
};
GM_DECLARE_JSON(Record);

// Whether the case both failed and passed when it was tried again.
bool IsFlaky(const Record& record);

}  // namespace gridmark
