// Patterns in what the steps of a nest compute.
#pragma once

#include "codegen/graph/match_matmul.h"

namespace gridmark::codegen {

// A value in one step of a nest, seen through float conversions and from step to step. It is null
// where a pattern does not match, and so is all that is asked of it then. The nest must outlive it.
class Term {
 public:
  Term() = default;
  Term(const Nest& nest, int step, Value value);
  // The first result of the nest's last step.
  static Term ResultOf(const Nest& nest);
  // The same if the nest reduces nothing and stores only that, and otherwise nothing.
  static Term ResultOfMap(const Nest& nest);

  explicit operator bool() const { return nest_ != nullptr; }
  bool operator==(const Term& other) const {
    return *this && step_ == other.step_ && value_ == other.value_;
  }
  int step() const { return step_; }
  Value value() const { return value_; }
  Operation* op() const { return *this && !IsReduction() ? value_.getDefiningOp() : nullptr; }

  template <typename... Ops>
  bool Is() const {
    return llvm::isa_and_nonnull<Ops...>(op());
  }

  // Operand `i`, if this is one of these ops.
  template <typename... Ops>
  Term In(int i) const {
    return Is<Ops...>() ? Term(*nest_, step_, op()->getOperand(i)) : Term();
  }

  // The other operand, if this is one of these commutative ops on the given constant.
  template <typename... Ops>
  Term Beside(double constant) const {
    if (In<Ops...>(1).Constant() == constant) return In<Ops...>(0);
    return In<Ops...>(0).Constant() == constant ? In<Ops...>(1) : Term();
  }

  std::optional<double> Constant() const { return *this ? Own().ConstantOf(value_) : std::nullopt; }
  // The element in memory that it is, or null.
  const Access* Loaded() const;
  // If it is another term times a positive constant, or divided by one: that term and the factor.
  std::optional<std::pair<Term, double>> Scaled() const;

  // What is summed from zero, or whose maximum is taken.
  Term Summed() const;
  Term Maximized() const;

  // An integer as a function of the nest's loops.
  std::optional<Linear> Position() const;
  // False only if it is sure to stay the same along the loop.
  bool DependsOn(int loop) const;

 private:
  const Step& Own() const { return nest_->steps[step_]; }
  bool IsReduction() const { return Own().reduces && value_ == Own().Yielded(0); }
  Term Reduced(bool (Reduction::*is_kind)() const, bool (*is_neutral)(double)) const;

  const Nest* nest_ = nullptr;
  int step_ = -1;
  Value value_;
};

// The lowest f16. A score that is masked with this or less has no weight beside any other.
inline constexpr double kMaskedScore = -65504;

}  // namespace gridmark::codegen
