#pragma once

namespace gridmark {

// The number of processors that this process may use, by its affinity and its container's quota.
int UsableProcessors();

}  // namespace gridmark
