#include "codegen/graph/term.h"

#include <cmath>

namespace gridmark::codegen {

Term::Term(const Nest& nest, int step, Value value) : nest_(&nest), step_(step), value_(value) {
  while (!IsReduction()) {
    if (Is<arith::ExtFOp, arith::TruncFOp>()) {
      value_ = value_.getDefiningOp()->getOperand(0);
      continue;
    }
    const Access* access = Loaded();
    const auto from = access != nullptr ? nest.ProducerOf(access->buffer, step_) : std::nullopt;
    if (!from) break;
    step_ = from->first;
    value_ = Own().Yielded(from->second);
  }
}

Term Term::ResultOf(const Nest& nest) {
  return {nest, static_cast<int>(nest.steps.size()) - 1, nest.steps.back().Yielded(0)};
}

Term Term::ResultOfMap(const Nest& nest) {
  const bool is_map = !nest.steps.empty() && nest.ReductionLength() <= 1 &&
                      nest.Stores().size() == 1 &&
                      nest.Stores()[0] == nest.steps.back().results.data();
  return is_map ? ResultOf(nest) : Term();
}

const Access* Term::Loaded() const {
  const Operand* operand = *this ? Own().OperandOf(value_) : nullptr;
  return operand != nullptr && operand->access ? &*operand->access : nullptr;
}

std::optional<std::pair<Term, double>> Term::Scaled() const {
  for (const int i : {0, 1}) {
    double factor = In<arith::MulFOp>(i).Constant().value_or(0);
    if (i == 1 && Is<arith::DivFOp>()) factor = 1 / In<arith::DivFOp>(1).Constant().value_or(-1);
    if (factor > 0 && !std::isinf(factor))
      return std::pair(In<arith::MulFOp, arith::DivFOp>(1 - i), factor);
  }
  return std::nullopt;
}

Term Term::Summed() const {
  return Reduced(&Reduction::IsSum, [](double start) { return start == 0; });
}

// A maximum may start from the lowest number of its type, or from NaN, which maxnumf passes over.
Term Term::Maximized() const {
  return Reduced(&Reduction::IsMaximum,
                 [](double start) { return start <= kMaskedScore || std::isnan(start); });
}

Term Term::Reduced(bool (Reduction::*is_kind)() const, bool (*is_neutral)(double)) const {
  if (!*this || !IsReduction()) return {};
  const Reduction reduction = *MatchReduction(Own());
  const std::optional<double> start = Own().ConstantOf(Own().body->getArguments().back());
  if (!(reduction.*is_kind)() || !start || !is_neutral(*start)) return {};
  return {*nest_, step_, reduction.term};
}

std::optional<Linear> Term::Position() const {
  if (const std::optional<double> constant = Constant())
    return Linear{static_cast<int64_t>(*constant), SmallVector<int64_t>(nest_->loops.size())};
  if (Is<linalg::IndexOp>()) return Own().indices[cast<linalg::IndexOp>(op()).getDim()];
  if (const Term in = In<arith::IndexCastOp, arith::ExtSIOp>(0)) return in.Position();
  if (!Is<arith::AddIOp, arith::SubIOp>()) return std::nullopt;
  std::optional<Linear> sum = In<arith::AddIOp, arith::SubIOp>(0).Position();
  const std::optional<Linear> other = In<arith::AddIOp, arith::SubIOp>(1).Position();
  if (!sum || !other) return std::nullopt;
  sum->Add(*other, Is<arith::AddIOp>() ? 1 : -1);
  return sum;
}

bool Term::DependsOn(int loop) const {
  llvm::DenseSet<std::pair<int, Value>> seen;
  for (SmallVector<Term> pending = {*this}; !pending.empty();) {
    const Term term = pending.pop_back_val();
    if (!seen.insert({term.step_, term.value_}).second) continue;
    Operation* op = term.op();
    if (const Access* access = term.Loaded()) {
      if (access->DependsOn(loop)) return true;
    } else if (term.Is<linalg::IndexOp>()) {
      if (term.Position()->strides[loop] != 0) return true;
    } else if (term.IsReduction() || (op != nullptr && op->getNumRegions() > 0)) {
      return true;
    } else if (op != nullptr && op->getBlock() == term.Own().body) {
      for (const Value operand : op->getOperands())
        pending.emplace_back(*nest_, term.step_, operand);
    }
  }
  return false;
}

}  // namespace gridmark::codegen
