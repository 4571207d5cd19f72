// From fused groups to the dispatches that run them on matrix units.
#pragma once

#include "codegen/graph/match_matmul.h"
#include "codegen/plan/plan_builder.h"
#include "codegen/plan/schedule_space.h"
#include "codegen/tunables.h"

namespace gridmark::codegen {

// The type in which operands of this type in the model are multiplied.
ElementType OperandType(const Hardware& hardware, ElementType type, const CompileOptions& options);

// Packs an operand, unless it has `type` and meets the rules. Returns whether it is then contiguous
// along k.
bool MakeReadable(const OperandRules& rules, ElementType type, MatrixView& operand,
                  PlanBuilder& plan);

inline std::string HeadingOf(const Tunable& tunable) {
  return absl::StrCat(tunable.benchmark, " ", tunable.params);
}

class MatrixPlanner {
 public:
  MatrixPlanner(const Hardware& hardware, const CompileConfig& config, PlanBuilder& plan,
                ScheduleLog& log)
      : hardware_(hardware), config_(config), plan_(plan), log_(log) {}

  // Appends copies of the operands that the hardware cannot read in place, the kernel with its
  // schedule, and the sum of the parts of a split. Nothing is returned if there is nothing to tune.
  absl::StatusOr<std::optional<Tunable>> Add(const Group& group);

  // The kernel for quantised weights, if it is to do this group.
  std::optional<QuantizedDispatch> QuantizedKernelOf(const Group& group) const;

 private:
  CompileOptions OptionsFor(const Tunable& tunable) const;
  MatmulDispatch Complete(MatmulDispatch matmul) const;
  absl::StatusOr<Tunable> AddMatmul(const Nest& nest);
  void AddQuantized(QuantizedDispatch quantized, ElementType type);
  void AddAsRows(Nest nest);
  void PrepareOperands(const OperandRules& rules, const CompileOptions& options,
                       MatmulDispatch& matmul);
  void Append(const ScheduleSpace& space, MatmulDispatch matmul);

  const Hardware& hardware_;
  const CompileConfig& config_;
  PlanBuilder& plan_;
  ScheduleLog& log_;
};

}  // namespace gridmark::codegen
