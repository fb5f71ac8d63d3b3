#pragma once

#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "engine/engine.h"
#include "server/settings/settings.h"

namespace bramble {

// An elastic engine may start without some of its workers, and takes in more as they come.
enum class Membership { fixed, elastic };

// Opens the models, which may download them. The engine then loads in the background, and logs its state.
std::shared_ptr<Engine> start_engine(const Settings& settings, RootOptions root, Membership membership,
                                     std::optional<std::string> chat_template, const std::stop_token& stop);

}  // namespace bramble
