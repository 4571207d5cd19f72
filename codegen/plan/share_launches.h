#pragma once

#include "codegen/plan/form_groups.h"

namespace gridmark::codegen {

// The kernels of one kind have blocks of one size, and need no cluster.
enum class SharedKind { kNone, kMap, kQuantized };

// Makes siblings of groups of one kind that lie close together and do not depend on each other.
std::vector<Group> ShareLaunches(std::vector<Group> groups,
                                 function_ref<SharedKind(const Group&)> kind_of);

}  // namespace gridmark::codegen
