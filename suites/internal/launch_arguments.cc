#include "suites/internal/launch_arguments.h"

#include <re2/re2.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "definitions/parameter_layout.h"
#include "support/spelling.h"
#include "support/table_reader.h"

namespace gridmark::internal {
namespace {

using Sizes = std::vector<int64_t>;

// CUDA passes at most 32,764 bytes to a kernel, so no list of pointers is longer.
constexpr size_t kMaxLaunchArguments = 4096;
constexpr double kMaxArgumentBytes = 0x1p50;  // What the runner takes.
// Small enough that products and long sums of such integers do not overflow.
constexpr double kLargestDefaultInteger = 100;
// The limit of cuTensorMapEncodeTiled.
constexpr size_t kMaxDescriptorRank = 5;

struct TypeName {
  ElementType type;
  bool is_unsigned = false;
};

absl::StatusOr<TypeName> ParseTypeName(const std::string& text) {
  using enum ElementType;
  static const std::map<std::string, TypeName> kTypes = {
      {"bool", {kI1}},        {"i1", {kI1}},          {"i8", {kI8}},       {"i16", {kI16}},
      {"i32", {kI32}},        {"i64", {kI64}},        {"u8", {kI8, true}}, {"u16", {kI16, true}},
      {"u32", {kI32, true}},  {"u64", {kI64, true}},  {"f16", {kF16}},     {"bf16", {kBF16}},
      {"f32", {kF32}},        {"f64", {kF64}},        {"fp8", {kFp8}},     {"f8e4m3", {kFp8}},
      {"f8e5m2", {kFp8E5M2}}, {"fp8e5m2", {kFp8E5M2}}};
  const auto found = kTypes.find(absl::AsciiStrToLower(text));
  if (found == kTypes.end()) return BadInput(UnknownName("type", text, KeysOf(kTypes)));
  return found->second;
}

// The least and the greatest finite value.
std::pair<double, double> LimitsOf(ElementType type, bool is_unsigned) {
  using enum ElementType;
  static const std::map<ElementType, double> kLargestFloats = {
      {kF16, 65504}, {kBF16, 0x1.FEp127}, {kF32, 0x1.FFFFFEp127}, {kF64, 0x1.FFFFFFFFFFFFFp1023},
      {kFp8, 448},   {kFp8E5M2, 57344}};
  if (IsFloat(type)) return {-kLargestFloats.at(type), kLargestFloats.at(type)};
  if (type == kI1) return {0, 1};
  const double count = std::exp2(8 * ByteWidth(type));
  return is_unsigned ? std::pair(0.0, count - 1) : std::pair(-count / 2, count / 2 - 1);
}

absl::StatusOr<int64_t> FloatBits(const std::string& text, ElementType type) {
  if (ByteWidth(type) == 1) return BadInput("a scalar cannot be fp8; give its bits as u8");
  double value = 0;
  if (!absl::SimpleAtod(text, &value)) return BadInput("'", text, "' is not a number");
  // Half a step above the greatest value still rounds to it, as 3.4028235e38 does.
  if (!absl::StrContains(absl::AsciiStrToLower(text), "inf") &&
      std::abs(value) / (1 + UnitRoundoff(type) / 2) > LimitsOf(type, false).second)
    return BadInput(text, " is too large for ", ElementTypeName(type));
  if (type == ElementType::kF64) return std::bit_cast<int64_t>(value);
  if (type == ElementType::kF16) return std::bit_cast<uint16_t>(static_cast<_Float16>(value));
  const auto bits = std::bit_cast<uint32_t>(static_cast<float>(value));
  // A bf16 is the upper half, rounded to the nearest and then to the even.
  return type == ElementType::kF32 ? bits : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

absl::StatusOr<int64_t> IntegerBits(std::string text, TypeName type) {
  absl::AsciiStrToLower(&text);
  if (type.type == ElementType::kI1 && (text == "true" || text == "false")) return text == "true";
  std::erase(text, '_');
  absl::int128 value = 0;
  if (!(absl::StrContains(text, "0x") ? absl::SimpleHexAtoi(text, &value)
                                      : absl::SimpleAtoi(text, &value)))
    return BadInput("'", text, "' is not a whole number");
  const int bits = type.type == ElementType::kI1 ? 1 : 8 * ByteWidth(type.type);
  const absl::int128 count = absl::int128(1) << bits;
  const absl::int128 least = type.is_unsigned || bits == 1 ? 0 : -count / 2;
  if (value < least || value >= least + count) return BadInput(text, " does not fit its type");
  return static_cast<int64_t>(absl::Int128Low64(value));
}

// "[4, 8]"
absl::StatusOr<Sizes> ParseSizes(const std::string& text) {
  std::string inside;
  if (!RE2::FullMatch(text, R"(\[(.*?),?\s*\])", &inside))
    return BadInput("'", text, "' is not a list such as [4, 8]");
  Sizes sizes;
  if (absl::StripAsciiWhitespace(inside).empty()) return sizes;
  std::erase(inside, '_');
  for (const absl::string_view size : absl::StrSplit(inside, ',')) {
    if (!absl::SimpleAtoi(size, &sizes.emplace_back()) || sizes.back() < 0)
      return BadInput("'", size, "' in ", text, " is not a size");
  }
  return sizes;
}

absl::Status ParseRange(const std::string& text, Buffer& buffer) {
  const std::pair<std::string, std::string> ends = absl::StrSplit(text, absl::MaxSplits("..", 1));
  if (!absl::SimpleAtod(ends.first, &buffer.min) || !absl::SimpleAtod(ends.second, &buffer.max) ||
      !(buffer.min <= buffer.max))
    return BadInput("a range is LOW..HIGH, such as 0..1, not '", text, "'");
  const auto [least, greatest] = LimitsOf(buffer.type, buffer.is_unsigned);
  if (buffer.min < least || buffer.max > greatest ||
      (!IsFloat(buffer.type) && std::ceil(buffer.min) > buffer.max))
    return BadInput("the range ", text, " does not fit its type");
  return absl::OkStatus();
}

// One argument's text, in its parts.
struct ArgumentText {
  std::string name;
  std::vector<std::string> words;  // A list in brackets is a word of its own.
  std::map<std::string, std::string> keys;
};

absl::StatusOr<ArgumentText> SplitArgument(const std::string& text) {
  static const RE2 kName(R"(\s*([A-Za-z_]\w*)\s*:)");
  static const RE2 kKey(R"re(\s*(\w+)\s*=\s*(?:'([^']*)'|"([^"]*)"|(\[[^\]]*\]|\S+)))re");
  static const RE2 kWord(R"(\s*(\[[^\]]*\]|[^\s\[=]+))");
  ArgumentText parts;
  re2::StringPiece rest(text);
  RE2::Consume(&rest, kName, &parts.name);
  for (std::array<std::string, 4> found;;) {
    if (RE2::Consume(&rest, kKey, found.data(), &found[1], &found[2], &found[3])) {
      if (!parts.keys.emplace(found[0], found[1] + found[2] + found[3]).second)
        return BadInput("it has '", found[0], "' twice");
    } else if (RE2::Consume(&rest, kWord, found.data())) {
      parts.words.push_back(found[0]);
    } else {
      break;
    }
  }
  if (const std::string left(absl::StripAsciiWhitespace(std::string(rest))); !left.empty())
    return BadInput("cannot read '", left, "'");
  return parts;
}

class ArgumentParser {
 public:
  explicit ArgumentParser(DeclaredLaunch& launch) : launch_(launch) {}

  absl::Status Add(const Node& item) {
    GM_ASSIGN_OR_RETURN(const std::string text, AsString(item));
    if (launch_.arguments.size() == kMaxLaunchArguments)
      return item.Error("a launch has at most ", kMaxLaunchArguments, " arguments");
    const absl::Status status = Parse(item, text);
    return status.ok() ? status : item.Error("the argument \"", text, "\": ", status.message());
  }

  // Its members lie as a C compiler lays them out.
  absl::Status AddStruct(const Node& members) {
    if (members.children.empty()) return members.Error("a struct needs at least one member");
    int end = 0;
    for (const Node& item : members.children) {
      GM_RETURN_IF_ERROR(Add(item));
      DeclaredArgument& member = launch_.arguments.back();
      if (member.descriptor) return item.Error("a struct cannot hold a TMA descriptor");
      const int bytes =
          member.kind == DeclaredArgument::Kind::kScalar ? ByteWidth(member.type) : kPointerBytes;
      member.member_offset = (end + bytes - 1) / bytes * bytes;
      end = *member.member_offset + bytes;
    }
    return absl::OkStatus();
  }

 private:
  absl::Status Parse(const Node& item, const std::string& text) {
    static const std::map<std::string, BufferRole> kRoles = {{"in", BufferRole::kInput},
                                                             {"out", BufferRole::kOutput},
                                                             {"inout", BufferRole::kInOut},
                                                             {"scratch", BufferRole::kScratch}};
    GM_ASSIGN_OR_RETURN(text_, SplitArgument(text));
    argument_ = {};
    known_keys_.clear();
    if (text_.name.empty()) text_.name = absl::StrCat("arg", launch_.arguments.size());
    if (std::ranges::count(names_, text_.name) > 0)
      return BadInput("an earlier argument is called '", text_.name, "' too");
    const std::vector<std::string>& words = text_.words;
    const std::string first = words.empty() ? "" : absl::AsciiStrToLower(words[0]);
    if (kRoles.contains(first) && words.size() == 3) {
      GM_RETURN_IF_ERROR(ParseBuffer(item, kRoles.at(first)));
    } else if (first == "alias" && (words.size() == 2 || words.size() == 3)) {
      GM_RETURN_IF_ERROR(ParseAlias());
    } else if (first == "null" && words.size() <= 2) {
      argument_.kind = DeclaredArgument::Kind::kNull;
      GM_RETURN_IF_ERROR(SetType(words.size() == 2 ? words[1] : "i8"));
    } else if (words.size() == 2 && !kRoles.contains(first) && !words[1].starts_with('[')) {
      GM_RETURN_IF_ERROR(SetType(first));
      GM_ASSIGN_OR_RETURN(argument_.bits,
                          IsFloat(argument_.type)
                              ? FloatBits(words[1], argument_.type)
                              : IntegerBits(words[1], {argument_.type, argument_.is_unsigned}));
    } else {
      return BadInput(
          "expected a buffer such as \"in f32[4,8]\" (or out, inout, scratch), a scalar such as "
          "\"i32 7\", \"alias 0\" or \"null\"");
    }
    if (!text_.keys.empty()) {
      const std::string& key = text_.keys.begin()->first;
      return BadInput("'", key, "' does not apply to it; it takes: ", ListSome(known_keys_));
    }
    names_.push_back(text_.name);
    launch_.arguments.push_back(argument_);
    return absl::OkStatus();
  }

  std::optional<std::string> TakeKey(const std::string& key) {
    known_keys_.push_back(key);
    auto entry = text_.keys.extract(key);
    return entry ? std::optional(std::move(entry.mapped())) : std::nullopt;
  }

  absl::Status SetType(const std::string& name) {
    GM_ASSIGN_OR_RETURN(const TypeName type, ParseTypeName(name));
    argument_.type = type.type;
    argument_.is_unsigned = type.is_unsigned;
    return absl::OkStatus();
  }

  absl::Status ParseBuffer(const Node& item, BufferRole role) {
    GM_RETURN_IF_ERROR(SetType(text_.words[1]));
    Buffer buffer{.name = text_.name,
                  .role = role,
                  .type = argument_.type,
                  .is_unsigned = argument_.is_unsigned};
    GM_ASSIGN_OR_RETURN(buffer.shape, ParseSizes(text_.words[2]));
    double bytes = ByteWidth(buffer.type);
    for (const int64_t size : buffer.shape) bytes *= std::max<double>(size, 1);
    if (bytes > kMaxArgumentBytes) return BadInput("it is larger than any device's memory");
    argument_.buffer = std::ssize(launch_.buffers);
    if (role == BufferRole::kInput || role == BufferRole::kInOut)
      GM_RETURN_IF_ERROR(ParseValues(item, buffer));
    if (role == BufferRole::kScratch &&
        (text_.keys.contains("range") || text_.keys.contains("file"))) {
      Buffer start = buffer;
      start.name += ".start";
      start.role = BufferRole::kInput;
      GM_RETURN_IF_ERROR(ParseValues(item, start));
      launch_.buffers.push_back(std::move(start));
      buffer.copy_of = argument_.buffer++;
    }
    launch_.buffers.push_back(std::move(buffer));
    return ParsePointer();
  }

  absl::Status ParseValues(const Node& item, Buffer& buffer) {
    std::tie(buffer.min, buffer.max) = IsFloat(buffer.type) ? std::pair(-1.0, 1.0)
                                       : ByteWidth(buffer.type) == 1
                                           ? LimitsOf(buffer.type, buffer.is_unsigned)
                                           : std::pair(0.0, kLargestDefaultInteger);
    const std::optional<std::string> range = TakeKey("range");
    const std::optional<std::string> file = TakeKey("file");
    if (range && file) return BadInput("give 'range' or 'file', not both");
    if (file) buffer.file = item.Resolve(*file).string();
    if (!range) return absl::OkStatus();
    launch_.ranged.push_back(argument_.buffer);
    return ParseRange(*range, buffer);
  }

  absl::Status ParseAlias() {
    const std::string& other = text_.words[1];
    size_t position = std::ranges::find(names_, other) - names_.begin();
    if (size_t number = 0; absl::SimpleAtoi(other, &number)) position = number;
    if (position >= names_.size() ||
        launch_.arguments[position].kind != DeclaredArgument::Kind::kPointer)
      return BadInput("'", other, "' is not an earlier argument that points to a buffer");
    const DeclaredArgument& earlier = launch_.arguments[position];
    argument_ = {
        .type = earlier.type, .is_unsigned = earlier.is_unsigned, .buffer = earlier.buffer};
    if (text_.words.size() == 3) GM_RETURN_IF_ERROR(SetType(text_.words[2]));
    return ParsePointer();
  }

  absl::Status ParsePointer() {
    argument_.kind = DeclaredArgument::Kind::kPointer;
    const Buffer& buffer = launch_.buffers[argument_.buffer];
    int64_t& offset = argument_.byte_offset;
    if (const std::optional<std::string> text = TakeKey("offset");
        text && (!absl::SimpleAtoi(*text, &offset) || offset < 0 || offset > buffer.ByteSize())) {
      return BadInput("the offset is a number of bytes from 0 to ", buffer.ByteSize(), ", not '",
                      *text, "'");
    }
    const std::optional<std::string> box = TakeKey("box");
    return box ? ParseDescriptor(*box, buffer) : absl::OkStatus();
  }

  absl::Status ParseDescriptor(const std::string& box, const Buffer& buffer) {
    DeclaredDescriptor& tma =
        argument_.descriptor.emplace(DeclaredDescriptor{.shape = buffer.shape});
    GM_ASSIGN_OR_RETURN(tma.box, ParseSizes(box));
    if (const std::optional<std::string> shape = TakeKey("shape")) {
      GM_ASSIGN_OR_RETURN(tma.shape, ParseSizes(*shape));
    }
    const size_t rank = tma.shape.size();
    double dense = 1;
    for (size_t i = rank; i-- > 0; dense = std::min(dense * tma.shape[i], kMaxArgumentBytes))
      tma.strides.insert(tma.strides.begin(), static_cast<int64_t>(dense));
    if (const std::optional<std::string> strides = TakeKey("strides")) {
      GM_ASSIGN_OR_RETURN(tma.strides, ParseSizes(*strides));
    }
    if (rank < 1 || rank > kMaxDescriptorRank || tma.box.size() != rank ||
        tma.strides.size() != rank || tma.strides.back() != 1) {
      return BadInput("its shape, strides and box need one length from 1 to ", kMaxDescriptorRank,
                      ", and the last stride must be 1");
    }
    if (std::ranges::min(tma.box) < 1 || std::ranges::min(tma.shape) < 1)
      return BadInput("its shape and box must not be empty");
    if (const std::optional<std::string> swizzle = TakeKey("swizzle");
        swizzle && (!absl::SimpleAtoi(*swizzle, &tma.swizzle_bytes) ||
                    std::ranges::count(std::array{0, 32, 64, 128}, tma.swizzle_bytes) == 0))
      return BadInput("the swizzle is 0, 32, 64 or 128 bytes, not '", *swizzle, "'");
    double elements = 1;
    for (size_t i = 0; i < rank; ++i) elements += (tma.shape[i] - 1.0) * tma.strides[i];
    if (argument_.byte_offset + elements * ByteWidth(argument_.type) > buffer.ByteSize())
      return BadInput("its shape and strides reach past the end of '", buffer.name, "'");
    return absl::OkStatus();
  }

  DeclaredLaunch& launch_;
  std::vector<std::string> names_;  // Of the arguments so far.
  // Of the one that is being read.
  ArgumentText text_;
  DeclaredArgument argument_;
  std::vector<std::string> known_keys_;
};

}  // namespace

absl::Status ParseLaunchArguments(const Node& list, DeclaredLaunch& launch) {
  ArgumentParser parser(launch);
  for (const Node& item : list.Items()) {
    GM_RETURN_IF_ERROR(item.kind == Node::Kind::kArray ? parser.AddStruct(item) : parser.Add(item));
  }
  const auto is_written = [](const Buffer& buffer) {
    return IsInterface(buffer) && buffer.role != BufferRole::kInput;
  };
  if (std::ranges::any_of(launch.buffers, is_written)) return absl::OkStatus();
  return list.Error("a launch needs an 'out' or 'inout' argument, or there is nothing to check");
}

}  // namespace gridmark::internal
