// A [models.NAME] table: a family of models, one for each point of its axes.
#include <algorithm>
#include <functional>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_format.h"
#include "definitions/kernel_model.h"
#include "suites/internal/python_table.h"
#include "suites/internal/shape_list.h"
#include "suites/internal/tables.h"
#include "suites/internal/weight_key.h"

namespace gridmark::internal {
namespace {

using Values = std::vector<int64_t>;

// FILE or SCOPE=FILE, as IREE's own --parameters takes it. A folder's name may have "=" too.
absl::StatusOr<ParameterFile> ParseParameterFile(const Node& item) {
  GM_ASSIGN_OR_RETURN(const std::string text, AsString(item));
  const size_t equals = text.find('=');
  const bool has_scope = equals < text.find('/');
  const std::filesystem::path path = has_scope ? text.substr(equals + 1) : text;
  if (path.extension() != ".irpa" && path.extension() != ".safetensors" &&
      path.extension() != ".gguf")
    return item.Error("parameters are in an .irpa, .safetensors or .gguf file, not '", text, "'");
  return ParameterFile{has_scope ? text.substr(0, equals) : "", item.Resolve(path)};
}

class Family {
 public:
  Family(const Node& table, std::vector<std::string>& warnings)
      : table_(table),
        reader_(table, absl::StrCat("[models.", table.key, "]")),
        identity_(reader_, table, "model"),
        warnings_(warnings) {}

  absl::StatusOr<Declaration<Model>> Build(int64_t& room);

 private:
  // Leaves out the points that have one of its values on every axis for which it has any.
  struct Rule {
    const Node* table;
    Axes values;
    bool used = false;
  };

  absl::Status ReadKeys();
  absl::Status ReadShapes();
  void StartList(ShapeList list);
  void ReadAxis(const std::string& key, const Node* node);
  Values ReadValues(size_t axis, const Node& node);
  void ReadExclusions();
  absl::Status Reserve(double count, int64_t& room);
  absl::StatusOr<Axes> AxesOf(const ShapeRow& row) const;
  absl::Status BuildShapes(int64_t& room);
  absl::Status BuildFiles(int64_t& room);
  bool IsExcluded(const Point& point);
  Model& Add(const std::string& label, const std::string& values);

  const Node& table_;
  TableReader reader_;
  LeafIdentity identity_;
  std::vector<std::string>& warnings_;

  ShapeList shapes_;                    // Has no operation if the model is not generated.
  std::vector<ShapeList> later_lists_;  // A log's other operations.
  Model common_;
  CaseWeights weights_;  // For each model whose rows have none.
  ModelFile file_;
  std::vector<std::string> axis_names_;
  Axes axes_;
  std::vector<Rule> rules_;
  Leaves<Model> models_;
};

absl::StatusOr<Declaration<Model>> Family::Build(int64_t& room) {
  GM_RETURN_IF_ERROR(ReadKeys());
  GM_RETURN_IF_ERROR(shapes_.operation != nullptr ? BuildShapes(room) : BuildFiles(room));
  for (ShapeList& list : later_lists_) {
    StartList(std::move(list));
    GM_RETURN_IF_ERROR(BuildShapes(room));
  }
  if (models_.empty()) return table_.Error("'exclude' leaves no model of '", table_.key, "'");
  for (const Rule& rule : rules_) {
    if (!rule.used) warnings_.push_back(rule.table->Where() + ": this exclusion matches no model");
  }
  return identity_.Declare(std::move(models_));
}

absl::Status Family::ReadKeys() {
  common_.family = table_.key;
  reader_.Name("import_id", common_.import_id);
  reader_.Names("tags", common_.tags);
  weights_ = ReadWeight(reader_);
  bool is_placeholder = false;
  const bool has_op = reader_.Find("op") != nullptr;
  reader_.String("file", file_.path);
  reader_.Bool("placeholder", is_placeholder);
  const bool is_file = table_.Find("file") != nullptr;
  const bool is_generated = reader_.Find("shapes") != nullptr || has_op;
  if (int{is_generated} + int{is_file} + int{is_placeholder} != 1) {
    // With the keys of every kind known, a misspelt one is still reported as such.

    for (const Operation& operation : Operations()) {
      for (const Field& field : operation.fields) reader_.Find(field.key);
    }
    for (const char* key : kPythonModelKeys) reader_.Find(key);
    for (const char* key :
         {"entry",          "dims",      "import",    "random_weights", "parameters",
          "exclude",        "source",    "kernel",    "grid",           "block",
          "shared_bytes",   "arguments", "defines",   "constants",      "options",
          "specialization", "reference", "tolerance", "flops",          "bytes"})
      reader_.Find(key);
    reader_.Keep(table_.Error("the model '", table_.key,
                              "' needs exactly one of: 'op' or 'shapes'; 'file'; 'source'; ",
                              "'python'; 'problem'; placeholder = true"));
    return reader_.Finish();
  }
  if (is_generated) {
    GM_RETURN_IF_ERROR(ReadShapes());
    if (const Node* exclude = table_.Find("exclude"); exclude != nullptr && !later_lists_.empty())
      return exclude->Error("the file has several operations, so 'exclude' needs an 'op'");
  } else if (is_file) {
    reader_.String("entry", file_.entry);
    if (const Node* import = reader_.Find("import")) reader_.Keep(ParseImport(*import, file_));
    if (LanguageOfFile(file_.path) && file_.import.empty()) {
      warnings_.push_back(table_.Find("file")->Where() +
                          ": 'file' is read as MLIR; a file of kernels is named by 'source'");
    }
    reader_.Bool("random_weights", file_.random_weights);
    file_.path = table_.Resolve(file_.path).string();
    for (const Node& item : reader_.Items("parameters"))
      reader_.Assign(file_.parameters.emplace_back(), ParseParameterFile(item));
    for (const Node& dim : reader_.Entries("dims")) {
      reader_.Keep(CheckName(dim, dim.key));
      ReadAxis(dim.key, &dim);
    }
  }
  ReadExclusions();
  return reader_.Finish();
}

absl::Status Family::ReadShapes() {
  const Operation* declared = nullptr;
  if (const Node* op = reader_.Find("op")) {
    GM_ASSIGN_OR_RETURN(const size_t choice, AsChoice(*op, OperationNames()));
    declared = &Operations()[choice];
  }
  if (const Node* shapes = reader_.Find("shapes")) {
    GM_ASSIGN_OR_RETURN(later_lists_, ReadShapeLists(*shapes, declared, warnings_));
    StartList(std::move(later_lists_.front()));
    later_lists_.erase(later_lists_.begin());
    return absl::OkStatus();
  }
  ShapeRow row{.where = table_.Where()};
  row.values.resize(declared->fields.size());
  StartList({declared, {std::move(row)}});
  return absl::OkStatus();
}

void Family::StartList(ShapeList list) {
  shapes_ = std::move(list);
  axis_names_.clear();
  axes_.clear();
  for (const Field& field : shapes_.operation->fields) ReadAxis(field.key, reader_.Find(field.key));
}

void Family::ReadAxis(const std::string& key, const Node* node) {
  const size_t axis = axes_.size();
  axis_names_.push_back(key);
  if (node != nullptr) {
    axes_.push_back(ReadValues(axis, *node));
  } else {
    const int64_t fallback = shapes_.operation->fields[axis].fallback;
    axes_.push_back(fallback == Field::kRequired ? Values() : Values{fallback});
  }
}

Values Family::ReadValues(size_t axis, const Node& node) {
  Values values;
  absl::flat_hash_set<int64_t> seen;
  for (const Node& item : node.Items()) {
    int64_t value = 0;
    reader_.Assign(value, shapes_.operation != nullptr ? shapes_.operation->fields[axis].Parse(item)
                                                       : AsInteger(item, 0, kMaxDimension));
    if (seen.insert(value).second) values.push_back(value);
  }
  if (values.empty()) reader_.Keep(node.Error("'", node.key, "' must not be an empty list"));
  return values;
}

void Family::ReadExclusions() {
  for (const Node& table : reader_.Items("exclude")) {
    Rule& rule = rules_.emplace_back(Rule{&table, Axes(axes_.size())});
    TableReader reader(table, "an exclusion");
    for (size_t axis = 0; axis < axes_.size(); ++axis) {
      if (const Node* node = reader.Find(axis_names_[axis])) {
        rule.values[axis] = ReadValues(axis, *node);
      }
    }
    reader_.Keep(reader.Finish());
  }
}

absl::Status Family::Reserve(double count, int64_t& room) {
  if (count > static_cast<double>(room)) {
    return table_.Error("the axes of '", table_.key, "' multiply to ",
                        absl::StrFormat("%.0f", count), " models, past the limit of ", kMaxCases,
                        " in a suite");
  }
  room -= static_cast<int64_t>(count);
  models_.reserve(static_cast<size_t>(count));
  return absl::OkStatus();
}

absl::StatusOr<Axes> Family::AxesOf(const ShapeRow& row) const {
  Axes axes(axes_.size());
  for (size_t field = 0; field < axes.size(); ++field) {
    axes[field] = row.values[field].has_value() ? Values{*row.values[field]} : axes_[field];
    if (axes[field].empty()) return BadInput(row.where, ": '", axis_names_[field], "' is missing");
  }
  return axes;
}

absl::Status Family::BuildShapes(int64_t& room) {
  const std::vector<ShapeRow>& rows = shapes_.rows;
  for (size_t field = 0; field < axes_.size(); ++field) {
    const auto has_own = [field](const ShapeRow& row) { return row.values[field].has_value(); };
    const Node* node = table_.Find(axis_names_[field]);
    if (node != nullptr && std::ranges::all_of(rows, has_own)) {
      return node->Error("'", node->key, "' has no effect, as every row of 'shapes' gives its own");
    }
  }
  if (!weights_.empty() &&
      std::ranges::none_of(rows, [](const ShapeRow& row) { return row.weights.empty(); })) {
    return table_.Find("weight")->Error(
        "'weight' has no effect, as every row of 'shapes' gives its own");
  }
  double count = 0;
  for (const ShapeRow& row : rows) {
    GM_ASSIGN_OR_RETURN(const Axes axes, AxesOf(row));
    count += PointCount(axes);
    if (count > kMaxCases) break;
  }
  GM_RETURN_IF_ERROR(Reserve(count, room));

  // Rows can repeat a model, and so can a list, such as `stride`, whose followers are all given.
  const bool may_repeat = table_.Find("shapes") != nullptr ||
                          std::ranges::any_of(shapes_.operation->fields, [&](const Field& field) {
                            return !field.follows.empty() && table_.Find(field.key) != nullptr;
                          });
  absl::flat_hash_map<std::string, Model*> by_label;
  std::map<Model*, CaseWeights> weights;
  for (const ShapeRow& row : rows) {
    GM_RETURN_IF_ERROR(ForEachPoint(*AxesOf(row), [&](Point& point) -> absl::Status {
      shapes_.operation->Resolve(point);
      if (IsExcluded(point)) return absl::OkStatus();
      const absl::StatusOr<GeneratedModel> shape = shapes_.operation->generate(point);
      GM_RETURN_IF_ERROR(WithContext(row.where, shape.status()));
      const std::string label = (row.name.empty() ? "" : row.name + "_") + shape->label;
      Model* unrepeated = nullptr;
      Model*& model = may_repeat ? by_label[label] : unrepeated;
      if (model == nullptr) {
        model = &Add("_" + label, label);
        model->source = shape->source;
        model->serving = shape->serving;
      }
      for (const auto& [workload, weight] : row.weights.empty() ? weights_ : row.weights)
        weights[model][workload] += weight;
      return absl::OkStatus();
    }));
  }
  for (auto& [model, sums] : weights)
    AddWeightTags(NameOwnWeight(std::move(sums), table_.key), model->tags);
  return absl::OkStatus();
}

absl::Status Family::BuildFiles(int64_t& room) {
  GM_RETURN_IF_ERROR(Reserve(PointCount(axes_), room));
  return ForEachPoint(axes_, [&](const Point& point) {
    if (IsExcluded(point)) return absl::OkStatus();
    ModelFile file = file_;
    for (size_t axis = 0; axis < point.size(); ++axis) file.dims[axis_names_[axis]] = point[axis];
    std::string label;
    std::string values;
    for (const auto& [name, size] : file.dims) {
      absl::StrAppend(&label, "_", name, size);
      absl::StrAppend(&values, name, "=", size, "\n");
    }
    Model& model = Add(label, values);
    AddWeightTags(NameOwnWeight(weights_, table_.key), model.tags);
    if (table_.Find("file") != nullptr) model.source = std::move(file);
    return absl::OkStatus();
  });
}

bool Family::IsExcluded(const Point& point) {
  bool excluded = false;
  for (Rule& rule : rules_) {
    bool matches = true;
    for (size_t axis = 0; matches && axis < point.size(); ++axis) {
      const Values& values = rule.values[axis];
      matches = values.empty() || std::ranges::find(values, point[axis]) != values.end();
    }
    rule.used |= matches;
    excluded |= matches;
  }
  return excluded;
}

Model& Family::Add(const std::string& label, const std::string& values) {
  const auto model = std::make_shared<Model>(common_);
  model->id = identity_.Id(values);
  model->name = identity_.is_pinned() ? table_.key : table_.key + label;
  models_.push_back(model);
  return *model;
}

}  // namespace

absl::StatusOr<Declaration<Model>> ParseModels(const Node& table, int64_t& room,
                                               std::vector<std::string>& warnings) {
  if (IsPythonTable(table)) return ParsePythonModels(table, room, warnings);
  if (table.Find("source") != nullptr) return ParseKernelModels(table, room, warnings);
  return Family(table, warnings).Build(room);
}

}  // namespace gridmark::internal
