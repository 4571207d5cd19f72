#include "suites/generate/sweep.h"

#include <re2/re2.h>

#include <algorithm>
#include <set>

#include "absl/strings/numbers.h"
#include "definitions/shape_work.h"
#include "suites/internal/generate/sweep_space.h"
#include "support/json.h"
#include "support/units.h"

namespace gridmark {
namespace {

using internal::SweepDice;
using internal::SweepDraft;
using internal::SweepRange;
using internal::SweepSpace;

// A product of 8192 cubed fits the limits of a GPU, and one of 1024 cubed those of a CPU.
constexpr double kSweepGpuFlops = 1.2e12;
constexpr double kSweepGpuBytes = 1 << 30;
constexpr double kSweepCpuFlops = 2.2e9;
constexpr double kSweepCpuBytes = 64 << 20;
// After this many draws in a row that gave nothing new, an operation's ranges count as used up.
constexpr int kSweepPatience = 5000;

absl::StatusOr<SweptShape> ShapeOfValues(const std::string& op,
                                         const internal::SweepValues& values) {
  const internal::Operation& operation = internal::SweptOperation(op);
  SweptShape shape = {.op = op};
  internal::Point point;
  for (const internal::Field& field : operation.fields) {
    const auto value = values.find(field.key);
    point.push_back(value == values.end() ? field.fallback : value->second);
    if (value == values.end()) continue;
    if (value->second > internal::kMaxDimension) return BadInput(field.key, " is too large");
    shape.keys.push_back({field.key, value->second, internal::SweptValueText(field, value->second),
                          internal::IsSweptSize(field)});
  }
  GM_ASSIGN_OR_RETURN(const internal::GeneratedModel model, operation.generate(point));
  const Work work = *ShapeWork(model.source, std::nullopt);
  shape.name = absl::StrCat(op, "_", model.label);
  shape.source = model.source;
  shape.flops = work.flops;
  shape.bytes = work.bytes;
  return shape;
}

template <typename Shape>
void ReadShapeIfGiven(const Json& json, ModelSource& source) {
  if (!json.contains(Shape::kOp)) return;
  if (const absl::StatusOr<Shape> shape = FromJson<Shape>(json[Shape::kOp]); shape.ok())
    source = *shape;
}

}  // namespace

struct Sweep::Spaces {
  const SweepSpace& Of(const SweptShape& shape) const {
    return *std::ranges::find_if(all, [&](const auto& one) { return one.recipe->op == shape.op; });
  }

  SweepDraft DraftOf(const SweptShape& shape) const {
    SweepDraft draft = {Of(shape).ranges, {}};
    for (const ShapeKey& key : shape.keys) draft.values[key.name] = key.value;
    return draft;
  }

  absl::StatusOr<SweptShape> Finish(const std::string& op, const SweepDraft& draft) const {
    GM_ASSIGN_OR_RETURN(SweptShape shape, ShapeOfValues(op, draft.values));
    if (static_cast<double>(shape.flops) > max_flops) {
      return BadInput(shape.name, " is past the limit of ", max_flops / 1e9,
                      " GFLOP, which --max-gflop sets");
    }
    if (static_cast<double>(shape.bytes) > max_bytes) {
      return BadInput(shape.name, " is past the limit of ", FormatBytes(max_bytes),
                      ", which --max-mib sets");
    }
    return shape;
  }

  absl::StatusOr<SweptShape> DrawOne(const SweepSpace& space, SweepDice& dice) const {
    SweepDraft draft = {space.ranges, {}};
    for (const SweepRange& range : space.ranges) {
      const int64_t value = range.follows.empty() || range.is_given
                                ? internal::DrawFromRange(range, dice)
                                : SweepDraft::Following(range.key, draft[range.follows]);
      draft.values[range.key] = value;
    }
    const internal::SweepTiling tiling = space.recipe->shape_like(draft, dice);
    std::string edge;
    if (multiprocessors > 0 && dice.Percent(60))
      edge = internal::MoveToEndOfWave(tiling, multiprocessors, draft, dice);
    GM_ASSIGN_OR_RETURN(SweptShape shape, Finish(space.recipe->op, draft));
    shape.edge = std::move(edge);
    return shape;
  }

  std::vector<SweepSpace> all;
  uint64_t seed = 0;
  double max_flops = 0;
  double max_bytes = 0;
  int64_t multiprocessors = 0;
};

ModelSource ShapeOfJson(const Json& json) {
  ModelSource source;
  ReadShapeIfGiven<MatmulShape>(json, source);
  ReadShapeIfGiven<ConvShape>(json, source);
  ReadShapeIfGiven<AttentionShape>(json, source);
  ReadShapeIfGiven<SoftmaxShape>(json, source);
  ReadShapeIfGiven<LayerNormShape>(json, source);
  return source;
}

ModelSource MatmulOfName(const std::string& name) {
  static const RE2 label(
      R"(_(?:(\d+)x)?(\d+)x(\d+)x(\d+)_(b?f\d+|i8|fp8)(?:_(b?f\d+))?(?:_([nt])([nt]))?(_bias_gelu)? )");
  MatmulShape shape;
  std::string batch, dtype, out_dtype, a, b, bias_gelu;
  if (!RE2::PartialMatch(name, label, &batch, &shape.m, &shape.n, &shape.k, &dtype, &out_dtype, &a,
                         &b, &bias_gelu) ||
      (!batch.empty() && !absl::SimpleAtoi(batch, &shape.batch)))
    return {};
  if (!ParseElementType(dtype) || (!out_dtype.empty() && !ParseElementType(out_dtype))) return {};
  shape.dtype = *ParseElementType(dtype);
  shape.out_dtype = ParseElementType(out_dtype).value_or(internal::DefaultOutDtype(shape.dtype));
  shape.transpose_a = a == "t";
  shape.transpose_b = b == "t";
  shape.bias_gelu = !bias_gelu.empty();
  return shape;
}

std::optional<SweptShape> DescribeShape(const ModelSource& source) {
  const Json json = ShapeJson(source);
  if (json.is_null()) return std::nullopt;
  const std::string& op = json.begin().key();
  internal::SweepValues values;
  for (const internal::SweepDefault& one :
       std::ranges::find(internal::SweepRecipes(), op, &internal::SweepRecipe::op)->defaults) {
    const internal::Field& field = internal::SweptField(op, one.key);
    const Json value = json.front().value(one.key, Json());
    const absl::StatusOr<int64_t> code =
        value.is_null() ? field.fallback
                        : internal::ParseSweptValue(
                              field, value.is_string() ? value.get<std::string>() : value.dump());
    if (!code.ok()) return std::nullopt;
    values[one.key] = *code;
  }
  absl::StatusOr<SweptShape> shape = ShapeOfValues(op, values);
  if (!shape.ok()) return std::nullopt;
  return *std::move(shape);
}

absl::StatusOr<Sweep> Sweep::Create(const SweepOptions& options, const DeviceSpec& device) {
  const auto spaces = std::make_shared<Spaces>();
  GM_ASSIGN_OR_RETURN(spaces->all, internal::MakeSweepSpaces(options.op, options.ranges));
  const bool is_cpu = device.target == "cpu";
  spaces->seed = options.seed;
  spaces->max_flops =
      options.max_flops > 0 ? options.max_flops : (is_cpu ? kSweepCpuFlops : kSweepGpuFlops);
  spaces->max_bytes =
      options.max_bytes > 0 ? options.max_bytes : (is_cpu ? kSweepCpuBytes : kSweepGpuBytes);
  spaces->multiprocessors = device.multiprocessors;
  return Sweep(spaces);
}

absl::StatusOr<std::vector<SweptShape>> Sweep::Draw(size_t count) const {
  struct Stream {
    const SweepSpace* space;
    SweepDice dice;
    int64_t drawn = 0;
  };
  std::vector<Stream> streams;
  streams.reserve(spaces_->all.size());
  for (const SweepSpace& space : spaces_->all)
    streams.push_back(
        {&space, SweepDice(spaces_->seed, space.recipe - internal::SweepRecipes().data())});
  const auto is_further_behind = [](const Stream& a, const Stream& b) {
    return a.drawn * b.space->recipe->share < b.drawn * a.space->recipe->share;
  };
  std::vector<SweptShape> shapes;
  std::set<std::string> names;
  while (shapes.size() < count && !streams.empty()) {
    const auto stream = std::ranges::min_element(streams, is_further_behind);
    absl::StatusOr<SweptShape> shape;
    bool is_new = false;
    for (int tries = 0; !is_new && tries < kSweepPatience; ++tries) {
      shape = spaces_->DrawOne(*stream->space, stream->dice);
      is_new = shape.ok() && names.insert(shape->name).second;
    }
    if (is_new) {
      shapes.push_back(*std::move(shape));
      ++stream->drawn;
    } else if (stream->drawn > 0) {
      streams.erase(stream);
    } else {
      return BadInput("the ranges allow no ", stream->space->recipe->op, "; for example, ",
                      shape.status().message());
    }
  }
  return shapes;
}

std::optional<SweptShape> Sweep::Near(const SweptShape& shape, uint64_t serial) const {
  SweepDice dice(~spaces_->seed, serial);
  const std::vector<SweepRange>& ranges = spaces_->Of(shape).ranges;
  SweptShape near = shape;
  int64_t changes = dice.Between(1, 2);
  for (size_t tries = 0; changes > 0 && tries < 4 * ranges.size(); ++tries) {
    const SweepRange& range = ranges[dice.Between(0, std::ssize(ranges) - 1)];
    if (range.items.empty() || (!range.is_size && dice.Percent(60))) continue;
    const int64_t before = std::ranges::find(near.keys, range.key, &ShapeKey::name)->value;
    int64_t value = internal::DrawFromRange(range, dice);
    if (range.is_size && dice.Percent(65)) {  // A step that keeps the alignment.
      const int64_t step = std::max<int64_t>(1, internal::PowerOfTwoIn(before) / 8);
      value = before + step * dice.OneOf({-6, -4, -2, -1, 1, 3, 8, 16});
    }
    if (value == before) continue;
    if (std::optional<SweptShape> changed = With(near, range.key, value)) {
      near = *std::move(changed);
      --changes;
    }
  }
  if (near.name == shape.name) return std::nullopt;
  return near;
}

std::optional<SweptShape> Sweep::With(const SweptShape& shape, const std::string& key,
                                      int64_t value) const {
  SweepDraft draft = spaces_->DraftOf(shape);
  const SweepRange* range = draft.Find(key);
  if (range == nullptr || !range->Allows(value)) return std::nullopt;
  if (key == "c" && draft["c"] > 1 && draft["groups"] == draft["c"]) {  // It stays depthwise.
    draft.Prefer("k", draft["k"] / draft["c"] * value);
    draft.Prefer("groups", value);
  }
  if (key == "heads_q" && value % (draft["heads_q"] / draft["heads_kv"]) == 0)
    draft.Prefer("heads_kv", value / (draft["heads_q"] / draft["heads_kv"]));
  draft.Set(key, value);
  absl::StatusOr<SweptShape> changed = spaces_->Finish(shape.op, draft);
  if (!changed.ok()) return std::nullopt;
  return *std::move(changed);
}

int64_t Sweep::Plainest(const SweptShape& shape, const ShapeKey& key) const {
  const SweepRange& range =
      *std::ranges::find(spaces_->Of(shape).ranges, key.name, &SweepRange::key);
  if (range.items.empty()) return key.value;
  return key.is_size ? std::ranges::min(range.items).first : range.items.front().first;
}

}  // namespace gridmark
