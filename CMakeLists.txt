cmake_minimum_required(VERSION 3.22)
project(bramble VERSION 0.1.0 LANGUAGES CXX)

if(NOT CMAKE_SIZEOF_VOID_P EQUAL 8)
  message(FATAL_ERROR "Bramble needs a 64-bit system. On a Raspberry Pi, install the 64-bit Raspberry Pi OS.")
endif()
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

option(BRAMBLE_TESTS "Build the tests" OFF)
option(BRAMBLE_WERROR "Treat warnings as errors" OFF)
option(BRAMBLE_UNITY "Compile each folder as one file, which is quicker but takes more memory" OFF)
set(BRAMBLE_SANITIZE "" CACHE STRING "Sanitizers, for example address,undefined")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# A multiply and an add fused on one machine and not on another would break the same-bits promise.
add_compile_options(-ffp-contract=off -fno-math-errno -Wall -Wextra -Wshadow -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC 12 reports overlapping copies inside std::string that cannot happen (GCC bug 105329).
  add_compile_options(-Wno-restrict -Wno-psabi)
endif()
if(BRAMBLE_WERROR)
  add_compile_options(-Werror)
endif()
if(BRAMBLE_SANITIZE)
  add_compile_options(-fsanitize=${BRAMBLE_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${BRAMBLE_SANITIZE})
endif()
include_directories(${PROJECT_SOURCE_DIR})

include(cmake/dependencies.cmake)

# One static library per folder, so that the link graph is the include order.
function(bramble_library name folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp ${folder}/*.h)
  list(FILTER sources EXCLUDE REGEX "/kernels/sets/|/server/main\\.cpp$")
  add_library(bramble_${name} STATIC ${sources})
  set_target_properties(bramble_${name} PROPERTIES LINKER_LANGUAGE CXX UNITY_BUILD ${BRAMBLE_UNITY} UNITY_BUILD_MODE GROUP)
  # The interpreter's files reuse each other's local names.
  list(FILTER sources EXCLUDE REGEX "/jinja/")
  foreach(source ${sources})
    cmake_path(GET source PARENT_PATH parent)
    cmake_path(GET parent FILENAME group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  target_link_libraries(bramble_${name} PUBLIC ${ARGN})
endfunction()

bramble_library(net net asio PkgConfig::ssl PkgConfig::crypto fmt::fmt Threads::Threads)
bramble_library(cpu engine/cpu fmt::fmt Threads::Threads)
bramble_library(kernels engine/kernels bramble_cpu)
bramble_library(formats engine/formats
  bramble_kernels nlohmann_json::nlohmann_json spdlog::spdlog PkgConfig::curl PkgConfig::crypto)
bramble_library(text engine/text bramble_formats PkgConfig::pcre2 PkgConfig::utf8proc)
bramble_library(model engine/model bramble_formats bramble_net)
bramble_library(cluster engine/cluster bramble_model PkgConfig::xxhash)
bramble_library(generate engine/generate bramble_text bramble_model)

file(GLOB engine_sources CONFIGURE_DEPENDS engine/*.cpp engine/*.h)
add_library(bramble_engine STATIC ${engine_sources})
set_target_properties(bramble_engine PROPERTIES LINKER_LANGUAGE CXX)
target_link_libraries(bramble_engine PUBLIC bramble_generate bramble_cluster)

bramble_library(server server bramble_engine PkgConfig::httplib CLI11::CLI11 PkgConfig::toml PkgConfig::edit)
target_compile_definitions(bramble_server PRIVATE BRAMBLE_VERSION="${PROJECT_VERSION}")

include(cmake/kernel_sets.cmake)
include(cmake/web.cmake)
bramble_embed_web(bramble_server)

add_executable(bramble server/main.cpp)
target_link_libraries(bramble PRIVATE bramble_server)

include(cmake/openapi.cmake)
include(cmake/install.cmake)

if(BRAMBLE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
