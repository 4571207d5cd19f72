#include "runners/bundle/given_values.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_join.h"
#include "re2/re2.h"
#include "runners/elements.h"
#include "support/file.h"

namespace gridmark {
namespace {

namespace fs = std::filesystem;

// The inputs or the outputs of a model.
struct Side {
  Side(const std::vector<Buffer>& buffers, BufferRole role) : is_input(role == BufferRole::kInput) {
    for (int i = 0; i < std::ssize(buffers); ++i) {
      if (buffers[i].role == role || buffers[i].role == BufferRole::kInOut) {
        indices.push_back(i);
        names.push_back(buffers[i].name);
      }
    }
  }

  // The buffer of that name, or else the one that a name such as in_0 or output1 counts to.
  std::optional<int> Find(const std::string& name) const {
    size_t place = std::ranges::find(names, name) - names.begin();
    if (place == names.size()) {
      RE2::FullMatch(
          name, is_input ? R"((?i:in|input|arr)_?(\d+))" : R"((?i:out|output|arr)_?(\d+))", &place);
    }
    return place < indices.size() ? std::optional(indices[place]) : std::nullopt;
  }

  bool Has(const std::string& name) const { return std::ranges::count(names, name) > 0; }
  const char* Word() const { return is_input ? "input" : "output"; }

  std::string Listing() const {
    constexpr size_t kMost = 12;
    return absl::StrCat(absl::StrJoin(absl::MakeSpan(names).subspan(0, kMost), ", "),
                        names.size() > kMost ? ", ..." : "");
  }

  bool is_input;
  std::vector<int> indices;
  std::vector<std::string> names;
};

// A buffer whose elements are stored as the array's are.
std::optional<Buffer> StorageOf(const NumpyArray& array, const Buffer& wanted) {
  using enum ElementType;
  // ml_dtypes' types are saved as plain bytes, but E5M2 as the float of one byte.
  if (array.kind == 'V') {
    const bool fits =
        (wanted.type == kBF16 || wanted.type == kFp8) && ByteWidth(wanted.type) == array.width;
    return fits ? std::optional(wanted) : std::nullopt;
  }
  const std::vector<ElementType> types = array.kind == 'f' ? std::vector{kFp8E5M2, kF16, kF32, kF64}
                                         : array.kind == 'b' ? std::vector{kI1}
                                                             : std::vector{kI8, kI16, kI32, kI64};
  const auto type = std::ranges::find(types, array.width, ByteWidth);
  if (type == types.end()) return std::nullopt;
  return Buffer{.type = *type, .is_unsigned = array.kind == 'u'};
}

std::string ConvertElements(const std::string& bytes, const Buffer& from, const Buffer& to,
                            std::optional<double>* misfit = nullptr) {
  std::vector<double> values(bytes.size() / ByteWidth(from.type));
  LoadElements(from, bytes.data(), absl::MakeSpan(values));
  std::string converted(values.size() * ByteWidth(to.type), '\0');
  StoreElements(to, absl::MakeSpan(values), converted.data());
  for (size_t i = 0; misfit != nullptr && !*misfit && i < values.size(); ++i) {
    double stored = 0;
    LoadElements(to, &converted[i * ByteWidth(to.type)], {&stored, 1});
    if (stored != values[i]) *misfit = values[i];
  }
  return converted;
}

absl::StatusOr<std::string> ElementsFor(NumpyArray array, const Buffer& buffer) {
  const auto without_ones = [](std::vector<int64_t> shape) {
    std::erase(shape, 1);
    return shape;
  };
  const std::string wanted =
      absl::StrCat("'", buffer.name, "' is ", buffer.is_unsigned ? "unsigned " : "",
                   ElementTypeName(buffer.type), "[", absl::StrJoin(buffer.shape, ", "), "]");
  if (without_ones(array.shape) != without_ones(buffer.shape)) {
    return BadInput("it has the shape [", absl::StrJoin(array.shape, ", "), "], and ", wanted);
  }
  const std::optional<Buffer> stored = StorageOf(array, buffer);
  if (!stored) return BadInput("its type is not known, and ", wanted, "; save it as float32");
  if (IsFloat(buffer.type) && !IsFloat(stored->type) && array.width == ByteWidth(buffer.type) &&
      array.width <= 2) {
    return BadInput("its integers may be values or bit patterns, and ", wanted,
                    "; save it as float32");
  }
  // MLIR's integers have no sign, so either kind of that width fits.
  if (stored->type == buffer.type) return std::move(array.bytes);
  std::optional<double> misfit;
  std::string elements =
      ConvertElements(array.bytes, *stored, buffer, IsFloat(buffer.type) ? nullptr : &misfit);
  if (misfit) return BadInput("it holds ", *misfit, ", and ", wanted);
  return elements;
}

class SideReader {
 public:
  SideReader(const std::vector<Buffer>& buffers, const Side& own, const Side& other)
      : buffers_(buffers), own_(own), other_(other) {}

  absl::StatusOr<std::map<int, std::string>> Read(const std::vector<fs::path>& files) && {
    if (std::ranges::all_of(files, IsNpz)) {
      for (const fs::path& file : files) GM_RETURN_IF_ERROR(ReadNamed(file));
      return std::move(values_);
    }
    if (files.size() != own_.indices.size() || std::ranges::any_of(files, IsNpz)) {
      return BadInput("the model has ", own_.indices.size(), " ", own_.Word(), "s (",
                      own_.Listing(), "), but ", files.size(),
                      files.size() == 1 ? " file is" : " files are",
                      " given; give a file for each, or only .npz files");
    }
    for (size_t i = 0; i < files.size(); ++i)
      GM_RETURN_IF_ERROR(ReadOne(files[i], own_.indices[i]));
    return std::move(values_);
  }

 private:
  // One file may hold both sides, so the other's arrays are passed over.
  absl::Status ReadNamed(const fs::path& file) {
    GM_ASSIGN_OR_RETURN(std::vector<NumpyArray> arrays, ReadNpz(file));
    DropEmpty(arrays);
    const size_t before = values_.size();
    for (NumpyArray& array : arrays) {
      const std::string where = absl::StrCat(file.string(), ": ", array.name);
      const std::optional<int> index = own_.Find(array.name);
      if (!own_.Has(array.name) &&
          (index ? other_.Has(array.name) : other_.Find(array.name).has_value())) {
        continue;
      }
      if (!index) {
        return BadInput(where, ": the model has no such ", own_.Word(), ", only ", own_.Listing());
      }
      GM_RETURN_IF_ERROR(WithContext(where, Take(std::move(array), *index)));
    }
    if (values_.size() > before) return absl::OkStatus();
    return BadInput(file.string(), ": it has none of the model's ", own_.Word(), "s, which are ",
                    own_.Listing());
  }

  // A model's empty tensors have no buffers, so names such as in_2 must not count them.
  void DropEmpty(std::vector<NumpyArray>& arrays) const {
    const auto split = [&](const NumpyArray& array) {
      std::pair<std::string, int> parts;
      if (!own_.Has(array.name) && !other_.Has(array.name))
        RE2::FullMatch(array.name, R"((\D+)(\d+))", &parts.first, &parts.second);
      return parts;
    };
    const auto is_empty = [](const NumpyArray& array) { return array.bytes.empty(); };
    std::vector<std::pair<std::string, int>> gaps;
    for (const NumpyArray& array : arrays) {
      if (is_empty(array)) gaps.push_back(split(array));
    }
    std::erase_if(arrays, is_empty);
    for (NumpyArray& array : arrays) {
      const auto [prefix, number] = split(array);
      const auto earlier = std::ranges::count_if(
          gaps, [&](const auto& gap) { return gap.first == prefix && gap.second < number; });
      if (earlier > 0) array.name = absl::StrCat(prefix, number - earlier);
    }
  }

  absl::Status ReadOne(const fs::path& file, int index) {
    if (IsNpy(file)) {
      GM_ASSIGN_OR_RETURN(NumpyArray array, ReadNpy(file));
      return WithContext(file.string(), Take(std::move(array), index));
    }
    GM_ASSIGN_OR_RETURN(values_[index], ReadFile(file));
    const Buffer& buffer = buffers_[index];
    if (std::ssize(values_[index]) == buffer.ByteSize()) return absl::OkStatus();
    return BadInput(file.string(), " has ", values_[index].size(), " bytes, but '", buffer.name,
                    "' takes ", buffer.ByteSize());
  }

  absl::Status Take(NumpyArray array, int index) {
    if (values_.contains(index)) return BadInput("'", buffers_[index].name, "' is given twice");
    GM_ASSIGN_OR_RETURN(values_[index], ElementsFor(std::move(array), buffers_[index]));
    return absl::OkStatus();
  }

  const std::vector<Buffer>& buffers_;
  const Side& own_;
  const Side& other_;
  std::map<int, std::string> values_;
};

absl::Status ConstantIsRandom(const std::string& name) {
  return BadInput(
      "outputs are expected, but '", name,
      "' is a constant of the model that was made random, as it repeats one value; "
      "to keep it, compile with random_weights = false in the model's table of a suite");
}

}  // namespace

size_t CountRandomizedConstants(const Case& subject) {
  size_t count = 0;
  if (!subject.generation->program) return count;
  for (const std::string& note : subject.generation->program->notes)
    RE2::PartialMatch(note, R"(weights that repeat one value \((\d+)\))", &count);
  return count;
}

absl::StatusOr<GivenValues> ReadGivenValues(const Case& subject, const RunSettings& settings) {
  const auto paths = [&](const std::vector<std::string>& of_settings,
                         const std::vector<std::string>& of_case) {
    std::vector<fs::path> files(of_settings.begin(), of_settings.end());
    if (!files.empty() || !settings.inputs.empty()) return files;
    for (const std::string& file : of_case) files.push_back(*subject.folder / file);
    return files;
  };
  const std::vector<fs::path> input_files = paths(settings.inputs, subject.run->input.files);
  const std::vector<fs::path> output_files = paths(settings.expected, subject.run->input.expected);
  const std::vector<Buffer>& buffers = subject.generation->program->executable.buffers;
  const Side inputs(buffers, BufferRole::kInput);
  const Side outputs(buffers, BufferRole::kOutput);
  const size_t own =
      inputs.names.size() - std::min(inputs.names.size(), CountRandomizedConstants(subject));
  if (!output_files.empty() && input_files.size() == own && own < inputs.names.size() &&
      std::ranges::none_of(input_files, IsNpz)) {
    return ConstantIsRandom(inputs.names[own]);
  }
  GivenValues given;
  GM_ASSIGN_OR_RETURN(given.inputs, SideReader(buffers, inputs, outputs).Read(input_files));
  GM_ASSIGN_OR_RETURN(given.expected, SideReader(buffers, outputs, inputs).Read(output_files));
  for (const int index : inputs.indices) {
    if (given.expected.empty() || given.inputs.contains(index) || buffers[index].ByteSize() == 0 ||
        !buffers[index].file.empty()) {
      continue;
    }
    if (own < inputs.indices.size() && index >= inputs.indices[own])
      return ConstantIsRandom(buffers[index].name);
    return BadInput(
        "outputs are expected, but the input '", buffers[index].name,
        "' is not given and would be random; give the values that the outputs were computed from");
  }
  return given;
}

absl::StatusOr<std::string> ReadNpyFor(const fs::path& file, const Buffer& buffer) {
  GM_ASSIGN_OR_RETURN(NumpyArray array, ReadNpy(file));
  absl::StatusOr<std::string> elements = ElementsFor(std::move(array), buffer);
  GM_RETURN_IF_ERROR(WithContext("the file of '" + buffer.name + "'", elements.status()));
  return elements;
}

NumpyArray ToNumpy(const Buffer& buffer, std::string elements) {
  Buffer stored = buffer;
  if (buffer.type == ElementType::kBF16 || (IsFloat(buffer.type) && ByteWidth(buffer.type) == 1)) {
    stored.type = ElementType::kF32;
    elements = ConvertElements(elements, buffer, stored);
  }
  const char integer = buffer.type == ElementType::kI1 ? 'b' : buffer.is_unsigned ? 'u' : 'i';
  return {buffer.name, IsFloat(buffer.type) ? 'f' : integer, ByteWidth(stored.type), buffer.shape,
          std::move(elements)};
}

}  // namespace gridmark
