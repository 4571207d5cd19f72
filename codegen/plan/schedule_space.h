// What the planner asks of a vendor: how its kernels read their operands, and which schedules they
// have. Each vendor's folder implements it, with its own candidates, limits and cost model.
#pragma once

#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "codegen/plan/attention_schedule.h"
#include "codegen/plan/schedule.h"
#include "support/status.h"

namespace gridmark::codegen {

// The schedules that were considered, for --dump-ir: under a heading for each distinct problem,
// those that were kept in their order, and then each that was rejected with its reason.
class ScheduleLog {
 public:
  explicit ScheduleLog(bool enabled = false) : enabled_(enabled) {}

  // Nothing is recorded under a heading that has been seen before.
  void Begin(const std::string& heading);

  void Keep(const auto& schedule, std::optional<double> cycles = std::nullopt) {
    if (recording_) AddKept(schedule.ToString(), cycles);
  }
  void Reject(const auto& schedule, const absl::Status& why) {
    if (recording_)
      absl::StrAppend(&text_, "  rejected ", schedule.ToString(), ": ", why.message(), "\n");
  }

  const std::string& text() const { return text_; }

 private:
  void AddKept(const std::string& schedule, std::optional<double> cycles);

  const bool enabled_;
  bool recording_ = false;
  std::set<std::string> headings_;
  std::string text_;
  size_t end_of_kept_ = 0;
  int kept_ = 0;
};

// The limits of a unit that gathers a convolution's windows while it copies them.
struct WindowRules {
  const char* unit = "";  // Its name, for people.
  int64_t max_stride = 0;
  int64_t max_corner = 0;  // The furthest that padding or a window reaches.
  int64_t max_corner_in_groups = 0;
  int channel_step = 0;  // It pads each tap's channels to a multiple of this, the only tile_k.
  int min_channels = 0;  // With fewer, a packed copy is preferred.
};

// What a GPU kernel reads in place. The planner packs any other operand first. Every kernel needs
// lines that consist of aligned chunks.
struct OperandRules {
  bool needs_pitch = false;  // Lines must also be evenly spaced, as MatrixView::IsPitched says.
  bool transposes = false;   // Lines may run along m or n, as well as along k.
  std::optional<WindowRules> windows;
};

// For stream-K: how many warps of the whole device may hand sums over, and how many each lane has.
struct HandoverSize {
  int warps = 0;
  int sums = 0;
};

// The kernels of one path, for operands of one type, on hardware that must outlive it.
class ScheduleSpace {
 public:
  virtual ~ScheduleSpace() = default;

  // Nothing if the kernels read operands of any layout and type.
  virtual std::optional<OperandRules> Operands() const = 0;

  // The schedules that the options allow, the most promising first. If there is none, the error
  // says which limit an option breaks. An option that the kernels have no use for is passed over.
  // The planner has dealt with the option `style = "rows"`, which needs none of these kernels.
  virtual absl::StatusOr<std::vector<MatmulSchedule>> RankMatmul(const MatmulProblem& problem,
                                                                 const CompileOptions& options,
                                                                 ScheduleLog& log) const = 0;

  // Likewise. Only matrix instructions on 16-bit operands have any.
  virtual std::vector<AttentionSchedule> RankAttention(const AttentionProblem& /*problem*/,
                                                       ScheduleLog& /*log*/) const {
    return {};
  }

  // Nothing unless the schedule's blocks pass sums to each other through memory.
  virtual std::optional<HandoverSize> Handover(const MatmulProblem& /*problem*/,
                                               const MatmulSchedule& /*schedule*/) const {
    return std::nullopt;
  }
};

// The space of the path that ChoosePath gives. This and the next are defined in
// codegen/schedule_spaces.cc, which alone knows all vendors' spaces.
std::unique_ptr<ScheduleSpace> CreateScheduleSpace(const Hardware& hardware, ElementType type,
                                                   const CompileOptions& options);

// For the error that refuses a style on another path.
MatmulPath PathWithEveryStyle();

absl::Status CheckSharedBytes(const Hardware& hardware, int64_t bytes);

// Whether any option of a schedule is set.
bool AsksForSchedule(const CompileOptions& options);

// Whether the style 'rows' is a candidate: one operand is a vector, and no option asks for tiles.
bool MayTakeRows(const MatmulProblem& problem, const CompileOptions& options);

// The nearest count to `wanted` that leaves each part at least one step of the sum.
int ClampSplit(const MatmulProblem& problem, const MatmulSchedule& schedule, int wanted);

}  // namespace gridmark::codegen
