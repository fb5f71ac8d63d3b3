// What a server does while its model's files cannot be read: it waits for their bytes to return, or for
// new files that can take their place.
#pragma once

#include <functional>

#include "engine/cluster/loading/model_reader.h"

namespace bramble {

// Calls `load` once the files are whole, and again after each ReadError. Returns what that does, or false if
// stopped. `on_stuck` hears the cause of a wait that lasts more than a moment.
bool load_when_whole(ModelReader& model, net::Pulse& pulse, const std::stop_token& stop,
                     const std::function<bool()>& load,
                     const std::function<void(const std::string&)>& on_stuck);

}  // namespace bramble
