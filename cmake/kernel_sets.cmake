# Each kernel set is one source file with its own instruction flags; the rest of the program stays baseline.
function(bramble_kernel_set name)
  set(source engine/kernels/sets/${name}.cpp)
  target_sources(bramble_kernels PRIVATE ${source})
  set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS "${ARGN}")
endfunction()

# Unoptimised kernels are too slow even for a debug build's tests.
target_compile_options(bramble_kernels PRIVATE -O3)
