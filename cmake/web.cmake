# Embeds the chat page in the program: the files of web/, and four libraries from the system's packages.

# The libraries suit every architecture, so a cross-build takes the host's.
macro(bramble_web_file variable name package default)
  set(${variable} ${default} CACHE FILEPATH "The file that the chat page serves as ${name}")
  if(NOT EXISTS "${${variable}}")
    message(FATAL_ERROR "The chat page needs ${${variable}}, which is not there. "
                        "Install Debian's package ${package}, or name another file with -D${variable}=FILE.")
  endif()
  list(APPEND web_names ${name})
  list(APPEND web_paths "${${variable}}")
endmacro()

macro(bramble_web_library variable name package default)
  bramble_web_file(${variable}_JS vendor/${name}.js ${package} ${default})
  bramble_web_file(${variable}_LICENSE vendor/${name}.txt ${package} /usr/share/doc/${package}/copyright)
endmacro()

# Every browser that can show the page reads WOFF2, so the fonts' other formats are left out.
macro(bramble_web_katex_fonts)
  set(BRAMBLE_KATEX_FONTS /usr/share/fonts/truetype/katex CACHE PATH "The folder of KaTeX's WOFF2 fonts")
  file(GLOB fonts RELATIVE ${BRAMBLE_KATEX_FONTS} ${BRAMBLE_KATEX_FONTS}/KaTeX_*.woff2)
  if(NOT fonts)
    message(FATAL_ERROR "The chat page needs KaTeX's fonts, which are not in ${BRAMBLE_KATEX_FONTS}. "
                        "Install Debian's package fonts-katex, or name another folder with -DBRAMBLE_KATEX_FONTS=FOLDER.")
  endif()
  foreach(font IN LISTS fonts)
    list(APPEND web_names vendor/fonts/${font})
    list(APPEND web_paths "${BRAMBLE_KATEX_FONTS}/${font}")
  endforeach()
endmacro()

function(bramble_embed_web target)
  set(folder ${PROJECT_SOURCE_DIR}/web)
  file(GLOB_RECURSE web_names CONFIGURE_DEPENDS RELATIVE ${folder}
    ${folder}/*.html ${folder}/*.css ${folder}/*.js ${folder}/*.svg)
  list(TRANSFORM web_names PREPEND ${folder}/ OUTPUT_VARIABLE web_paths)
  bramble_web_library(BRAMBLE_MARKED marked libjs-marked /usr/share/javascript/marked/marked.min.js)
  bramble_web_library(BRAMBLE_DOMPURIFY dompurify node-dompurify /usr/share/nodejs/dompurify/dist/purify.min.js)
  bramble_web_library(BRAMBLE_HIGHLIGHT highlight libjs-highlight.js
    /usr/share/javascript/highlight.js/highlight.min.js)
  bramble_web_library(BRAMBLE_KATEX katex libjs-katex /usr/share/javascript/katex/katex.min.js)
  bramble_web_file(BRAMBLE_KATEX_CSS vendor/katex.css libjs-katex /usr/share/javascript/katex/katex.min.css)
  bramble_web_katex_fonts()

  foreach(name path IN ZIP_LISTS web_names web_paths)
    # ccache does not see what the assembler reads, so the source must change whenever a file does.
    file(MD5 "${path}" digest)
    string(MAKE_C_IDENTIFIER "bramble_web_${name}_${digest}" symbol)
    string(APPEND contents "EMBED(${symbol}, \"${path}\")\n")
    string(APPEND entries "      {\"${name}\", {${symbol}, ${symbol}_end}},\n")
  endforeach()
  set(source ${PROJECT_BINARY_DIR}/web_files.cpp)
  configure_file(${PROJECT_SOURCE_DIR}/cmake/web_files.cpp.in ${source} @ONLY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${web_paths})
  target_sources(${target} PRIVATE ${source})
endfunction()
