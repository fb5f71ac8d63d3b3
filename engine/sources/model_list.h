// What a setting that lists models stands for.
#pragma once

#include <string>
#include <vector>

namespace bramble {

// A folder that is not itself a model stands for its GGUF files and the models in its subfolders, in the
// order of their names. Anything else stands for itself.
std::vector<std::string> models_named_by(const std::string& entry);

}  // namespace bramble
