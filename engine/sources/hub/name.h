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

  // The rest come from a link.
  bool has_address = false;
  std::string revision = "main";
  std::string folder;  // to which the choice is confined; empty, or with a slash at its end
  std::string file;    // the path of the model's file, or of its first part; may be empty

  std::string repository() const { return owner + "/" + model; }
};

// OWNER/NAME[:QUANT], possibly after the hub's address, or a link to a folder or a file of a repository.
// The owner, the model and the quantisation are safe as file names, and no path leads out of a folder.
std::optional<Name> parse_name(std::string_view text);

// The one spelling of a name, which parse_name reads back and which is not taken for a file's name.
std::string to_string(const Name& name);

// Whether a file of this name is a whole model, or a part of one, and needs no folder around it.
bool is_model_file(std::string_view path);

// Whether the file is named as a companion of a model is, such as mmproj-F16.gguf or dflash-NAME.gguf.
bool starts_as_companion(const std::string& path);

// The GGUFs among these paths, less the companions. A split model is given by its first part, once.
std::vector<std::string> gguf_models(std::vector<std::string> files);

// The GGUF, or the first part of it, with the name's quantisation; without one, the most usual.
std::optional<std::string> choose_gguf(const Name& name, std::vector<std::string> files);

// What publishers usually call that file, for a hub that lists no files.
std::vector<std::string> likely_gguf_names(const Name& name);

}  // namespace bramble::hub
