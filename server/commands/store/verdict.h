// Whether a stored model will run on this machine. Uses no network and reads no weights.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "engine/sources/hub/inventory.h"

namespace bramble {

struct ModelVerdict {
  std::string status;                    // one of the words that docs/commands.md lists
  std::string answer;                    // to "will it run?", in a few words
  std::string error;                     // the whole message, if opening it fails
  std::string kind;                      // empty if that is not known
  std::optional<uint64_t> weight_bytes;  // that its weights take
};

// These throw nothing for a bad model. Their texts may hold anything that its files do.
ModelVerdict judge_download(const hub::CachedModel& model);
// `model` is as --model takes it, but not a name on the hub.
ModelVerdict judge_local_model(const std::string& model);

}  // namespace bramble
