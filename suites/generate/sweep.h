// Shapes of the generated operations, drawn from a seed. docs/sweeps.md has the ranges.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "definitions/device_spec.h"
#include "definitions/model.h"
#include "support/status.h"

namespace gridmark {

struct ShapeKey {
  std::string name;
  int64_t value = 0;  // A size, or the code of a flag, a type or a layout.
  std::string text;   // As a suite spells it, without quotes.
  bool is_size = false;
};

struct SweptShape {
  std::string op;
  std::string name;  // Of its model in a generated suite.
  ModelSource source;
  std::vector<ShapeKey> keys;  // All shapes of an operation have the same, in one order.
  int64_t flops = 0;
  int64_t bytes = 0;
  std::string edge = {};  // If it was placed at the end of a wave, how. For people.
};

// The inverse of ShapeJson. Empty if `json` holds no shape.
ModelSource ShapeOfJson(const Json& json);

// The matmul whose label is in a generation's name. Empty if there is none.
ModelSource MatmulOfName(const std::string& name);

// Nothing unless the source is a valid generated operation.
std::optional<SweptShape> DescribeShape(const ModelSource& source);

struct SweepOptions {
  std::string op = "all";
  // Each is [OP.]KEY=ITEM,... where an item is a value or LOW..HIGH.
  std::vector<std::string> ranges = {};
  uint64_t seed = 1;
  // Of one shape. Zero means a limit that suits the device.
  double max_flops = 0;
  double max_bytes = 0;
};

// Its results depend on the options and the device's spec alone, and are the same on every host.
class Sweep {
 public:
  static absl::StatusOr<Sweep> Create(const SweepOptions& options, const DeviceSpec& device);

  // Distinct shapes, which begin with those of any smaller count. There are fewer if the ranges run
  // out. It is an error if they allow no shape of some operation.
  absl::StatusOr<std::vector<SweptShape>> Draw(size_t count) const;

  // The rest take a shape of one of its operations, and give nothing if the result is not valid or
  // leaves the ranges or the limits.

  // One or two keys changed at random. Each `serial` gives another draw.
  std::optional<SweptShape> Near(const SweptShape& shape, uint64_t serial) const;

  // One key changed, along with those that follow it, as `w` follows `h`.
  std::optional<SweptShape> With(const SweptShape& shape, const std::string& key,
                                 int64_t value) const;

  // The least size that the ranges allow, or the first of a key's other values.
  int64_t Plainest(const SweptShape& shape, const ShapeKey& key) const;

 private:
  struct Spaces;

  explicit Sweep(std::shared_ptr<const Spaces> spaces) : spaces_(std::move(spaces)) {}

  std::shared_ptr<const Spaces> spaces_;
};

}  // namespace gridmark
