// Who can reach a listening address, and what to tell the user about it.
#pragma once

#include <string>

#include "engine/embed/model_kind.h"
#include "net/address.h"

namespace bramble {

// Whole lines, to be shown once the server is ready or the worker listens.
std::string api_advice(const net::Address& listening, ModelKind kind, bool has_key);
std::string worker_advice(const net::Address& listening, bool has_key);

}  // namespace bramble
