// The disk space of a model in Ollama's store.
#pragma once

#include <cstdint>
#include <string_view>

namespace bramble::ollama {

// Of the blobs that its manifest names and that have been pulled, for all runners. Throws ModelError.
uint64_t stored_bytes(std::string_view name);

}  // namespace bramble::ollama
