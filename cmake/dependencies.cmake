# Every dependency comes from the system's packages; scripts/run installs them on Debian.
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(CLI11 REQUIRED)

# Debian builds these two as libraries, with pkg-config files. Elsewhere they are headers, with CMake packages.
function(bramble_find_either name module package)
  pkg_check_modules(${name} QUIET IMPORTED_TARGET ${module})
  if(NOT ${name}_FOUND)
    unset(${name}_FOUND CACHE)  # a package of that name would take it for its own answer
    find_package(${package} REQUIRED)
    add_library(PkgConfig::${name} ALIAS ${package}::${package})
  endif()
endfunction()

# cpp-httplib's flags change its class layouts, so they must be used as given.
bramble_find_either(httplib cpp-httplib httplib)
bramble_find_either(toml tomlplusplus tomlplusplus)
pkg_check_modules(edit REQUIRED IMPORTED_TARGET libedit)
pkg_check_modules(pcre2 REQUIRED IMPORTED_TARGET libpcre2-8)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)
pkg_check_modules(curl REQUIRED IMPORTED_TARGET libcurl)
pkg_check_modules(crypto REQUIRED IMPORTED_TARGET libcrypto)
pkg_check_modules(ssl REQUIRED IMPORTED_TARGET libssl)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)

find_path(ASIO_INCLUDE_DIR asio.hpp REQUIRED)
add_library(asio INTERFACE)
target_include_directories(asio SYSTEM INTERFACE ${ASIO_INCLUDE_DIR})

# Only the headers: the program opens Vulkan's loader when it needs it.
find_path(VULKAN_INCLUDE_DIR vulkan/vulkan_core.h REQUIRED)
add_library(vulkan_headers INTERFACE)
target_include_directories(vulkan_headers SYSTEM INTERFACE ${VULKAN_INCLUDE_DIR})

# Those of cmake/precompiled.h, whose definitions every user of it must have.
add_library(common_libraries INTERFACE)
target_link_libraries(common_libraries INTERFACE fmt::fmt nlohmann_json::nlohmann_json spdlog::spdlog)
