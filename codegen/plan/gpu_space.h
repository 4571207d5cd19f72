// The search that all GPUs' schedule spaces share, and the space of the kernels in emit/tiled_*.
#pragma once

#include <utility>

#include "codegen/plan/estimate_cycles.h"
#include "codegen/plan/fitted_costs.h"
#include "codegen/plan/schedule_space.h"

namespace gridmark::codegen {

// Tries every candidate tile: checks its limits, gives it as many stages as fit in shared memory,
// splits its sum in several ways, and ranks what remains by estimated cycles. Of equal estimates,
// the earlier candidate wins.
class GpuSpace : public ScheduleSpace {
 public:
  absl::StatusOr<std::vector<MatmulSchedule>> RankMatmul(const MatmulProblem& problem,
                                                         const CompileOptions& options,
                                                         ScheduleLog& log) const final;

  // What it ranks by.
  double EstimateCycles(const MatmulProblem& problem, const MatmulSchedule& schedule) const;

 protected:
  GpuSpace(const Hardware& hardware, MatmulPath path, const Costs& costs)
      : hardware_(hardware), path_(path), costs_(costs) {}

  const Hardware& hardware() const { return hardware_; }
  MatmulPath path() const { return path_; }

  // Replaces each candidate by one for each value of an option: the user's, or else the `usual`.
  template <typename T>
  static void Vary(std::vector<MatmulSchedule>& candidates, T CompileOptions::* option,
                   const CompileOptions& options, const std::vector<T>& usual) {
    const std::vector<T> values = options.*option != T() ? std::vector{options.*option} : usual;
    for (const MatmulSchedule& candidate : std::exchange(candidates, {})) {
      for (const T value : values) candidates.emplace_back(candidate).*option = value;
    }
  }

  static absl::Status CheckPowerOfTwo(const char* name, int value, int min, int max);

  // Appends a schedule that needs `bytes` of shared memory, if it fits and is new.
  void Consider(const AttentionSchedule& schedule, int64_t bytes,
                std::vector<AttentionSchedule>& ranked, ScheduleLog& log) const;

 private:
  // Complete but for their stages and split.
  virtual std::vector<MatmulSchedule> CandidateTiles(const CompileOptions& options) const = 0;
  virtual absl::Status CheckTile(const MatmulProblem& problem, const MatmulSchedule& s) const = 0;
  // The limits that depend on the split too.
  virtual absl::Status CheckSplit(const MatmulProblem& /*problem*/,
                                  const MatmulSchedule& /*s*/) const {
    return absl::OkStatus();
  }
  // The stages that a tile gets if they fit.
  virtual int UsualStages() const = 0;
  virtual int64_t SharedBytes(const MatmulProblem& problem, const MatmulSchedule& s) const = 0;
  // Those of the multiprocessor that ends last, without the memory traffic and a split's sum.
  virtual double BusyCycles(const CycleModel& model) const = 0;

  absl::Status SetStages(const MatmulProblem& problem, int wanted, MatmulSchedule& s) const;

  const Hardware& hardware_;
  const MatmulPath path_;
  const Costs costs_;
};

// What a vendor's instructions make of the kernels in emit/tiled_*, in which every warp both loads
// and multiplies. Sizes count elements.
struct TiledKernels {
  MatmulPath path;
  bool transposes = false;  // As in OperandRules.
  std::vector<int> sides;   // The candidates for tile_m and for tile_n.
  std::vector<int> depths;  // And for tile_k.
  int min_depth = 0;        // What a warp multiplies at once.
  int max_depth = 0;
  double fma_per_cycle = 0;            // Of one multiprocessor's matrix units.
  std::vector<int> attention_queries;  // The candidates, the preferred one first.
};

std::unique_ptr<ScheduleSpace> CreateTiledSpace(const Hardware& hardware, TiledKernels kernels);

// Those kernels with scalar arithmetic, which every GPU has.
std::unique_ptr<GpuSpace> CreateFmaSpace(const Hardware& hardware, ElementType type,
                                         const Costs& costs = kFmaCosts);

}  // namespace gridmark::codegen
