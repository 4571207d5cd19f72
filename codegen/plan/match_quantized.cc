// The match is by value, and not by how the codes are stored: a code is any integer whose range is
// known to fit 4 or 8 bits. The set-up evaluates it as the model wrote it, and stores it in the
// order that the kernel wants.
#include "codegen/plan/match_quantized.h"

#include <numeric>

#include "codegen/graph/term.h"
#include "codegen/plan/merge_nests.h"

namespace gridmark::codegen {
namespace {

// With more, a product is bound by arithmetic, and it pays to unpack its weights for a plain one.
constexpr int64_t kMaxQuantizedRows = 64;

struct CodeRange {
  int64_t lowest;
  int64_t highest;
};

std::optional<CodeRange> RangeOfCode(const Term& code, const std::vector<Buffer>& buffers,
                                     bool is_unsigned) {
  if (code.Is<arith::ExtSIOp, arith::ExtUIOp>()) {
    const bool zero_extends = code.Is<arith::ExtUIOp>();
    const auto range =
        RangeOfCode(code.In<arith::ExtSIOp, arith::ExtUIOp>(0), buffers, zero_extends);
    return range && (!is_unsigned || range->lowest >= 0) ? range : std::nullopt;
  }
  if (code.Beside<arith::AndIOp>(15)) return CodeRange{0, 15};
  if (code.In<arith::ShRUIOp, arith::ShRSIOp>(1).Constant() == 4) {
    const bool is_logical = code.Is<arith::ShRUIOp>();
    const auto range = RangeOfCode(code.In<arith::ShRUIOp, arith::ShRSIOp>(0), buffers, is_logical);
    if (range && (!is_unsigned || range->lowest >= 0))
      return CodeRange{range->lowest >> 4, range->highest >> 4};
  }
  if (!code.value().getType().isInteger(8)) return std::nullopt;
  // Integers of 4 bits are stored in bytes, with the range of their own type.
  if (const Access* load = code.Loaded(); load != nullptr && load->bounds.empty()) {
    const Buffer& buffer = buffers[load->buffer];
    if (buffer.min == 0 && buffer.max == 15) return CodeRange{0, 15};
    if (buffer.min == -8 && buffer.max == 7 && !is_unsigned) return CodeRange{-8, 7};
  }
  return is_unsigned ? CodeRange{0, 255} : CodeRange{-128, 127};
}

StepValue PlaceOf(const Term& term) { return {term.step(), term.value()}; }

// `centred` is the factor beside the scale.
std::optional<Quantization> MatchCentred(Term centred, const std::vector<Buffer>& buffers) {
  Term zero = centred.In<arith::SubFOp>(1);
  if (zero) centred = centred.In<arith::SubFOp>(0);
  Quantization found;
  if (const Access* load = centred.Loaded()) {
    if (buffers[load->buffer].type != ElementType::kFp8) return std::nullopt;
    found = {.format = QuantizedFormat::kFp8, .code = PlaceOf(centred)};
  } else {
    Term code = centred.In<arith::SIToFPOp, arith::UIToFPOp>(0);
    if (!zero && centred.Is<arith::SIToFPOp>() && code.Is<arith::SubIOp>() &&
        code.value().getType().getIntOrFloatBitWidth() > 8) {
      zero = code.In<arith::SubIOp>(1);
      code = code.In<arith::SubIOp>(0);
    }
    const auto range =
        code ? RangeOfCode(code, buffers, centred.Is<arith::UIToFPOp>()) : std::nullopt;
    if (!range) return std::nullopt;
    const bool is_nibble = range->highest - range->lowest < 16;
    found = {.format = is_nibble ? QuantizedFormat::kInt4 : QuantizedFormat::kInt8,
             .code = PlaceOf(code),
             .lowest = range->lowest,
             .shift = static_cast<double>(range->lowest + (is_nibble ? 8 : 128))};
  }
  if (const std::optional<double> constant = zero.Constant()) {
    found.shift -= *constant;
  } else if (zero) {
    found.zero = PlaceOf(zero);
  }
  return found;
}

std::optional<Quantization> MatchWeight(const Term& weight, const std::vector<Buffer>& buffers) {
  if (!weight.Is<arith::MulFOp>()) return std::nullopt;
  for (const int i : {0, 1}) {
    std::optional<Quantization> found = MatchCentred(weight.In<arith::MulFOp>(i), buffers);
    if (!found) continue;
    found->scale = PlaceOf(weight.In<arith::MulFOp>(1 - i));
    return found;
  }
  return std::nullopt;
}

// The elements of k, from any multiple of their number on, that share their scale and their zero.
int64_t PeriodOf(const Nest& nest, const Quantization& weights, ArrayRef<int> k) {
  const auto moves = [&](const StepValue& value, int loop) {
    return Term(nest, value.step, value.value).DependsOn(loop);
  };
  int64_t period = 1;
  for (const int loop : llvm::reverse(k)) {
    if (moves(weights.scale, loop) || (weights.zero && moves(*weights.zero, loop))) break;
    period *= nest.loops[loop].extent;
  }
  return std::gcd(period, QuantizedGeometry::kUnitDepth);
}

}  // namespace

std::optional<Quantization> MatchQuantization(const Nest& nest,
                                              const std::vector<Buffer>& buffers) {
  const Term weight = Term::ResultOfMap(nest);
  return weight ? MatchWeight(weight, buffers) : std::nullopt;
}

std::optional<Nest> JoinUnpacking(const Nest& unpacking, const Nest& product) {
  std::optional<Joined> joined = JoinThroughBuffer(unpacking, product);
  if (!joined) return std::nullopt;
  joined->nest.unstored.merge(unpacking.Writes());
  return RunsAsOneKernel(joined->nest) ? std::optional(std::move(joined->nest)) : std::nullopt;
}

std::optional<QuantizedDispatch> MatchQuantizedProduct(const Nest& unpacking, const Nest& product,
                                                       const std::vector<Buffer>& buffers) {
  const std::optional<Nest> nest = JoinUnpacking(unpacking, product);
  if (!nest) return std::nullopt;
  const int step = unpacking.steps.size();
  const std::array<int, 2> factors = *MatchProduct(nest->steps[step]);
  const Access* input = &*nest->steps[step].operands[factors[0]].access;
  const Access* weights = &*nest->steps[step].operands[factors[1]].access;
  if (nest->ProducerOf(input->buffer, step)) std::swap(input, weights);

  const auto parallel_loops = [&](bool of_weights) {
    return nest->LoopsBy(nest->steps.back().results[0].at, [&](int i) {
      return !nest->loops[i].reduced && weights->DependsOn(i) == of_weights;
    });
  };
  const SmallVector<int> m = parallel_loops(false);
  const SmallVector<int> n = parallel_loops(true);
  const SmallVector<int> k =
      nest->LoopsBy(input->at, [&](int i) { return nest->loops[i].reduced; });
  const std::optional<Quantization> quantization =
      MatchWeight(Term(*nest, step - 1, nest->steps[step - 1].Yielded(0)), buffers);
  if (!quantization || nest->ProducerOf(input->buffer, step) ||
      nest->Extent(m) > kMaxQuantizedRows || nest->Extent(k) % QuantizedGeometry::kUnitDepth != 0 ||
      llvm::any_of(n, [&](int loop) { return input->DependsOn(loop); })) {
    return std::nullopt;
  }
  const int period = PeriodOf(*nest, *quantization, k);
  if (period % QuantizedGeometry::kStepDepth != 0) return std::nullopt;
  return QuantizedDispatch{.a = MakeMatrixView(*nest, {{}, m, k}, *input),
                           .epilogue = {*nest, step, {{}, m, n}},
                           .weights = *quantization,
                           .weight_loops = {{}, n, k},
                           .geometry = {nest->Extent(m), nest->Extent(n), nest->Extent(k),
                                        quantization->format, period}};
}

}  // namespace gridmark::codegen
