# Each vector set is one source file with its own instruction flags; the rest of the program stays baseline.
# They get no sanitizer, with which each takes many minutes to compile, so ccache gives those builds the usual objects.
# The kernels' tests put guard pages behind every buffer instead.
add_library(vector_sets OBJECT)
target_link_libraries(vector_sets PRIVATE fmt::fmt)
target_compile_options(vector_sets PRIVATE -O3)

function(bramble_kernel_set name)
  set(source engine/kernels/sets/${name}.cpp)
  target_sources(vector_sets PRIVATE ${source})
  set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS "${ARGN}")
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2 -mavx2 -mfma -mf16c)
  set(avx512 ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
  bramble_kernel_set(avx2 ${avx2} -mtune=haswell)
  bramble_kernel_set(avx_vnni ${avx2} -mavxvnni -mtune=alderlake)
  bramble_kernel_set(avx512 ${avx512})
  bramble_kernel_set(avx512_vnni ${avx512} -mavx512vnni)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # Scheduling before register allocation hoists a tile's loads until its sums spill.
    set(no_spills -fno-schedule-insns)
  endif()
  bramble_kernel_set(neon -mtune=cortex-a72 ${no_spills})
  bramble_kernel_set(neon_dot -march=armv8.2-a+dotprod -mtune=cortex-a76 ${no_spills})
  bramble_kernel_set(neon_i8mm -march=armv8.2-a+dotprod+i8mm -mtune=cortex-a76 ${no_spills})
endif()
