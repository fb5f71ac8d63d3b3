// Who can reach a listening address, and what to tell the user about it.
#pragma once

#include <string>

#include "net/address.h"

namespace bramble {

// Whole lines, to be shown once the server is ready or the worker listens.
std::string api_advice(const net::Address& listening, bool has_key = false);
std::string worker_advice(const net::Address& listening, bool has_key);

}  // namespace bramble
