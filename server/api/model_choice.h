// Finds the model that a request means, and has it ready before the request is read.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "engine/engine.h"
#include "server/api/parsed_request.h"

namespace bramble {

class Call;
class Service;

// The whole answer to a request for which no model need be opened, and nothing for any other.
using Shortcut = std::optional<std::string> (*)(const Field& body, const ModelCatalog& catalog);

struct ModelNeed {
  std::optional<ModelKind> kind;  // none: any
  bool needs_context = true;      // which is known once it has been loaded
  Shortcut shortcut = nullptr;
};

// Reads and parses the body, and calls `use` during the service's turn, unless the shortcut answers. A model
// that is asked for the first time is opened, and if need be loaded, before that. Throws what to_api_error
// knows.
void with_parsed_body(Call& call, Service& service, ModelNeed need,
                      const std::function<void(const ParsedRequest&, const std::shared_ptr<Engine>&)>& use);

// The next event, or none after a moment. Throws ApiError for a Failure, or if the client has left.
std::optional<Event> next_event(Reply& reply, const Call& call, const Service& service);
// For a job that asks for no text.
std::vector<float> await_values(Reply reply, const Call& call, const Service& service);

}  // namespace bramble
