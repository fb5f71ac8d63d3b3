# Compiles engine/gpu/shaders/NAME.comp to SPIR-V, which the program holds as NAME_shader.
function(bramble_embed_shaders target)
  find_program(BRAMBLE_GLSLC glslc REQUIRED NO_CMAKE_FIND_ROOT_PATH)
  set(folder ${PROJECT_SOURCE_DIR}/engine/gpu/shaders)
  file(GLOB shaders CONFIGURE_DEPENDS ${folder}/*.comp)
  file(GLOB includes CONFIGURE_DEPENDS ${folder}/*.glsl)
  set(text "#include \"engine/gpu/shaders.h\"\n")
  foreach(shader ${shaders})
    get_filename_component(name ${shader} NAME_WE)
    set(words ${PROJECT_BINARY_DIR}/shaders/${name}.inc)
    add_custom_command(OUTPUT ${words} DEPENDS ${shader} ${includes} VERBATIM
      COMMAND ${BRAMBLE_GLSLC} -Werror --target-env=vulkan1.3 -mfmt=num -o ${words} ${shader})
    target_sources(${target} PRIVATE ${words})
    string(APPEND text "static const uint32_t ${name}[] = {\n#include \"${name}.inc\"\n};\n"
                       "constinit const bramble::gpu::Shader bramble::gpu::${name}_shader{::${name}};\n")
  endforeach()
  file(CONFIGURE OUTPUT shaders/shaders.cpp CONTENT "${text}" @ONLY)
  target_sources(${target} PRIVATE ${PROJECT_BINARY_DIR}/shaders/shaders.cpp)
endfunction()
