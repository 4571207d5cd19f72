#include "codegen/onnx/node.h"

#include "codegen/internal/model_module.h"
#include "codegen/onnx/fold.h"
#include "codegen/onnx/stored_tensors.h"
#include "definitions/onnx_schema.h"
#include "llvm/Support/SaveAndRestore.h"
#include "support/spelling.h"

namespace gridmark::codegen::onnx {
namespace {

using ::onnx::AttributeProto;

}  // namespace

absl::StatusOr<mlir::DenseElementsAttr> Node::Known(size_t input) {
  GM_REQUIRE((*this)[input], "input ", input, " is missing");
  const Tensor& tensor = inputs()[input];
  mlir::DenseElementsAttr elements;
  if (tensor.size() <= kRequiredFoldBudget) elements = Fold(tensor.value, kRequiredFoldBudget);
  GM_REQUIRE(elements, "the values of '", facts_.input_names[input],
             "' must follow from shapes and small constants, since the compiled code is static. ",
             arguments().ExplainUnknown(tensor));
  return elements;
}

absl::StatusOr<Shape> Node::KnownInts(size_t input) {
  GM_ASSIGN_OR_RETURN(const mlir::DenseElementsAttr elements, Known(input));
  const Type type = inputs()[input].type;
  GM_REQUIRE(type.isInteger(), "'", facts_.input_names[input], "' must hold integers");
  Shape values;
  for (const llvm::APInt& bits : elements.getValues<llvm::APInt>()) {
    values.push_back(IsUnsigned(type) ? static_cast<int64_t>(bits.getZExtValue())
                                      : bits.getSExtValue());
  }
  return values;
}

absl::StatusOr<std::vector<double>> Node::KnownNumbers(size_t input) {
  GM_ASSIGN_OR_RETURN(const mlir::DenseElementsAttr elements, Known(input));
  if (!inputs()[input].is_float()) {
    GM_ASSIGN_OR_RETURN(const Shape values, KnownInts(input));
    return std::vector<double>(values.begin(), values.end());
  }
  std::vector<double> values;
  for (const llvm::APFloat& value : elements.getValues<llvm::APFloat>()) {
    values.push_back(value.convertToDouble());
  }
  return values;
}

absl::StatusOr<double> Node::KnownNumber(size_t input, double if_absent) {
  if (!(*this)[input]) return if_absent;
  GM_REQUIRE(inputs()[input].size() == 1, "'", facts_.input_names[input], "' must be one number");
  GM_ASSIGN_OR_RETURN(const std::vector<double> values, KnownNumbers(input));
  return values[0];
}

absl::StatusOr<Shape> Node::IntsOf(const std::string& attribute, size_t input) {
  if ((*this)[input]) return KnownInts(input);
  return Ints(attribute);
}

const AttributeProto* Node::Find(const std::string& name, int kind) {
  const auto found = facts_.attributes.find(name);
  if (found == facts_.attributes.end()) return nullptr;
  read_.insert(name);
  if (found->second->type() == kind || !found->second->has_type()) return found->second;
  Keep(BadInput(
      "the attribute '", name, "' must be of the kind ",
      AttributeProto::AttributeType_Name(static_cast<AttributeProto::AttributeType>(kind))));
  return nullptr;
}

int64_t Node::Int(const std::string& name, int64_t if_absent) {
  const AttributeProto* found = Find(name, AttributeProto::INT);
  return found != nullptr ? found->i() : if_absent;
}

double Node::Float(const std::string& name, double if_absent) {
  const AttributeProto* found = Find(name, AttributeProto::FLOAT);
  if (found != nullptr) return found->f();
  return defaults_.contains(name) ? defaults_.at(name) : if_absent;
}

Shape Node::Ints(const std::string& name, ArrayRef<int64_t> if_absent) {
  const AttributeProto* found = Find(name, AttributeProto::INTS);
  return found != nullptr ? Shape(found->ints().begin(), found->ints().end()) : Shape(if_absent);
}

std::vector<double> Node::Floats(const std::string& name) {
  const AttributeProto* found = Find(name, AttributeProto::FLOATS);
  if (found == nullptr) return {};
  return {found->floats().begin(), found->floats().end()};
}

std::string Node::String(const std::string& name, const std::string& if_absent) {
  const AttributeProto* found = Find(name, AttributeProto::STRING);
  return found != nullptr ? found->s() : if_absent;
}

std::vector<std::string> Node::Strings(const std::string& name) {
  const AttributeProto* found = Find(name, AttributeProto::STRINGS);
  if (found == nullptr) return {};
  return {found->strings().begin(), found->strings().end()};
}

std::string Node::Choice(const std::string& name, const std::vector<std::string>& choices) {
  std::string choice = String(name);
  if (llvm::is_contained(choices, choice)) return choice;
  if (!choice.empty()) Keep(BadInput(UnknownName(name, choice, choices)));
  return choices[0];
}

absl::StatusOr<Tensor> Node::TensorAttribute(const std::string& name) {
  const AttributeProto* found = Find(name, AttributeProto::TENSOR);
  GM_REQUIRE(found != nullptr, "the attribute '", name, "' must hold a tensor");
  return facts_.read_tensor(*found);
}

absl::StatusOr<Type> Node::TypeAttribute(const std::string& name, Type if_absent) {
  const int64_t number = Int(name, 0);
  if (number == 0 && if_absent) return if_absent;
  return DecodeType(builder().getContext(), number);
}

absl::StatusOr<int64_t> Node::Axis(int64_t if_absent, int64_t rank) {
  GM_ASSIGN_OR_RETURN(const Axes axes, NormalizeAxes(Int("axis", if_absent), rank));
  return axes[0];
}

void Node::Ignore(std::initializer_list<const char*> names) {
  read_.insert(names.begin(), names.end());
}

absl::StatusOr<Tensor> Node::Delegate(function_ref<absl::Status(Node&)> build, Tensors inputs) {
  GM_RETURN_IF_ERROR(status());
  const llvm::SaveAndRestore own(facts_.inputs, std::move(inputs));
  GM_RETURN_IF_ERROR(build(*this));
  return outputs_[0];
}

absl::StatusOr<Tensors> Node::RunGraph(const std::string& name, ArrayRef<Tensor> inputs) {
  const AttributeProto* found = Find(name, AttributeProto::GRAPH);
  GM_RETURN_IF_ERROR(status());
  GM_REQUIRE(found != nullptr, "the attribute '", name, "' is missing");
  return facts_.run_graph(*found, inputs);
}

void Node::Note(const std::string& note) {
  const auto module = builder().getBlock()->getParentOp()->getParentOfType<ModuleOp>();
  if (!llvm::is_contained(NotesOf(module), note)) AddNote(module, note);
}

absl::Status Node::Return(ArrayRef<Tensor> outputs) {
  outputs_.assign(outputs.begin(), outputs.end());
  return status();
}

absl::StatusOr<Tensors> Node::Finish() {
  Ignore({"consumed_inputs"});
  for (const auto& [name, attribute] : facts_.attributes) {
    // The standard leaves names that start with two underscores to tools.
    GM_REQUIRE(read_.contains(name) || name.starts_with("__"), "the attribute '", name,
               "' is not supported");
  }
  return outputs_;
}

absl::StatusOr<Axes> NormalizeAxes(ArrayRef<int64_t> axes, int64_t rank) {
  Axes result;
  for (const int64_t axis : axes) {
    GM_REQUIRE(axis >= -rank && axis < rank, "there is no axis ", axis, " among ", rank);
    const int64_t from_front = axis < 0 ? axis + rank : axis;
    GM_REQUIRE(!llvm::is_contained(result, from_front), "the axis ", axis, " is given twice");
    result.push_back(from_front);
  }
  return result;
}

}  // namespace gridmark::codegen::onnx
