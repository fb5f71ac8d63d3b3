// How a model on the hub is named, and which of its GGUF files a name means.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace bramble::hub {

struct Name {
  std::string owner;
  std::string model;
  std::string quant;  // in upper case; may be empty

  std::string repository() const { return owner + "/" + model; }
};

// OWNER/NAME[:QUANT], possibly after the hub's address. Every part is safe as a file name.
std::optional<Name> parse_name(std::string_view text);

// The GGUF, or the first part of it, with the name's quantisation; without one, the most usual.
std::optional<std::string> choose_gguf(const Name& name, std::vector<std::string> files);

// What publishers usually call that file, for a hub that lists no files.
std::vector<std::string> likely_gguf_names(const Name& name);

}  // namespace bramble::hub
