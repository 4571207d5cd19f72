#include "codegen/import/adapt_foreign.h"

#include "absl/strings/match.h"
#include "codegen/import/name_sources.h"
#include "codegen/import/parse_mlir.h"
#include "codegen/internal/model_module.h"
#include "codegen/internal/types.h"
#include "mlir/AsmParser/AsmParser.h"

namespace gridmark::codegen {
namespace {

// What StableHLO's DotAlgorithm becomes in vhlo.dot_general_v2.
constexpr std::array kAlgorithmFields = {"lhs_precision_type",          "rhs_precision_type",
                                         "accumulation_type",           "lhs_component_count",
                                         "rhs_component_count",         "num_primitive_operations",
                                         "allow_imprecise_accumulation"};

// An unregistered op holds its properties as one dictionary.
void EditProperties(Operation* op, function_ref<void(mlir::NamedAttrList&)> edit) {
  mlir::NamedAttrList properties(
      llvm::dyn_cast_if_present<mlir::DictionaryAttr>(op->getPropertiesAsAttribute()));
  edit(properties);
  std::ignore = op->setPropertiesFromAttribute(properties.getDictionary(op->getContext()), nullptr);
}

// No converter lowers a product that names an algorithm, as those of jax.nn.dot_product_attention
// do. Without one, it is computed in the types of its operands and result.
void DropAlgorithm(mlir::NamedAttrList& product, mlir::MLIRContext* context) {
  product.erase("algorithm");
  for (const char* field : kAlgorithmFields) {
    if (product.get(field))
      product.set(field, mlir::parseAttribute("#vhlo.type_v1<!vhlo.none_v1>", context));
  }
}

// The lowering of the torch dialect keeps no trace of which tensors are uint8.
void MarkUnsigned(mlir::NamedAttrList& function, llvm::StringRef key, mlir::TypeRange types) {
  if (types.empty()) return;
  mlir::Builder b(types.front().getContext());
  const auto given = llvm::dyn_cast_if_present<mlir::ArrayAttr>(function.get(key));
  SmallVector<mlir::Attribute> all;
  for (auto [i, type] : llvm::enumerate(types)) {
    mlir::NamedAttrList own(given ? cast<mlir::DictionaryAttr>(given[i]) : nullptr);
    if (absl::StrContains(Spell(type), "],ui")) own.set(kUnsignedAttribute, b.getUnitAttr());
    all.push_back(own.getDictionary(b.getContext()));
  }
  function.set(key, b.getArrayAttr(all));
}

void Adapt(Operation* op) {
  const llvm::StringRef name = op->getName().getStringRef();
  if (name.contains("hlo.dot_general")) {
    EditProperties(op, [&](mlir::NamedAttrList& own) { DropAlgorithm(own, op->getContext()); });
  } else if (name == "func.func") {
    EditProperties(op, [](mlir::NamedAttrList& own) {
      const auto type =
          cast<mlir::FunctionType>(cast<mlir::TypeAttr>(own.get("function_type")).getValue());
      MarkUnsigned(own, "arg_attrs", type.getInputs());
      MarkUnsigned(own, "res_attrs", type.getResults());
    });
  }
}

// These only state how dynamic sizes are related, and have no lowering. `dims` gives the sizes.
void DropSymbolicShapes(ModuleOp module) {
  for (const char* name : {"torch.bind_symbolic_shape", "torch.symbolic_int"}) {
    module.walk([&](Operation* op) {
      if (op->getName().getStringRef() == name && op->use_empty()) op->erase();
    });
  }
}

}  // namespace

absl::Status AdaptForeignModule(const std::filesystem::path& generic,
                                const std::filesystem::path& model) {
  // With no dialect, all that the converter's newer MLIR wrote passes through as it is.
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  GM_ASSIGN_OR_RETURN(const mlir::OwningOpRef<ModuleOp> module, ParseUnverified(context, generic));
  // The result is cached for every copy of the file, so it names no folder.
  NameSources(*module, model, model.filename());
  module.get().walk(Adapt);
  DropSymbolicShapes(*module);
  return WriteGenericForm(*module, generic);
}

}  // namespace gridmark::codegen
