#pragma once

#include <cstring>

#include "definitions/parameter_layout.h"
#include "runners/drivers/driver.h"

namespace gridmark {

// Writes a pointer or a scalar into the parameter that it is, or is a member of.
inline void StoreArgument(const KernelArgument& argument, absl::Span<const DeviceAddress> buffers,
                          std::byte* parameter) {
  const DeviceAddress address = buffers[argument.buffer] + argument.byte_offset;
  const Scalar value =
      argument.scalar.value_or(Scalar{sizeof address, reinterpret_cast<intptr_t>(address)});
  std::memcpy(parameter + argument.member_offset.value_or(0), &value.bits, value.bytes);
}

}  // namespace gridmark
