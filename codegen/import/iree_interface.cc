#include "codegen/import/iree_interface.h"

#include <re2/re2.h>

#include "absl/strings/match.h"
#include "codegen/import/iree_ops.h"
#include "codegen/import/parse_mlir.h"
#include "codegen/import/prepare.h"
#include "codegen/internal/context.h"
#include "codegen/internal/types.h"
#include "mlir/AsmParser/AsmParser.h"
#include "mlir/IR/TypeUtilities.h"
#include "support/file.h"

namespace gridmark::codegen {
namespace {

constexpr char kAsyncSuffix[] = "$async";
// Bytes up to this are finite in every format of 8 bits or fewer.
constexpr double kLargestRawByte = 0x37;

std::string SymbolOf(Operation* op) {
  const auto name = op->getAttrOfType<mlir::StringAttr>("sym_name");
  return name ? name.str() : "";
}

// The exported functions that no other one calls.
absl::StatusOr<std::string> ChooseIreeFunction(ModuleOp module, const ModelFile& file) {
  std::set<std::string> called;
  module.walk([&](Operation* op) {
    if (const auto callee = op->getAttrOfType<mlir::FlatSymbolRefAttr>("callee"))
      called.insert(callee.getValue().str());
  });
  std::vector<std::string> exported;
  for (Operation& op : module.getOps()) {
    const auto visibility = op.getAttrOfType<mlir::StringAttr>("sym_visibility");
    if (IsOp(&op, "util.func") && !op.getRegion(0).empty() &&
        (!visibility || visibility == "public") && !absl::EndsWith(SymbolOf(&op), kAsyncSuffix))
      exported.push_back(SymbolOf(&op));
  }
  if (exported.empty()) return BadInput(file.path, ": has no public function");
  const std::string names = llvm::join(exported, ", ");
  if (!file.entry.empty()) {
    std::string wanted = file.entry.substr(file.entry.starts_with('@') ? 1 : 0);
    if (llvm::is_contained(exported, wanted)) return wanted;
    return BadInput(file.path, ": has no public function '", file.entry, "', only: ", names);
  }
  std::erase_if(exported, [&](const std::string& name) { return called.contains(name); });
  if (exported.size() == 1) return exported.front();
  return BadInput(file.path, ": choose the function to compile with `entry` or --entry: ", names);
}

// The type that callers see, where the function itself has a signless one or a buffer view.
Type OuterType(Operation* function, const char* attributes, size_t position, Value value) {
  if (const auto all = function->getAttrOfType<mlir::ArrayAttr>(attributes)) {
    const auto own = cast<mlir::DictionaryAttr>(all[position]);
    if (const auto encoding = own.getAs<mlir::TypeAttr>("iree.abi.encoding"))
      return encoding.getValue();
  }
  if (Operation* op = value.getDefiningOp(); IsOp(op, "hal.tensor.export"))
    return op->getAttrOfType<mlir::TypeAttr>("source_encoding").getValue();
  for (Operation* user : value.getUsers()) {
    if (IsOp(user, "hal.tensor.import") && user->getOperand(0) == value &&
        Spell(value.getType()) != "!hal.fence")
      return user->getAttrOfType<mlir::TypeAttr>("target_encoding").getValue();
  }
  // An argument that is only written.
  for (Operation* user : value.getUsers()) {
    if (IsOp(user, "hal.tensor.alias") && Spell(value.getType()) == "!hal.buffer_view")
      return user->getOperand(0).getType();
  }
  return value.getType();
}

// With no reference to choose ranges, integers are 0 or 1, which serve as indices and as masks.
// Nothing for a type that cannot be passed.
std::optional<Buffer> BufferOfType(Type type) {
  Buffer buffer{.max = 1};
  if (const auto shaped = dyn_cast<mlir::RankedTensorType>(type)) {
    if (!shaped.hasStaticShape()) return std::nullopt;
    buffer.shape = shaped.getShape().vec();
    type = shaped.getElementType();
  }
  if (const auto complex = dyn_cast<mlir::ComplexType>(type)) {
    buffer.shape.push_back(2);
    type = complex.getElementType();
  }
  if (!type.isIntOrIndexOrFloat()) return std::nullopt;
  const unsigned bits = type.isIndex() ? 64 : type.getIntOrFloatBitWidth();
  const std::optional<ElementType> known =
      ToElementType(type.isInteger() ? mlir::IntegerType::get(type.getContext(), bits) : type);
  if (known && (bits == 1 || bits == 8U * ByteWidth(*known))) {
    buffer.type = *known;
    buffer.min = IsFloat(*known) ? -1 : 0;
    buffer.is_unsigned = type.isUnsignedInteger();
    return buffer;
  }
  if (bits > 8) return std::nullopt;
  // Other formats, and packed integers, are plain bytes to the runner.
  buffer.shape = {static_cast<int64_t>(llvm::divideCeil(buffer.ElementCount() * bits, 8))};
  buffer.type = ElementType::kI8;
  buffer.max = kLargestRawByte;
  return buffer;
}

// As iree_hal_parse_shape_and_element_type reads it.
std::string ToolSpelling(Type type) {
  std::string text;
  if (const auto shaped = dyn_cast<mlir::ShapedType>(type)) {
    for (const int64_t size : shaped.getShape()) absl::StrAppend(&text, size, "x");
    type = shaped.getElementType();
  }
  if (const auto complex = dyn_cast<mlir::ComplexType>(type))
    return absl::StrCat(text, "cf", 2 * complex.getElementType().getIntOrFloatBitWidth());
  return text + (type.isIndex() ? "i64" : Spell(type));
}

class InterfaceReader {
 public:
  InterfaceReader(ModuleOp module, const ModelFile& file) : module_(module), file_(file) {}

  absl::StatusOr<IreeInterface> Read() && {
    GM_ASSIGN_OR_RETURN(result_.module.function, ChooseIreeFunction(module_, file_));
    Operation* body = IreeBodyOf(module_, result_.module.function);
    GM_RETURN_IF_ERROR(ReadArguments(body));
    absl::Status status;
    module_.walk([&](Operation* op) {
      for (const char* name : {"initial_value", "value"}) status.Update(ReadValue(op, name));
    });
    GM_RETURN_IF_ERROR(status);
    body->getRegion(0).walk([&](Operation* op) {
      if (IsOp(op, "util.return") && result_.module.results.empty()) ReadResults(body, op);
    });
    return std::move(result_);
  }

 private:
  // Its buffer is absent if the type cannot be passed.
  IreeValue Add(Type type, BufferRole role, std::string name) {
    std::optional<Buffer> buffer = BufferOfType(type);
    if (!buffer) return {};
    buffer->role = role;
    buffer->name = std::move(name);
    if (role == BufferRole::kOutput) buffer->min = buffer->max = 0;
    result_.buffers.push_back(*std::move(buffer));
    return {.buffer = result_.buffers.size() - 1,
            .type = ToolSpelling(type),
            .is_scalar = !isa<mlir::ShapedType>(type)};
  }

  absl::Status ReadArguments(Operation* body) {
    Operation* exported = FindIreeSymbol(module_, result_.module.function);
    SmallVector<Type> declared;
    for (unsigned i = 0; i < exported->getRegion(0).getNumArguments(); ++i)
      declared.push_back(OuterType(body, "arg_attrs", i, body->getRegion(0).getArgument(i)));
    GM_ASSIGN_OR_RETURN(const SmallVector<Type> types, BindSizes(body, declared, file_));
    for (auto [i, type] : llvm::enumerate(types)) {
      // A torch function's unused argument keeps no type, and anything will do for it.
      const bool is_unused = body->getRegion(0).getArgument(i).use_empty();
      const Type passed =
          is_unused && Spell(type) == "!hal.buffer_view"
              ? mlir::RankedTensorType::get({1}, mlir::Float32Type::get(type.getContext()))
              : type;
      result_.module.arguments.push_back(Add(passed, BufferRole::kInput, absl::StrCat("arg", i)));
      if (result_.module.arguments.back().buffer) continue;
      return ErrorAt(
          body, absl::StrCat("argument ", i, " of @", result_.module.function, " has the type ",
                             Spell(type), ", and Gridmark can pass only tensors and numbers"));
    }
    return absl::OkStatus();
  }

  void ReadResults(Operation* body, Operation* terminator) {
    for (auto [i, value] : llvm::enumerate(terminator->getOperands())) {
      result_.module.results.push_back(Add(OuterType(body, "res_attrs", i, value),
                                           BufferRole::kOutput, absl::StrCat("result", i)));
    }
  }

  absl::Status ReadValue(Operation* op, const char* name) {
    const std::optional<NamedParameter> parameter = AsNamedParameter(op->getAttr(name));
    if (!parameter || !seen_.emplace(parameter->scope, parameter->key).second)
      return absl::OkStatus();
    if (!FilesOfScope(file_, parameter->scope).empty()) {
      if (!llvm::is_contained(result_.scopes_in_files, parameter->scope))
        result_.scopes_in_files.push_back(parameter->scope);
      return absl::OkStatus();
    }
    IreeValue seeded = Add(parameter->type, BufferRole::kInput, parameter->key);
    if (!seeded.buffer) {
      return ErrorAt(op, absl::StrCat("the parameter '", parameter->key, "' of the type ",
                                      Spell(parameter->type), " needs a file in `parameters`"));
    }
    seeded.scope = parameter->scope;
    seeded.key = parameter->key;
    result_.module.parameters.push_back(std::move(seeded));
    return absl::OkStatus();
  }

  ModuleOp module_;
  const ModelFile& file_;
  IreeInterface result_;
  std::set<std::pair<std::string, std::string>> seen_;
};

}  // namespace

Operation* FindIreeSymbol(ModuleOp module, llvm::StringRef name) {
  for (Operation& op : module.getOps()) {
    if (SymbolOf(&op) == name) return &op;
  }
  return nullptr;
}

Operation* IreeBodyOf(ModuleOp module, const std::string& function) {
  Operation* moved = FindIreeSymbol(module, function + kAsyncSuffix);
  return moved != nullptr ? moved : FindIreeSymbol(module, function);
}

std::optional<NamedParameter> AsNamedParameter(mlir::Attribute attribute) {
  const auto opaque = llvm::dyn_cast_if_present<mlir::OpaqueAttr>(attribute);
  llvm::StringRef text = opaque ? opaque.getAttrData() : "";
  if (!text.consume_front("parameter.named<")) return std::nullopt;
  NamedParameter parameter{.type = opaque.getType()};
  do {
    size_t length = 0;
    // With a type given, the parser does not take the first colon of "::" for the start of one.
    const auto word = llvm::dyn_cast_if_present<mlir::StringAttr>(mlir::parseAttribute(
        text, opaque.getContext(), mlir::NoneType::get(opaque.getContext()), &length));
    if (!word) return std::nullopt;
    parameter.scope = std::exchange(parameter.key, word.str());
    text = text.drop_front(length);
  } while (text.consume_front("::"));
  return parameter;
}

std::vector<ParameterFile> FilesOfScope(const ModelFile& file, const std::string& scope) {
  std::vector<ParameterFile> files;
  for (const std::string& wanted : {scope, std::string()}) {
    if (!files.empty()) break;
    llvm::copy_if(file.parameters, std::back_inserter(files),
                  [&](const ParameterFile& given) { return given.scope == wanted; });
  }
  return files;
}

absl::StatusOr<IreeInterface> ReadIreeInterface(const std::filesystem::path& generic,
                                                const ModelFile& file) {
  // With no dialect, all that IREE's newer or older MLIR wrote can be parsed.
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  GM_ASSIGN_OR_RETURN(std::string text, ReadFile(generic));
  // But for a memory space, which must be a known attribute. Only executables have them.
  RE2::GlobalReplace(&text, R"(#\w+\.(descriptor_type|address_space)<\w+>)", "1");
  const std::filesystem::path readable =
      std::filesystem::path(generic).replace_filename("interface.mlir");
  GM_RETURN_IF_ERROR(WriteFileAtomically(readable, text));
  GM_ASSIGN_OR_RETURN(const mlir::OwningOpRef<ModuleOp> module, ParseUnverified(context, readable));
  return InterfaceReader(*module, file).Read();
}

}  // namespace gridmark::codegen
