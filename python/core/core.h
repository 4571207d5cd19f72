// The C interface of libgridmark_core.so, through which python/gridmark/_core.py reaches the
// drivers, the sampler and records. It is no public interface: the two are released together.
#pragma once

#include <cstddef>

extern "C" {

// Returns zero unless it has failed.
using GridmarkCallback = int (*)();

// Does one of the requests that core.cc lists, with `arguments` in JSON. Those that time call
// `reset` before each sample, outside its span, and `work` within it. The answer is JSON with
// `result` or `error`, and lasts until the thread's next call. Only one thread may call at a time.
const char* gridmark_call(const char* request, const char* arguments, GridmarkCallback reset,
                          GridmarkCallback work);

// Drops memory of the host's from the processors' caches.
void gridmark_evict(const void* begin, size_t bytes);
}
