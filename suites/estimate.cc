#include "suites/estimate.h"

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_format.h"
#include "definitions/identity.h"
#include "definitions/kernel_model.h"
#include "definitions/python_case.h"
#include "support/json.h"
#include "support/table.h"

namespace gridmark {
namespace {

constexpr char kCaveat[] =
    "Roofline estimates from peak rates, not measurements. Real kernels take longer, unless their "
    "data is in a cache.";

// What its table leaves open is its reference's, or else one pass over its buffers.
absl::StatusOr<Work> WorkOfKernel(const KernelModel& kernel) {
  if (!kernel.launch) return BadInput("a file of kernels needs a launch");
  Work work = {.flops = kernel.flops, .precision = PrecisionOf(kernel)};
  for (const Buffer& buffer : kernel.launch->buffers) {
    if (IsInterface(buffer))
      work.bytes += buffer.ByteSize() * (buffer.role == BufferRole::kInOut ? 2 : 1);
  }
  if (kernel.reference != nullptr && kernel.flops == 0)
    work = OperationWork(*kernel.reference, std::nullopt).value_or(work);
  if (kernel.bytes > 0) work.bytes = kernel.bytes;
  return work;
}

class Estimator {
 public:
  explicit Estimator(const WorkCounter& count_file) : count_file_(count_file) {}

  Estimate Of(std::string id, std::string name, const GenerationConfig& generation,
              const DeviceSpec& device) {
    Estimate estimate{.id = std::move(id), .name = std::move(name), .device = device.name};
    const absl::StatusOr<Work> work = WorkOf(generation);
    if (!work.ok()) {
      estimate.roofline = work.status();
      return estimate;
    }
    estimate.work = *work;
    const CompileOptions& options = generation.compile->options;
    if (work->precision == "f32" || work->precision == "tf32") {
      estimate.work.precision =
          options.math == Math::kTf32 && options.matrix_units ? "tf32" : "f32";
    }
    estimate.roofline = ComputeRoofline(device, work->flops, work->bytes, estimate.work.precision);
    estimate.exceeds_memory = device.memory_bytes > 0 && work->bytes > device.memory_bytes;
    return estimate;
  }

 private:
  absl::StatusOr<Work> WorkOf(const GenerationConfig& generation) {
    const Model& model = *generation.model;
    if (auto work = OperationWork(model, generation.compile->options.precision)) return *work;
    if (!std::holds_alternative<ModelFile>(model.source)) {
      return BadInput("the model is a placeholder");
    }
    if (PythonFileOf(model)) return BadInput("a Python function tells its work only when it runs");
    if (const KernelModel* kernel = KernelOf(model)) return WorkOfKernel(*kernel);
    const auto [entry, is_new] =
        counted_.try_emplace({&model, generation.compile->options.precision});
    if (is_new) entry->second = count_file_(generation);
    return entry->second;
  }

  const WorkCounter& count_file_;
  absl::flat_hash_map<std::pair<const Model*, std::optional<ElementType>>, absl::StatusOr<Work>>
      counted_;
};

}  // namespace

std::vector<Estimate> EstimateMatrix(const Matrix& matrix, const Leaves<DeviceSpec>& devices,
                                     const WorkCounter& count_file) {
  Estimator estimator(count_file);
  std::vector<Estimate> estimates;
  const auto add_run = [&](const RunConfig& run, const DeviceSpec& device) {
    estimates.push_back(estimator.Of(run.id, run.name, *run.generation, device));
  };
  if (devices.empty()) {
    for (const RunConfig& run : matrix.runs) add_run(run, *run.device);
  }
  for (const auto& device : devices) {
    absl::flat_hash_set<std::pair<const Model*, std::string>> done;
    const auto is_first = [&](const GenerationConfig& generation) {
      return done.emplace(generation.model.get(), generation.compile->name).second;
    };
    for (const RunConfig& run : matrix.runs) {
      if (run.device->id != device->id) continue;
      is_first(*run.generation);
      add_run(run, *device);
    }
    for (const auto& generation : matrix.generations) {
      if (!is_first(*generation)) continue;
      const std::string& config = generation->compile->name;
      const std::string name = absl::StrCat(
          generation->model->name, config == kDefaultName ? "" : " " + config, " @ ", device->name);
      estimates.push_back(estimator.Of(generation->id, name, *generation, *device));
    }
  }
  return estimates;
}

std::string EstimateTable(const std::vector<Estimate>& estimates) {
  using enum Table::Align;
  Table table(
      {{"NAME"}, {"ESTIMATE (us)", kRight}, {"BOUND"}, {"PEAK"}, {"FLOP/BYTE", kRight}, {""}});
  for (const Estimate& estimate : estimates) {
    const auto& [flops, bytes, precision] = estimate.work;
    if (!estimate.roofline.ok()) {
      table.AddRow(
          {estimate.name, "-", "", "", "", std::string(estimate.roofline.status().message())});
      continue;
    }
    table.AddRow({estimate.name, absl::StrFormat("%.2f", estimate.roofline->time_ns / 1e3),
                  std::string(BoundName(estimate.roofline->bound)), estimate.roofline->precision,
                  absl::StrFormat("%.1f", 1.0 * flops / std::max<int64_t>(bytes, 1)),
                  estimate.exceeds_memory ? "does not fit in memory" : ""});
  }
  return absl::StrCat(table.ToString(), "\n", kCaveat, "\n");
}

Json EstimateJson(const std::vector<Estimate>& estimates) {
  Json cases = Json::array();
  for (const Estimate& estimate : estimates) {
    Json json = {{"id", estimate.id}, {"name", estimate.name}, {"device", estimate.device}};
    if (estimate.roofline.ok()) {
      const Roofline& roofline = *estimate.roofline;
      json.update({{"estimated_time_ns", roofline.time_ns},
                   {"bound", std::string(BoundName(roofline.bound))},
                   {"compute_time_ns", roofline.compute_time_ns},
                   {"memory_time_ns", roofline.memory_time_ns},
                   {"flops", estimate.work.flops},
                   {"bytes", estimate.work.bytes},
                   {"precision", roofline.precision},
                   {"exceeds_memory", estimate.exceeds_memory}});
    } else {
      json["error"] = std::string(estimate.roofline.status().message());
    }
    cases.push_back(std::move(json));
  }
  return {{"schema", 1}, {"kind", "estimate"}, {"note", kCaveat}, {"cases", std::move(cases)}};
}

}  // namespace gridmark
