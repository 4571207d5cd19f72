// RNN, GRU and LSTM, unrolled over time. The input's share of all steps is one matmul.
#include "absl/strings/ascii.h"
#include "codegen/onnx/operators/operators.h"

namespace gridmark::codegen::onnx {
namespace {

constexpr int64_t kMaxSteps = 1024;

enum Input { kX, kWeights, kRecurrence, kBias, kLengths, kHidden, kCell, kPeepholes };
enum class Kind { kRnn = 1, kGru = 3, kLstm = 4 };  // The value is the number of gates.

// One direction of a layer. Its tensors are [batch, hidden], or [batch, gates * hidden].
class Direction {
 public:
  Direction(Node& n, Kind kind, int64_t index, std::vector<std::string> activations)
      : n_(n),
        kind_(kind),
        index_(index),
        hidden_(n[kRecurrence].dim(2)),
        activations_(std::move(activations)),
        clip_(n.Float("clip", 0)) {}

  // `x` is [steps, batch, width]. Returns all steps' outputs, then the last of each state.
  absl::StatusOr<Tensors> Run(const Tensor& x, Tensors state, bool is_reversed) {
    const int64_t width = static_cast<int>(kind_) * hidden_;
    const Tensor bias = n_[kBias] ? Own(kBias) : n_.Numbers(2 * width, x.type, 0);
    recurrence_ = Own(kRecurrence);
    recurrence_bias_ = n_.Slice(bias, 0, width, width);
    GM_ASSIGN_OR_RETURN(const Tensor fed, Affine(x, Own(kWeights), n_.Slice(bias, 0, 0, width)));
    Tensors outputs(x.dim(0));
    for (int64_t step = 0; step < x.dim(0); ++step) {
      const int64_t time = is_reversed ? x.dim(0) - 1 - step : step;
      const Tensor now = n_.Unstack(fed, 0, time);
      GM_ASSIGN_OR_RETURN(const Tensors next, Step(now, state));
      outputs[time] = n_.Reshape(IfRunning(time, next[0], n_.Numbers({}, x.type, 0)),
                                 {1, 1, x.dim(1), hidden_});
      for (auto [old, updated] : llvm::zip_equal(state, next)) old = IfRunning(time, updated, old);
      GM_RETURN_IF_ERROR(n_.status());
    }
    for (Tensor& last : state) last = n_.Reshape(last, {1, x.dim(1), hidden_});
    state.insert(state.begin(), n_.Concat(outputs, 0));
    return state;
  }

 private:
  absl::StatusOr<Tensors> Step(const Tensor& fed, const Tensors& state) {
    const Tensor& h = state[0];
    if (kind_ == Kind::kGru) return StepGru(fed, h);
    GM_ASSIGN_OR_RETURN(const Tensor recurred, Affine(h, recurrence_, recurrence_bias_));
    const Tensor sums = n_.Map({fed, recurred}, [](Scalars s) { return s[0] + s[1]; });
    if (kind_ == Kind::kRnn) {
      return Tensors{n_.Map(sums, [&](Scalars s) { return Activate(0, s[0]).To(h.type); })};
    }
    const Tensor peepholes =
        n_.Cast(n_[kPeepholes] ? Own(kPeepholes) : n_.Numbers(3 * hidden_, h.type, 0), sums.type);
    // The gates are stored in the order input, output, forget, cell.
    const Tensor cell = n_.Map({state[1], Gate(sums, 0), Gate(peepholes, 0), Gate(sums, 2),
                                Gate(peepholes, 2), Gate(sums, 3)},
                               [&](Scalars s) {
                                 const Scalar c = s[0].Widened();
                                 const Scalar kept = Activate(0, s[3] + s[4] * c) * c;
                                 return kept + Activate(0, s[1] + s[2] * c) * Activate(1, s[5]);
                               });
    const Tensor output = n_.Map({cell, Gate(sums, 1), Gate(peepholes, 1)}, [&](Scalars s) {
      return (Activate(0, s[1] + s[2] * s[0]) * Activate(2, s[0])).To(h.type);
    });
    return Tensors{output, n_.Cast(cell, h.type)};
  }

  // The gates are stored in the order update, reset, hidden.
  absl::StatusOr<Tensors> StepGru(const Tensor& fed, const Tensor& h) {
    const bool resets_last = n_.Int("linear_before_reset", 0) != 0;
    const auto recur = [&](const Tensor& x, int64_t first, int64_t count) {
      return Affine(x, n_.Slice(recurrence_, 0, first * hidden_, count * hidden_),
                    Gate(recurrence_bias_, first, count));
    };
    GM_ASSIGN_OR_RETURN(const Tensor recurred, recur(h, 0, resets_last ? 3 : 2));
    const Tensor gates = n_.Map({Gate(fed, 0, 2), Gate(recurred, 0, 2)},
                                [&](Scalars s) { return Activate(0, s[0] + s[1]); });
    Tensor memory = n_.Map({resets_last ? Gate(recurred, 2) : h, Gate(gates, 1)}, Multiply);
    if (!resets_last) {
      GM_ASSIGN_OR_RETURN(memory, recur(n_.Cast(memory, h.type), 2, 1));
    }
    return Tensors{n_.Map({Gate(gates, 0), Gate(fed, 2), memory, h}, [&](Scalars s) {
      return ((1 - s[0]) * Activate(1, s[1] + s[2]) + s[0] * s[3].Widened()).To(h.type);
    })};
  }

  absl::StatusOr<Tensor> Affine(const Tensor& x, const Tensor& weights, const Tensor& bias) {
    GM_ASSIGN_OR_RETURN(const Tensor product, MatMul(n_, x, weights, false, true));
    return n_.Map({product, bias}, [](Scalars s) { return s[0] + s[1].Widened(); });
  }

  Scalar Activate(size_t slot, const Scalar& sum) const {
    const Scalar x = clip_ > 0 && slot < 2 ? Clamp(sum, -clip_, clip_) : sum;
    if (activations_[slot] == "relu") return Max(x, 0);
    return activations_[slot] == "tanh" ? Tanh(x) : Sigmoid(x);
  }

  Tensor IfRunning(int64_t time, const Tensor& running, const Tensor& ended) {
    if (!n_[kLengths]) return running;
    return n_.Map({n_.Reshape(n_[kLengths], {running.dim(0), 1}), running, ended},
                  [&](Scalars s) { return Select(s[0] > time, s[1], s[2]); });
  }

  Tensor Own(Input input) { return n_.Unstack(n_[input], 0, index_); }

  Tensor Gate(const Tensor& x, int64_t first, int64_t count = 1) {
    return n_.Slice(x, x.rank() - 1, first * hidden_, count * hidden_);
  }

  Node& n_;
  Kind kind_;
  int64_t index_;
  int64_t hidden_;
  std::vector<std::string> activations_;
  double clip_;
  Tensor recurrence_;
  Tensor recurrence_bias_;
};

absl::Status CheckShapes(Node& n, Kind kind, int64_t directions, bool is_batch_first) {
  GM_REQUIRE(n[kX].rank() == 3 && n[kX].size() > 0 && n[kRecurrence].rank() == 3,
             "its input and weights must have three axes");
  GM_REQUIRE(n[kX].dim(is_batch_first) <= kMaxSteps, "it is unrolled, and so may have at most ",
             kMaxSteps, " steps");
  const int64_t batch = n[kX].dim(!is_batch_first);
  const int64_t hidden = n[kRecurrence].dim(2);
  const int64_t width = static_cast<int>(kind) * hidden;
  const Shape state =
      is_batch_first ? Shape{batch, directions, hidden} : Shape{directions, batch, hidden};
  const Shape wanted[] = {Shape(n[kX].shape()),
                          {directions, width, n[kX].dim(2)},
                          {directions, width, n.Int("hidden_size", hidden)},
                          {directions, 2 * width},
                          {batch},
                          state,
                          state,
                          {directions, 3 * hidden}};
  for (auto [i, shape] : llvm::enumerate(wanted)) {
    GM_REQUIRE(!n[i] || n[i].shape() == ArrayRef(shape), "input ", i, " must be ", ShapeText(shape),
               ", not ", ShapeText(n[i].shape()));
  }
  return absl::OkStatus();
}

absl::Status Recur(Node& n, Kind kind, const std::vector<std::string>& defaults) {
  n.Ignore({"activation_alpha", "activation_beta"});  // The supported functions have neither.
  GM_REQUIRE(n.Int("input_forget", 0) == 0, "'input_forget' is not supported");
  const std::string way = n.Choice("direction", {"forward", "reverse", "bidirectional"});
  const int64_t directions = way == "bidirectional" ? 2 : 1;
  const bool is_batch_first = n.Int("layout", 0) != 0;
  GM_RETURN_IF_ERROR(CheckShapes(n, kind, directions, is_batch_first));
  const auto swapped = [&](const Tensor& x) {
    return is_batch_first ? n.Transpose(x, {1, 0, 2}) : x;
  };
  const Tensor x = swapped(n[kX]);
  const Shape shape = {x.dim(1), n[kRecurrence].dim(2)};
  const std::vector<std::string> names = n.Strings("activations");
  GM_REQUIRE(names.empty() || names.size() >= directions * defaults.size(),
             "it needs more activations");

  std::vector<Tensors> parts(kind == Kind::kLstm ? 3 : 2);
  for (int64_t d = 0; d < directions; ++d) {
    std::vector<std::string> activations = defaults;
    for (auto [i, name] : llvm::enumerate(activations)) {
      if (!names.empty()) name = absl::AsciiStrToLower(names[d * defaults.size() + i]);
      GM_REQUIRE(name == "relu" || name == "sigmoid" || name == "tanh", "the activation '", name,
                 "' is not supported");
    }
    Tensors state;
    for (size_t i = kHidden; state.size() + 1 < parts.size(); ++i) {
      state.push_back(n[i] ? n.Unstack(swapped(n[i]), 0, d) : n.Numbers(shape, x.type, 0));
    }
    GM_ASSIGN_OR_RETURN(
        const Tensors results,
        Direction(n, kind, d, activations).Run(x, state, d == 1 || way == "reverse"));
    for (auto [list, result] : llvm::zip_equal(parts, results)) list.push_back(result);
  }
  const Tensor y = n.Concat(parts[0], 1);
  Tensors outputs = {is_batch_first ? n.Transpose(y, {2, 0, 1, 3}) : y};
  for (const Tensors& states : llvm::drop_begin(parts))
    outputs.push_back(swapped(n.Concat(states, 0)));
  return n.Return(outputs);
}

}  // namespace

void AddRecurrent(OperatorTable& t) {
  t["GRU"] = {"FFF|FiF", [](Node& n) { return Recur(n, Kind::kGru, {"sigmoid", "tanh"}); }};
  t["LSTM"] = {"FFF|FiFFF",
               [](Node& n) { return Recur(n, Kind::kLstm, {"sigmoid", "tanh", "tanh"}); }};
  t["RNN"] = {"FFF|FiF", [](Node& n) { return Recur(n, Kind::kRnn, {"tanh"}); }};
}

}  // namespace gridmark::codegen::onnx
