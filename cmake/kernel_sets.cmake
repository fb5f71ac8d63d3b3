# Each kernel set is one source file with its own instruction flags; the rest of the program stays baseline.
function(bramble_kernel_set name)
  set(source engine/kernels/sets/${name}.cpp)
  target_sources(bramble_kernels PRIVATE ${source})
  # With these checks a vector set takes many minutes to compile. The scalar one has the same source and keeps them,
  # and the kernels' tests put guard pages behind every buffer.
  if(BRAMBLE_SANITIZE AND NOT name STREQUAL "scalar")
    list(APPEND ARGN -fno-sanitize=address,undefined)
  endif()
  set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS "${ARGN}")
endfunction()

bramble_kernel_set(scalar)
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
endif()

# Unoptimised kernels are too slow even for a debug build's tests.
target_compile_options(bramble_kernels PRIVATE -O3)
