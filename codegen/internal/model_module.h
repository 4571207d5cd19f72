// What importers and later stages agree on about the module that holds a model.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "codegen/internal/mlir.h"

namespace gridmark::codegen {

// Attributes of the entry's arguments. Its results may have a name too.
inline constexpr char kNameAttribute[] = "gridmark.name";
inline constexpr char kWeightAttribute[] = "gridmark.weight";
inline constexpr char kRangeAttribute[] = "gridmark.range";

// The one function of an imported module.
inline func::FuncOp EntryOf(ModuleOp module) { return *module.getOps<func::FuncOp>().begin(); }

// What was done to the model on the way, for its records.
void AddNote(ModuleOp module, const std::string& note);
// `which` completes "the weights that". A count of zero adds no note.
void NoteSeededWeights(ModuleOp module, absl::string_view which, unsigned count);
std::vector<std::string> NotesOf(ModuleOp module);

// A constant's elements as a buffer holds them, perhaps only one for a splat. Nothing if `value` is
// null or has no data.
std::optional<std::string> BytesOf(mlir::Attribute value);

}  // namespace gridmark::codegen
