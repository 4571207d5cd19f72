#pragma once

#include "codegen/plan/form_groups.h"

namespace gridmark::codegen {

// Makes siblings of groups that lie close together and do not depend on each other, if `kind_of`
// gives both the same number other than 0.
std::vector<Group> ShareLaunches(std::vector<Group> groups,
                                 function_ref<int(const Group&)> kind_of);

}  // namespace gridmark::codegen
