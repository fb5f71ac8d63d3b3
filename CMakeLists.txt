cmake_minimum_required(VERSION 3.22)
project(bramble VERSION 0.2.0 LANGUAGES CXX)

if(NOT CMAKE_SIZEOF_VOID_P EQUAL 8)
  message(FATAL_ERROR "Bramble needs a 64-bit system. On a Raspberry Pi, install the 64-bit Raspberry Pi OS.")
endif()
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

option(BRAMBLE_TESTS "Build the tests" OFF)
option(BRAMBLE_WERROR "Treat warnings as errors" OFF)
option(BRAMBLE_UNITY "Compile each library as one file, which is quicker but takes more memory" ON)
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
include_directories(${PROJECT_SOURCE_DIR})

include(cmake/dependencies.cmake)
include(cmake/kernel_sets.cmake)
include(cmake/libraries.cmake)

# The link graph is the include order.
bramble_library(net net LINKS asio PkgConfig::ssl PkgConfig::crypto fmt::fmt Threads::Threads)
bramble_library(io engine/io HEAT warm LINKS common_libraries PkgConfig::curl PkgConfig::xxhash)
bramble_library(cpu engine/cpu LINKS fmt::fmt Threads::Threads)
bramble_library(kernels engine/kernels EXCEPT sets/ LINKS bramble_cpu)
bramble_library(gpu engine/gpu HEAT warm LINKS bramble_kernels vulkan_headers ${CMAKE_DL_LIBS})
bramble_library(spec engine/spec HEAT warm LINKS bramble_io bramble_kernels)
bramble_library(formats engine/formats HEAT warm LINKS bramble_spec PkgConfig::utf8proc)
bramble_library(sources engine/sources HEAT warm LINKS bramble_formats PkgConfig::crypto)
bramble_library(tokens engine/text HEAT hot EXCEPT chat/|jinja/
  LINKS bramble_sources PkgConfig::pcre2 PkgConfig::utf8proc)
bramble_library(text engine/text HEAT warm ONLY chat/|jinja/ LINKS bramble_tokens)
bramble_library(model engine/model HEAT hot LINKS bramble_sources bramble_gpu bramble_net)
bramble_library(store engine/store HEAT warm LINKS bramble_io bramble_cpu)
bramble_library(cluster engine/cluster HEAT warm LINKS bramble_model bramble_store PkgConfig::xxhash)
bramble_library(embed engine/embed HEAT hot LINKS bramble_cluster bramble_tokens)
bramble_library(generate engine/generate HEAT hot LINKS bramble_text bramble_model bramble_store PkgConfig::crypto)
bramble_library(engine engine HEAT warm EXCEPT .*/ LINKS bramble_generate bramble_embed)
bramble_library(server server BY_FOLDER HEAT warm EXCEPT main.cpp
  LINKS bramble_engine PkgConfig::httplib CLI11::CLI11 PkgConfig::toml PkgConfig::edit)
target_compile_definitions(bramble_server PRIVATE BRAMBLE_VERSION="${PROJECT_VERSION}")

# The scalar set has the vector sets' source, and gets the sanitizers' checks in their place.
target_sources(bramble_kernels PRIVATE engine/kernels/sets/scalar.cpp $<TARGET_OBJECTS:vector_sets>)
# Unoptimised kernels are too slow even for a debug build's tests.
target_compile_options(bramble_kernels PRIVATE -O3)
# Without these, GCC makes no vector code of the loops over a head, such as rounding to f16. They change no bit.
target_compile_options(bramble_model PRIVATE "$<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic;-fno-trapping-math>")

include(cmake/shaders.cmake)
bramble_embed_shaders(bramble_gpu)

include(cmake/web.cmake)
bramble_embed_web(bramble_server)

add_executable(bramble server/main.cpp)
target_link_libraries(bramble PRIVATE bramble_server)
# Of a template's copies the linker keeps the first, so the best optimised must come first.
get_property(hot_objects GLOBAL PROPERTY bramble_hot_objects)
target_sources(bramble PRIVATE ${hot_objects})

include(cmake/openapi.cmake)
include(cmake/install.cmake)

if(BRAMBLE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
