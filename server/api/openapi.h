#pragma once

namespace bramble {

// The text of docs/openapi.json.
extern const char* const openapi_document;

}  // namespace bramble
