#include "definitions/compile_config.h"

#include "definitions/json_fields.h"
#include "definitions/option_table.h"

namespace gridmark {
namespace {

constexpr std::array kMathNames = {"exact", "tf32"};

template <typename T>
struct JsonForm {
  static Json Of(const T& value) { return value; }
  static T From(const Json& json) { return json.get<T>(); }
};

template <typename T>
struct JsonForm<std::optional<T>> {
  static Json Of(const std::optional<T>& value) { return value ? Json(*value) : Json(); }
  static std::optional<T> From(const Json& json) { return json.get<T>(); }
};

template <typename T>
OptionField Field(T CompileOptions::* member) {
  return {[=](const CompileOptions& o) { return o.*member != CompileOptions().*member; },
          [=](const CompileOptions& o) { return JsonForm<T>::Of(o.*member); },
          [=](CompileOptions& o, const Json& json) { o.*member = JsonForm<T>::From(json); },
          [=](const CompileOptions& from, CompileOptions& to) { to.*member = from.*member; }};
}

// Stored hashes depend on the order of these rows. The limits only catch slips: what a target can
// run is for its ScheduleSpace to say.
std::vector<OptionSpec> MakeOptionTable() {
  using enum OptionRole;
  using Options = CompileOptions;
  return {
      {.name = "split_k", .field = Field(&Options::split_k), .max = 1024, .one_is_off = true},
      {.name = "repeat_count",
       .field = Field(&Options::repeat_count),
       .role = kTiming,
       .max = 100'000},
      {.name = "matrix_units", .field = Field(&Options::matrix_units), .role = kInstructions},
      {.name = "math",
       .field = Field(&Options::math),
       .role = kPrecision,
       .choices = {kMathNames.begin(), kMathNames.end()}},
      {.name = "tile_m", .field = Field(&Options::tile_m), .max = 4096},
      {.name = "tile_n", .field = Field(&Options::tile_n), .max = 4096},
      {.name = "tile_k", .field = Field(&Options::tile_k), .max = 4096},
      {.name = "stages", .field = Field(&Options::stages), .max = 16},
      {.name = "precision",
       .field = Field(&Options::precision),
       .role = kPrecision,
       .choices = {"f16", "bf16"}},
      {.name = "style",
       .field = Field(&Options::style),
       .choices = {kMatmulStyleNames.begin(), kMatmulStyleNames.end()}},
      {.name = "cluster", .field = Field(&Options::cluster), .max = 2},
      {.name = "attention_op", .field = Field(&Options::attention_op), .role = kInput},
  };
}

}  // namespace

GM_DEFINE_ENUM_JSON(Math, kMathNames)
GM_DEFINE_ENUM_JSON(MatmulStyle, kMatmulStyleNames)

bool OptionSpec::IsRequested(const CompileOptions& options) const {
  return field.is_set(options) && !(one_is_off && field.get(options) == 1);
}

absl::Span<const OptionSpec> AllOptions() {
  static const std::vector<OptionSpec> kTable = MakeOptionTable();
  return kTable;
}

CompileOptions WithSchedule(CompileOptions options, const CompileOptions& schedule) {
  for (const OptionSpec& option : AllOptions()) {
    if (option.role == OptionRole::kSchedule) option.field.copy(schedule, options);
  }
  return options;
}

void to_json(Json& json, const CompileOptions& value) {
  json = Json::object();
  for (const OptionSpec& option : AllOptions()) {
    if (option.field.is_set(value)) json[option.name] = option.field.get(value);
  }
}

void from_json(const Json& json, CompileOptions& value) {
  if (!json.is_object()) throw std::invalid_argument("expected an object");
  value = {};
  for (const OptionSpec& option : AllOptions()) {
    const auto found = json.find(option.name);
    if (found == json.end() || found->is_null()) continue;
    try {
      option.field.set(value, *found);
    } catch (const std::exception& error) {
      throw std::invalid_argument(absl::StrCat(option.name, ": ", JsonErrorText(error)));
    }
  }
}

}  // namespace gridmark
