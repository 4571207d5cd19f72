// Branches and loops, which are unrolled, and the sequences of tensors that they collect.
#include "codegen/onnx/fold.h"
#include "codegen/onnx/operators/operators.h"

namespace gridmark::codegen::onnx {
namespace {

// Each iteration becomes launches of its own.
constexpr int64_t kMaxIterations = 4096;

Tensor SequenceOf(Node& n, ArrayRef<Tensor> items) {
  Tensor sequence = n.Empty({}, n.builder().getI1Type());
  sequence.items = std::make_shared<const std::vector<Tensor>>(items.begin(), items.end());
  return sequence;
}

// Joins tensors along a new axis.
Tensor Stack(Node& n, ArrayRef<Tensor> items, int64_t axis) {
  Tensors parts;
  for (const Tensor& item : items) {
    Shape shape(item.shape());
    shape.insert(shape.begin() + std::min(axis, item.rank()), 1);
    parts.push_back(n.Reshape(item, shape));
  }
  return n.Concat(parts, axis);
}

absl::Status CheckAlike(ArrayRef<Tensor> items) {
  GM_REQUIRE(!items.empty(), "it has no tensors to join");
  for (const Tensor& item : items) {
    GM_REQUIRE(item && !item.items && item.type == items[0].type,
               "it must join tensors of one type");
  }
  return absl::OkStatus();
}

absl::Status If(Node& n) {
  n.Ignore({"then_branch", "else_branch"});
  GM_REQUIRE(n[0].size() == 1, "its condition must be one value");
  if (n.IsKnown(0)) {
    GM_ASSIGN_OR_RETURN(const double condition, n.KnownNumber(0));
    GM_ASSIGN_OR_RETURN(const Tensors outputs,
                        n.RunGraph(condition != 0 ? "then_branch" : "else_branch", {}));
    return n.Return(outputs);
  }
  GM_ASSIGN_OR_RETURN(Tensors outputs, n.RunGraph("then_branch", {}));
  GM_ASSIGN_OR_RETURN(const Tensors others, n.RunGraph("else_branch", {}));
  GM_REQUIRE(outputs.size() == others.size(), "its branches must have as many outputs");
  for (auto [yes, no] : llvm::zip_equal(outputs, others)) {
    GM_RETURN_IF_ERROR(CheckAlike({yes, no}));
    if (yes.shape() != no.shape()) return n.KnownNumber(0).status();
    yes = n.Map({n.Reshape(n[0], {}), yes, no}, [](Scalars s) { return Select(s[0], s[1], s[2]); });
  }
  n.Note("Where a branch depends on data, both sides run and are timed.");
  return n.Return(outputs);
}

// Takes the outputs of a body after the first `kept` into a list for each.
absl::Status Collect(Tensors& outputs, size_t kept, std::vector<Tensors>& lists) {
  GM_REQUIRE(outputs.size() == kept + lists.size(), "its body must have ", kept + lists.size(),
             " outputs");
  for (auto [i, list] : llvm::enumerate(lists)) list.push_back(outputs[kept + i]);
  outputs.truncate(kept);
  return absl::OkStatus();
}

absl::StatusOr<bool> GoesOn(Node& n, const Tensor& condition) {
  GM_REQUIRE(condition && condition.size() == 1 && condition.type.isInteger(1),
             "its condition must be one boolean");
  const mlir::DenseElementsAttr known = Fold(condition.value, kRequiredFoldBudget);
  GM_REQUIRE(known, "the values of its condition must follow from shapes and small constants. ",
             n.arguments().ExplainUnknown(condition));
  return known.getSplatValue<bool>();
}

absl::Status Loop(Node& n) {
  n.Ignore({"body"});
  GM_ASSIGN_OR_RETURN(const double trips, n.KnownNumber(0, INFINITY));
  Tensors state = {n[1] ? n[1] : n.Numbers({}, n.builder().getI1Type(), 1)};
  for (size_t i = 2; i < n.inputs().size(); ++i) state.push_back(n[i]);
  const size_t carried = state.size() - 1;
  std::vector<Tensors> lists(std::max(n.output_count(), carried) - carried);
  for (int64_t trip = 0; trip < trips; ++trip) {
    GM_ASSIGN_OR_RETURN(const bool goes_on, n[1] ? GoesOn(n, state[0]) : true);
    if (!goes_on) break;
    GM_REQUIRE(trip < kMaxIterations, "a loop may have ", kMaxIterations, " iterations");
    state.insert(state.begin(), n.Integers({}, trip));
    GM_ASSIGN_OR_RETURN(state, n.RunGraph("body", state));
    GM_RETURN_IF_ERROR(Collect(state, 1 + carried, lists));
  }
  state.erase(state.begin());
  for (const Tensors& list : lists) {
    GM_RETURN_IF_ERROR(CheckAlike(list));
    state.push_back(Stack(n, list, 0));
  }
  return n.Return(state);
}

absl::Status Scan(Node& n) {
  const int64_t scanned = n.Int("num_scan_inputs", 0);
  const int64_t carried = std::ssize(n.inputs()) - scanned;
  GM_REQUIRE(n.opset() >= 9 && scanned > 0 && carried >= 0, "it needs opset 9 and inputs to scan");
  std::vector<Tensors> lists(std::max<int64_t>(n.output_count(), carried) - carried);
  Axes in_axes = n.Ints("scan_input_axes", Axes(scanned));
  const Shape in_reversed = n.Ints("scan_input_directions", Shape(scanned));
  const Axes out_axes = n.Ints("scan_output_axes", Axes(lists.size()));
  const Shape out_reversed = n.Ints("scan_output_directions", Shape(lists.size()));
  GM_REQUIRE(std::ssize(in_axes) == scanned && std::ssize(in_reversed) == scanned &&
                 out_axes.size() == lists.size() && out_reversed.size() == lists.size(),
             "it needs an axis and a direction for each tensor that it scans");
  const ArrayRef<Tensor> sources = ArrayRef(n.inputs()).drop_front(carried);
  for (auto [axis, x] : llvm::zip_equal(in_axes, sources)) {
    GM_ASSIGN_OR_RETURN(const Axes one, NormalizeAxes(axis, x.rank()));
    axis = one[0];
    GM_REQUIRE(x.dim(axis) == sources[0].dim(in_axes[0]), "its inputs must be equally long");
  }
  const int64_t trips = sources[0].dim(in_axes[0]);
  GM_REQUIRE(trips > 0 && trips <= kMaxIterations, "it may have from 1 to ", kMaxIterations,
             " iterations");
  Tensors state(ArrayRef(n.inputs()).take_front(carried));
  for (int64_t trip = 0; trip < trips; ++trip) {
    for (auto [x, axis, reversed] : llvm::zip_equal(sources, in_axes, in_reversed))
      state.push_back(n.Unstack(x, axis, reversed != 0 ? trips - 1 - trip : trip));
    GM_ASSIGN_OR_RETURN(state, n.RunGraph("body", state));
    GM_RETURN_IF_ERROR(Collect(state, carried, lists));
  }
  for (auto [list, axis, reversed] : llvm::zip_equal(lists, out_axes, out_reversed)) {
    GM_RETURN_IF_ERROR(CheckAlike(list));
    GM_ASSIGN_OR_RETURN(const Axes one, NormalizeAxes(axis, list[0].rank() + 1));
    if (reversed != 0) std::ranges::reverse(list);
    state.push_back(Stack(n, list, one[0]));
  }
  return n.Return(state);
}

// The position in the sequence n[0] that an input gives, which must be at most `last`.
absl::StatusOr<int64_t> PositionIn(Node& n, size_t input, int64_t last) {
  const auto length = static_cast<double>(n[0].items->size());
  GM_ASSIGN_OR_RETURN(const double given, n.KnownNumber(input, last));
  const double position = given < 0 ? given + length : given;
  GM_REQUIRE(position >= 0 && position <= last, "a sequence of ", length, " has no position ",
             given);
  return static_cast<int64_t>(position);
}

absl::Status SequenceAt(Node& n) {
  GM_ASSIGN_OR_RETURN(const int64_t position, PositionIn(n, 1, std::ssize(*n[0].items) - 1));
  return n.Return((*n[0].items)[position]);
}

absl::Status SequenceErase(Node& n) {
  std::vector<Tensor> items = *n[0].items;
  GM_ASSIGN_OR_RETURN(const int64_t position, PositionIn(n, 1, std::ssize(items) - 1));
  items.erase(items.begin() + position);
  return n.Return(SequenceOf(n, items));
}

absl::Status SequenceInsert(Node& n) {
  std::vector<Tensor> items = *n[0].items;
  GM_ASSIGN_OR_RETURN(const int64_t position, PositionIn(n, 2, std::ssize(items)));
  items.insert(items.begin() + position, n[1]);
  return n.Return(SequenceOf(n, items));
}

absl::Status SplitToSequence(Node& n) {
  GM_ASSIGN_OR_RETURN(const int64_t axis, n.Axis(0, n[0].rank()));
  const bool drops_axis = n.Int("keepdims", 1) == 0 && !n[1];
  const int64_t total = n[0].dim(axis);
  GM_ASSIGN_OR_RETURN(Shape sizes, n[1] ? n.KnownInts(1) : Shape{1});
  if (!n[1] || n[1].rank() == 0) {
    const int64_t each = sizes.pop_back_val();
    GM_REQUIRE(each > 0 && total / each <= kMaxIterations, "it may make from 1 to ", kMaxIterations,
               " parts");
    for (int64_t left = total; left > 0; left -= each) sizes.push_back(std::min(each, left));
  }
  Tensors items;
  int64_t first = 0;
  for (const int64_t size : sizes) {
    GM_REQUIRE(size >= 0 && size <= total - first, "an axis of ", total, " has no parts of ",
               ShapeText(sizes));
    items.push_back(drops_axis ? n.Unstack(n[0], axis, first) : n.Slice(n[0], axis, first, size));
    first += size;
  }
  return n.Return(SequenceOf(n, items));
}

absl::Status ConcatFromSequence(Node& n) {
  const std::vector<Tensor>& items = *n[0].items;
  GM_RETURN_IF_ERROR(CheckAlike(items));
  const bool stacks = n.Int("new_axis", 0) != 0;
  GM_ASSIGN_OR_RETURN(const int64_t axis, n.Axis(0, items[0].rank() + (stacks ? 1 : 0)));
  return n.Return(stacks ? Stack(n, items, axis) : n.Concat(items, axis));
}

}  // namespace

void AddControlFlow(OperatorTable& t) {
  t["If"] = {"b", If};
  t["Loop"] = {"|ib?*", Loop};
  t["Scan"] = {"x*", Scan};
  t["ConcatFromSequence"] = {"s", ConcatFromSequence};
  t["SequenceAt"] = {"si", SequenceAt};
  t["SequenceConstruct"] = {"T*", [](Node& n) { return n.Return(SequenceOf(n, n.inputs())); }};
  t["SequenceEmpty"] = {"", [](Node& n) {
                          n.Ignore({"dtype"});
                          return n.Return(SequenceOf(n, {}));
                        }};
  t["SequenceErase"] = {"s|i", SequenceErase};
  t["SequenceInsert"] = {"sx|i", SequenceInsert};
  t["SequenceLength"] = {"s",
                         [](Node& n) { return n.Return(n.Integers({}, std::ssize(*n[0].items))); }};
  t["SplitToSequence"] = {"x|i", SplitToSequence};
}

}  // namespace gridmark::codegen::onnx
