#include "experiments/sweep/bundle_measurer.h"

#include <algorithm>
#include <set>

#include "runners/bundle/case.h"
#include "runners/interleave.h"
#include "support/hash.h"
#include "support/json.h"
#include "support/stopwatch.h"

namespace gridmark {
namespace {

// One round then tells a loss of the minimum effect from none.
constexpr double kRoundErrorPerEffect = 0.125;

Bundle BundleOfRuns(const Bundle& whole, const std::map<std::string, size_t>& places) {
  Bundle part = {whole.folder, {.schema = whole.manifest.schema}, whole.lock};
  std::set<std::string> used;
  for (const BundleRun& run : whole.manifest.runs) {
    if (!places.contains(run.id)) continue;
    part.manifest.runs.push_back(run);
    used.insert(run.generation_id);
  }
  // If the time runs out, it is the batch's last shapes that go without.
  std::ranges::sort(part.manifest.runs, {},
                    [&](const BundleRun& run) { return places.at(run.id); });
  for (const BundleGeneration& generation : whole.manifest.generations) {
    if (used.contains(generation.id)) part.manifest.generations.push_back(generation);
  }
  return part;
}

class DeviceMeasurer final : public ShapeMeasurer {
 public:
  DeviceMeasurer(const ShapeSearchRules& rules, const BuildShapes& build,
                 const RunSettings& settings)
      : rules_(rules), build_(build), settings_(settings) {}

  absl::StatusOr<std::vector<ShapeRecords>> Measure(const std::vector<const SweptShape*>& shapes,
                                                    int rounds, double stop_s) override {
    const double start_s = Seconds();
    GM_ASSIGN_OR_RETURN(const BuiltShapes* built, build_(shapes));
    build_s_ += Seconds() - start_s;
    std::map<std::string, size_t> places;
    for (size_t i = 0; i < shapes.size(); ++i) places[built->run_ids.at(shapes[i]->name)] = i;

    std::vector<ShapeRecords> records(shapes.size());
    const auto events_of = [&](std::vector<Record> ShapeRecords::* side) {
      const auto keep = [&, side](const Record& record, bool) {
        if (record.kind == RecordKind::kRun)
          (records[places.at(record.id)].*side).push_back(record);
        return absl::OkStatus();
      };
      const auto note_once = [this](absl::string_view note) {
        if (notes_.emplace(note).second) rules_.on_note(note);
      };
      return RunEvents{keep, note_once, [this, stop_s] { return Seconds() >= stop_s; }};
    };
    int done = 0;
    const auto next = [&]() -> absl::StatusOr<std::set<std::string>> {
      std::set<std::string> ids;
      if (++done >= rounds) return ids;
      for (const auto& [id, place] : places) ids.insert(id);
      return ids;
    };
    const auto ratio_error = [this](const std::string&) {
      return kRoundErrorPerEffect * rules_.min_effect;
    };
    const absl::Status status = RunInterleaved(
        BundleOfRuns(built->bundles[0], places), BundleOfRuns(built->bundles[1], places), settings_,
        events_of(&ShapeRecords::base), events_of(&ShapeRecords::next),
        {.skip_equal = true, .ratio_error = ratio_error, .next = next});
    if (!absl::IsCancelled(status)) GM_RETURN_IF_ERROR(status);
    return records;
  }

  double Seconds() const override { return 1e-9 * static_cast<double>(clock_.WallNanoseconds()); }
  double build_s() const { return build_s_; }

 private:
  const ShapeSearchRules& rules_;
  const BuildShapes& build_;
  const RunSettings& settings_;
  const Stopwatch clock_;
  double build_s_ = 0;
  std::set<std::string> notes_;
};

std::optional<SweptShape> ShapeOfGeneration(const BundleGeneration& generation) {
  ModelSource source = ShapeOfJson(ParseJson(generation.program->operation).value_or(Json()));
  // A program describes only the matmuls that a library can do, but a name has all of one.
  if (std::holds_alternative<std::monostate>(source) || std::holds_alternative<MatmulShape>(source))
    source = MatmulOfName(generation.name);
  return DescribeShape(source);
}

}  // namespace

absl::StatusOr<ShapeSearchResult> SearchOnDevice(const ShapePool& pool,
                                                 const ShapeSearchRules& rules,
                                                 const BuildShapes& build,
                                                 const RunSettings& settings) {
  DeviceMeasurer measurer(rules, build, settings);
  GM_ASSIGN_OR_RETURN(ShapeSearchResult result, SearchShapes(pool, rules, measurer));
  result.compile_seconds = measurer.build_s();
  return result;
}

absl::StatusOr<ShapePool> PoolOfBundles(const std::string& op, uint64_t seed, BuiltShapes& built) {
  std::set<std::string> partners;
  for (const BundleRun& run : built.bundles[1].manifest.runs) partners.insert(run.id);
  std::map<std::string, SweptShape> shuffled;
  std::map<std::string, std::string> run_names;
  // What the base did not compile has nothing to be compared with.
  for (const Case& subject : CasesOf(built.bundles[0])) {
    if (!subject.generation->program || !partners.contains(subject.run->id)) continue;
    std::optional<SweptShape> shape = ShapeOfGeneration(*subject.generation);
    if (!shape || (op != "all" && op != shape->op)) continue;
    if (const auto [first, is_new] = run_names.emplace(shape->name, subject.run->name); !is_new) {
      return BadInput("a search takes one run of each shape, but there are '", first->second,
                      "' and '", subject.run->name,
                      "'; choose with --device, --target or --filter");
    }
    built.run_ids[shape->name] = subject.run->id;
    shuffled[Sha256Hex(absl::StrCat(seed, " ", shape->name))] = *shape;
  }
  if (shuffled.empty()) {
    return BadInput("the sides share no compiled case of ",
                    op == "all" ? "a generated operation" : op,
                    "; compile both from one suite that `generate sweep` wrote");
  }
  ShapePool pool;
  for (auto& [hash, shape] : shuffled) pool.shapes.push_back(std::move(shape));
  return pool;
}

}  // namespace gridmark
