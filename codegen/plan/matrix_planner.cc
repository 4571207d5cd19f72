#include "codegen/plan/matrix_planner.h"

#include <cassert>

#include "codegen/hardware.h"
#include "codegen/internal/rounding.h"
#include "codegen/internal/types.h"
#include "codegen/plan/match_quantized.h"
#include "codegen/plan/match_windows.h"
#include "codegen/plan/reshape_product.h"
#include "codegen/plan/schedule_rows.h"
#include "codegen/plan/schedule_thin.h"
#include "codegen/plan/tuning_key.h"
#include "definitions/option_table.h"

namespace gridmark::codegen {
namespace {

// Packed rows are whole cache lines, which TMA reads fastest. Short ones are whole memory sectors,
// so that transposing writes none in part.
constexpr int kPackedRowBytes = 64;
constexpr int kLongRowBytes = 512;
// A product of up to this many rows may unpack its weights anew for each.
constexpr int64_t kMaxRowsToUnpackInPlace = 2;
// Channels are padded if that adds at most this share. Otherwise all windows are copied out.
constexpr double kMaxChannelPadding = 0.35;

// Whether the kernels can read the operand in place, and if so, whether it is contiguous along k.
std::optional<bool> KMajorInPlace(const OperandRules& rules, ElementType type,
                                  const MatrixView& operand, const PlanBuilder& plan) {
  if (plan.buffers()[operand.buffer].type != type) return std::nullopt;
  const int chunk = kChunkBytes / ByteWidth(type);
  const auto has_lines = [&](const MatrixView& view) {
    return rules.needs_pitch ? view.IsPitched(chunk) : view.HasRowsOfVectors(chunk);
  };
  if (has_lines(operand)) return true;
  if (rules.transposes && has_lines(operand.Transposed())) return false;
  return std::nullopt;
}

}  // namespace

ElementType OperandType(const Hardware& hardware, ElementType type, const CompileOptions& options) {
  // Only matrix units multiply fp8 as it is, and f16 holds each of its values.
  if (type == ElementType::kFp8 && !UsesMatrixUnits(hardware, type, options))
    return ElementType::kF16;
  return type == ElementType::kF32 ? options.precision.value_or(type) : type;
}

bool MakeReadable(const OperandRules& rules, ElementType type, MatrixView& operand,
                  PlanBuilder& plan) {
  if (const std::optional<bool> k_major = KMajorInPlace(rules, type, operand, plan))
    return *k_major;

  const int width = ByteWidth(type);
  // Rows that are only misaligned keep their direction, so that the copy streams.
  const bool k_major = !rules.transposes || operand.rows.size() < kPackedRowBytes ||
                       !operand.rows.IsContiguous() || !operand.bounds.empty();
  MatrixView source = k_major ? operand : operand.Transposed();
  // One copy serves a whole batch that shares the operand.
  const int64_t items = source.batch.size();
  const bool is_shared =
      source.batch == Axis::Even(items, 0) && source.bounds.empty() && !source.lookup;
  if (is_shared) source.batch = {};
  const int alignment =
      source.cols.size() * width < kLongRowBytes ? kPackedRowBytes : kCacheLineBytes;
  MatrixView packed = plan.AddScratch("packed", type, source.batch.size(), source.rows.size(),
                                      RoundUp(source.cols.size(), alignment / width));
  plan.Pack(source, packed);
  if (is_shared) packed.batch = Axis::Even(items, 0);
  operand = k_major ? packed : packed.Transposed();
  return k_major;
}

CompileOptions MatrixPlanner::OptionsFor(const Tunable& tunable) const {
  const auto tuned = config_.tuned.find(tunable.key());
  return tuned == config_.tuned.end() ? config_.options
                                      : WithSchedule(config_.options, tuned->second);
}

std::optional<QuantizedDispatch> MatrixPlanner::QuantizedKernelOf(const Group& group) const {
  if (!group.unpacking || !config_.options.matrix_units || AsksForSchedule(config_.options) ||
      !hardware_.HasMmaSync(
          OperandType(hardware_, MatchMatmul(group.nest)->type, config_.options))) {
    return std::nullopt;
  }
  std::optional<QuantizedDispatch> quantized =
      MatchQuantizedProduct(*group.unpacking, group.nest, plan_.buffers());
  if (!quantized) return std::nullopt;
  return quantized->geometry.SharedBytes() <= hardware_.shared_bytes ? quantized : std::nullopt;
}

absl::StatusOr<std::optional<Tunable>> MatrixPlanner::Add(const Group& group) {
  if (!group.unpacking) return AddMatmul(group.nest);
  const ElementType type = MatchMatmul(group.nest)->type;
  if (std::optional<QuantizedDispatch> quantized = QuantizedKernelOf(group)) {
    AddQuantized(*std::move(quantized), OperandType(hardware_, type, config_.options));
    return std::nullopt;
  }
  const std::optional<Nest> joined = JoinUnpacking(*group.unpacking, group.nest);
  if (joined && !AsksForSchedule(config_.options) &&
      joined->Iterations() <= kMaxRowsToUnpackInPlace * group.unpacking->Iterations()) {
    AddRows(hardware_, *joined, plan_);
    return std::nullopt;
  }
  AddRows(hardware_, *group.unpacking, plan_);
  return AddMatmul(group.nest);
}

void MatrixPlanner::AddQuantized(QuantizedDispatch quantized, ElementType type) {
  const QuantizedGeometry& geometry = quantized.geometry;
  MakeReadable({}, type, quantized.a, plan_);
  quantized.codes =
      plan_.AddScratch("codes", ElementType::kI32, 1, geometry.Blocks(), geometry.WordsPerBlock())
          .buffer;
  plan_.AddToSetUp(PackCodesDispatch{quantized});
  plan_.Add(std::move(quantized));
}

// Threads can share the sums of contiguous weights with no help from other blocks.
void MatrixPlanner::AddAsRows(Nest nest) {
  const Matmul matmul = *MatchMatmul(nest);
  for (Operand& operand : nest.steps[0].operands) {
    if (!operand.access || hardware_.IsCpu() || !plan_.IsFixed(operand.access->buffer)) continue;
    Access& weights = *operand.access;
    if (nest.Extent(weights.at) == nest.Iterations() && weights.bounds.empty() && !weights.lookup &&
        !matmul.k.empty() && weights.at.strides[matmul.k.back()] != 1) {
      plan_.Rearrange(nest, {matmul.batch, &weights == matmul.a ? matmul.m : matmul.n, matmul.k},
                      weights);
    }
  }
  AddRows(hardware_, std::move(nest), plan_);
}

MatmulDispatch MatrixPlanner::Complete(MatmulDispatch matmul) const {
  MatmulProblem& problem = matmul.problem;
  problem.type = OperandType(hardware_, problem.type, config_.options);
  problem.result_bytes =
      ByteWidth(plan_.buffers()[matmul.epilogue.nest.Stores().back()->buffer].type);
  problem.epilogue_ops = matmul.epilogue.Cost();
  problem.tf32 = problem.type == ElementType::kF32 && UsesTf32(hardware_, config_.options);
  const MatrixView& matrix = problem.m == 1 ? matmul.b : matmul.a;
  problem.has_plain_rows = matrix.cols.stride() == 1 || plan_.IsFixed(matrix.buffer);
  return matmul;
}

void MatrixPlanner::PrepareOperands(const OperandRules& rules, const CompileOptions& options,
                                    MatmulDispatch& matmul) {
  MatmulProblem& problem = matmul.problem;
  const int chunk = kChunkBytes / ByteWidth(problem.type);
  const std::optional<WindowRules>& gather = rules.windows;
  if (Nest conv = matmul.epilogue.nest;
      problem.is_convolution && !matmul.a.HasRowsOfVectors(chunk)) {
    const int64_t channels = CountChannels(conv).value_or(1);
    const int64_t padded = RoundUp(channels, chunk);
    const bool spares_copy = !gather || padded >= gather->min_channels;
    if (spares_copy && padded <= (1 + kMaxChannelPadding) * channels &&
        PadChannels(conv, problem.type, plan_)) {
      matmul = Complete(DescribeProduct(conv, *MatchMatmul(conv)));
    }
  }
  if (rules.needs_pitch && !problem.is_convolution && !matmul.epilogue.chosen_item) {
    const auto is_readable = [&](const MatrixView& view) {
      return KMajorInPlace(rules, problem.type, view, plan_).has_value();
    };
    if (std::optional<MatmulDispatch> batched = BatchUnevenRows(matmul.epilogue.nest, is_readable))
      matmul = Complete(*std::move(batched));
  }
  if (gather && plan_.buffers()[matmul.a.buffer].type == problem.type && !matmul.a.lookup &&
      !matmul.epilogue.chosen_item && !matmul.a.IsPitched(chunk) &&
      (options.tile_k == 0 || options.tile_k == gather->channel_step)) {
    const Nest& nest = matmul.epilogue.nest;
    matmul.windows = MatchWindows(nest, *MatchMatmul(nest), chunk, *gather);
  }
  if (matmul.windows && matmul.windows->channels >= gather->min_channels) {
    const int64_t channels = matmul.windows->channels;
    problem.k = problem.k / channels * RoundUp(channels, gather->channel_step);
  } else {
    matmul.windows.reset();
    problem.a_k_major = MakeReadable(rules, problem.type, matmul.a, plan_);
  }
  problem.b_k_major = MakeReadable(rules, problem.type, matmul.b, plan_);

  const auto pitch_of = [](const MatrixView& view, bool k_major) {
    return (k_major ? view.rows : view.cols).stride();
  };
  const auto alignment_of = [&](int64_t pitch) {
    return static_cast<int>(std::gcd(pitch * ByteWidth(problem.type), kCacheLineBytes));
  };
  problem.a_alignment = matmul.windows ? alignment_of(matmul.windows->width.pitch)
                                       : alignment_of(pitch_of(matmul.a, problem.a_k_major));
  // B has no gaps between the taps, so a step may start wherever their channels end.
  const int64_t tap = matmul.windows && problem.b_k_major ? matmul.windows->channels : 0;
  problem.b_alignment = alignment_of(std::gcd(pitch_of(matmul.b, problem.b_k_major), tap));
  const MatrixView result = matmul.epilogue.ViewOf(*matmul.epilogue.nest.Stores().back());
  const int64_t result_pitch = result.cols.IsContiguous() ? result.rows.stride() : 1;
  problem.result_alignment = std::gcd(result_pitch * problem.result_bytes, kCacheLineBytes);
}

absl::StatusOr<Tunable> MatrixPlanner::AddMatmul(const Nest& nest) {
  MatmulDispatch matmul = Complete(DescribeProduct(nest, *MatchMatmul(nest)));
  const ElementType type = matmul.problem.type;
  if (UsesMatrixUnits(hardware_, type, config_.options)) {
    if (std::optional<MatmulDispatch> grouped = MultiplyByEveryEntry(nest))
      matmul = Complete(*std::move(grouped));
  }
  Tunable tunable = TunableOf(hardware_, config_.options, matmul);
  const CompileOptions options = OptionsFor(tunable);

  log_.Begin(HeadingOf(tunable));
  if (options.style == MatmulStyle::kRows) {
    tunable.candidates.push_back({.style = MatmulStyle::kRows});
    AddAsRows(nest);
    return tunable;
  }

  const auto space = CreateScheduleSpace(hardware_, type, options);
  std::vector<Dispatch>& dispatches = plan_.dispatches();
  const size_t first_dispatch = dispatches.size();
  const bool is_thin = options.matrix_units && !AsksForSchedule(options) &&
                       AddThinConvolution(hardware_, nest, type, plan_);
  // It has no options, so it is the candidate that asks for none.
  if (is_thin) tunable.candidates.emplace_back();
  const size_t end_of_thin = dispatches.size();
  if (const auto rules = space->Operands()) PrepareOperands(*rules, options, matmul);
  GM_ASSIGN_OR_RETURN(const std::vector<MatmulSchedule> ranked,
                      space->RankMatmul(matmul.problem, options, log_));
  assert(!ranked.empty());
  for (const MatmulSchedule& schedule : ranked) tunable.candidates.push_back(schedule.ToOptions());
  matmul.schedule = ranked.front();
  if (is_thin) {
    dispatches.resize(end_of_thin);
  } else if (matmul.schedule.style == MatmulStyle::kRows) {
    dispatches.resize(first_dispatch);
    AddAsRows(nest);
  } else {
    Append(*space, std::move(matmul));
  }
  return tunable;
}

void MatrixPlanner::Append(const ScheduleSpace& space, MatmulDispatch matmul) {
  const MatmulProblem problem = matmul.problem;
  const ElementType sum_type = SumType(problem.type);
  if (const std::optional<HandoverSize> size = space.Handover(problem, matmul.schedule)) {
    matmul.handover = {
        plan_.AddScratch("handed_over", sum_type, size->warps, size->sums, hardware_.lanes).buffer,
        plan_.AddScratch("flags", ElementType::kI32, 1, 1, size->warps).buffer};
    plan_.AddToSetUp(ClearDispatch{matmul.handover->flags});
  }
  const int parts = matmul.schedule.split_k;
  if (parts == 1) return plan_.Add(std::move(matmul));
  const int64_t pitch = RoundUp(problem.n, kChunkBytes / ByteWidth(sum_type));
  const MatrixView partials =
      plan_.AddScratch("partials", sum_type, problem.batch * parts, problem.m, pitch);
  SplitSumDispatch sum{partials, parts, std::move(matmul.epilogue)};
  matmul.epilogue = Epilogue::Plain(partials.buffer, problem.batch * parts, problem.m, pitch);
  plan_.Add(std::move(matmul));
  plan_.Add(std::move(sum));
}

}  // namespace gridmark::codegen
