#include "runners/drivers/cuda/kernel_arguments.h"

#include <cstring>

namespace gridmark {
namespace {

CUtensorMapDataType DataType(ElementType type, bool tf32) {
  switch (type) {
    case ElementType::kF16:
      return CU_TENSOR_MAP_DATA_TYPE_FLOAT16;
    case ElementType::kBF16:
      return CU_TENSOR_MAP_DATA_TYPE_BFLOAT16;
    case ElementType::kF32:
      return tf32 ? CU_TENSOR_MAP_DATA_TYPE_TFLOAT32 : CU_TENSOR_MAP_DATA_TYPE_FLOAT32;
    case ElementType::kF64:
      return CU_TENSOR_MAP_DATA_TYPE_FLOAT64;
    case ElementType::kI16:
      return CU_TENSOR_MAP_DATA_TYPE_UINT16;
    case ElementType::kI32:
      return CU_TENSOR_MAP_DATA_TYPE_INT32;
    case ElementType::kI64:
      return CU_TENSOR_MAP_DATA_TYPE_INT64;
    case ElementType::kI1:
    case ElementType::kI8:
    case ElementType::kFp8:
    case ElementType::kFp8E5M2:
      break;
  }
  return CU_TENSOR_MAP_DATA_TYPE_UINT8;
}

CUtensorMapSwizzle Swizzle(int bytes) {
  if (bytes == 128) return CU_TENSOR_MAP_SWIZZLE_128B;
  if (bytes == 64) return CU_TENSOR_MAP_SWIZZLE_64B;
  return bytes == 32 ? CU_TENSOR_MAP_SWIZZLE_32B : CU_TENSOR_MAP_SWIZZLE_NONE;
}

absl::Status Encode(const CudaApi& api, const TensorMap& map, ElementType type,
                    DeviceAddress address, CUtensorMap& encoded) {
  const std::vector<cuuint64_t> dims(map.dims.begin(), map.dims.end());
  std::vector<cuuint64_t> strides(map.byte_strides.begin(), map.byte_strides.end());
  strides.push_back(0);  // The driver wants an array even for one dimension.
  const std::vector<cuuint32_t> box(map.box.begin(), map.box.end());
  if (const std::optional<Im2col>& windows = map.im2col) {
    const std::vector<cuuint32_t> steps(windows->element_strides.begin(),
                                        windows->element_strides.end());
    return api.encode_im2col_map(
        &encoded, DataType(type, map.tf32), dims.size(), address, dims.data(), strides.data(),
        windows->lower_corner.data(), windows->upper_corner.data(), box[0], box[1], steps.data(),
        CU_TENSOR_MAP_INTERLEAVE_NONE, Swizzle(map.swizzle_bytes),
        CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  }
  const std::vector<cuuint32_t> element_strides(dims.size(), 1);
  return api.encode_tensor_map(
      &encoded, DataType(type, map.tf32), dims.size(), address, dims.data(), strides.data(),
      box.data(), element_strides.data(), CU_TENSOR_MAP_INTERLEAVE_NONE, Swizzle(map.swizzle_bytes),
      CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
}

}  // namespace

absl::StatusOr<PackedArguments> PackCudaArguments(const CudaApi& api, const Launch& launch,
                                                  const Executable& executable,
                                                  absl::Span<const DeviceAddress> buffers) {
  struct Storage {
    std::vector<CUtensorMap> slots;  // A pointer or a scalar takes the start of its slot.
    std::vector<void*> parameters;
  };
  const auto storage = std::make_shared<Storage>();
  storage->slots.reserve(launch.arguments.size());
  for (const KernelArgument& argument : launch.arguments) {
    CUtensorMap& slot = storage->slots.emplace_back();
    storage->parameters.push_back(&slot);
    DeviceAddress address = buffers[argument.buffer] + argument.byte_offset;
    if (argument.scalar) {
      std::memcpy(&slot, &argument.scalar->bits, argument.scalar->bytes);
    } else if (argument.tensor_map) {
      const Buffer& buffer = executable.buffers[argument.buffer];
      GM_RETURN_IF_ERROR(
          WithContext(absl::StrCat("the tensor map of '", buffer.name, "'"),
                      Encode(api, *argument.tensor_map, buffer.type, address, slot)));
    } else {
      std::memcpy(&slot, &address, sizeof address);
    }
  }
  return PackedArguments{.storage = storage, .parameters = storage->parameters.data()};
}

}  // namespace gridmark
