// Rewrites a conversation so that a template takes all of it, and drops nothing unnoticed.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "engine/text/chat/template_traits.h"

namespace bramble {

// See Conversation for the forms. Where the template knows no tools, they and their calls become text in
// Hermes's syntax, and `tools` becomes null.
void adapt(nlohmann::ordered_json& messages, nlohmann::ordered_json& tools, const TemplateTraits& traits);
// The last step before rendering, after which a message's content need not be a string.
void put_in_dialect(nlohmann::ordered_json& messages, nlohmann::ordered_json& tools,
                    nlohmann::ordered_json& variables, const TemplateTraits& traits);

}  // namespace bramble
