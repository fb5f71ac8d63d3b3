// What GGUF and transformers call each tensor.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/spec/tensor_table.h"

namespace bramble {

enum class Naming { gguf, transformers };

struct TensorName {
  enum Scope { plain, of_experts };

  std::vector<Role> roles;  // several, if one tensor holds the rows of each in turn
  // {0} is the layer and {1} the expert. A name of experts without {1} holds them all. Either may be empty.
  std::string_view gguf;
  std::string_view transformers;
  Scope scope = plain;
};

// Where a tensor of the table may lie in a file.
struct TensorPlace {
  std::string name;
  std::vector<uint64_t> dimensions;  // of all that has that name, the row length last
  size_t first_row = 0;              // a vector counts as one column
};

class TensorNames {
 public:
  // `own` are a family's, which come before the usual ones.
  TensorNames(std::span<const TensorName> own, const std::vector<TensorSpec>& table, Naming naming);

  // At least one. A writer takes the first, and a reader the first that the file has.
  std::vector<TensorPlace> places_of(const TensorSpec& tensor) const;

 private:
  TensorPlace place_in(const TensorName& name, const TensorSpec& tensor) const;
  void add_draft_places(std::vector<TensorPlace>& places) const;
  std::string_view pattern_of(const TensorName& name) const;

  std::span<const TensorName> own_;
  Naming naming_;
  std::optional<uint32_t> draft_layer_;
  std::vector<std::vector<size_t>> rows_;  // [layer][role], of all parts together
};

}  // namespace bramble
