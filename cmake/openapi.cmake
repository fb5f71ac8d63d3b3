# Embeds docs/openapi.json in the program; see server/api/openapi.h.
set(openapi_file ${PROJECT_SOURCE_DIR}/docs/openapi.json)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${openapi_file})
file(READ ${openapi_file} openapi_text)
file(CONFIGURE OUTPUT openapi.cpp @ONLY CONTENT [[
#include "server/api/openapi.h"
const char* const bramble::openapi_document = R"json(@openapi_text@)json";
]])
target_sources(bramble_server PRIVATE ${PROJECT_BINARY_DIR}/openapi.cpp)
