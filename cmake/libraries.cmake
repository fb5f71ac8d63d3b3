# How the libraries are compiled. Most of a first start is compiling, so only code that needs it is fully optimised:
#   hot    runs for every token
#   warm   runs once for a request, a model or a command
#   cold   is test code, whose many assertions are slow to optimise
# Build types other than Release keep their own flags, and have no precompiled headers.
if(CMAKE_BUILD_TYPE STREQUAL "Release")
  set(bramble_cold_options -O0)
  if(BRAMBLE_SANITIZE)
    # The cheapest build that runs at a fair speed and whose reports have line numbers. Its warnings are false ones.
    add_compile_options(-Og -g1 -UNDEBUG -D_GLIBCXX_ASSERTIONS -w)
  elseif(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")  # Clang would need a third precompiled header
    set(bramble_warm_options -O1)
  endif()
else()
  set(CMAKE_DISABLE_PRECOMPILE_HEADERS ON)
endif()
if(BRAMBLE_SANITIZE)
  add_compile_options(-fsanitize=${BRAMBLE_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${BRAMBLE_SANITIZE})
endif()

# Optimised and unoptimised code cannot share a precompiled header.
file(CONFIGURE OUTPUT empty.cpp CONTENT "")
foreach(heat hot cold)
  add_library(headers_${heat} OBJECT EXCLUDE_FROM_ALL ${PROJECT_BINARY_DIR}/empty.cpp)
  target_compile_options(headers_${heat} PRIVATE ${bramble_${heat}_options})
  target_link_libraries(headers_${heat} PRIVATE common_libraries)
  target_precompile_headers(headers_${heat} PRIVATE <cmake/precompiled.h>)
endforeach()

# bramble_compile_as(TARGET hot|warm|cold)
function(bramble_compile_as target heat)
  target_compile_options(${target} PRIVATE ${bramble_${heat}_options})
  target_link_libraries(${target} PRIVATE common_libraries)
  if(NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)
    string(REPLACE warm hot headers headers_${heat})
    target_precompile_headers(${target} REUSE_FROM ${headers})
    # Without this, ccache cannot store what was compiled with them.
    target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fpch-preprocess>)
  endif()
endfunction()

# bramble_library(NAME FOLDER [BY_FOLDER] [HEAT hot|warm] [ONLY REGEX] [EXCEPT REGEX] LINKS LIBRARY...)
# Makes bramble_NAME of the folder's sources, or of those whose path within it starts as the expressions say.
# Without a HEAT it is hot, and does not wait for the precompiled headers.
# It is compiled as one file, or BY_FOLDER as one for each subfolder: every further file repeats seconds of work.
function(bramble_library name folder)
  cmake_parse_arguments(arg BY_FOLDER "HEAT;ONLY;EXCEPT" LINKS ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/${folder} ${folder}/*.cpp)
  if(arg_ONLY)
    list(FILTER sources INCLUDE REGEX "^(${arg_ONLY})")
  endif()
  if(arg_EXCEPT)
    list(FILTER sources EXCLUDE REGEX "^(${arg_EXCEPT})")
  endif()
  foreach(source ${sources})
    string(REGEX MATCH "^[a-z]+" group ${source})
    if(NOT arg_BY_FOLDER)
      set(group ${name})
    endif()
    set_source_files_properties(${folder}/${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  list(TRANSFORM sources PREPEND ${folder}/)

  add_library(bramble_${name} STATIC ${sources})
  set_target_properties(bramble_${name} PROPERTIES UNITY_BUILD ${BRAMBLE_UNITY} UNITY_BUILD_MODE GROUP)
  target_link_libraries(bramble_${name} PUBLIC ${arg_LINKS})
  if(arg_HEAT)
    bramble_compile_as(bramble_${name} ${arg_HEAT})
  else()
    set(arg_HEAT hot)
  endif()
  set_property(GLOBAL APPEND PROPERTY bramble_${arg_HEAT}_objects $<TARGET_OBJECTS:bramble_${name}>)
endfunction()
