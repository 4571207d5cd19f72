#include "runners/drivers/cuda/kernel_arguments.h"

#include <cstring>

#include "runners/drivers/gpu/store_argument.h"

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
    std::vector<CUtensorMap> memory;  // For its alignment, which is the strictest.
    std::vector<void*> parameters;
  };
  const auto storage = std::make_shared<Storage>();
  const std::vector<ParameterLayout> layout = LayOutParameters(launch);
  const int bytes = layout.empty() ? 0 : layout.back().offset + layout.back().bytes;
  storage->memory.resize(bytes / sizeof(CUtensorMap) + 1);
  for (const ParameterLayout& parameter : layout) {
    std::byte* start = reinterpret_cast<std::byte*>(storage->memory.data()) + parameter.offset;
    storage->parameters.push_back(start);
    for (size_t i = parameter.first; i < parameter.end; ++i) {
      const KernelArgument& argument = launch.arguments[i];
      if (!argument.tensor_map) {
        StoreArgument(argument, buffers, start);
        continue;
      }
      const Buffer& buffer = executable.buffers[argument.buffer];
      CUtensorMap map;
      GM_RETURN_IF_ERROR(WithContext(
          absl::StrCat("the tensor map of '", buffer.name, "'"),
          Encode(api, *argument.tensor_map, argument.tensor_map->type.value_or(buffer.type),
                 buffers[argument.buffer] + argument.byte_offset, map)));
      std::memcpy(start, &map, sizeof map);
    }
  }
  return PackedArguments{.storage = storage, .parameters = storage->parameters.data()};
}

}  // namespace gridmark
