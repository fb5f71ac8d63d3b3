// Reads requests as a server does whose model has a token for each byte.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "server/api/generation.h"
#include "tests/generate/byte_vocabulary.h"

namespace bramble {

struct ByteServer {
  explicit ByteServer(const std::string& chat_template, const Vocabulary& vocabulary = byte_vocabulary())
      : model({.name = "smol", .vocabulary = vocabulary}, chat_template) {
    model.context = 4096;
  }

  // `route` is a GenerationReader or a JsonAnswerer.
  template <class Route>
  auto read(Route route, std::string_view body) const {
    JsonParser parser;
    const Json json = parser.parse_body(body);
    return route({Field(json), parser, model, defaults});
  }

  HostedModel model;
  RequestDefaults defaults;
};

}  // namespace bramble
