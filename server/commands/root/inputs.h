// From the settings to the files they name.
#pragma once

#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "engine/sources/open_model.h"
#include "server/settings/settings.h"

namespace bramble {

// Throws UsageError unless a model is set.
void require_model(const Settings& settings);

// Shows its downloads for as long as it lives.
ModelSource model_source(const Settings& settings, const std::stop_token& stop);

// Downloads it if need be, and applies --quantize.
ModelDescription open_chosen_model(const Settings& settings, const std::stop_token& stop);

// Likewise --draft-model, unless there is none or --speculate is off.
std::optional<ModelDescription> open_draft_model(const Settings& settings, const std::stop_token& stop);

// For commands that also take a --shape.
void require_model_or_shape(const Settings& settings);
ModelDescription open_model_or_shape(const Settings& settings, const std::stop_token& stop);

// The source in --chat-template-file, once it is known to parse.
std::optional<std::string> read_chat_template(const Settings& settings);

// The text of --prompt, or of the file that `file_flag` names, less the newline that ends the file.
std::string read_prompt(const Settings& settings, std::string_view file_flag);

// Those of --models. It opens none.
std::vector<ListedModel> listed_models(const Settings& settings);

}  // namespace bramble
