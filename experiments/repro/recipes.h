// The recipes that start from each kind of input. None has been tried. The error says why a side
// has no such recipe.
#pragma once

#include "experiments/repro/recipe.h"

namespace gridmark {

SideRecipe RecipeOfBinary(const ReproSide& side);
absl::StatusOr<SideRecipe> RecipeOfPtx(const ReproSide& side);
absl::StatusOr<SideRecipe> RecipeOfLlvmIr(const ReproSide& side);
absl::StatusOr<SideRecipe> RecipeOfSource(const ReproSide& side);  // CUDA or HIP.
absl::StatusOr<SideRecipe> RecipeOfTriton(const ReproSide& side);

// What the side's back end started from, before it was rewritten for an older release. Empty if
// there is no such text. Equal for equal code, whatever its paths are.
std::string ComparablePtx(const ReproSide& side);
std::string ComparableLlvmIr(const ReproSide& side);

}  // namespace gridmark
