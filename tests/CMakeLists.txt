find_package(doctest REQUIRED)

add_library(test_main OBJECT test_main.cpp)
target_link_libraries(test_main PUBLIC doctest::doctest)
target_compile_options(test_main PRIVATE ${bramble_cold_options})
target_compile_definitions(test_main PUBLIC BRAMBLE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

# tests/NAME/*.cpp becomes the program test_NAME, linked against that folder's library alone.
file(GLOB folders CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *)
list(FILTER folders INCLUDE REGEX "^[a-z_]+$")
foreach(name ${folders})
  if(TARGET bramble_${name})
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cpp)
    add_executable(test_${name} ${sources})
    target_link_libraries(test_${name} PRIVATE test_main bramble_${name})
    bramble_compile_as(test_${name} cold)
    set_target_properties(test_${name} PROPERTIES UNITY_BUILD ${BRAMBLE_UNITY} UNITY_BUILD_BATCH_SIZE 0)
    add_test(NAME ${name} COMMAND test_${name})
  endif()
endforeach()

# Mesa itself leaks a little.
set_tests_properties(gpu PROPERTIES
  ENVIRONMENT "MESA_SHADER_CACHE_DIR=${PROJECT_BINARY_DIR}/shader-cache;ASAN_OPTIONS=detect_leaks=0")

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set_source_files_properties(kernels/emulated_avx_vnni.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON
    COMPILE_OPTIONS "-mavx2;-mfma;-mf16c;-fno-sanitize=address,undefined")
endif()

# Small programs through which the Python tests reach what the commands do not print.
file(GLOB tools CONFIGURE_DEPENDS tools/*.cpp)
foreach(source ${tools})
  get_filename_component(name ${source} NAME_WE)
  string(REGEX MATCH "^[a-z]+" library ${name})
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE bramble_${library})
  bramble_compile_as(${name} warm)
endforeach()

# It takes the place of Vulkan's loader, in a folder of its own.
add_library(faulty_vulkan MODULE faulty-vulkan/loader.cpp)
target_link_libraries(faulty_vulkan PRIVATE vulkan_headers ${CMAKE_DL_LIBS})
set_target_properties(faulty_vulkan PROPERTIES OUTPUT_NAME vulkan SUFFIX .so.1
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/faulty-vulkan)

# With BRAMBLE_SANITIZE=fuzzer-no-link,... and Clang it is a libFuzzer program; otherwise it replays files.
file(GLOB sources CONFIGURE_DEPENDS fuzz/*.cpp)
add_executable(fuzz ${sources})
target_link_libraries(fuzz PRIVATE bramble_server)
set_target_properties(fuzz PROPERTIES UNITY_BUILD ON)
if(BRAMBLE_SANITIZE MATCHES fuzzer)
  target_compile_definitions(fuzz PRIVATE BRAMBLE_LIBFUZZER)
  target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
else()
  bramble_compile_as(fuzz cold)
endif()
