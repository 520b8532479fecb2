#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "importers/io/byte_stream.hpp"

namespace truewatt {

/// A number or a text in a JSON document. A number in quotes is both.
struct JsonScalar {
  std::string_view text;
  double number = 0;
  std::int64_t whole = 0;  ///< exact, where a double is not
  bool is_number = false;
};

/// The keys from the document down to a value. An entry of a list has an empty one.
using JsonPath = std::vector<std::string>;

/// Is told of a document as it streams by, so that its size does not matter.
class JsonVisitor {
 public:
  virtual ~JsonVisitor() = default;
  virtual void take(const JsonPath& path, const JsonScalar& value) = 0;
  virtual void end_object(const JsonPath& path) = 0;
};

/// Throws an Error if it is cut off or no JSON.
void walk_json(ByteStream& bytes, const std::string& name, JsonVisitor& visitor);

}  // namespace truewatt
