#include "codegen/internal/model_module.h"

namespace gridmark::codegen {
namespace {

constexpr char kNotes[] = "gridmark.notes";

}  // namespace

void AddNote(ModuleOp module, const std::string& note) {
  std::vector<std::string> notes = NotesOf(module);
  notes.push_back(note);
  module->setAttr(kNotes, mlir::Builder(module).getStrArrayAttr(
                              SmallVector<llvm::StringRef>(notes.begin(), notes.end())));
}

void NoteSeededWeights(ModuleOp module, absl::string_view which, unsigned count) {
  if (count == 0) return;
  AddNote(module, absl::StrCat("Seeded random values stand in for the weights that ", which, " (",
                               count, ")."));
}

std::vector<std::string> NotesOf(ModuleOp module) {
  std::vector<std::string> notes;
  if (const auto list = module->getAttrOfType<mlir::ArrayAttr>(kNotes)) {
    for (const mlir::Attribute note : list) {
      if (const auto text = dyn_cast<mlir::StringAttr>(note)) notes.push_back(text.str());
    }
  }
  return notes;
}

std::optional<std::string> BytesOf(mlir::Attribute value) {
  if (auto dense = llvm::dyn_cast_if_present<mlir::DenseIntOrFPElementsAttr>(value)) {
    if (!dense.getElementType().isInteger(1)) {
      return std::string(dense.getRawData().begin(), dense.getRawData().end());
    }
    std::string bytes;
    for (const bool bit : dense.getValues<bool>()) bytes.push_back(static_cast<char>(bit));
    return bytes;
  }
  auto resource = llvm::dyn_cast_if_present<mlir::DenseResourceElementsAttr>(value);
  if (!resource || resource.getData().empty()) return std::nullopt;
  return std::string(resource.getData().begin(), resource.getData().end());
}

}  // namespace gridmark::codegen
