// Declarative JSON for plain structs and enumerations. For use in .cc files only.
//
//   template <typename F> void Fields(F& f, Launch& v) { f("kernel", v.kernel); f.Optional(...); }
//   GM_DEFINE_JSON(Launch)
//
// Reading ignores unknown keys, so that a later release may add some. It throws on a missing or
// mistyped value, with the path of keys in the message; FromJson() turns that into a Status.
#pragma once

#include <array>
#include <optional>
#include <stdexcept>
#include <type_traits>

#include "definitions/json_fwd.h"
#include "support/json.h"

namespace gridmark {

class FieldWriter {
 public:
  explicit FieldWriter(Json& json) : json_(json) { json_ = Json::object(); }

  template <typename T>
  void operator()(const char* key, const T& value) {
    json_[key] = value;
  }

  // A field that may be absent. It is left out when it equals `absent`.
  template <typename T>
  void Optional(const char* key, const T& value, const std::type_identity_t<T>& absent = {}) {
    if (value != absent) json_[key] = value;
  }
  template <typename T>
  void Optional(const char* key, const std::optional<T>& value) {
    if (value.has_value()) json_[key] = *value;
  }
  template <typename T>
  void Optional(const char* key, const std::vector<T>& values) {
    if (!values.empty()) json_[key] = values;
  }

 private:
  Json& json_;
};

class FieldReader {
 public:
  explicit FieldReader(const Json& json) : json_(json) {
    if (!json.is_object()) throw std::invalid_argument("expected an object");
  }

  template <typename T>
  void operator()(const char* key, T& value) {
    if (!Read(key, value)) throw std::invalid_argument(absl::StrCat("'", key, "' is missing"));
  }

  template <typename T>
  void Optional(const char* key, T& value, const std::type_identity_t<T>& absent = {}) {
    if (!Read(key, value)) value = absent;
  }
  template <typename T>
  void Optional(const char* key, std::optional<T>& value) {
    if (T present{}; Read(key, present)) value = std::move(present);
  }

 private:
  template <typename T>
  bool Read(const char* key, T& value) {
    const auto found = json_.find(key);
    if (found == json_.end() || found->is_null()) return false;
    try {
      found->get_to(value);
    } catch (const std::exception& error) {
      throw std::invalid_argument(absl::StrCat(key, ": ", JsonErrorText(error)));
    }
    return true;
  }

  const Json& json_;
};

// The enumerator whose position in `names` spells `json`.
template <typename Enum, size_t N>
Enum EnumFromJson(const Json& json, const std::array<const char*, N>& names) {
  for (size_t i = 0; i < N; ++i) {
    if (json == names[i]) return static_cast<Enum>(i);
  }
  throw std::invalid_argument(absl::StrCat("unknown value ", DumpJson(json)));
}

}  // namespace gridmark

// Defines to_json and from_json through `Fields(visitor, Type&)`.
#define GM_DEFINE_JSON(Type)                      \
  void to_json(Json& json, const Type& value) {   \
    FieldWriter writer(json);                     \
    Fields(writer, const_cast<Type&>(value));     \
  }                                               \
  void from_json(const Json& json, Type& value) { \
    FieldReader reader(json);                     \
    Fields(reader, value);                        \
  }

// Defines them for an enumeration, from a std::array of its names in order.
#define GM_DEFINE_ENUM_JSON(Type, names)                                                    \
  void to_json(Json& json, const Type& value) { json = names[static_cast<size_t>(value)]; } \
  void from_json(const Json& json, Type& value) { value = EnumFromJson<Type>(json, names); }
